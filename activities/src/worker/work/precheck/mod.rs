//! Runs a processor's precheck, and stores its items: first a segment in the spool, then the chunks that point to it.

mod remainder;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use async_recursion::async_recursion as boxed;
use tokio::sync::mpsc::Receiver;
use tokio::time::{Instant, timeout_at};
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;
use waybill_api::Event;
use waybill_api::engine::{Findings, Parcel, RawItem, Sink, Tally};
use waybill_ledger::{Attempt, ExecutionId, PrecheckEnd, Record, Segment};

use self::remainder::Remainder;
use super::verifier::Verifier;
use super::{Invocation, Working};
use crate::engine::Engine;
use crate::failure::{WorkError, WorkResult};
use crate::faults;
use crate::worker::state::Worker;

const SEGMENT_CHUNKS: usize = 200;
const SEGMENT_BYTES: usize = 4 << 20;
/// A slow precheck still shows progress, and keeps it through a crash.
const SEGMENT_AGE: Duration = Duration::from_secs(1);
const CHUNKS_A_READ: i32 = 100;

impl Worker {
    #[boxed]
    pub(crate) async fn precheck(&self, id: ExecutionId, invocation: &Invocation) -> WorkResult {
        let working = self.open(id, invocation, 0, 0..0).await?;
        if working.task.total.is_some() {
            return Ok(());
        }
        let work = async {
            let mut verifier = working.verifier();
            verifier.distrust();
            verifier.check_alone().await?;
            let mut faults = 0;
            let (findings, chunk_count) = loop {
                match read_once(&working, &mut verifier).await? {
                    Ok(read) => break read,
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
    let mut intake = Intake::new(working, &task, parcels).await?;
    // A task of its own, so that reading and storing use two cores.
    let reading = async move { processor.precheck(&source, sink).await };
    let reading = AbortOnDropHandle::new(tokio::spawn(reading.in_current_span()));

    let mut chunk_count = task.chunk_count;
    let mut chunks = intake.gather().await?;
    while !chunks.is_empty() {
        let (first, plan) = (chunk_count, intake.plan.clone());
        chunk_count += chunks.len() as i32;
        ((), chunks) = futures::try_join!(store(working, verifier, first, chunks, plan), intake.gather())?;
    }
    let findings = reading.await.map_err(|_| WorkError::fault(faults::unexpected()))?;
    if findings.is_ok()
        && let Some((no, _)) = intake.next_stored().await?
    {
        return Err(unsteady(&format!("item {no} is missing")));
    }
    Ok(findings.map(|mut findings| {
        findings.warnings.extend(intake.wanted.and_then(|wanted| wanted.warning()));
        findings.failure_groups = intake.tally.into_groups();
        (findings, chunk_count)
    }))
}

async fn store(
    working: &Working<'_>,
    verifier: &mut Verifier<'_>,
    first_chunk: i32,
    mut chunks: Vec<Vec<RawItem>>,
    plan: Option<Arc<str>>,
) -> WorkResult {
    let (engine, task) = (working.engine, working.task.id);
    let segment = Segment::new(first_chunk, &mut chunks);
    let sha256 = engine.store.put_segment(task, &segment).await?;
    // Verdicts stand for good, so none may come from an input that changed under the reader.
    verifier.check_alone().await?;
    engine.ledger.append_chunks(&working.attempt, first_chunk, &chunks, Some(&sha256), plan.as_deref()).await?;

    let items = || chunks.iter().flatten();
    engine.metrics.items(&working.task.kind, "read", items().count());
    engine.metrics.items(&working.task.kind, "failed", items().filter(|item| item.message.is_some()).count());
    let listeners = &engine.registry.listeners;
    for item in items().take_while(|_| !listeners.is_empty()) {
        listeners.emit(&Event::ItemRead { task, item_no: item.no });
        if let Some(message) = &item.message {
            listeners.emit(&Event::ItemSkipped { task, item_no: item.no, message });
        }
    }
    Ok(())
}

/// Gathers the processor's items into chunks, leaving out those that are stored already or are not the task's.
struct Intake<'a> {
    engine: &'a Engine,
    attempt: &'a Attempt,
    task: &'a Record,
    parcels: Receiver<Parcel>,
    plan: Option<Arc<str>>,
    /// What an earlier attempt stored and this one has yet to meet, a page at a time.
    stored: VecDeque<(i64, String)>,
    next_stored_chunk: i32,
    /// For a retry: the items that it takes.
    wanted: Option<Remainder>,
    tally: Tally,
}

impl<'a> Intake<'a> {
    async fn new(working: &'a Working<'_>, task: &'a Record, parcels: Receiver<Parcel>) -> WorkResult<Self> {
        let (engine, attempt) = (working.engine, &working.attempt);
        let wanted = Remainder::of(&engine.ledger, task).await?;
        let (stored, tally) = Default::default();
        Ok(Self { engine, attempt, task, parcels, plan: None, stored, next_stored_chunk: 0, wanted, tally })
    }

    /// The chunks of the next segment: none once the processor has returned.
    async fn gather(&mut self) -> WorkResult<Vec<Vec<RawItem>>> {
        let (mut chunks, mut bytes, mut due) = (Vec::<Vec<RawItem>>::new(), 0, None);
        while chunks.len() < SEGMENT_CHUNKS && bytes < SEGMENT_BYTES {
            let parcel = match due {
                Some(due) => timeout_at(due, self.parcels.recv()).await.ok().flatten(),
                None => self.parcels.recv().await,
            };
            let Some(Parcel { items, plan }) = parcel else { break };
            if self.task.chunk_count > 0 && plan.as_deref() != self.task.plan.as_deref() {
                // The target or the program has changed since the first attempt, so its verdicts do not stand.
                self.engine.ledger.forget_precheck(self.attempt).await?;
                return Err(WorkError::Yield);
            }
            self.plan = plan;
            let mut items = self.keep_new(items).await?;
            bytes += items.iter().map(RawItem::bytes).sum::<usize>();
            match chunks.last_mut() {
                _ if items.is_empty() => continue,
                Some(last) if self.wanted.is_some() && last.len() + items.len() <= 100 => last.append(&mut items),
                _ => chunks.push(items),
            }
            due.get_or_insert_with(|| Instant::now() + SEGMENT_AGE);
        }
        Ok(chunks)
    }

    async fn keep_new(&mut self, items: Vec<RawItem>) -> WorkResult<Vec<RawItem>> {
        if self.wanted.is_none() && self.stored.is_empty() && self.next_stored_chunk >= self.task.chunk_count {
            items.iter().for_each(|item| self.tally.add(item));
            return Ok(items);
        }
        let mut fresh = Vec::new();
        for item in items {
            if self.wanted.as_mut().is_some_and(|wanted| !wanted.takes(&item)) {
                continue;
            }
            self.tally.add(&item);
            match self.next_stored().await? {
                None => fresh.push(item),
                Some((no, key)) if no == item.no && key == item.key => {}
                Some((no, _)) => return Err(unsteady(&format!("item {no} has another number or key"))),
            }
        }
        Ok(fresh)
    }

    async fn next_stored(&mut self) -> WorkResult<Option<(i64, String)>> {
        if self.stored.is_empty() && self.next_stored_chunk < self.task.chunk_count {
            let end = self.task.chunk_count.min(self.next_stored_chunk + CHUNKS_A_READ);
            self.stored = self.engine.ledger.stored_items(self.task.id, self.next_stored_chunk..end).await?.into();
            self.next_stored_chunk = end;
        }
        Ok(self.stored.pop_front())
    }
}

fn unsteady(difference: &str) -> WorkError {
    WorkError::technical(
        "input_changed",
        format!(
            "the precheck ran again after an interruption and did not find the same items ({difference}); submit the task anew"
        ),
    )
}
