//! The webhook's outbox. An ending adds to it in its own transaction.

use sqlx::types::Json;
use waybill_api::Task;

use crate::rules::TaskRow;
use crate::{Ledger, Result};

#[derive(Debug)]
pub struct Announcement {
    /// The task as it was when it ended.
    pub task: Task,
    /// This attempt's number, from 1.
    pub attempt: i32,
}

impl Ledger {
    /// Takes some announcements that are due. They come due again in 30 seconds, should this worker die.
    pub async fn claim_announcements(&self) -> Result<Vec<Announcement>> {
        let sql = "UPDATE waybill.sys_announcement SET attempts = attempts + 1, due_at = now() + interval '30 seconds'
                   WHERE (task_id, execution) IN (
                       SELECT task_id, execution FROM waybill.sys_announcement WHERE deployment = $1 AND due_at <= now()
                       ORDER BY due_at LIMIT 20 FOR UPDATE SKIP LOCKED)
                   RETURNING task, attempts";
        let rows: Vec<(Json<TaskRow>, i32)> =
            sqlx::query_as(sql).bind(&self.deployment).fetch_all(&mut *self.db().await?).await?;
        Ok(rows
            .into_iter()
            .map(|(row, attempt)| Announcement { task: self.restored(row.0.into_task()), attempt })
            .collect())
    }

    pub async fn postpone_announcement(&self, task: &Task, seconds: i32) -> Result<()> {
        let sql = "UPDATE waybill.sys_announcement SET due_at = now() + $3 * interval '1 second'
                   WHERE task_id = $1 AND execution = $2";
        sqlx::query(sql).bind(task.id).bind(task.execution).bind(seconds).execute(&mut *self.db().await?).await?;
        Ok(())
    }

    pub async fn drop_announcement(&self, task: &Task) -> Result<()> {
        let sql = "DELETE FROM waybill.sys_announcement WHERE task_id = $1 AND execution = $2";
        sqlx::query(sql).bind(task.id).bind(task.execution).execute(&mut *self.db().await?).await?;
        Ok(())
    }
}
