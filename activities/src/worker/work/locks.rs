//! Work that waits for a lock in PostgreSQL: saying who holds it, and making room for other tasks.
//!
//! The wait is watched from outside, and not limited by `lock_timeout`, so that no processor can take it for an item's fault.

use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::time::Instant;
use waybill_api::engine::Timeout;
use waybill_ledger::Blocked;
use waybill_messages::{Message, message};

use super::{WATCH_EVERY, Working};
use crate::failure::{WorkError, WorkResult};

/// A shorter wait is not news. After it, work gives way if its worker has no slot or connection to spare.
const BRIEF_WAIT: Duration = Duration::from_secs(1);
/// After this, a batch no longer keeps its task from pausing.
const WAIT_WHILE_STOPPING: Duration = Duration::from_secs(3);
/// After this it gives way in any case, since it holds locks of its own.
const LONGEST_WAIT: Duration = Duration::from_secs(30);

impl Working<'_> {
    /// Runs work, and drops it if it waits too long for a lock.
    pub(super) async fn unless_blocked<T>(&self, work: impl Future<Output = WorkResult<T>>) -> WorkResult<T> {
        let blocked = tokio::select! {
            worked = work => return worked,
            blocked = self.watch_locks() => blocked,
        };
        self.engine.ledger.abandon(&self.attempt, blocked).await?;
        Err(WorkError::Outage(reason(blocked.by)))
    }

    /// Shows what the work waits for, and returns once it should stop waiting.
    async fn watch_locks(&self) -> Blocked {
        let ledger = &self.engine.ledger;
        let mut since = None;
        loop {
            tokio::time::sleep(WATCH_EVERY).await;
            // The work itself meets and reports an outage.
            let blocked = ledger.blocked(&self.attempt).await.ok().flatten();
            let before = self.blocker.swap(blocked.map_or(0, |blocked| blocked.by), Ordering::Relaxed);
            let Some(blocked) = blocked else { continue };
            let since = *since.insert(since.filter(|_| before == blocked.by).unwrap_or_else(Instant::now));
            let patience = if self.is_in_the_way() {
                BRIEF_WAIT
            } else if self.stop.is_cancelled() {
                WAIT_WHILE_STOPPING
            } else if self.task.options.atomic {
                // It would lose all that it has written.
                Duration::MAX
            } else {
                LONGEST_WAIT
            };
            if since.elapsed() >= patience {
                return blocked;
            } else if since.elapsed() >= BRIEF_WAIT {
                let _ = ledger.show_lock_wait(self.attempt.id, &reason(blocked.by)).await;
            }
        }
    }

    /// Whether its worker has no slot or connection to spare.
    fn is_in_the_way(&self) -> bool {
        self.slot.taken() >= self.engine.policy.slots || self.engine.pools.is_crowded()
    }

    /// Says that the work waits for a lock, where `lock_timeout` ends each wait before the watch would.
    pub(super) async fn show_lock_wait(&self) -> WorkResult {
        let reason = match self.lock_wait() {
            Some(WorkError::Outage(reason)) => reason,
            _ => Timeout::Lock.reason().to_owned(),
        };
        if self.is_in_the_way() {
            return Err(WorkError::Outage(reason));
        }
        Ok(self.engine.ledger.show_lock_wait(self.attempt.id, &reason).await?)
    }

    /// Why the work has just waited, if it was for a lock.
    pub(super) fn lock_wait(&self) -> Option<WorkError> {
        Some(self.blocker.load(Ordering::Relaxed)).filter(|by| *by != 0).map(|by| WorkError::Outage(reason(by)))
    }
}

fn reason(blocker: i32) -> Message {
    message!(waiting_for_backend, blocker)
}
