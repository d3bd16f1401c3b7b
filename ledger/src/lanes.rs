//! The counts that commit with each lane's batches, and the limits that a task's lanes have run into.

use crate::{Attempt, ExecutionId, Ledger, Record, Result};

impl Record {
    /// The lanes of its next round. While it waits for something, one lane finds out when that is over.
    pub fn lanes_now(&self) -> u32 {
        if self.ranked || self.options.atomic || self.waiting.is_some() { 1 } else { self.lanes }
    }
}

impl Ledger {
    /// Makes the row that the attempt's batches count in.
    pub async fn open_lane(&self, attempt: &Attempt) -> Result<()> {
        let mut tx = self.begin_fenced(attempt).await?;
        // Looking first avoids a wait for the transaction of a frozen predecessor.
        let sql = "INSERT INTO waybill.sys_lane (task_id, execution, lane) SELECT $1, $2, $3
                   WHERE NOT EXISTS (SELECT FROM waybill.sys_lane WHERE (task_id, execution, lane) = ($1, $2, $3))
                   ON CONFLICT DO NOTHING";
        sqlx::query(sql).bind(attempt.id.task).bind(attempt.id.execution).bind(attempt.lane).execute(&mut *tx).await?;
        Ok(tx.commit().await?)
    }

    pub async fn count_rollbacks(&self, attempt: &Attempt, rollbacks: i64) -> Result<()> {
        let sql = "UPDATE waybill.sys_lane l SET rollbacks = rollbacks + $4 FROM waybill.sys_task t
                   WHERE (l.task_id, l.execution, l.lane) = ($1, $2, $3)
                     AND (t.id, t.execution) = ($1, $2) AND t.finished_at IS NULL";
        let query = sqlx::query(sql).bind(attempt.id.task).bind(attempt.id.execution).bind(attempt.lane);
        query.bind(rollbacks).execute(&mut *self.db().await?).await?;
        Ok(())
    }

    /// Copies the lanes' counts to the task's row, which no batch touches.
    pub async fn mirror_counts(&self, id: ExecutionId) -> Result<()> {
        let mirror = sqlx::query(include_str!("sql/mirror_counts.sql"));
        mirror.bind(id.task).bind(id.execution).execute(&mut *self.db().await?).await?;
        Ok(())
    }

    /// The failures that count against this execution's error limit.
    pub async fn skips(&self, id: ExecutionId) -> Result<i64> {
        let sql = "SELECT CASE WHEN decided_in = $2 THEN rejected ELSE 0 END + (
                       SELECT coalesce(sum(process_skips + write_skips), 0)::bigint
                       FROM waybill.sys_lane WHERE task_id = $1 AND execution = $2)
                   FROM waybill.sys_task WHERE id = $1";
        Ok(sqlx::query_scalar(sql).bind(id.task).bind(id.execution).fetch_one(&mut *self.db().await?).await?)
    }

    /// Runs the task in one lane from now on.
    pub async fn fall_back_to_one_lane(&self, id: ExecutionId) -> Result<()> {
        let sql = "UPDATE waybill.sys_task SET lanes = 1 WHERE id = $1 AND execution = $2 AND lanes > 1";
        sqlx::query(sql).bind(id.task).bind(id.execution).execute(&mut *self.db().await?).await?;
        Ok(())
    }

    /// Sets the most items that a batch may have from now on, or lifts that limit.
    pub async fn limit_batches(&self, id: ExecutionId, items: Option<usize>) -> Result<()> {
        let sql = "UPDATE waybill.sys_task SET max_batch = $3 WHERE id = $1 AND execution = $2";
        let items = items.map(|items| items as i32);
        sqlx::query(sql).bind(id.task).bind(id.execution).bind(items).execute(&mut *self.db().await?).await?;
        Ok(())
    }
}
