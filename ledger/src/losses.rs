//! Which workers have been lost on a task.

use sqlx::types::Uuid;
use waybill_messages::message;

use crate::{Attempt, ExecutionId, Ledger, Record, Result};

impl Record {
    /// The workers that are listed as lost since the task last made progress.
    ///
    /// A handler starts from nothing each time, so its own measure of progress does not count.
    pub fn losses(&self) -> usize {
        if self.processed + i64::from(self.chunk_count) > self.stall_mark { 0 } else { self.lost_workers.len() }
    }
}

impl Ledger {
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
