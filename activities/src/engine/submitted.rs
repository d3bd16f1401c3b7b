//! The check of a task that SQL has submitted.

use async_recursion::async_recursion as boxed;
use waybill_api::{InputMode, Owner};
use waybill_ledger::{NewTask, Record};

use super::Engine;
use crate::error::Result;
use crate::request::{Draft, Request, Submission};

impl Engine {
    /// Holds the task against its kind, as any other submission is before it has an id.
    #[boxed]
    pub(crate) async fn check_submitted<'a>(&'a self, task: &'a Record) -> Result<()> {
        let (mut submission, mut owner) = (Submission::new(&task.kind), Owner::new(&task.created_by));
        (submission.params, owner.scope) = (task.params.clone(), task.scope.clone());
        let draft: NewTask = if self.registry.job(&task.kind).is_ok() {
            let submitted_at = jiff::Timestamp::from_second(task.created_at.timestamp()).unwrap_or_default();
            self.draft_job(&submission, &owner, None, submitted_at).await?.into_task()?
        } else {
            let request = Request { submission: &submission, owner: &owner, input: InputMode::None, name: "" };
            Draft::new(&self.registry, &self.pools.business, request).await?.task
        };
        Ok(self.ledger.accept_submitted(task.execution_id(), &draft).await?)
    }
}
