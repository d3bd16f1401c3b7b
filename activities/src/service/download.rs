//! Result files: the stored one, and those written on request from the details.

use std::io;
use std::path::Path;

use async_recursion::async_recursion as boxed;
use bytes::Bytes;
use futures::StreamExt;
use futures::stream::BoxStream;
use tokio::sync::Semaphore;
use tokio_util::io::ReaderStream;
use waybill_api::{InputMode, Owner, TaskId};
use waybill_messages::Message;

use super::Service;
use crate::engine::Verdicts;
use crate::error::{ErrorKind, Result, ServiceError};

/// Some requests have a task's whole input parsed, so a process serves only a few of them at once.
pub(super) static PARSERS: Semaphore = Semaphore::const_new(4);

/// A file on its way to its owner.
#[non_exhaustive]
pub struct Download {
    /// The name to save it under. It comes from users' text: never take it for a path.
    pub name: String,
    /// Its size in bytes.
    pub size: u64,
    /// Its content.
    pub bytes: BoxStream<'static, io::Result<Bytes>>,
}

impl Download {
    /// The open file outlives its path.
    pub(super) async fn of(path: &Path, name: String) -> Result<Self> {
        let file = tokio::fs::File::open(path).await?;
        Ok(Self {
            name,
            size: file.metadata().await?.len(),
            bytes: ReaderStream::with_capacity(file, 256 << 10).boxed(),
        })
    }
}

impl Service {
    /// The file that the task's handler or processor wrote as its own, if it wrote one.
    #[boxed]
    pub async fn output(&self, id: TaskId, owner: &Owner) -> Result<Option<Download>> {
        let task = self.owned(id, owner).await?;
        if !task.has_output {
            return Ok(None);
        }
        let expired = || ServiceError::new(ErrorKind::NotFound, message!(result_expired, id));
        let (key, name) = task.result_key.clone().zip(task.result_name.clone()).ok_or_else(expired)?;
        let (size, bytes) = self.engine.store.read(&key).await?.ok_or_else(expired)?;
        Ok(Some(Download { name, size, bytes }))
    }

    /// The file that the task was given, as it was uploaded.
    #[boxed]
    pub async fn input(&self, id: TaskId, owner: &Owner) -> Result<Download> {
        let task = self.owned(id, owner).await?;
        let missing = |why: Message| ServiceError::new(ErrorKind::NotFound, message!(no_input_file, id, why));
        let key = task
            .source_key
            .as_ref()
            .filter(|_| task.input_mode == InputMode::File)
            .ok_or_else(|| missing(Message::default()))?;
        let stored = if task.input_deleted_at.is_none() { self.engine.store.read(key).await? } else { None };
        let (size, bytes) = stored.ok_or_else(|| missing(message!(because_expired)))?;
        Ok(Download { name: task.source_name.clone(), size, bytes })
    }

    /// A handler's file, or the verdicts of an import.
    #[boxed]
    pub async fn download(&self, id: TaskId, owner: &Owner, verdicts: Verdicts, csv: bool) -> Result<Download> {
        let task = self.owned(id, owner).await?;
        let missing = |why: Message| ServiceError::new(ErrorKind::NotFound, message!(no_result_file, id, why));
        if let (Some(key), Some(name)) = (&task.result_key, &task.result_name)
            && (task.is_handler || (verdicts == Verdicts::Failed && !csv && !task.has_output))
            && let Some((size, bytes)) = self.engine.store.read(key).await?
        {
            return Ok(Download { name: name.clone(), size, bytes });
        }
        if !task.status.is_final() && task.hold.is_none() {
            return Err(ServiceError::wrong_state(message!(task_unfinished, id, status = task.status)));
        } else if task.is_handler || task.is_job {
            return Err(missing(message!(because_none_written, status = task.status)));
        } else if task.input_deleted_at.is_some() {
            return Err(missing(message!(because_input_expired)));
        } else if task.total.is_none() || task.chunk_count == 0 {
            return Err(missing(message!(because_no_verdicts)));
        }
        let (turn, engine) = (PARSERS.acquire().await.map_err(io::Error::other)?, self.engine.clone());
        let scratch = self.engine.store.scratch_file()?;
        // A parser cannot be stopped, so a caller who leaves must not free its turn.
        let writing = tokio::spawn(async move {
            let _turn = turn;
            let write =
                async { engine.write_report(&task, &engine.source(&task).await?, &scratch, verdicts, csv).await };
            (write.await, scratch)
        });
        let (written, scratch) = writing.await.map_err(io::Error::other)?;
        let name = written.map_err(|error| ServiceError::from_processor(error, ErrorKind::WrongState))?;
        Download::of(&scratch, name.ok_or_else(|| missing(message!(because_kind_writes_none)))?).await
    }
}
