//! One transaction: the fence, the processor's writes, the gate, the commit.

use waybill_api::engine::{self, Failure, Spooled};
use waybill_api::{Error, Event, Outcome};
use waybill_ledger::{ChunkState, Error as LedgerError, Receipts};

use super::Lane;
use crate::stop::{Stop, Worked, classify, has_code};

impl Lane<'_> {
    /// Commits the items with their receipts, or rolls all of them back and returns why.
    pub(super) async fn run_batch(
        &mut self,
        chunk: &mut ChunkState,
        positions: &[usize],
        items: &[Spooled],
    ) -> Worked<Option<Failure>> {
        let (engine, task) = (self.working.engine, self.working.task.id);
        let listeners = &engine.registry.listeners;
        if self.working.stop.is_cancelled() {
            return Err(Stop::Yield);
        }
        self.verifier.check(&mut self.db).await?;
        listeners.emit(&Event::BatchStarted { task, items: items.len() });
        let written = self.write(chunk, positions, items).await;
        listeners.emit(&Event::BatchEnded { task, items: items.len(), committed: matches!(written, Ok(Ok(_))) });
        let outcomes = match written? {
            Ok(outcomes) => outcomes,
            Err(error) => {
                self.rollbacks += 1;
                return Ok(Some(classify(error)));
            }
        };
        engine.metrics.items(&self.working.task.kind, "succeeded", outcomes.len());
        for (item, outcome) in items.iter().zip(&outcomes) {
            listeners.emit(&Event::ItemWritten { task, item_no: item.no, outcome: *outcome });
        }
        // Fewer results than items mean that the processor saw the stop.
        if outcomes.len() < items.len() { Err(Stop::Yield) } else { Ok(None) }
    }

    /// The inner error is one that the processor's writes caused.
    async fn write(
        &mut self,
        chunk: &mut ChunkState,
        positions: &[usize],
        items: &[Spooled],
    ) -> Worked<waybill_api::Result<Vec<Outcome>>> {
        let working = self.working;
        let processor = working.code.as_processor().ok_or(Stop::Yield)?;
        let listeners = working.engine.registry.listeners.clone();
        let mut batch =
            engine::batch(working.source.clone(), self.context.clone(), working.stopping.clone(), listeners);
        let mut tx = working.attempt.begin_batch(&mut self.db, chunk.chunk_no).await?;
        let results = match processor.process(&mut tx, items, &mut batch).await {
            Ok(results) => results,
            Err(error) => {
                // A lost connection shows here even if the processor has disguised its error.
                tx.rollback().await?;
                return Ok(Err(error));
            }
        };
        let context = engine::changed(batch.context());
        if context.is_some() && !working.code.kind.keeps_context {
            return Err(Stop::fault(
                "the processor made a mistake: it sets the context, but its kind lacks `keeps_context`",
            ));
        }
        let outcomes = results.iter().map(|done| done.outcome).collect();
        let receipts = Receipts::succeeded(chunk, positions, items, results).with_context(context);
        match receipts.write(&mut tx, &working.attempt, chunk).await {
            Err(LedgerError::Database(error)) if has_code(&error, &["25P02", "40"]) => {
                // The processor swallowed an error of PostgreSQL, which has doomed the transaction.
                tx.rollback().await?;
                return Ok(Err(error.into()));
            }
            written => written?,
        }
        match tx.commit().await {
            // A deferred constraint or trigger has refused the writes.
            Err(error) if error.as_database_error().is_some() => return Ok(Err(Error::from(error))),
            // With any other error the result is unknown, and the next slice reads the gate again.
            committed => committed?,
        }
        receipts.apply(chunk);
        if let Some(context) = context {
            self.context = context.clone();
        }
        Ok(Ok(outcomes))
    }

    pub(super) async fn fail_item(
        &mut self,
        chunk: &mut ChunkState,
        position: usize,
        item: &Spooled,
        failure: &Failure,
    ) -> Worked {
        let (engine, attempt) = (self.working.engine, &self.working.attempt);
        let receipts = Receipts::failed(chunk, position, failure);
        let mut tx = attempt.begin_batch(&mut self.db, chunk.chunk_no).await?;
        receipts.write(&mut tx, attempt, chunk).await?;
        tx.commit().await?;
        receipts.apply(chunk);
        engine.metrics.items(&self.working.task.kind, "failed", 1);
        let skipped = Event::ItemSkipped { task: attempt.id.task, item_no: item.no, message: &failure.message };
        engine.registry.listeners.emit(&skipped);
        Ok(())
    }
}
