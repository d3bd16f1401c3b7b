//! What work waits for: the next attempt, its kind's shared rate, a service's word, and locks in PostgreSQL.
//! A lock is watched from outside, and not limited by `lock_timeout`, so that no processor takes it for an item's fault.

use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::time::Instant;
use waybill_api::RetryPolicy;
use waybill_api::engine::{Failure, Reaction, Timeout};
use waybill_ledger::{Blocked, Deferred};
use waybill_messages::Message;

use super::{WATCH_EVERY, Working};
use crate::failure::{WorkError, WorkResult, classify};

/// A turn that is further off is waited for on a durable timer, which frees the worker.
const NEAR_TURN: Duration = Duration::from_secs(3);

impl Working<'_> {
    /// Decides about an error outside any item: it returns once the work is to be tried again.
    pub(super) async fn back_off_or_fail(&self, error: waybill_api::Error, faults: &mut u32) -> WorkResult {
        let (failure, policy) = (classify(error), self.code.kind.retry);
        if let Some(wait) = failure.retry_after {
            return self.defer(&failure, wait, None).await;
        }
        *faults += 1;
        if failure.reaction != Reaction::Retry || *faults >= policy.attempts {
            return Err(failure.into());
        }
        self.engine.metrics.retry(&self.task.kind, "passing_fault");
        self.sleep(self.engine.pacing.of(backoff(policy, *faults))).await
    }

    /// Ends the work, and rests the task for as long as a service has asked.
    pub(super) async fn defer(&self, failure: &Failure, wait: Duration, batch: Option<Deferred>) -> WorkResult {
        let (ledger, kind, wait) = (&self.engine.ledger, &self.code.kind, self.engine.pacing.of(wait));
        self.engine.metrics.retry(&self.task.kind, "retry_after");
        if kind.rate_limit.is_some() {
            ledger.postpone_turns(&kind.name, wait).await?;
        }
        ledger.defer(self.attempt.id, wait, &message!(waiting_as_asked, message = failure.message), batch).await?;
        Err(WorkError::Yield)
    }

    /// Returns once the kind's rate limit lets so many items begin.
    pub(super) async fn take_turn(&self, items: usize) -> WorkResult {
        let (ledger, kind) = (&self.engine.ledger, &self.code.kind);
        let Some((limit, per)) = kind.rate_limit else { return Ok(()) };
        let length = self.engine.pacing.of(per.mul_f64(items as f64 / f64::from(limit)));
        let turn = ledger.book_turn(&kind.name, length, NEAR_TURN).await?;
        if turn.is_booked {
            return self.sleep(turn.wait).await;
        }
        // It comes back a little early, or the task that has the turn before would always be quicker.
        let (wait, reason) = (turn.wait.saturating_sub(NEAR_TURN / 2), message!(waiting_for_rate_limit));
        ledger.defer(self.attempt.id, wait, &reason, None).await?;
        Err(WorkError::Yield)
    }

    pub(super) async fn sleep(&self, duration: Duration) -> WorkResult {
        self.stop.run_until_cancelled(tokio::time::sleep(duration)).await.ok_or(WorkError::Yield)
    }

    /// Runs business code on so many items. It is dropped, with the outer error, once it has taken longer than they may.
    pub(super) async fn within_timeout<T>(
        &self,
        items: usize,
        work: impl Future<Output = T>,
    ) -> Result<T, waybill_api::Error> {
        let Some(timeout) = self.code.kind.item_timeout else { return Ok(work.await) };
        tokio::time::timeout(timeout.saturating_mul(items as u32), work).await.map_err(|_| {
            let message = message!(item_timeout, timeout = quoted(&timeout));
            waybill_api::Error::retry(message).problem(waybill_api::Problem::new("timeout"))
        })
    }
}

/// The wait after so many passing faults.
pub(super) fn backoff(policy: RetryPolicy, faults: u32) -> Duration {
    let longest = policy.backoff.max(Duration::from_secs(60));
    policy.backoff.saturating_mul(1 << faults.saturating_sub(1).min(20)).min(longest)
}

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
