//! How many rows go to the database at once, and how a row is tried again.

use std::time::Duration;

use waybill_api::RetryPolicy;

/// The rows of a lane's first transaction. Later ones grow while they are quick.
pub(crate) const BATCH_ROWS: usize = 100;

/// About how much a batch keeps for an undo.
pub(crate) const UNDO_BYTES: usize = 8 << 20;

/// The only passing fault of a row is a trigger that asks for another try. That is no outage, so no breaker rests the task.
pub(crate) fn retry_policy() -> RetryPolicy {
    RetryPolicy::new(4, Duration::from_millis(50)).breaker(u32::MAX, Duration::ZERO)
}
