//! A slice's pending items, as the marks and the spool give them together.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::io::Write;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use waybill_api::engine::Spooled;
use waybill_ledger::{ChunkState, Error as LedgerError, Marks, Place, Segment, Span};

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
        while spool.advance().await? {
            by_rank.add(spool.take(1)?).map_err(LedgerError::Io)?;
        }
        by_rank.sort();
        Ok(Self { spool, by_rank: Some(by_rank) })
    }

    /// Reads what the next wave needs, or returns false if there is none.
    pub async fn advance(&mut self) -> WorkResult<bool> {
        match &self.by_rank {
            Some(by_rank) => Ok(!by_rank.entries.is_empty()),
            None => self.spool.advance().await,
        }
    }

    pub fn take(&mut self, batch_size: usize) -> WorkResult<Wave<'_>> {
        match &mut self.by_rank {
            Some(by_rank) => Ok(by_rank.take(batch_size).map_err(LedgerError::Io)?),
            None => self.spool.take(if self.spool.working.code.traits().grows_batches { usize::MAX } else { 1 }),
        }
    }

    /// The marks of the next wave and of some that follow, if they are news.
    pub fn take_marks(&mut self) -> Option<Marks> {
        Some(std::mem::take(&mut self.spool.marks)).filter(|marks| !marks.is_empty())
    }
}

impl Spool<'_> {
    async fn advance(&mut self) -> WorkResult<bool> {
        while self.chunks.is_empty() && !self.unread.is_empty() {
            self.read_segment().await?;
        }
        Ok(!self.chunks.is_empty())
    }

    /// The pending items of up to so many chunks of one segment.
    fn take(&mut self, most: usize) -> WorkResult<Wave<'_>> {
        let count = self.chunks.iter().take(most).map(|chunk| chunk.pending().count()).sum();
        let mut wave = Wave { places: Vec::with_capacity(count), items: Vec::with_capacity(count) };
        for chunk in self.chunks.drain(..most.min(self.chunks.len())) {
            let items = self.segment.items(chunk.chunk_no)?;
            for place in chunk.pending() {
                let item = items.get(usize::from(place.position));
                wave.items.push(*item.ok_or_else(|| LedgerError::Damaged(message!(spool_mismatch)))?);
                wave.places.push(place);
            }
        }
        Ok(wave)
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
            // A ranked task reads it in each slice, and a part of it may be another lane's.
            if !self.working.task.ranked && stored.chunks == (self.unread.start..end) {
                engine.store.evict_segment(task, &stored, &self.segment);
            }
        }
        self.marks.extend(self.chunks.iter().map(|chunk| (chunk.chunk_no, chunk.clone())));
        self.unread.start = end;
        Ok(())
    }
}

/// Sorts items by their ranks. Their data waits on disk.
struct ByRank {
    /// Once sorted, the next one is the last.
    entries: Vec<Entry>,
    /// Each item's key and payload.
    data: File,
    length: u64,
    /// The data of the wave that was taken last.
    taken: Vec<u8>,
}

struct Entry {
    rank: u32,
    place: Place,
    no: i64,
    offset: u64,
    key_bytes: u32,
    payload_bytes: u32,
}

impl ByRank {
    pub fn new() -> io::Result<Self> {
        Ok(Self { entries: Vec::new(), data: tempfile::tempfile()?, length: 0, taken: Vec::new() })
    }

    pub fn add(&mut self, wave: Wave<'_>) -> io::Result<()> {
        let mut bytes = Vec::new();
        for (place, Spooled { no, key, rank, payload }) in wave.places.into_iter().zip(wave.items) {
            let (offset, key_bytes, payload_bytes) =
                (self.length + bytes.len() as u64, key.len() as u32, payload.len() as u32);
            self.entries.push(Entry { rank, place, no, offset, key_bytes, payload_bytes });
            bytes.extend_from_slice(key.as_bytes());
            bytes.extend_from_slice(payload);
        }
        self.length += bytes.len() as u64;
        self.data.write_all(&bytes)
    }

    pub fn sort(&mut self) {
        self.entries.sort_unstable_by_key(|entry| Reverse((entry.rank, entry.no)));
    }

