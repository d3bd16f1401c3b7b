//! What follows a batch that failed: item by item, the retry policy, and the breaker.

use std::time::Duration;

use waybill_api::engine::{Failure, Reaction, SqlState, Timeout};
use waybill_ledger::Deferred;

use super::Lane;
use super::waves::Group;
use crate::failure::{WorkError, WorkResult, database_error, log_cause};
use crate::worker::work::waits::backoff;

/// Deadlocks and serialization failures that are tried again at once, before the task shows that it waits.
const QUICK_RETRIES: u32 = 5;
const LOCK_REST: Duration = Duration::from_millis(250);

impl Lane<'_> {
    /// Gives the first of these pending items their receipts, and returns how many.
    pub(super) async fn write_with_retries(&mut self, batch: Group<'_>) -> WorkResult<usize> {
        if batch.len() > 1 {
            match self.try_batch(batch).await? {
                Ok(done) => return self.went_through().await.map(|()| done),
                Err(failure) => self.defer_if_asked(&failure, batch, 0).await?,
            }
            self.verifier.expire();
            // It comes again in smaller batches, of which only the one at fault goes item by item.
            if self.has_grown(batch) {
                return Ok(0);
            }
        }
        for mut rank in batch.split_by_rank() {
            if (2..batch.len()).contains(&rank.len())
                && let Ok(done) = self.try_batch(rank).await?
            {
                self.went_through().await?;
                rank = rank.skip(done);
            }
            for item in rank.split_every(1) {
                self.write_alone(item).await?;
            }
        }
        Ok(batch.len())
    }

    async fn write_alone(&mut self, alone: Group<'_>) -> WorkResult {
        let item = &alone.items[0];
        let (task, policy) = (&self.working.task, self.working.code.kind.retry);
        let at_breaker =
            if task.item_attempts.is_empty() { 0 } else { *task.item_attempts.get(&item.no.to_string()).unwrap_or(&0) };
        let at_deferral = task.deferred.filter(|batch| batch.first_no == item.no).map_or(0, |batch| batch.attempts);
        let mut attempts = at_breaker.max(at_deferral);
        loop {
            let Err(failure) = self.try_batch(alone).await? else {
                return self.went_through().await;
            };
            self.defer_if_asked(&failure, alone, attempts).await?;
            attempts += 1;
            let is_passing = failure.reaction == Reaction::Retry;
            let is_spent = !is_passing || attempts >= policy.attempts;
            if is_spent {
                log_cause(&failure, Some(item.no));
                self.fail_item(alone, &failure).await?;
                self.working.check_error_limit().await?;
            }
            if !is_passing {
                return self.went_through().await;
            }
            self.working.engine.metrics.retry(&task.kind, "passing_fault");
            self.faults += 1;
            if self.on_probation || self.faults >= policy.breaker_faults {
                return self.rest(&failure, item.no, attempts).await;
            }
            if is_spent {
                return Ok(());
            }
            self.working.sleep(self.working.engine.pacing.of(backoff(policy, attempts))).await?;
        }
    }

    /// Ends the slice if a service has asked for a wait.
    async fn defer_if_asked(&self, failure: &Failure, batch: Group<'_>, attempts: u32) -> WorkResult {
        let Some(wait) = failure.retry_after else { return Ok(()) };
        let (first_no, last_no) = (batch.items[0].no, batch.items[batch.len() - 1].no);
        let deferred = match self.working.task.deferred {
            // Asked again so soon, it may be more than the service ever takes at once.
            Some(before) if (before.first_no..=before.last_no).contains(&first_no) => {
                Deferred { first_no, size: batch.len().div_ceil(2), attempts, ..before }
            }
            _ => Deferred { first_no, last_no, size: batch.len(), attempts },
        };
        self.working.defer(failure, wait, Some(deferred)).await
    }

    /// Commits the batch, or returns a failure that is the items' own.
    async fn try_batch(&mut self, batch: Group<'_>) -> WorkResult<Result<usize, Failure>> {
        let mut conflicts = 0;
        loop {
            let failure = match self.run_batch(batch).await? {
                Ok(done) => return Ok(Ok(done)),
                Err(failure) => failure,
            };
            let state = database_error(&failure).map_or(SqlState::Other, SqlState::of);
            match failure.reaction {
                // It has gone back to its savepoint, and the batches before it need not be written again.
                Reaction::Outage if self.commits.is_whole() && state == SqlState::Timeout(Timeout::Lock) => {
                    self.working.show_lock_wait().await?;
                    self.working.sleep(LOCK_REST).await?;
                }
                Reaction::Outage if let SqlState::Timeout(timeout) = state => {
                    return Err(self.outlasted(timeout, batch.len()).await?);
                }
                // Lanes that have met once would meet again, and each deadlock takes a second to be found.
                Reaction::Outage if state == SqlState::Deadlock && self.working.task.lanes > 1 => {
                    self.working.engine.ledger.fall_back_to_one_lane(self.working.attempt.id).await?;
                    tracing::info!("the task goes on in one lane, after a deadlock");
                    return Err(WorkError::Yield);
                }
                Reaction::Outage if conflicts < QUICK_RETRIES && state.is_conflict() => {
                    conflicts += 1;
                    self.working.engine.metrics.retry(&self.working.task.kind, "conflict");
                    // Lanes that met wait for different times.
                    let lane = self.working.attempt.lane.unsigned_abs() % 8;
                    self.working.sleep(Duration::from_millis(u64::from(conflicts * (5 + 7 * lane)))).await?;
                }
                Reaction::Outage | Reaction::Abort => return Err(failure.into()),
                _ => return Ok(Err(failure)),
            }
        }
    }

    /// How the slice ends whose batch of so many items has outlasted a timeout. No item is to blame for that.
    async fn outlasted(&self, timeout: Timeout, items: usize) -> WorkResult<WorkError> {
        if let Some(lock_wait) = self.working.lock_wait() {
            return Ok(lock_wait);
        }
        let smaller = Some(items / 2).filter(|smaller| *smaller > 0 && timeout != Timeout::Lock);
        // A rank stays whole under any limit.
        let smaller = smaller.filter(|smaller| self.working.task.max_batch.is_none_or(|most| *smaller < most));
        self.working.engine.ledger.limit_batches(self.working.attempt.id, smaller).await?;
        Ok(if smaller.is_some() { WorkError::Yield } else { WorkError::Outage(timeout.reason()) })
    }

    /// Whatever was failing has answered.
    async fn went_through(&mut self) -> WorkResult {
        self.faults = 0;
        if std::mem::take(&mut self.on_probation) {
            self.working.engine.ledger.end_rests(self.working.attempt.id).await?;
        }
        Ok(())
    }

    async fn rest(&mut self, failure: &Failure, item_no: i64, attempts: u32) -> WorkResult {
        let (working, policy) = (self.working, self.working.code.kind.retry);
        let rests_in_a_row = if self.on_probation { working.task.rests } else { 0 };
        let rest = working.engine.pacing.of(policy.breaker_rest.saturating_mul(1 << rests_in_a_row.min(5)));
        let reason = message!(resting_after_faults, message = failure.message);
        working.engine.ledger.rest(working.attempt.id, rest, &reason, item_no, attempts).await?;
        Err(WorkError::Yield)
    }
}
