//! What an owner asks of an existing task. The row is marked first, so an action holds even while Temporal is down.

use waybill_api::{Action, Owner, Status, Task, TaskId};
use waybill_ledger::{Admission, Ending, Record};

use crate::{Created, Engine, Result};

impl Engine {
    /// The task, if it is this owner's.
    pub async fn owned(&self, id: TaskId, owner: &Owner) -> Result<Record> {
        self.ledger.task(id, owner).await?;
        Ok(self.ledger.record(id).await?)
    }

    pub async fn apply(&self, id: TaskId, owner: &Owner, action: Action) -> Result<Task> {
        self.ledger.task(id, owner).await?;
        let before = self.ledger.apply(id, None, action).await?;
        // Nothing is in flight, so no worker is needed to end it.
        if action == Action::Cancel && (before.status == Status::Queued || before.hold.is_some()) {
            self.finish(before.execution_id(), Ending::AsMarked).await?;
        }
        if !before.status.is_final() {
            self.wake(&before).await;
        }
        Ok(self.ledger.task(id, owner).await?)
    }

    pub async fn restart(&self, id: TaskId, owner: &Owner) -> Result<Task> {
        let task = self.owned(id, owner).await?;
        // A repeat finds the restart under way.
        if !task.status.is_final() && task.permit(Action::Restart).is_ok() {
            return Ok(self.ledger.task(id, owner).await?);
        }
        Ok(self.go_on(task, owner).await?.task)
    }

    /// Restarts a failed or cancelled task, or the newest of its chain.
    pub(crate) async fn go_on(&self, task: Record, owner: &Owner) -> Result<Created> {
        if let Ok(code) = self.registry.code(&task.processor) {
            code.authorize(owner).await?;
        }
        let mut tx = self.ledger.begin().await?;
        let (task, admission) = self.ledger.go_on(&mut tx, task, self.policy.task_limit, true).await?;
        tx.commit().await?;
        if admission == Admission::Restarted {
            self.launch(&task).await;
        }
        Ok((task, admission).into())
    }

    /// Starts the workflow of a committed task. If that fails, a reconciler does it.
    pub(crate) async fn launch(&self, task: &Record) {
        if task.deployment == self.ledger.deployment()
            && self.temporal.namespace().is_some()
            && let Err(error) = self.start_workflow(task).await
        {
            tracing::warn!(task = task.id, "{error}; a worker will start the task once it is");
        }
    }

    pub(crate) async fn wake(&self, task: &Task) {
        if let Err(error) = self.temporal.wake(&task.workflow_id).await {
            tracing::debug!(task = task.id, "{error}; a worker will pass the change on");
        }
    }
}