    /// So many items, or more where that keeps a rank together.
    pub fn take(&mut self, count: usize) -> io::Result<Wave<'_>> {
        let belongs = |entry: &Entry, earlier: &[Entry]| {
            earlier.len() < count || earlier.last().is_some_and(|last| is_one_rank(last.rank, entry.rank))
        };
        let mut entries = Vec::new();
        self.taken.clear();
        while let Some(entry) = self.entries.pop_if(|entry| belongs(entry, &entries)) {
            let start = self.taken.len();
            self.taken.resize(start + entry.key_bytes as usize + entry.payload_bytes as usize, 0);
            self.data.read_exact_at(&mut self.taken[start..], entry.offset)?;
            entries.push(entry);
        }
        let (mut wave, mut rest) = (Wave::default(), &self.taken[..]);
        for Entry { rank, place, no, key_bytes, payload_bytes, .. } in entries {
            let (key, payload);
            (key, rest) = rest.split_at(key_bytes as usize);
            (payload, rest) = rest.split_at(payload_bytes as usize);
            wave.places.push(place);
            wave.items.push(Spooled { no, key: str::from_utf8(key).map_err(io::Error::other)?, rank, payload });
        }
        Ok(wave)
    }
}

/// The pending items that are at hand, with their places, in the order in which they are written.
#[derive(Default)]
pub(super) struct Wave<'a> {
    pub places: Vec<Place>,
    pub items: Vec<Spooled<'a>>,
}

/// A part of a [`Wave`].
#[derive(Clone, Copy)]
pub(super) struct Group<'a> {
    pub places: &'a [Place],
    pub items: &'a [Spooled<'a>],
}

impl Wave<'_> {
    pub fn as_group(&self) -> Group<'_> {
        Group { places: &self.places, items: &self.items }
    }
}

impl<'a> Group<'a> {
    pub fn len(self) -> usize {
        self.items.len()
    }

    /// How many of them count against a rate. Those that were left out get only a receipt.
    pub fn work(self) -> usize {
        self.items.iter().filter(|item| !item.is_left_out()).count()
    }

    /// The chunks by which a later attempt finds the transaction.
    pub fn span(self) -> Span {
        let chunks = || self.places.iter().map(|place| place.chunk_no);
        Span(chunks().min().unwrap_or(0), chunks().max().unwrap_or(0))
    }

    /// So many items, or more where that keeps a rank together.
    pub fn take(self, count: usize) -> Self {
        let mut count = count.min(self.len());
        while (1..self.len()).contains(&count) && is_one_rank(self.items[count - 1].rank, self.items[count].rank) {
            count += 1;
        }
        Self { places: &self.places[..count], items: &self.items[..count] }
    }

    pub fn skip(self, count: usize) -> Self {
        Self { places: &self.places[count..], items: &self.items[count..] }
    }

    pub fn split_every(self, size: usize) -> impl Iterator<Item = Self> {
        self.places.chunks(size).zip(self.items.chunks(size)).map(|(places, items)| Self { places, items })
    }

    /// The smallest groups that keep items of one rank together.
    pub fn split_by_rank(self) -> impl Iterator<Item = Self> {
        let mut places = self.places;
        self.items
            .chunk_by(|one, other| is_one_rank(one.rank, other.rank))
            .map(move |items| Self { places: places.split_off(..items.len()).unwrap_or_default(), items })
    }
}

/// Whether items of these ranks must be written together. Rank 0 is no rank.
pub(super) fn is_one_rank(one: u32, other: u32) -> bool {
    one > 0 && one == other
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wave(ranks: &[u32]) -> Wave<'static> {
        let item = |(no, rank)| Spooled { no, rank, ..Spooled::default() };
        let places = (0..).take(ranks.len()).map(|position| Place { chunk_no: 0, position }).collect();
        Wave { places, items: (1..).zip(ranks.iter().copied()).map(item).collect() }
    }

    #[test]
    fn a_batch_never_ends_inside_a_rank() {
        let wave = wave(&[0, 0, 1, 1, 1, 2]);
        assert_eq!([1, 2, 3, 5, 9].map(|size| wave.as_group().take(size).len()), [1, 2, 5, 5, 6]);
        assert_eq!(wave.as_group().split_by_rank().map(Group::len).collect::<Vec<_>>(), [1, 1, 3, 1]);
    }
}
