//! Finds the header among a table's first rows.

use std::collections::HashSet;

use super::{Cell, ReadError, Row, Rows, normalize, trim};
use crate::ReadOptions;

/// How many rows with something in them are searched.
pub(super) const SEARCHED_ROWS: usize = 100;
const SEARCHED_BYTES: usize = 8 << 20;
const LONGEST_HEADER: usize = 4096;

/// A row's claim to be the header.
#[derive(Clone, Copy, Default)]
pub(super) struct Candidate {
    pub index: usize,
    /// How many different columns it names.
    pub matches: usize,
    pub filled: usize,
}

impl Candidate {
    /// For a file with no header: how well its rows fit so many columns.
    pub fn fit(rows: &[Row], width: usize) -> Self {
        let widths = || rows.iter().map(|row| row.slots.len());
        let matches = widths().filter(|found| *found == width).count();
        Self {
            index: 0,
            matches: if width == 1 { 1 } else { matches },
            filled: widths().filter(|found| (2..=width).contains(found)).sum(),
        }
    }
}

/// The rows that may be the header, and the error that came before there were enough.
pub(super) fn head(rows: &mut dyn Rows, options: &ReadOptions) -> (Vec<Row>, Option<ReadError>) {
    let (mut head, mut bytes) = (Vec::new(), 0);
    let (first, wanted) = options.header_row.map_or((0, SEARCHED_ROWS), |number| (number, 1));
    while head.len() < wanted && bytes < SEARCHED_BYTES {
        let mut row = Row::default();
        match rows.next(&mut row) {
            Ok(true) if row.number < first => {}
            Ok(true) => {
                bytes += row.text.len();
                head.push(row);
            }
            Ok(false) => break,
            Err(error) => return (head, Some(error)),
        }
    }
    (head, None)
}

/// The first row that names the most columns. If none names any, the first of the fullest.
pub(super) fn find(rows: &[Row], is_column: &dyn Fn(&str) -> bool) -> Candidate {
    let mut best = Candidate::default();
    for (index, row) in rows.iter().enumerate() {
        let short = row.cells().filter(|cell| !matches!(cell, Cell::Text(text) if text.len() > LONGEST_HEADER));
        let headers = short.map(text_of).filter(|header| !header.is_empty() && is_column(header));
        let matches = headers.map(|header| normalize(&header)).collect::<HashSet<_>>().len();
        // A row counter has no header.
        let filled = row.filled()
            + usize::from(row.cell(0).is_empty() && row.filled() + 1 == row.slots.len() && row.filled() > 1);
        // A title of one cell may be a column's name too.
        let is_fuller = filled > best.filled && (matches == 0 || best.filled == 1);
        if matches > best.matches || (matches == best.matches && is_fuller) {
            best = Candidate { index, matches, filled };
        }
    }
    best
}

/// The number of a row above a header of so many cells that is no title: it is as full, or has a header of its own.
pub(super) fn data_among(above: &[Row], width: usize, is_column: &dyn Fn(&str) -> bool) -> Option<u64> {
    let is_captioned = |row: &Row| row.cells().any(|cell| text_of(cell).ends_with([':', '：']));
    // Over a single column, a few titles are as full as its rows.
    let titles = if width == 1 { 3 } else { 0 };
    let full = above.iter().filter(|row| row.filled() >= width && !is_captioned(row)).nth(titles);
    let has_header = |pair: &&[Row]| find(&pair[..1], is_column).matches > 1 && pair[1].filled() > 1;
    full.or(above.windows(2).find(has_header).map(|pair| &pair[1])).map(Row::number)
}

/// The texts of a row in any order and spelling, by which a header is known again on another sheet.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Labels {
    pub count: usize,
    digest: u64,
}

impl Labels {
    pub fn of<'a>(cells: impl Iterator<Item = Cell<'a>>) -> Self {
        cells.fold(Self::default(), Self::with)
    }

    pub fn with(self, cell: Cell<'_>) -> Self {
        match normalize(&text_of(cell)) {
            label if label.is_empty() => self,
            label => {
                let digest = self.digest.wrapping_add(xxhash_rust::xxh3::xxh3_64(label.as_bytes()));
                Self { count: self.count + 1, digest }
            }
        }
    }
}

/// The headers that two rows make together, if they name more columns than the one row `best`, and all of its.
pub(super) fn join(upper: &Row, lower: &Row, best: &Row, is_column: &dyn Fn(&str) -> bool) -> Option<Vec<String>> {
    let (own, mut group) = (texts_of(best), String::new());
    let mut joined = Vec::new();
    for column in 0..upper.slots.len().max(lower.slots.len()) {
        let (above, below) = (text_of(upper.cell(column)), text_of(lower.cell(column)));
        if above.len().max(below.len()) > LONGEST_HEADER {
            return None;
        }
        // A group's name stands over the first of its columns.
        if !above.is_empty() {
            group.clone_from(&above);
        }
        let both = format!("{group} {below}");
        joined.push(match () {
            _ if below.is_empty() || below == above => {
                group.clear();
                above
            }
            _ if group.is_empty() || (!is_column(&both) && is_column(&below)) => below,
            _ => both,
        });
    }
    let names = |header: &&String| !header.is_empty() && is_column(header);
    let count =
        |headers: &[String]| headers.iter().filter(names).map(|header| normalize(header)).collect::<HashSet<_>>().len();
    let keeps_all = own.iter().zip(&joined).all(|(own, joined)| !names(&own) || names(&joined));
    (upper.number + 1 == lower.number && keeps_all && count(&joined) > count(&own)).then_some(joined)
}

pub(super) fn texts_of(row: &Row) -> Vec<String> {
    let mut headers: Vec<String> = row.cells().map(text_of).collect();
    headers.truncate(headers.iter().rposition(|header| !header.is_empty()).map_or(0, |last| last + 1));
    headers
}

/// Headers end up in messages, where PostgreSQL takes no NUL.
pub(super) fn text_of(cell: Cell<'_>) -> String {
    trim(&cell.to_string()).replace('\0', "\u{fffd}")
}
