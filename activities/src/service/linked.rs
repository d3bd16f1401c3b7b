//! Retries and corrections: new tasks that go on with a final one.

use async_recursion::async_recursion as boxed;
use waybill_api::{Action, Hold, InputMode, Link, Owner, Status, TaskId};
use waybill_ledger::{Ending, NewTask, Record};
use waybill_messages::message;

use super::Service;
use super::create::Created;
use crate::engine::correct;
use crate::error::{Result, ServiceError};

impl Service {
    /// A task of the items that this one did not write, prechecked afresh.
    #[boxed]
    pub async fn retry(&self, id: TaskId, owner: &Owner) -> Result<Created> {
        let parent = self.owned(id, owner).await?;
        parent.permit(Action::Retry)?;
        match parent.superseded_by {
            Some(successor) => self.repeat(self.engine.ledger.record(successor).await?, owner).await,
            None => self.follow(parent, owner).await,
        }
    }

    /// A repeat of an action finds the task that the first one made. If that has stopped short, its chain goes on.
    pub(super) async fn repeat(&self, mut task: Record, owner: &Owner) -> Result<Created> {
        while let Some(successor) = task.superseded_by.filter(|_| task.is_failed_or_cancelled()) {
            task = self.engine.ledger.record(successor).await?;
        }
        if !task.is_failed_or_cancelled() {
            return Ok(Created { task: task.task, existing: true });
        } else if task.status == Status::Failed && task.processed > 0 && Some(task.failed) == task.total {
            task.permit(Action::Retry)?;
            return self.follow(task, owner).await;
        }
        self.restart_chain(task, owner, None).await
    }

    async fn follow(&self, parent: Record, owner: &Owner) -> Result<Created> {
        match parent.is_job {
            true => self.retry_undo_job(&parent, owner).await,
            false => self.admit_linked(self.engine.linked_task(&parent, Link::Retry, owner).await?).await,
        }
    }

    /// Each task keeps its file for a time of its own, so it gets a copy.
    #[boxed]
    pub(super) async fn admit_linked(&self, mut task: NewTask) -> Result<Created> {
        if let Some(key) = task.source_key.as_ref().filter(|_| task.input_mode == InputMode::File) {
            let parent = task.parent_id.unwrap_or_default();
            let missing = || ServiceError::wrong_state(message!(parent_file_missing, parent));
            task.source_key = Some(self.engine.store.copy_upload(key).await?.ok_or_else(missing)?);
        }
        self.admit(&task).await
    }

    /// Makes a task or a job whose submission corrects another the next of that one's chain.
    #[boxed]
    pub(super) async fn join_chain(&self, task: &mut NewTask) -> Result<()> {
        let Some(id) = task.parent_id.take() else { return Ok(()) };
        let (ledger, mut owner) = (&self.engine.ledger, Owner::new(&task.created_by));
        owner.scope.clone_from(&task.scope);
        let earlier = ledger.newest(self.owned(id, &owner).await?).await?;
        if (&earlier.kind, &earlier.target, &earlier.scope) != (&task.kind, &task.target, &task.scope) {
            return Err(ServiceError::invalid(message!(correction_unlike, id)));
        }
        // A repeat finds the first request's task by its key.
        if let Some(key) = &task.instance_key
            && ledger.instance(&owner, &task.kind, key).await?.is_some()
        {
            return Ok(());
        }
        earlier.permit_correction()?;
        correct(task, &earlier);
        self.give_way(&earlier).await
    }

    /// Cancels a task that awaits confirmation, since another is about to take over from it.
    pub(super) async fn give_way(&self, task: &Record) -> Result<()> {
        if task.hold.is_none() {
            return Ok(());
        }
        let before = self.engine.ledger.cancel_unconfirmed(task.id).await?;
        if before.hold != Some(Hold::Confirmation) && before.confirmed_at.is_some() {
            return Err(ServiceError::wrong_state(message!(just_confirmed, task_id = task.id)));
        }
        self.engine.finish(task.execution_id(), Ending::AsMarked).await?;
        self.engine.wake(task).await;
        Ok(())
    }
}
