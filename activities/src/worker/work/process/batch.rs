//! One transaction: the fence, the processor's writes, the gate, the commit.

use std::time::Duration;

use waybill_api::engine::{self, Failure, SqlState, Timeout};
use waybill_api::{Done, Error, Event};
use waybill_ledger::{BatchTransaction, Error as LedgerError, Receipts};

use super::Lane;
use super::commits::Verdict;
use super::waves::Group;
use crate::failure::{WorkError, WorkResult, classify, database_error};

/// How long a batch that has grown may go on once its task stops.
const GROWN_BATCH_GRACE: Duration = Duration::from_millis(400);

type Outcomes = Vec<Verdict>;

impl Lane<'_> {
    /// Commits the first items with their receipts and counts them, or rolls all of them back and returns why.
    pub(super) async fn run_batch(&mut self, group: Group<'_>) -> WorkResult<Result<usize, Failure>> {
        let (engine, task, items) = (self.working.engine, self.working.task.id, group.items);
        let listeners = &engine.registry.listeners;
        if self.working.stop.is_cancelled() {
            return Err(WorkError::Yield);
        }
        self.working.take_turn(group.work()).await?;
        self.verifier.check(&mut self.db).await?;
        listeners.emit(&Event::BatchStarted { task, items: items.len() });
        let written = self.write_unless_stopped(group).await;
        listeners.emit(&Event::BatchEnded { task, items: items.len(), committed: matches!(written, Ok(Ok(_))) });
        let outcomes = match written? {
            Ok(outcomes) => outcomes,
            Err(failure) => {
                self.rollbacks += 1;
                self.commits.note_rollback()?;
                return Ok(Err(failure));
            }
        };
        if self.note_outcomes(group, &outcomes).await? {
            self.working.check_error_limit().await?;
        }
        Ok(Ok(outcomes.len()))
    }

    /// A batch that has grown may have met slow rows, and must not hold up a cancel or a pause for long.
    async fn write_unless_stopped(&mut self, group: Group<'_>) -> WorkResult<Result<Outcomes, Failure>> {
        let (working, has_grown) = (self.working, self.has_grown(group));
        let overdue = async {
            working.stop.cancelled().await;
            tokio::time::sleep(GROWN_BATCH_GRACE).await;
        };
        tokio::select! {
            written = self.write(group) => return written,
            () = overdue, if has_grown => {}
        }
        working.engine.ledger.abandon_batch(&working.attempt).await?;
        Err(WorkError::Yield)
    }

    /// The inner error is one that the processor's writes caused.
    async fn write(&mut self, group: Group<'_>) -> WorkResult<Result<Outcomes, Failure>> {
        let working = self.working;
        let processor = working.code.as_processor().ok_or(WorkError::Yield)?;
        let listeners = working.engine.registry.listeners.clone();
        let mut batch = engine::batch(
            working.source.clone(),
            self.context.clone(),
            working.stopping.clone(),
            listeners,
            working.code.traits().grows_batches,
        );
        let span = self.span(group);
        let mut tx = self.commits.begin_batch(&working.attempt, &mut self.db, span).await?;
        if matches!(tx, BatchTransaction::Bare(_)) {
            engine::spare_savepoints(&mut batch);
        }
        if let Some(first) = group.places.first().filter(|_| working.code.kind.keeps_context) {
            working.attempt.hold_pending(&mut tx, *first).await?;
        }
        let processing = processor.process(&mut tx, group.items, &mut batch);
        let mut results = match working.within_timeout(group.len(), processing).await {
            Ok(Ok(results)) => results,
            Ok(Err(error)) => return roll_back(tx, error).await.map(Err),
            Err(timeout) => {
                drop(tx);
                return self.abandon(timeout).await.map(Err);
            }
        };
        let context = engine::changed(batch.context());
        if context.is_some() && !working.code.kind.keeps_context {
            return Err(WorkError::technical("processor", message!(mistake_context)));
        }
        let outcome = |done: &mut Done| engine::receipt(done).rejection.clone().map_or(Ok(done.outcome), Err);
        let outcomes = results.iter_mut().map(outcome).collect();
        let receipts = Receipts::new(&self.marks, group.places, group.items, results).with_context(context);
        match receipts.write(&mut tx, &working.attempt, span, &self.marks).await {
            // The processor swallowed an error of PostgreSQL, which has doomed the transaction, or it took too long.
            Err(LedgerError::Database(error))
                if let state = SqlState::of(&error)
                    && (state.is_conflict()
                        || matches!(state, SqlState::InFailedTransaction | SqlState::Timeout(_))) =>
            {
                return roll_back(tx, error.into()).await.map(Err);
            }
            written => written?,
        }
        match tx.commit().await {
            // A deferred constraint or trigger has refused the writes.
            Err(error) if error.as_database_error().is_some() => return Ok(Err(classify(error.into()))),
            // With any other error the result is unknown, and the next slice reads the gate again.
            committed => committed?,
        }
        receipts.apply(&mut self.marks);
        if let Some(context) = context {
            self.context = context.clone();
        }
        Ok(Ok(outcomes))
    }

    /// Ends a transaction whose processor has timed out. A rollback would wait for the statement that it left running.
    async fn abandon(&mut self, timeout: Error) -> WorkResult<Failure> {
        let (working, lock_wait) = (self.working, self.working.lock_wait());
        working.engine.ledger.abandon_batch(&working.attempt).await?;
        if let Some(lock_wait) = lock_wait {
            return Err(lock_wait);
        }
        working.engine.pools.reconnect(&mut self.db).await?;
        Ok(classify(timeout))
    }

    /// Gives the group's one item the receipt of a failure.
    pub(super) async fn fail_item(&mut self, group: Group<'_>, failure: &Failure) -> WorkResult {
        let (rejection, span) = (failure.rejection(self.working.source.language()), self.span(group));
        let receipts = Receipts::failed(&self.marks, group.places[0], &rejection, failure.in_transform);
        let mut tx = self.commits.begin_batch(&self.working.attempt, &mut self.db, span).await?;
        receipts.write(&mut tx, &self.working.attempt, span, &self.marks).await?;
        tx.commit().await?;
        receipts.apply(&mut self.marks);

        self.note_outcomes(group, &[Err(Box::new(rejection))]).await.map(drop)
    }
}

/// A lost connection shows here even if the processor has disguised its error.
async fn roll_back(tx: BatchTransaction<'_>, error: Error) -> WorkResult<Failure> {
    let failure = classify(error);
    match tx.rollback().await {
        // Some timeouts end the session. The slice then ends too.
        Err(_) if database_error(&failure).and_then(Timeout::of).is_some() => Ok(failure),
        Err(error) if Timeout::of(&error).is_some() => Ok(classify(error.into())),
        rolled_back => Ok(rolled_back.map(|()| failure)?),
    }
}
