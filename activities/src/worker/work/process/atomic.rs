//! An atomic task: all its batches as savepoints of one transaction, receipts included.

use std::collections::BTreeMap;

use waybill_api::Outcome;
use waybill_api::engine::{CountedIn, Rejection, Spooled, judge_error_limit};
use waybill_ledger::{Marks, Place, Receipts, Span};

use super::Lane;
use super::pending::Group;
use crate::failure::{WorkError, WorkResult, classify};

/// What the transaction has done so far. Nobody is told before it has committed.
#[derive(Default)]
pub(super) struct Uncommitted {
    succeeded: usize,
    /// Kept only for listeners.
    written: Vec<(i64, Outcome)>,
    failed: BTreeMap<Place, (Spooled, Rejection)>,
}

impl Lane<'_> {
    /// Writes all that is pending, or nothing.
    pub(super) async fn run_atomic(&mut self, resume_at: &mut i32) -> WorkResult {
        let (working, span) = (self.working, self.whole_span());
        working.attempt.begin_atomic(&mut self.db, span).await?;
        let mut reached = *resume_at;
        let worked = self.run_chunks(&mut reached).await;
        let uncommitted = self.uncommitted.take().unwrap_or_default();
        if let Err(stop) = worked {
            // With any other ending the connection is closed, which rolls back too.
            if self.is_past_limit(&uncommitted).is_some() {
                working.attempt.end_atomic(&mut self.db, false).await?;
                self.record_failures(&uncommitted).await?;
            }
            return Err(stop);
        }
        match working.attempt.end_atomic(&mut self.db, true).await {
            Err(error) if error.as_database_error().is_some() => return Err(classify(error.into()).into()),
            // With any other error the result is unknown, and the next slice reads the gate again.
            committed => committed?,
        }
        *resume_at = reached;
        self.announce_written(uncommitted.succeeded, uncommitted.written.iter().copied());
        self.announce_failed(uncommitted.rejections());
        Ok(())
    }

    /// Notes what became of the first items of a batch, and ends the transaction's work once too many have failed.
    pub(super) async fn note_uncommitted<'r>(
        &mut self,
        group: Group<'_>,
        outcomes: impl Iterator<Item = Result<Outcome, &'r Rejection>>,
    ) -> WorkResult {
        let (working, mut uncommitted) = (self.working, self.uncommitted.take().unwrap_or_default());
        let has_listeners = !working.engine.registry.listeners.is_empty();
        for ((place, item), outcome) in group.places.iter().zip(group.items).zip(outcomes) {
            match outcome {
                Ok(outcome) => {
                    uncommitted.succeeded += 1;
                    uncommitted.written.extend(has_listeners.then_some((item.no, outcome)));
                }
                Err(rejection) => {
                    // A copy, since the payload is a slice that would keep its whole segment in memory.
                    let item = Spooled { payload: item.payload.to_vec().into(), ..item.clone() };
                    uncommitted.failed.insert(*place, (item, rejection.clone()));
                }
            }
        }
        let (fault, done) = (self.is_past_limit(&uncommitted), uncommitted.succeeded + uncommitted.failed.len());
        self.uncommitted = Some(uncommitted);
        working.engine.ledger.set_progress(working.attempt.id, done as i64, working.task.selected_count).await?;
        fault.map_or(Ok(()), Err)
    }

    pub(super) fn whole_span(&self) -> Span {
        Span(self.working.chunks.start, self.working.chunks.end - 1)
    }

    fn is_past_limit(&self, uncommitted: &Uncommitted) -> Option<WorkError> {
        let (task, failed) = (&self.working.task, uncommitted.failed.len() as i64);
        judge_error_limit(&task.options, CountedIn::Processing, task.rejected + failed, task.total?)
            .map(WorkError::fault)
    }

    /// Gives the failed items their receipts, after the rollback. The others stay pending.
    async fn record_failures(&mut self, uncommitted: &Uncommitted) -> WorkResult {
        let (ledger, attempt, span) = (&self.working.engine.ledger, &self.working.attempt, self.whole_span());
        let chunks = ledger.pending_chunks(attempt.id.task, self.working.chunks.clone()).await?;
        let marks: Marks = chunks.into_iter().map(|chunk| (chunk.chunk_no, chunk)).collect();
        let is_pending =
            |place: &Place| marks.get(&place.chunk_no).is_some_and(|it| it.pending().any(|it| it == *place));
        if !uncommitted.failed.keys().all(is_pending) {
            return Err(WorkError::Yield);
        }
        let failed = uncommitted.failed.iter().map(|(place, (_, rejection))| (place, rejection));
        let mut tx = attempt.begin_batch(&mut self.db, span).await?;
        Receipts::rejected(&marks, failed).write(&mut tx, attempt, span, &marks).await?;
        tx.commit().await?;
        self.announce_failed(uncommitted.rejections());
        Ok(())
    }
}

impl Uncommitted {
    fn rejections(&self) -> impl Iterator<Item = (&Spooled, &Rejection)> {
        self.failed.values().map(|(item, rejection)| (item, rejection))
    }
}
