//! When a lane's writes commit, and who is told then.

use std::collections::BTreeMap;

use waybill_api::engine::{CountedIn, OwnedSpooled, Rejection, Spooled, judge_error_limit};
use waybill_api::{Event, FailedItem, Options, Outcome};
use waybill_ledger::{Attempt, BatchTransaction, LaneConnection, Marks, Place, Receipts, Span};

use super::Lane;
use super::waves::Group;
use crate::failure::{WorkError, WorkResult, classify};

/// Each takes two subtransactions, and over 64 in a transaction slow every other session down.
const BATCHES_WITH_SAVEPOINTS: u32 = 12;

pub(super) type Verdict = Result<Outcome, Box<Rejection>>;

pub(super) enum Commits {
    EachBatch,
    /// For an atomic task: its batches are savepoints of one transaction, receipts included.
    Whole(Uncommitted),
}

/// What the transaction has done so far. Nobody is told before it has committed.
#[derive(Default)]
pub(super) struct Uncommitted {
    batches: u32,
    /// Once an item has been refused, every batch has its savepoint.
    is_wary: bool,
    /// A batch with none has failed, so all must be written again.
    is_lost: bool,
    succeeded: usize,
    /// Kept only for listeners.
    written: Vec<(i64, Outcome)>,
    failed: BTreeMap<Place, (OwnedSpooled, Rejection)>,
}

impl Commits {
    pub fn of(options: &Options) -> Self {
        if options.atomic { Self::Whole(Uncommitted::default()) } else { Self::EachBatch }
    }

    pub fn is_whole(&self) -> bool {
        matches!(self, Self::Whole(_))
    }

    pub async fn begin_batch<'c>(
        &mut self,
        attempt: &Attempt,
        db: &'c mut LaneConnection,
        span: Span,
    ) -> WorkResult<BatchTransaction<'c>> {
        let Self::Whole(uncommitted) = self else { return Ok(attempt.begin_batch(db, span).await?) };
        uncommitted.batches += 1;
        Ok(BatchTransaction::within_atomic(db, uncommitted.has_savepoint()).await?)
    }

    /// Ends the slice's work if the batch that has failed has taken those before it along.
    pub fn note_rollback(&mut self) -> WorkResult {
        let Self::Whole(uncommitted) = self else { return Ok(()) };
        (uncommitted.is_lost, uncommitted.is_wary) = (!uncommitted.has_savepoint(), true);
        if uncommitted.is_lost { Err(WorkError::Yield) } else { Ok(()) }
    }
}

impl Lane<'_> {
    pub(super) async fn begin_slice(&mut self) -> WorkResult {
        if self.commits.is_whole() {
            let span = self.whole_span();
            self.working.attempt.begin_atomic(&mut self.db, span).await?;
        }
        Ok(())
    }

    /// Begins a transaction that was lost anew, and returns whether there was one.
    pub(super) async fn begin_again(&mut self) -> WorkResult<bool> {
        if !matches!(self.commits, Commits::Whole(Uncommitted { is_lost: true, .. })) {
            return Ok(false);
        }
        self.commits = Commits::Whole(Uncommitted { is_wary: true, ..Uncommitted::default() });
        self.working.attempt.end_atomic(&mut self.db, false).await?;
        self.begin_slice().await.map(|()| true)
    }

    pub(super) async fn end_slice(&mut self, written: WorkResult) -> WorkResult {
        let Commits::Whole(uncommitted) = &mut self.commits else { return written };
        let (uncommitted, attempt) = (std::mem::take(uncommitted), &self.working.attempt);
        if written.is_err() {
            // With any other ending the connection is closed, which rolls back too.
            if self.past_limit(uncommitted.failed.len()).is_some() {
                attempt.end_atomic(&mut self.db, false).await?;
                self.record_failures(&uncommitted).await?;
            }
            return written;
        }
        match attempt.end_atomic(&mut self.db, true).await {
            Err(error) if error.as_database_error().is_some() => return Err(classify(error.into()).into()),
            // With any other error the result is unknown, and the next slice reads the gate again.
            committed => committed?,
        }
        self.announce(uncommitted.succeeded, uncommitted.written.iter().copied(), uncommitted.rejections());
        Ok(())
    }

    /// Notes what became of the first items of a batch. Returns whether a failure has committed.
    pub(super) async fn note_outcomes(&mut self, group: Group<'_>, verdicts: &[Verdict]) -> WorkResult<bool> {
        let (working, items) = (self.working, || group.places.iter().zip(group.items).zip(verdicts));
        let written = items().filter_map(|((_, item), verdict)| Some((item.no, *verdict.as_ref().ok()?)));
        let failed = items().filter_map(|((place, item), verdict)| Some((place, *item, &**verdict.as_ref().err()?)));
        let succeeded = written.clone().count();
        let Commits::Whole(uncommitted) = &mut self.commits else {
            self.announce(succeeded, written, failed.map(|(_, item, rejection)| (item, rejection)));
            return Ok(succeeded < verdicts.len());
        };
        uncommitted.succeeded += succeeded;
        uncommitted.is_wary |= succeeded < verdicts.len();
        uncommitted.written.extend(written.take_while(|_| !working.engine.registry.listeners.is_empty()));
        for (place, item, rejection) in failed {
            uncommitted.failed.insert(*place, (item.into(), rejection.clone()));
        }
        let (failed, done) = (uncommitted.failed.len(), uncommitted.succeeded + uncommitted.failed.len());
        working.engine.ledger.set_progress(working.attempt.id, done as i64, working.task.selected_count).await?;
        self.past_limit(failed).map_or(Ok(false), Err)
    }

    /// The chunks of the transaction in which these items are written.
    pub(super) fn span(&self, group: Group<'_>) -> Span {
        if self.commits.is_whole() { self.whole_span() } else { group.span() }
    }

    fn whole_span(&self) -> Span {
        Span(self.working.chunks.start, self.working.chunks.end - 1)
    }

    /// Tells the listeners and the metrics of items whose receipts have committed.
    fn announce<'r>(
        &self,
        succeeded: usize,
        written: impl Iterator<Item = (i64, Outcome)>,
        failed: impl Iterator<Item = (Spooled<'r>, &'r Rejection)>,
    ) {
        let (engine, task) = (self.working.engine, &self.working.task);
        let listeners = &engine.registry.listeners;
        for (item_no, outcome) in written.take_while(|_| !listeners.is_empty()) {
            listeners.emit(&Event::ItemWritten { task: task.id, item_no, outcome });
        }
        if succeeded > 0 {
            engine.metrics.items(&task.kind, "succeeded", succeeded);
        }
        for (item, rejection) in failed {
            listeners.emit_failure(&FailedItem::in_processing(task.id, item, rejection));
            engine.metrics.items(&task.kind, "failed", 1);
        }
    }

    fn past_limit(&self, uncommitted_failures: usize) -> Option<WorkError> {
        let task = &self.working.task;
        judge_error_limit(
            &task.options,
            CountedIn::Processing,
            task.rejected + uncommitted_failures as i64,
            task.total?,
        )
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
        self.announce(0, std::iter::empty(), uncommitted.rejections());
        Ok(())
    }
}

impl Uncommitted {
    fn has_savepoint(&self) -> bool {
        self.is_wary || self.batches <= BATCHES_WITH_SAVEPOINTS
    }

    fn rejections(&self) -> impl Iterator<Item = (Spooled<'_>, &Rejection)> {
        self.failed.values().map(|(item, rejection)| (item.borrowed(), rejection))
    }
}
