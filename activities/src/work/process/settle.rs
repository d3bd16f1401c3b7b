//! What follows a batch that failed: item by item, the retry policy, and the breaker.

use std::time::Duration;

use waybill_api::engine::{Failure, Reaction, Spooled};
use waybill_ledger::ChunkState;

use super::Lane;
use crate::stop::{Stop, Worked, has_code, log_cause};
use crate::work::backoff;

/// Deadlocks and serialization failures that are tried again at once, before the task shows that it waits.
const QUICK_RETRIES: u32 = 5;

impl Lane<'_> {
    /// Gives each of these pending items its receipt.
    pub(super) async fn settle(&mut self, chunk: &mut ChunkState, positions: &[usize], items: &[Spooled]) -> Worked {
        if items.len() > 1 {
            if self.try_batch(chunk, positions, items).await?.is_none() {
                return self.went_through().await;
            }
            self.verifier.expire();
        }
        for (position, item) in positions.iter().zip(items) {
            self.settle_alone(chunk, *position, item).await?;
        }
        Ok(())
    }

    async fn settle_alone(&mut self, chunk: &mut ChunkState, position: usize, item: &Spooled) -> Worked {
        let (task, policy) = (&self.working.task, self.working.code.kind.retry);
        let mut attempts =
            if task.strain.is_empty() { 0 } else { *task.strain.get(&item.no.to_string()).unwrap_or(&0) };
        loop {
            let Some(failure) = self.try_batch(chunk, &[position], std::slice::from_ref(item)).await? else {
                return self.went_through().await;
            };
            attempts += 1;
            let is_passing = failure.reaction == Reaction::Retry;
            let is_spent = !is_passing || attempts >= policy.attempts;
            if is_spent {
                log_cause(&failure, Some(item.no));
                self.fail_item(chunk, position, item, &failure).await?;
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
            self.sleep(backoff(policy, attempts)).await?;
        }
    }

    /// Commits the batch, or returns a failure that is the items' own.
    async fn try_batch(
        &mut self,
        chunk: &mut ChunkState,
        positions: &[usize],
        items: &[Spooled],
    ) -> Worked<Option<Failure>> {
        let mut conflicts = 0;
        loop {
            let Some(failure) = self.run_batch(chunk, positions, items).await? else { return Ok(None) };
            match failure.reaction {
                Reaction::Outage if conflicts < QUICK_RETRIES && is_conflict(&failure) => {
                    conflicts += 1;
                    self.working.engine.metrics.retry(&self.working.task.kind, "conflict");
                    // Lanes that met once wait for different times.
                    let lane = self.working.attempt.lane.unsigned_abs() % 8;
                    self.sleep(Duration::from_millis(u64::from(conflicts * (5 + 7 * lane)))).await?;
                }
                Reaction::Outage | Reaction::Abort => return Err(failure.into()),
                _ => return Ok(Some(failure)),
            }
        }
    }

    /// Whatever was failing has answered.
    async fn went_through(&mut self) -> Worked {
        self.faults = 0;
        if std::mem::take(&mut self.on_probation) {
            self.working.engine.ledger.end_rests(self.working.attempt.id).await?;
        }
        Ok(())
    }

    async fn rest(&mut self, failure: &Failure, item_no: i64, attempts: u32) -> Worked {
        let (working, policy) = (self.working, self.working.code.kind.retry);
        let rests_in_a_row = if self.on_probation { working.task.rests } else { 0 };
        let rest = policy.breaker_rest.saturating_mul(1 << rests_in_a_row.min(5));
        let reason = format!("resting after passing faults in a row: {}", failure.message);
        working.engine.ledger.rest(working.attempt.id, rest, &reason, item_no, attempts).await?;
        Err(Stop::Yield)
    }
}

fn is_conflict(failure: &Failure) -> bool {
    let mut causes = failure.cause.iter().flat_map(|cause| cause.chain());
    causes.any(|cause| cause.downcast_ref().is_some_and(|error| has_code(error, &["40"])))
}
