//! The rows that a sheet does not show.

use std::ops::Range;

/// A spreadsheet has no more rows, so a file that hides more is not made to take more memory.
const MOST_RANGES: usize = 1 << 20;

/// Ascending ranges of rows, counted from 0.
#[derive(Clone, Default)]
pub(super) struct HiddenRows(Vec<Range<u32>>);

impl HiddenRows {
    /// Adds so many rows from `first` on.
    pub fn add(&mut self, first: u32, count: u32) {
        let (end, is_full) = (first.saturating_add(count), self.0.len() >= MOST_RANGES);
        match self.0.last_mut() {
            Some(last) if first <= last.end || is_full => last.end = last.end.max(end),
            _ => self.0.push(first..end),
        }
    }

    pub fn contains(&self, row: u32) -> bool {
        self.0.get(self.0.partition_point(|range| range.end <= row)).is_some_and(|range| range.contains(&row))
    }
}
