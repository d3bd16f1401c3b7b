//! The waits that a kind asks for: between attempts, for its shared rate, and on a service's word.

use std::time::Duration;

use waybill_api::RetryPolicy;
use waybill_api::engine::{Failure, Reaction};
use waybill_ledger::Deferred;
use waybill_messages::message;

use super::Working;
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
