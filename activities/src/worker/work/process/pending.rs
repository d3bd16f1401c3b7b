//! The pending items of a task, as the marks and the spool give them together.

use std::ops::Range;

use waybill_api::TaskId;
use waybill_api::engine::Spooled;
use waybill_ledger::{ChunkState, Error as LedgerError, Place, Segment};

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

    pub fn next_chunk(&mut self) -> WorkResult<Option<(ChunkState, Placed)>> {
        let Some(chunk) = self.chunks.next() else { return Ok(None) };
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
        Ok(Some((chunk, Placed { places, items })))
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

    /// The chunk by which a later attempt finds the transaction.
    pub fn label(self) -> i32 {
        self.places.first().map_or(0, |place| place.chunk_no)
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
