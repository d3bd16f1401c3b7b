//! What slows a task without failing an item: outages, lost workers and the breaker.

use std::time::Duration;

use crate::text::{MESSAGE_CHARS, clip};
use crate::{ExecutionId, Ledger, Result};

impl Ledger {
    /// Shows why the task waits, until it next makes progress.
    pub async fn set_waiting(&self, id: ExecutionId, reason: &str) -> Result<()> {
        let sql = "UPDATE waybill.sys_task SET waiting = $3
                   WHERE id = $1 AND execution = $2 AND finished_at IS NULL AND waiting IS DISTINCT FROM $3";
        if sqlx::query(sql).bind(id.task).bind(id.execution).bind(reason).execute(&self.pool).await?.rows_affected() > 0
        {
            self.note_failure(id, reason).await?;
        }
        Ok(())
    }

    /// Counts a lost worker. Returns how many were lost in a row while the task made no progress.
    pub async fn count_stall(&self, id: ExecutionId) -> Result<u32> {
        self.mirror_counts(id).await?;
        self.note_failure(id, "a worker died or froze, and its work was taken over").await?;
        // A handler starts from nothing each time, so its own measure of progress does not count.
        let sql = "UPDATE waybill.sys_task
                   SET stalls = CASE WHEN processed + chunk_count > stall_mark THEN 1 ELSE stalls + 1 END,
                       stall_mark = processed + chunk_count
                   WHERE id = $1 AND execution = $2 AND finished_at IS NULL RETURNING stalls";
        let stalls = sqlx::query_scalar(sql).bind(id.task).bind(id.execution).fetch_optional(&self.pool).await?;
        Ok(stalls.map_or(0, i32::unsigned_abs))
    }

    /// Rests the task, and remembers the attempts that the item at hand has had.
    pub async fn rest(&self, id: ExecutionId, rest: Duration, reason: &str, item_no: i64, attempts: u32) -> Result<()> {
        let reason = clip(reason, MESSAGE_CHARS);
        sqlx::query(
            "UPDATE waybill.sys_task
             SET rests = rests + (rest_until IS NULL OR rest_until <= now())::integer,
                 rest_until = now() + $3 * interval '1 second', waiting = $4,
                 strain = strain || jsonb_build_object($5::bigint, $6::bigint)
             WHERE id = $1 AND execution = $2 AND finished_at IS NULL",
        )
        .bind(id.task)
        .bind(id.execution)
        .bind(rest.as_secs_f64())
        .bind(&reason)
        .bind(item_no)
        .bind(i64::from(attempts))
        .execute(&self.pool)
        .await?;
        self.note_failure(id, &reason).await
    }

    /// Closes the breaker, once the first item after a rest has gone through.
    pub async fn end_rests(&self, id: ExecutionId) -> Result<()> {
        let sql = "UPDATE waybill.sys_task SET rests = 0 WHERE id = $1 AND execution = $2 AND finished_at IS NULL";
        sqlx::query(sql).bind(id.task).bind(id.execution).execute(&self.pool).await?;
        Ok(())
    }

    async fn note_failure(&self, id: ExecutionId, failure: &str) -> Result<()> {
        let sql = "UPDATE waybill.sys_execution
                   SET failures = failures[greatest(cardinality(failures) - 18, 1):] || $3::text, updated_at = now()
                   WHERE task_id = $1 AND execution = $2 AND finished_at IS NULL";
        sqlx::query(sql).bind(id.task).bind(id.execution).bind(failure).execute(&self.pool).await?;
        Ok(())
    }
}
