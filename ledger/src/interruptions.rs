//! What slows a task without failing an item: outages, the breaker, and waits that a service asks for.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use waybill_messages::Message;

use crate::text::{MESSAGE_CHARS, clip, jsonb};
use crate::{ExecutionId, Ledger, Result};

/// A batch that a service has asked to wait.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Deferred {
    pub first_no: i64,
    pub last_no: i64,
    /// How many of its items go together from now on.
    pub size: usize,
    /// The attempts that its first item had spent.
    pub attempts: u32,
}

/// The answer to a booking.
/// Under the rate that all tasks of a kind share, each batch books the next free stretch of the database's time.
#[derive(Clone, Copy, Debug)]
pub struct Turn {
    /// How long it is until the next free stretch begins.
    pub wait: Duration,
    /// Whether that stretch is now the caller's.
    pub is_booked: bool,
}

impl Ledger {
    /// Shows why the task waits, until it next makes progress.
    pub async fn set_waiting(&self, id: ExecutionId, reason: &Message) -> Result<()> {
        if self.show_waiting(id, reason).await? { self.note_failure(id, reason).await } else { Ok(()) }
    }

    /// Returns whether the reason is new.
    pub(crate) async fn show_waiting(&self, id: ExecutionId, reason: &Message) -> Result<bool> {
        let sql = "UPDATE waybill.sys_task SET waiting = waybill.in_language($3, options) #>> '{}'
                   WHERE id = $1 AND execution = $2 AND finished_at IS NULL
                     AND waiting IS DISTINCT FROM waybill.in_language($3, options) #>> '{}'";
        let show = sqlx::query(sql).bind(id.task).bind(id.execution).bind(self.in_each_language(reason));
        Ok(show.execute(&mut *self.db().await?).await?.rows_affected() > 0)
    }

    /// Rests the task, and remembers the attempts that the item at hand has had.
    pub async fn rest(
        &self,
        id: ExecutionId,
        rest: Duration,
        reason: &Message,
        item_no: i64,
        attempts: u32,
    ) -> Result<()> {
        sqlx::query(
            "UPDATE waybill.sys_task
             SET rests = rests + (rest_until IS NULL OR rest_until <= now())::integer,
                 rest_until = now() + $3 * interval '1 second', waiting = waybill.in_language($4, options) #>> '{}',
                 strain = strain || jsonb_build_object($5::bigint, $6::bigint)
             WHERE id = $1 AND execution = $2 AND finished_at IS NULL",
        )
        .bind(id.task)
        .bind(id.execution)
        .bind(rest.as_secs_f64())
        .bind(self.in_each_language(reason))
        .bind(item_no)
        .bind(i64::from(attempts))
        .execute(&mut *self.db().await?)
        .await?;
        self.note_failure(id, reason).await
    }

    /// Rests the task with no fault counted.
    pub async fn defer(
        &self,
        id: ExecutionId,
        wait: Duration,
        reason: &Message,
        batch: Option<Deferred>,
    ) -> Result<()> {
        let sql = "UPDATE waybill.sys_task
                   SET rest_until = greatest(rest_until, now() + $3 * interval '1 second'), waiting = waybill.in_language($4, options) #>> '{}',
                       deferred = coalesce($5, deferred)
                   WHERE id = $1 AND execution = $2 AND finished_at IS NULL";
        let defer = sqlx::query(sql).bind(id.task).bind(id.execution).bind(wait.as_secs_f64());
        let reason = self.in_each_language(reason);
        defer.bind(reason).bind(batch.map(|batch| jsonb(&batch))).execute(&mut *self.db().await?).await?;
        Ok(())
    }

    /// Closes the breaker, once the first item after a rest has gone through.
    pub async fn end_rests(&self, id: ExecutionId) -> Result<()> {
        let sql = "UPDATE waybill.sys_task SET rests = 0 WHERE id = $1 AND execution = $2 AND finished_at IS NULL";
        sqlx::query(sql).bind(id.task).bind(id.execution).execute(&mut *self.db().await?).await?;
        Ok(())
    }

    pub(crate) async fn note_failure(&self, id: ExecutionId, failure: &Message) -> Result<()> {
        let sql = "UPDATE waybill.sys_execution
                   SET failures = failures[greatest(cardinality(failures) - 18, 1):] || $3::text, updated_at = now()
                   WHERE task_id = $1 AND execution = $2 AND finished_at IS NULL";
        let failure = self.escaped(clip(&failure.english(), MESSAGE_CHARS).into_owned());
        sqlx::query(sql).bind(id.task).bind(id.execution).bind(failure).execute(&mut *self.db().await?).await?;
        Ok(())
    }

    /// Books a stretch of this `length`, unless it would begin more than `patience` from now.
    pub async fn book_turn(&self, kind: &str, length: Duration, patience: Duration) -> Result<Turn> {
        let book = sqlx::query_as(include_str!("sql/book_turn.sql")).bind(kind).bind(length.as_secs_f64());
        let (seconds, is_booked) = book.bind(patience.as_secs_f64()).fetch_one(&mut *self.db().await?).await?;
        Ok(Turn { wait: Duration::try_from_secs_f64(seconds).unwrap_or_default(), is_booked })
    }

    /// Leaves no stretch free for so long.
    pub async fn postpone_turns(&self, kind: &str, wait: Duration) -> Result<()> {
        let sql =
            "UPDATE waybill.sys_rate SET next_at = greatest(next_at, clock_timestamp() + $2 * interval '1 second')
                   WHERE kind = $1";
        sqlx::query(sql).bind(kind).bind(wait.as_secs_f64()).execute(&mut *self.db().await?).await?;
        Ok(())
    }
}
