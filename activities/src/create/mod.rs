//! Creating tasks: from a file, from parameters alone, or from a reference in the caller's transaction.

mod draft;
mod linked;
pub(crate) mod params;
mod submission;
mod upload;

use sqlx::PgConnection;
use waybill_api::{InputMode, Owner, Task};
use waybill_ledger::{Admission, Attempt, NewTask, QUEUE_TIME, Record, Stored, is_connection_limit};

pub use self::draft::{Draft, Request};
pub(crate) use self::draft::{blank_task, check_owner};
use self::draft::{check_text, merge_options};
pub use self::submission::Submission;
pub use self::upload::Upload;
use crate::registry::kind_name;
use crate::stop::Worked;
use crate::{Code, Engine, ErrorKind, Result, ServiceError};

/// Stands in the `template` of a task that was queued by a process without its processor.
pub(crate) const AWAITS_PROCESSOR: &str = "awaits its processor";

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

impl Engine {
    /// Checks a request against its kind. Nothing is stored yet. It queues while the connections are in use.
    pub async fn draft(&self, request: Request<'_>) -> Result<Draft> {
        let (began, mut has_made_room) = (tokio::time::Instant::now(), false);
        loop {
            match Draft::new(&self.registry, &self.pools.business, request).await {
                Err(error) if error.is_pool_timeout() => match self.pools.shortage().await {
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

    /// Stores the file, then creates its task.
    pub async fn create_from(&self, draft: Draft, upload: Upload<'_>) -> Result<Created> {
        // With a key the request may name a task that exists, which needs no slot.
        if draft.task.instance_key.is_none() {
            self.ledger.check_limit(&draft.task.created_by, self.policy.task_limit).await?;
        }
        let stored = upload.store(&self.store, draft.max_bytes).await?;
        self.create_stored(draft, stored).await
    }

    /// Creates the task of a file that is in the store. Unless it becomes a task's, the file is deleted.
    pub async fn create_stored(&self, mut draft: Draft, file: Stored) -> Result<Created> {
        (draft.task.source_key, draft.task.input_fingerprint) = (Some(file.key), Some(file.sha256));
        self.admit(&draft.task).await
    }

    /// `claimed` is the fingerprint that trusted code gives with a queued reference.
    pub async fn create_reference(
        &self,
        tx: &mut PgConnection,
        request: Request<'_>,
        reference: &str,
        claimed: Option<&str>,
    ) -> Result<Created> {
        check_text("the reference", reference, 2048)?;
        let claimed = claimed.map(checked_fingerprint).transpose()?;
        let mut task = match (self.registry.offer(&request.submission.kind), &claimed) {
            (Err(_), Some(_)) => queued_task(&request)?,
            _ => Draft::with_reference(&self.registry, &self.pools.business, request, Some(reference)).await?.task,
        };
        task.input_fingerprint = match self.registry.code(&task.processor).ok().and_then(Code::as_processor) {
            Some(processor) => {
                let found = processor.fingerprint(tx, reference).await;
                let found = found.map_err(|error| ServiceError::from_processor(error, ErrorKind::Invalid))?;
                Some(checked_fingerprint(&found)?)
            }
            None => claimed.clone(),
        };
        if claimed.is_some() && claimed != task.input_fingerprint {
            return Err(ServiceError::invalid(
                "the fingerprint is not the one that the processor finds for this reference",
            ));
        }
        task.source_key = Some(reference.to_owned());
        Ok(self.ledger.create(tx, &task, self.policy.task_limit, false).await?.into())
    }

    /// Gives a task that was queued without its processor the settings of its kind.
    pub(crate) async fn adopt(&self, task: &mut Record, code: &Code, attempt: &Attempt) -> Worked {
        let offer = self.registry.offer(&task.kind)?;
        task.task.params = params::resolve(&offer.params, offer.open_params, &task.params)?;
        task.task.options = merge_options(&offer.options, &task.options, code)?;
        task.template = offer.template.clone();
        Ok(self.ledger.adopt(attempt, task, offer.restartable).await?)
    }

    pub(crate) async fn admit(&self, new: &NewTask) -> Result<Created> {
        let (record, admission) = self.commit(new).await?;
        if admission != Admission::Existing {
            self.launch(&record).await;
        }
        Ok((record, admission).into())
    }

    /// Commits the task's row, whose workflow the caller starts. A file that does not become its input is deleted.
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
}

fn queued_task(request: &Request<'_>) -> Result<NewTask> {
    let (submission, owner): (_, &Owner) = (request.submission, request.owner);
    check_owner(owner)?;
    let kind = kind_name(&submission.kind).map_err(ServiceError::invalid)?;
    let params = params::resolve(&[], true, &submission.params)?;
    Ok(NewTask {
        source_name: draft::source_name(request.name, &kind),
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
        return Err(ServiceError::invalid("a fingerprint must be 64 hex digits of SHA-256"));
    }
    Ok(text.to_lowercase())
}
