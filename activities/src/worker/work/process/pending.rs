//! The pending items of a task, as the marks and the spool give them together.

use std::ops::Range;

use waybill_api::TaskId;
use waybill_api::engine::Spooled;
use waybill_ledger::{ChunkState, Error as LedgerError, Marks, Place, Segment, Span};

use crate::engine::Engine;
use crate::failure::WorkResult;

/// The chunks of one segment that have pending items.
pub(super) struct Pending {
    chunks: std::vec::IntoIter<ChunkState>,
    /// Not fetched if there are none.
    segment: Segment,
    /// The first chunk after these.
    pub end: i32,
}

/// Items with their places.
#[derive(Default)]
pub(super) struct Placed {
    pub places: Vec<Place>,
    pub items: Vec<Spooled>,
}

/// Some of a [`Placed`].
#[derive(Clone, Copy)]
pub(super) struct Group<'a> {
    pub places: &'a [Place],
    pub items: &'a [Spooled],
}

impl Pending {
    /// Reads the first of these chunks, up to the end of their segment.
    pub async fn read(engine: &Engine, task: TaskId, chunks: Range<i32>) -> WorkResult<Self> {
        let stored = engine.ledger.segment_of(task, chunks.start).await?;
        let end = chunks.end.min(stored.chunks.end);
        let chunks = engine.ledger.pending_chunks(task, chunks.start..end).await?;
        let segment =
            if chunks.is_empty() { Segment::default() } else { engine.store.get_segment(task, &stored).await? };
        Ok(Self { chunks: chunks.into_iter(), segment, end })
    }

    /// Up to so many of the chunks, with their pending items.
    pub fn next_chunks(&mut self, most: usize) -> WorkResult<Option<(Marks, Placed)>> {
        let marks: Marks = self.chunks.by_ref().take(most).map(|chunk| (chunk.chunk_no, chunk)).collect();
        let mut placed = Placed::default();
        marks.values().try_for_each(|chunk| self.add(chunk, &mut placed))?;
        Ok((!marks.is_empty()).then_some((marks, placed)))
    }

    fn add(&self, chunk: &ChunkState, placed: &mut Placed) -> WorkResult {
        let places: Vec<Place> = chunk.pending().collect();
        let mut items = self.segment.items(chunk.chunk_no)?;
        let (mut wanted, mut positions) = (places.iter().peekable(), 0..=u8::MAX);
        items.retain(|_| {
            let position = positions.next();
            wanted.next_if(|place| Some(place.position) == position).is_some()
        });
        if items.len() != places.len() {
            return Err(LedgerError::Damaged("the task's spool does not match its details".into()).into());
        }
        placed.places.extend(places);
        placed.items.extend(items);
        Ok(())
    }
}

impl Placed {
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

    pub fn take(self, count: usize) -> Self {
        let count = count.min(self.len());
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
            .chunk_by(|one, other| one.rank > 0 && one.rank == other.rank)
            .map(move |items| Self { places: places.split_off(..items.len()).unwrap_or_default(), items })
    }
}
