//! The rate that all tasks of a kind share. Each batch books the next free stretch of time, by the database's clock.

use std::time::Duration;

use crate::{Ledger, Result};

/// The answer to a booking.
#[derive(Clone, Copy, Debug)]
pub struct Turn {
    /// How long it is until the next free stretch begins.
    pub wait: Duration,
    /// Whether that stretch is now the caller's.
    pub is_booked: bool,
}

impl Ledger {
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
