//! The marks that programs put on the cells of a text file, to keep a spreadsheet from changing or running them.

use super::{Cell, Row, footer};

const FULL_WIDTH_STARTS: [&str; 4] = ["＝", "＋", "－", "＠"];
/// A summary below a table has at most so many lines.
const SUMMARY_ROWS: u64 = 10;

/// Whether a spreadsheet would run the text, unless a `'` stands before it. A plain negative number is safe.
pub fn needs_defusing(text: &[u8]) -> bool {
    let start = text.trim_ascii_start();
    match start {
        _ if matches!(text, [b'\t' | b'\r', ..]) => true,
        [b'=' | b'+' | b'@', ..] => true,
        [b'-', rest @ ..] => rest.is_empty() || !rest.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'.' | b',')),
        [0xef, ..] => FULL_WIDTH_STARTS.iter().any(|sign| start.starts_with(sign.as_bytes())),
        _ => false,
    }
}

/// What follows an apostrophe that stands before a formula's sign.
pub fn unguarded(text: &str) -> Option<&str> {
    text.strip_prefix('\'').filter(|rest| rest.starts_with('-') || needs_defusing(rest.as_bytes()))
}

/// The text inside `="…"`, with its quotes still doubled.
pub(super) fn unshielded(text: &str) -> Option<&str> {
    let inside = text.strip_prefix("=\"")?.strip_suffix('"')?;
    inside.split("\"\"").all(|part| !part.contains('"')).then_some(inside)
}

/// The guard that the text has, if its whole column turns out to have it too.
pub(super) fn column_guard(text: &str) -> Option<u8> {
    match text.as_bytes() {
        [b'`', rest @ ..] if rest.len() < 2 || !rest.ends_with(b"`") => Some(b'`'),
        [b'\'', rest @ ..] if is_digits(rest) => Some(b'\''),
        _ => None,
    }
}

/// A code, a number or a date. The X is a check digit.
fn is_digits(text: &[u8]) -> bool {
    let text = text.strip_suffix(b"X").or(text.strip_suffix(b"x")).unwrap_or(text);
    text.first().is_some_and(u8::is_ascii_digit)
        && text.iter().all(|byte| byte.is_ascii_digit() || b"-./:, ".contains(byte))
}

/// What a whole file's rows say about the guards of each column.
#[derive(Default)]
pub(super) struct Guards {
    columns: Vec<Column>,
    /// The first of the rows that have no more than a summary has, up to the row last seen, and how many they are.
    summary: Option<(u64, u64)>,
}

#[derive(Clone, Default)]
struct Column {
    first_backtick: Option<u64>,
    first_without_backtick: Option<u64>,
    digits: u64,
    others: u64,
    has_quotation: bool,
}

impl Guards {
    pub fn see(&mut self, row: &Row, width: usize) {
        self.columns.resize(self.columns.len().max(row.slots.len()), Column::default());
        let mut has_backtick = false;
        for (column, cell) in self.columns.iter_mut().zip(row.cells()) {
            let Cell::Text(text) = cell else { continue };
            let guard = column_guard(text);
            has_backtick |= guard == Some(b'`');
            let first =
                if guard == Some(b'`') { &mut column.first_backtick } else { &mut column.first_without_backtick };
            first.get_or_insert(row.number);
            if guard == Some(b'\'') || is_digits(text.as_bytes()) {
                column.digits += 1;
            } else {
                column.others += 1;
                column.has_quotation |= text.starts_with('\'');
            }
        }
        let is_sparse = row.filled() * 2 <= width || row.slots.len() < width || footer::is_sum(row);
        self.summary = match self.summary {
            Some((first, count)) if is_sparse && count < SUMMARY_ROWS => Some((first, count + 1)),
            _ => (is_sparse && !has_backtick).then_some((row.number, 1)),
        };
    }

    pub fn covers(&self, column: usize, guard: u8) -> bool {
        self.columns.get(column).is_some_and(|seen| match guard {
            b'`' => self.has_backticks(seen),
            _ => !seen.has_quotation && seen.digits >= seen.others,
        })
    }

    /// Whether the row is among the lines that sum up a table with backticks.
    pub fn is_summary(&self, row: u64) -> bool {
        let ends_backticks = |seen: &Column| self.has_backticks(seen) && seen.first_without_backtick.is_some();
        self.summary.is_some_and(|(first, _)| row >= first) && self.columns.iter().any(ends_backticks)
    }

    fn has_backticks(&self, seen: &Column) -> bool {
        let end = self.summary.map_or(u64::MAX, |(first, _)| first);
        seen.first_backtick.is_some_and(|row| row < end) && seen.first_without_backtick.is_none_or(|row| row >= end)
    }
}
