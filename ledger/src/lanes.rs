//! The counts that commit with each lane's batches, and the limits that a task's lanes have run into.

use sqlx::types::Uuid;

use crate::{Attempt, ExecutionId, Ledger, Record, Result};

impl Record {
    /// The lanes of its next round. While it waits for something, one lane finds out when that is over.
    pub fn lanes_now(&self) -> u32 {
        if self.ranked || self.options.atomic || self.waiting.is_some() { 1 } else { self.lanes }
    }

    /// The workers that are listed as lost since the task last made progress.
    ///
    /// A handler starts from nothing each time, so its own measure of progress does not count.
    pub fn losses(&self) -> usize {
        if self.processed + i64::from(self.chunk_count) > self.stall_mark { 0 } else { self.lost_workers.len() }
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

    /// Says who is about to run business code in this lane.
    pub async fn take_lane(&self, attempt: &Attempt, worker: Uuid) -> Result<()> {
        let sql = "UPDATE waybill.sys_task SET lane_workers[$3 + 1] = $4
                   WHERE id = $1 AND execution = $2 AND finished_at IS NULL AND lane_workers[$3 + 1] IS DISTINCT FROM $4";
        let take = sqlx::query(sql).bind(attempt.id.task).bind(attempt.id.execution).bind(attempt.lane).bind(worker);
        take.execute(&mut *self.db().await?).await?;
        Ok(())
    }

    /// Lists the lane's last worker as lost, unless that is the `successor` itself.
    pub async fn note_loss(&self, attempt: &Attempt, successor: Uuid) -> Result<()> {
        let id = attempt.id;
        self.mirror_counts(id).await?;
        let note = sqlx::query(include_str!("sql/note_loss.sql")).bind(id.task).bind(id.execution).bind(attempt.lane);
        let noted = note.bind(successor).execute(&mut *self.db().await?).await?.rows_affected();
        if noted > 0 {
            self.note_failure(id, &message!(worker_lost)).await?;
        }
        Ok(())
    }

    /// Takes a live worker off every list. One that `leaves` in good order also gives its lanes up.
    pub async fn clear_worker(&self, worker: Uuid, leaves: bool) -> Result<()> {
        let sql = "UPDATE waybill.sys_task
                   SET lost_workers = array_remove(lost_workers, $1),
                       lane_workers = CASE WHEN $2 THEN array_replace(lane_workers, $1, NULL) ELSE lane_workers END
                   WHERE id IN (SELECT id FROM waybill.sys_task
                                WHERE finished_at IS NULL AND ($1 = ANY (lost_workers) OR $2 AND $1 = ANY (lane_workers))
                                FOR NO KEY UPDATE SKIP LOCKED)";
        sqlx::query(sql).bind(worker).bind(leaves).execute(&mut *self.db().await?).await?;
        Ok(())
    }

    /// This task has killed its lost workers, so they count against no other.
    pub async fn blame(&self, id: ExecutionId) -> Result<()> {
        let sql = "UPDATE waybill.sys_task t
                   SET lost_workers = ARRAY(SELECT unnest(t.lost_workers) EXCEPT SELECT unnest(guilty.lost_workers))
                   FROM waybill.sys_task guilty
                   WHERE guilty.id = $1 AND t.id <> $1 AND t.finished_at IS NULL AND t.lost_workers && guilty.lost_workers";
        sqlx::query(sql).bind(id.task).execute(&mut *self.db().await?).await?;
        Ok(())
    }
}
