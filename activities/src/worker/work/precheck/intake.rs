//! Which of a precheck's items are new to the ledger.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::TryStreamExt;
use tokio::sync::mpsc::{Receiver, Sender};
use tokio::time::{Instant, timeout_at};
use tokio_util::task::AbortOnDropHandle;
use waybill_api::Detail;
use waybill_api::engine::{Parcel, RawItem, Tally};
use waybill_ledger::{Attempt, Record, SegmentWriter};
use waybill_messages::Message;

use super::remainder::Remainder;
use crate::engine::Engine;
use crate::failure::{WorkError, WorkResult};
use crate::worker::work::Working;

const CHUNKS_A_READ: i32 = 100;
const SEGMENT_CHUNKS: usize = 200;
const SEGMENT_BYTES: usize = 4 << 20;
/// A slow precheck still shows progress, and keeps it through a crash.
const SEGMENT_AGE: Duration = Duration::from_secs(1);

/// What the ledger gets of a segment.
pub(super) struct Verdicts {
    pub first_chunk: i32,
    pub chunks: Vec<Vec<RawItem>>,
    pub plan: Option<Arc<str>>,
    /// Gives the segment's digest once it is in the store.
    pub spooling: AbortOnDropHandle<waybill_ledger::Result<String>>,
}

/// Gathers the processor's items into chunks, leaving out those that are stored already or are not the task's.
pub(super) struct Intake<'a> {
    engine: &'a Engine,
    attempt: &'a Attempt,
    task: &'a Record,
    parcels: Receiver<Parcel>,
    plan: Option<Arc<str>>,
    bytes_read: u64,
    /// What an earlier attempt stored and this one has yet to meet, a page at a time.
    stored: VecDeque<(i64, String)>,
    next_stored_chunk: i32,
    /// For a retry: the items that it takes.
    pub wanted: Option<Remainder>,
    pub tally: Tally,
}

impl<'a> Intake<'a> {
    pub async fn new(working: &'a Working<'_>, task: &'a Record, parcels: Receiver<Parcel>) -> WorkResult<Self> {
        let (engine, attempt) = (working.engine, &working.attempt);
        let wanted = Remainder::of(&engine.ledger, task).await?;
        let (stored, tally) = Default::default();
        Ok(Self {
            engine,
            attempt,
            task,
            parcels,
            plan: None,
            bytes_read: 0,
            stored,
            next_stored_chunk: 0,
            wanted,
            tally,
        })
    }

    /// Sends on segment after segment until the processor has returned, and gives the task's number of chunks.
    pub async fn gather_all(&mut self, gathered: Sender<Verdicts>) -> WorkResult<i32> {
        let mut first_chunk = self.task.chunk_count;
        loop {
            let room = gathered.reserve().await.or(Err(WorkError::Yield))?;
            let (segment, chunks) = self.gather(first_chunk).await?;
            let count = chunks.len() as i32;
            if count == 0 {
                return Ok(first_chunk);
            }
            // Once an item has failed, the result file will need the input again.
            if let Some(key) = self.task.source_key.as_ref().filter(|_| !self.tally.has_failures()) {
                self.engine.store.evict(key, self.bytes_read);
            }
            let (store, task) = (self.engine.store.clone(), self.task.id);
            let spooling = AbortOnDropHandle::new(tokio::spawn(async move { store.put_segment(task, segment).await }));
            room.send(Verdicts { first_chunk, chunks, plan: self.plan.clone(), spooling });
            first_chunk += count;
        }
    }

    async fn gather(&mut self, first_chunk: i32) -> WorkResult<(Bytes, Vec<Vec<RawItem>>)> {
        let mut segment = SegmentWriter::new(first_chunk, SEGMENT_BYTES);
        let (mut chunks, mut bytes, mut due) = (Vec::<Vec<RawItem>>::new(), 0, None);
        while chunks.len() < SEGMENT_CHUNKS && bytes < SEGMENT_BYTES {
            let parcel = match due {
                Some(due) => timeout_at(due, self.parcels.recv()).await.ok().flatten(),
                None => self.parcels.recv().await,
            };
            let Some(Parcel { items, payloads, plan, is_resumed, bytes_read }) = parcel else { break };
            if self.task.chunk_count > 0 && plan.as_deref() != self.task.plan.as_deref() {
                // The target or the program has changed since the first attempt, so its verdicts do not stand.
                self.engine.ledger.forget_precheck(self.attempt).await?;
                return Err(WorkError::Yield);
            }
            (self.plan, self.bytes_read) = (plan, bytes_read);
            if is_resumed && self.next_stored_chunk == 0 {
                self.accept_stored().await?;
            }
            let mut items = self.keep_new(items).await?;
            bytes += items.iter().map(RawItem::bytes).sum::<usize>();
            if items.is_empty() {
                continue;
            }
            match chunks.last_mut().filter(|last| self.wanted.is_some() && last.len() + items.len() <= 100) {
                Some(last) => {
                    segment.add(&items, &payloads);
                    last.append(&mut items);
                }
                None => {
                    segment.begin_chunk();
                    segment.add(&items, &payloads);
                    chunks.push(items);
                }
            }
            due.get_or_insert_with(|| Instant::now() + SEGMENT_AGE);
        }
        Ok((segment.into_bytes(), chunks))
    }

    /// For a precheck that resumes: counts the stored items as if it had reported them again.
    async fn accept_stored(&mut self) -> WorkResult {
        while self.wanted.is_some()
            && let Some((no, key)) = self.next_stored().await?
        {
            self.wanted.as_mut().map(|wanted| wanted.takes(&mut RawItem::new(no, key, None)));
        }
        self.next_stored_chunk = self.task.chunk_count;
        let mut failures = self.engine.ledger.verdicts(self.task, false);
        while let Some(Detail { item_no, idempotency_key, message, problems, .. }) = failures.try_next().await? {
            let mut item = RawItem::new(item_no, idempotency_key, message);
            item.notes_mut().problems = problems;
            self.tally.add(&item);
        }
        Ok(())
    }

    async fn keep_new(&mut self, items: Vec<RawItem>) -> WorkResult<Vec<RawItem>> {
        if self.wanted.is_none() && self.stored.is_empty() && self.next_stored_chunk >= self.task.chunk_count {
            items.iter().for_each(|item| self.tally.add(item));
            return Ok(items);
        }
        let mut fresh = Vec::new();
        for mut item in items {
            if self.wanted.as_mut().is_some_and(|wanted| !wanted.takes(&mut item)) {
                continue;
            }
            self.tally.add(&item);
            match self.next_stored().await? {
                None => fresh.push(item),
                Some((no, key)) if no == item.no && key == item.key => {}
                Some((no, _)) => return Err(unsteady(message!(item_differs, no))),
            }
        }
        Ok(fresh)
    }

    pub async fn next_stored(&mut self) -> WorkResult<Option<(i64, String)>> {
        if self.stored.is_empty() && self.next_stored_chunk < self.task.chunk_count {
            let end = self.task.chunk_count.min(self.next_stored_chunk + CHUNKS_A_READ);
            self.stored = self.engine.ledger.stored_items(self.task.id, self.next_stored_chunk..end).await?.into();
            self.next_stored_chunk = end;
        }
        Ok(self.stored.pop_front())
    }
}

pub(super) fn unsteady(difference: Message) -> WorkError {
    WorkError::technical("input_changed", message!(precheck_unsteady, difference))
}
