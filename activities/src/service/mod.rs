//! What callers ask for: creating tasks, acting on them and reading their files. It runs no task.
//! An action marks the row first, so it holds even while Temporal is down.

mod create;
mod download;
mod dry_run;
mod file_view;
mod jobs;
mod kept_edits;
mod revision;
mod undo;

use std::sync::Arc;

use async_recursion::async_recursion as boxed;
use serde_json::Value;
use waybill_api::{Action, Owner, Status, Task, TaskId};
use waybill_ledger::{Admission, Ending, Record};

pub use self::create::Created;
pub use self::download::Download;
pub use self::dry_run::{Checked, DryRun};
pub use self::file_view::{FailedRow, FileColumns, Mapping, RowPage, RowProblem};
pub use self::jobs::StepTries;
pub use self::kept_edits::{EditChanges, KeptEdits, Versions};
pub use self::revision::{Edit, Revision};
use crate::ServiceError;
use crate::engine::Engine;
use crate::error::Result;
use crate::failure::forbidden;

#[derive(Clone)]
pub struct Service {
    engine: Arc<Engine>,
}

impl Service {
    pub fn new(engine: Arc<Engine>) -> Self {
        Self { engine }
    }

    /// The task, if it is this owner's.
    async fn owned(&self, id: TaskId, owner: &Owner) -> Result<Record> {
        self.engine.ledger.task(id, owner).await?;
        Ok(self.engine.ledger.record(id).await?)
    }

    #[boxed]
    pub async fn apply(&self, id: TaskId, owner: &Owner, action: Action) -> Result<Task> {
        self.engine.ledger.task(id, owner).await?;
        let before = self.engine.ledger.apply(id, None, action).await?;
        // Nothing is in flight, so no worker is needed to end it.
        if action == Action::Cancel && (before.status == Status::Queued || before.hold.is_some()) {
            self.engine.finish(before.execution_id(), Ending::AsMarked).await?;
        }
        if !before.status.is_final() {
            self.engine.wake(&before).await;
        }
        Ok(self.engine.ledger.task(id, owner).await?)
    }

    #[boxed]
    pub async fn restart<'a>(&'a self, id: TaskId, owner: &'a Owner, accepted: &'a [String]) -> Result<Task> {
        let task = self.owned(id, owner).await?;
        if !accepted.is_empty() && !task.is_job && task.decided_at.is_some() && !task.is_rolled_back() {
            let message = message!(restart_does_not_check, id);
            return Err(ServiceError::wrong_state(message!(retry_with_codes, message)));
        }
        let accepted = (!accepted.is_empty()).then(|| accepted.into());
        // A repeat finds the restart under way.
        if !task.status.is_final() && task.permit(Action::Restart).is_ok() {
            return Ok(self.engine.ledger.task(id, owner).await?);
        }
        Ok(self.restart_chain(task, owner, accepted).await?.task)
    }

    /// Restarts a failed or cancelled task, or the newest of its chain.
    #[boxed]
    async fn restart_chain(&self, task: Record, owner: &Owner, accepted: Option<Value>) -> Result<Created> {
        if let Ok(code) = self.engine.registry.implementation(&task.processor) {
            code.authorize(owner).await.map_err(forbidden)?;
        }
        let mut tx = self.engine.ledger.begin().await?;
        let (task, admission) = self
            .engine
            .ledger
            .restart_chain(&mut tx, task, accepted.as_ref(), self.engine.policy.task_limit, true)
            .await?;
        tx.commit().await?;
        if admission == Admission::Restarted {
            self.engine.launch(&task).await;
        }
        Ok((task, admission).into())
    }
}
