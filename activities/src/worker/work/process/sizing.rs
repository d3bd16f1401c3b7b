//! How many items the next batch of a bulk writer takes.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use waybill_ledger::ExecutionId;

/// Long enough to dwarf a commit, and short enough that row locks are soon free and a stop is soon heard.
const AIM: Duration = Duration::from_millis(250);
/// Where even the smallest batch is slow, as on hundreds of partitions, batches may take longer, up to this.
const LONGEST_AIM: Duration = Duration::from_secs(1);
const GROWTH: f64 = 4.0;
const MOST_KEPT: usize = 64;

/// The sizings of slices whose time was up. A distant database would otherwise spend most of each slice on small batches.
#[derive(Default)]
pub(crate) struct KeptSizings(Mutex<VecDeque<(ExecutionId, Sizing)>>);

impl KeptSizings {
    pub(super) fn keep(&self, id: ExecutionId, sizing: Sizing) {
        let mut kept = self.lock();
        kept.push_front((id, sizing));
        kept.truncate(MOST_KEPT);
    }

    pub(super) fn take(&self, id: ExecutionId) -> Option<Sizing> {
        let mut kept = self.lock();
        let place = kept.iter().position(|(of, _)| *of == id)?;
        kept.remove(place).map(|(_, sizing)| sizing)
    }

    fn lock(&self) -> MutexGuard<'_, VecDeque<(ExecutionId, Sizing)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A batch never spans two segments of the spool, which bounds its items and its bytes.
#[derive(Clone, Copy)]
pub(super) struct Sizing {
    least: usize,
    size: usize,
    quickest: Duration,
}

impl Sizing {
    pub fn new(least: usize) -> Self {
        Self { least, size: least, quickest: Duration::MAX }
    }

    pub fn size(&self) -> usize {
        self.size
    }

    /// So many of the `offered` items got their receipts in this time.
    pub fn note(&mut self, offered: usize, done: usize, took: Duration) {
        self.quickest = self.quickest.min(took);
        let aim = self.quickest.saturating_mul(3).clamp(AIM, LONGEST_AIM);
        let fitting = (done as f64 * aim.div_duration_f64(took).min(GROWTH)) as usize;
        // The short rest of a segment says nothing against the size.
        let was_easy = done == offered && took < aim;
        self.size = fitting.max(if was_easy { self.size } else { self.least });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The sizes of successive batches, where each item takes so many microseconds.
    fn sizes(micros: &[u64]) -> Vec<usize> {
        let mut sizing = Sizing::new(100);
        let next = |micros: &u64| {
            sizing.note(sizing.size(), sizing.size(), Duration::from_micros(micros * sizing.size() as u64));
            sizing.size()
        };
        micros.iter().map(next).collect()
    }

    #[test]
    fn batches_grow_while_they_are_quick_and_shrink_at_once() {
        assert_eq!(sizes(&[10, 10, 10, 625, 20_000]), [400, 1_600, 6_400, 400, 100]);
    }

    #[test]
    fn slow_rows_keep_batches_small() {
        assert_eq!(sizes(&[20_000, 20_000]), [100, 100]);
    }
}
