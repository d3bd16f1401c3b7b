//! A slice's pending items, as the marks and the spool give them together.

use std::collections::VecDeque;
use std::ops::Range;

use waybill_ledger::{ChunkState, Error as LedgerError, Marks, Segment};
use waybill_messages::message;

use super::ranks::ByRank;
use super::wave::{Group, Wave};
use crate::failure::WorkResult;
use crate::worker::work::Working;

pub(super) struct Waves<'a> {
    spool: Spool<'a>,
    /// All that is pending, for a task whose order is not the spool's.
    by_rank: Option<ByRank>,
}

struct Spool<'a> {
    working: &'a Working<'a>,
    unread: Range<i32>,
    segment: Segment,
    /// The chunks of `segment` that have pending items and are not handed out yet.
    chunks: VecDeque<ChunkState>,
    /// The marks that have been read since they were last taken.
    marks: Marks,
}

impl<'a> Waves<'a> {
    pub async fn open(working: &'a Working<'a>) -> WorkResult<Self> {
        let (segment, chunks, marks) = Default::default();
        let mut spool = Spool { working, unread: working.chunks.clone(), segment, chunks, marks };
        if !working.task.ranked {
            return Ok(Self { spool, by_rank: None });
        }
        let mut by_rank = ByRank::new().map_err(LedgerError::Io)?;
        while let Some(wave) = spool.next(1).await? {
            by_rank.add(wave).map_err(LedgerError::Io)?;
        }
        by_rank.sort();
        Ok(Self { spool, by_rank: Some(by_rank) })
    }

    pub async fn next(&mut self, batch_size: usize) -> WorkResult<Option<Wave>> {
        match &mut self.by_rank {
            Some(by_rank) => Ok(by_rank.take(batch_size).map_err(LedgerError::Io)?),
            None => self.spool.next(if self.spool.working.code.traits().grows_batches { usize::MAX } else { 1 }).await,
        }
    }

    /// The marks of the last wave and of some that follow, if they are news.
    pub fn take_marks(&mut self) -> Option<Marks> {
        Some(std::mem::take(&mut self.spool.marks)).filter(|marks| !marks.is_empty())
    }

    /// The first chunk that may have a pending item, when this much is left of the last wave.
    pub fn first_chunk(&self, rest: Group<'_>) -> i32 {
        if self.by_rank.is_some() { self.spool.working.chunks.start } else { rest.places[0].chunk_no }
    }
}

impl Spool<'_> {
    /// The pending items of up to so many chunks of one segment.
    async fn next(&mut self, most: usize) -> WorkResult<Option<Wave>> {
        while self.chunks.is_empty() {
            if self.unread.is_empty() {
                return Ok(None);
            }
            self.read_segment().await?;
        }
        let mut wave = Wave::default();
        for chunk in self.chunks.drain(..most.min(self.chunks.len())) {
            let mut items = self.segment.items(chunk.chunk_no)?;
            let (mut wanted, mut positions) = (chunk.pending().peekable(), 0..=u8::MAX);
            items.retain(|_| {
                let position = positions.next();
                wanted.next_if(|place| Some(place.position) == position).is_some()
            });
            wave.places.extend(chunk.pending());
            wave.items.extend(items);
            if wave.items.len() != wave.places.len() {
                return Err(LedgerError::Damaged(message!(spool_mismatch)).into());
            }
        }
        Ok(Some(wave))
    }

    async fn read_segment(&mut self) -> WorkResult {
        let (engine, task) = (self.working.engine, self.working.task.id);
        let stored = engine.ledger.segment_of(task, self.unread.start).await?;
        let end = self.unread.end.min(stored.chunks.end);
        self.chunks = engine.ledger.pending_chunks(task, self.unread.start..end).await?.into();
        // Freed first, so that two are never in memory.
        self.segment = Segment::default();
        if !self.chunks.is_empty() {
            self.segment = engine.store.get_segment(task, &stored).await?;
        }
        self.marks.extend(self.chunks.iter().map(|chunk| (chunk.chunk_no, chunk.clone())));
        self.unread.start = end;
        Ok(())
    }
}
