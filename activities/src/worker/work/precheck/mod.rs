//! Runs a processor's precheck, and stores its items: first a segment in the spool, then the chunks that point to it.

mod intake;
mod remainder;

use async_recursion::async_recursion as boxed;
use tokio::sync::mpsc::{self, Receiver};
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;
use waybill_api::engine::{Findings, RawItem, Sink};
use waybill_api::{Event, FailedItem, Question, engine};
use waybill_ledger::{ExecutionId, PrecheckEnd};

use self::intake::{Intake, Verdicts, unsteady};
use super::verifier::Verifier;
use super::{Invocation, Working};
use crate::failure;
use crate::failure::{WorkError, WorkResult};
use crate::worker::Worker;

/// How many segments may be on their way to the store, or wait for the ledger.
const SEGMENTS_AHEAD: usize = 3;

impl Worker {
    #[boxed]
    pub(crate) async fn precheck(&self, id: ExecutionId, invocation: &Invocation) -> WorkResult {
        let working = self.open(id, invocation, 0, 0..0).await?;
        if working.task.total.is_some() {
            return Ok(());
        } else if !self.engine.ledger.begin_precheck(&working.task).await? {
            return Err(WorkError::Outage(message!(waiting_for_sync)));
        }
        let work = async {
            let mut verifier = working.verifier();
            verifier.distrust_unless_just_stored();
            verifier.check_alone().await?;
            let mut faults = 0;
            let (findings, chunk_count) = loop {
                match read_once(&working, &mut verifier).await? {
                    Ok(read) => break read,
                    // Verdicts mean nothing while it is open how the file is read.
                    Err(error) if !Question::all_in(engine::data(&error)).is_empty() => {
                        self.engine.ledger.forget_precheck(&working.attempt).await?;
                        return Err(error.into());
                    }
                    Err(error) => working.back_off_or_fail(error, &mut faults).await?,
                }
            };
            let (kind, options) = (&working.code.kind, &working.task.options);
            let in_order = findings.ordered || kind.keeps_context || options.rate.is_some() || options.atomic;
            let lanes = if in_order { 1 } else { working.task.max_lanes.unwrap_or(kind.lanes) };
            let end = PrecheckEnd { chunk_count, lanes, findings: &findings, language: options.language };
            Ok(self.engine.ledger.end_precheck(&working.attempt, end).await?)
        };
        working.until_stopped(None, work).await?;
        // It spares the task an activity. After a crash in between, the row asks for that one.
        Ok(self.engine.ledger.decide(id, self.engine.policy.confirm_within).await?)
    }
}

/// The inner error is the processor's own.
async fn read_once(
    working: &Working<'_>,
    verifier: &mut Verifier<'_>,
) -> WorkResult<waybill_api::Result<(Findings, i32)>> {
    let processor = working.code.as_processor().ok_or(WorkError::Yield)?.clone();
    let task = working.engine.ledger.record(working.task.id).await?;
    let (source, (sink, parcels)) = (working.source.clone(), Sink::new());
    let last_chunk = task.chunk_count - 1..task.chunk_count;
    let sink = match task.chunk_count {
        0 => sink,
        _ => sink.after(working.engine.ledger.stored_items(task.id, last_chunk).await?.pop()),
    };
    let mut intake = Intake::new(working, &task, parcels).await?;
    // A task of its own, so that reading and storing use two cores.
    let reading = async move { processor.precheck(&source, sink).await };
    let reading = AbortOnDropHandle::new(tokio::spawn(reading.in_current_span()));

    // Gathering, spooling and appending go on side by side, since the store and the ledger each wait for a disk.
    let (gathered, to_append) = mpsc::channel(SEGMENTS_AHEAD);
    let (chunk_count, ()) = futures::try_join!(intake.gather_all(gathered), append(working, verifier, to_append))?;
    let findings = reading.await.map_err(|_| WorkError::fault(failure::unexpected()))?;
    if findings.is_ok()
        && let Some((no, _)) = intake.next_stored().await?
    {
        return Err(unsteady(message!(item_missing, no)));
    }
    Ok(findings.map(|mut findings| {
        findings.warnings.extend(intake.wanted.and_then(|wanted| wanted.warning()));
        (findings.filtered, findings.missing) = (intake.tally.filtered, std::mem::take(&mut intake.tally.missing));
        findings.failure_groups = intake.tally.into_groups();
        (findings, chunk_count)
    }))
}

async fn append(working: &Working<'_>, verifier: &mut Verifier<'_>, mut gathered: Receiver<Verdicts>) -> WorkResult {
    while let Some(Verdicts { first_chunk, chunks, plan, spooling }) = gathered.recv().await {
        let digest = spooling.await.map_err(|_| WorkError::fault(failure::unexpected()))??;
        // Verdicts stand for good, so none may come from an input that changed under the reader.
        verifier.check_alone().await?;
        let ledger = &working.engine.ledger;
        ledger.append_chunks(&working.attempt, first_chunk, &chunks, Some(&digest), plan.as_deref()).await?;
        announce(working, &chunks);
    }
    Ok(())
}

fn announce(working: &Working<'_>, chunks: &[Vec<RawItem>]) {
    let (engine, task) = (working.engine, working.task.id);
    let items = || chunks.iter().flatten();
    engine.metrics.items(&working.task.kind, "read", items().count());
    engine.metrics.items(&working.task.kind, "failed", items().filter(|item| item.has_failed()).count());
    let listeners = &engine.registry.listeners;
    for item in items().take_while(|_| !listeners.is_empty()) {
        listeners.emit(&Event::ItemRead { task, item_no: item.no });
        if let Some(message) = &item.notes().message {
            listeners.emit_failure(&FailedItem::in_precheck(task, item, message));
        }
    }
}
