//! Items on their way into batches.

use waybill_api::engine::Spooled;
use waybill_ledger::{Place, Span};

/// The pending items that are at hand, with their places, in the order in which they are written.
#[derive(Default)]
pub(super) struct Wave {
    pub places: Vec<Place>,
    pub items: Vec<Spooled>,
}

/// A part of a [`Wave`].
#[derive(Clone, Copy)]
pub(super) struct Group<'a> {
    pub places: &'a [Place],
    pub items: &'a [Spooled],
}

impl Wave {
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

    fn wave(ranks: &[u32]) -> Wave {
        let item = |(no, rank)| Spooled { no, key: String::new(), rank, payload: Default::default() };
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
