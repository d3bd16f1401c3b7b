//! Storing a new task, waking its workflow, and ending it.

use async_recursion::async_recursion as boxed;
use waybill_api::{Event, InputMode, Task};
use waybill_ledger::{Admission, Ending, Error as LedgerError, ExecutionId, NewTask, Record};

use super::handle::Engine;
use crate::error::{Result, ServiceError};

impl Engine {
    /// Commits the task's row, whose workflow the caller starts. A file that does not become its input is deleted.
    #[boxed]
    pub(crate) async fn commit(&self, new: &NewTask) -> Result<(Record, Admission)> {
        let insert = async {
            let mut tx = self.ledger.begin().await?;
            let admitted = self.ledger.create(&mut tx, new, self.policy.task_limit, true).await?;
            Ok::<_, ServiceError>((tx, admitted))
        };
        let inserted = insert.await;
        let is_unused = !matches!(inserted, Ok((_, (_, Admission::Created))));
        let committed = match inserted {
            // If the commit's result is unknown the file stays, and retention removes it unless a task has it.
            Ok((tx, admitted)) => tx.commit().await.map(|()| admitted).map_err(ServiceError::from),
            Err(error) => Err(error),
        };
        if let Some(key) = new.source_key.as_ref().filter(|_| is_unused && new.input_mode == InputMode::File)
            && let Err(error) = self.store.delete(key).await
        {
            tracing::warn!("an unused upload stays until retention removes it: {error}");
        }
        committed
    }

    pub(crate) async fn wake(&self, task: &Task) {
        if let Err(error) = self.temporal.wake(&task.workflow_id).await {
            tracing::debug!(task = task.id, "{error}; a worker will pass the change on");
        }
    }

    /// Ends the execution, and tells those who listen. Returns whether this call ended it.
    #[boxed]
    pub(crate) async fn finish<'a>(
        &'a self,
        id: ExecutionId,
        ending: Ending<'a>,
    ) -> Result<Option<Record>, LedgerError> {
        let ended = self.ledger.end(id, ending).await?;
        if let Some(task) = &ended {
            let (status, succeeded, failed) = (task.status.as_str(), task.succeeded, task.failed);
            tracing::info!(task = task.id, kind = task.kind, status, succeeded, failed, "ended");
            self.metrics.task_ended(&task.kind, status);
            self.registry.listeners.emit(&if task.is_job { Event::JobEnded(task) } else { Event::TaskEnded(task) });
        }
        Ok(ended)
    }
}
