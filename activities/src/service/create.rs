//! Creating tasks: from a file, from parameters alone, or from a reference in the caller's transaction.

use async_recursion::async_recursion as boxed;
use sqlx::PgConnection;
use waybill_api::engine::Implementation;
use waybill_api::{InputMode, Owner, Task};
use waybill_ledger::{Admission, NewTask, QUEUE_TIME, Record, Stored, is_connection_limit};

use super::Service;
use crate::error::{Result, ServiceError};
use crate::failure::refused;
use crate::request::params::{check_text, kind_name};
use crate::request::{AWAITS_PROCESSOR, Draft, Request, Upload, blank_task, check_owner, params, source_name};

/// The answer to a creation.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Created {
    /// The new task, or the one that has the instance key.
    pub task: Task,
    /// Whether the task was there before, and has been left as it is.
    pub existing: bool,
}

impl From<(Record, Admission)> for Created {
    fn from((record, admission): (Record, Admission)) -> Self {
        Self { task: record.task, existing: admission == Admission::Existing }
    }
}

impl Service {
    /// Checks a request against its kind. Nothing is stored yet. It queues while the connections are in use.
    #[boxed]
    pub async fn draft<'a>(&'a self, request: Request<'a>) -> Result<Draft> {
        let (began, mut has_made_room) = (tokio::time::Instant::now(), false);
        loop {
            match Draft::new(&self.engine.registry, &self.engine.pools.business, request).await {
                Err(error) if error.is_pool_timeout() => match self.engine.pools.shortage().await {
                    sqlx::Error::PoolTimedOut if began.elapsed() < QUEUE_TIME => {}
                    cause if is_connection_limit(&cause) && !has_made_room => has_made_room = true,
                    cause => return Err(cause.into()),
                },
                draft => return draft,
            }
        }
    }

    /// Creates a task that has no input but its parameters.
    pub async fn create(&self, draft: Draft) -> Result<Created> {
        self.admit(&draft.task).await
    }

    /// The same inside the caller's transaction.
    #[boxed]
    pub async fn create_in<'a>(&'a self, tx: &'a mut PgConnection, draft: Draft) -> Result<Created> {
        Ok(self.engine.ledger.create(tx, &draft.task, self.engine.policy.task_limit, false).await?.into())
    }

    /// Stores the file, then creates its task.
    #[boxed]
    pub async fn create_from<'a>(&'a self, draft: Draft, upload: Upload<'a>) -> Result<Created> {
        // With a key the request may name a task that exists, which needs no slot.
        if draft.task.instance_key.is_none() {
            self.engine.ledger.check_limit(&draft.task.created_by, self.engine.policy.task_limit).await?;
        }
        let stored = upload.store(&self.engine.store, draft.max_bytes).await?;
        self.create_stored(draft, stored).await
    }

    /// Creates the task of a file that is in the store. Unless it becomes a task's, the file is deleted.
    pub async fn create_stored(&self, mut draft: Draft, file: Stored) -> Result<Created> {
        if let Err(refusal) = self.join_chain(&mut draft.task).await {
            self.engine.store.delete(&file.key).await?;
            return Err(refusal);
        }
        draft.task.attach(file);
        self.admit(&draft.task).await
    }

    /// `claimed` is the fingerprint that trusted code gives with a queued reference.
    #[boxed]
    pub async fn create_reference<'a>(
        &'a self,
        tx: &'a mut PgConnection,
        request: Request<'a>,
        reference: &'a str,
        claimed: Option<&'a str>,
    ) -> Result<Created> {
        check_text(message!(reference), reference, 2048)?;
        let claimed = claimed.map(checked_fingerprint).transpose()?;
        let mut task = match (self.engine.registry.kind(&request.submission.kind), &claimed) {
            (Err(_), Some(_)) => queued_task(&request)?,
            _ => {
                Draft::with_reference(&self.engine.registry, &self.engine.pools.business, request, Some(reference))
                    .await?
                    .task
            }
        };
        task.input_fingerprint =
            match self.engine.registry.implementation(&task.processor).ok().and_then(Implementation::as_processor) {
                Some(processor) => {
                    let found = processor.fingerprint(tx, reference).await.map_err(refused)?;
                    Some(checked_fingerprint(&found)?)
                }
                None => claimed.clone(),
            };
        if claimed.is_some() && claimed != task.input_fingerprint {
            return Err(ServiceError::invalid(message!(fingerprint_differs)));
        }
        task.source_key = Some(reference.to_owned());
        Ok(self.engine.ledger.create(tx, &task, self.engine.policy.task_limit, false).await?.into())
    }

    #[boxed]
    pub(super) async fn admit(&self, new: &NewTask) -> Result<Created> {
        let (record, admission) = self.engine.commit(new).await?;
        if admission != Admission::Existing {
            self.engine.launch(&record).await;
        }
        Ok((record, admission).into())
    }
}

fn queued_task(request: &Request<'_>) -> Result<NewTask> {
    let (submission, owner): (_, &Owner) = (request.submission, request.owner);
    check_owner(owner)?;
    let kind = kind_name(&submission.kind).map_err(ServiceError::invalid)?;
    let params = params::resolve(&[], true, &submission.params)?;
    Ok(NewTask {
        source_name: source_name(request.name, &kind),
        input_mode: InputMode::Reference,
        instance_key: params::instance_key(submission.instance_key.as_deref(), &[], &params)?,
        params,
        options: submission.options.clone(),
        template: AWAITS_PROCESSOR.into(),
        ..blank_task(&kind, owner)
    })
}

fn checked_fingerprint(text: &str) -> Result<String> {
    if text.len() != 64 || !text.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Err(ServiceError::invalid(message!(fingerprint_malformed)));
    }
    Ok(text.to_lowercase())
}
