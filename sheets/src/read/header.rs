//! Finds the header among a table's first rows.

use std::collections::HashSet;

use super::{Cell, ReadError, Row, Rows, normalize};
use crate::ReadOptions;

/// How many rows with something in them are searched.
const SEARCHED_ROWS: usize = 100;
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
        let filled = row.filled();
        // A title of one cell may be a column's name too.
        let is_fuller = filled > best.filled && (matches == 0 || best.filled == 1);
        if matches > best.matches || (matches == best.matches && is_fuller) {
            best = Candidate { index, matches, filled };
        }
    }
    best
}

pub(super) fn texts_of(row: &Row) -> Vec<String> {
    let mut headers: Vec<String> = row.cells().map(text_of).collect();
    headers.truncate(headers.iter().rposition(|header| !header.is_empty()).map_or(0, |last| last + 1));
    headers
}

/// Headers end up in messages, where PostgreSQL takes no NUL.
pub(super) fn text_of(cell: Cell<'_>) -> String {
    cell.to_string().trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}').replace('\0', "\u{fffd}")
}
