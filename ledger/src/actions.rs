//! The actions on an unfinished task, each of which only marks its row.

use async_recursion::async_recursion as boxed;
use waybill_api::{Action, Hold, Status, TaskId};

use crate::{Effect, Ledger, Record, Result, record, rules};

impl Ledger {
    /// Cancels, confirms, pauses or resumes, and returns the task as it was before. A repeat changes nothing.
    ///
    /// With an `execution`, the action is meant for that one alone.
    #[boxed]
    pub async fn apply(&self, id: TaskId, execution: Option<i32>, action: Action) -> Result<Record> {
        self.apply_if(id, action, |task| execution.is_none_or(|execution| execution == task.execution)).await
    }

    /// Cancels the task unless it has left its hold meanwhile, and returns it as it was before.
    #[boxed]
    pub async fn cancel_unconfirmed(&self, id: TaskId) -> Result<Record> {
        self.apply_if(id, Action::Cancel, |task| task.hold == Some(Hold::Confirmation)).await
    }

    async fn apply_if(&self, id: TaskId, action: Action, is_meant: impl Fn(&Record) -> bool) -> Result<Record> {
        let mut tx = self.begin().await?;
        let task = record::lock(&mut *tx, id).await?;
        if !is_meant(&task) {
            return Ok(task);
        }
        let (status, hold) = match action {
            Action::Cancel => (Status::CancelRequested, None),
            Action::Pause => (Status::Running, Some(Hold::Paused)),
            Action::Confirm | Action::Resume => (Status::Running, None),
            _ => return Err(rules::wrong_state(&task, action)),
        };
        if task.permit(action)? == Effect::New {
            let sql = "UPDATE waybill.sys_task
                   SET status = $2, hold = $3, hold_until = NULL, wake = true,
                       confirmed_at = CASE WHEN $4 THEN now() ELSE confirmed_at END
                   WHERE id = $1";
            let update = sqlx::query(sql).bind(id).bind(status.as_str()).bind(hold.map(Hold::as_str));
            update.bind(action == Action::Confirm).execute(&mut *tx).await?;
        }
        tx.commit().await?;
        Ok(task)
    }
}
