//! Gathers a sheet's cells into rows, with what the workbook says besides their values, and carries merged values down.

use std::ops::Range;
use std::sync::mpsc::{Receiver, SyncSender};

use super::Event;
use super::mask::Extras;
use crate::read::expansion::check_workbook;
use crate::read::rules::Rules;
use crate::read::{Cell, Mark, ReadError, Result, Row, letters};

const BATCH_ROWS: usize = 512;
const BATCH_BYTES: usize = 1 << 20;

/// The first column of a merged range, counted from 0.
#[derive(Clone, Copy)]
pub(super) struct Merge {
    pub column: u32,
    pub first_row: u32,
    pub last_row: u32,
}

pub(super) struct Grid<'a> {
    rules: &'a Rules,
    out: &'a SyncSender<Event>,
    reusable: Receiver<Vec<Row>>,
    spare: Vec<Row>,
    batch: Vec<Row>,
    batch_bytes: usize,
    /// The text of all cells. What trimming takes from it reaches no row, and would cost time without limit.
    text_bytes: u64,
    listened_to: bool,
    row: Row,
    row_index: Option<u32>,
    /// What the row numbers of a further sheet start from. Such a sheet repeats the header.
    offset: u64,
    skip_header: bool,
    /// The ranges not yet reached, the first one last.
    merges: Vec<Merge>,
    /// The ranges that cover the row, each with a row that holds its value and its shown text.
    carried: Vec<(Merge, Row)>,
    hidden: HiddenRows,
}

impl<'a> Grid<'a> {
    pub fn new(rules: &'a Rules, out: &'a SyncSender<Event>, reusable: Receiver<Vec<Row>>) -> Self {
        Self {
            rules,
            out,
            reusable,
            spare: Vec::new(),
            batch: Vec::new(),
            batch_bytes: 0,
            text_bytes: 0,
            listened_to: true,
            row: Row::default(),
            row_index: None,
            offset: 0,
            skip_header: false,
            merges: Vec::new(),
            carried: Vec::new(),
            hidden: HiddenRows::default(),
        }
    }

    pub fn begin_sheet(&mut self, offset: u64, mut merges: Vec<Merge>, hidden: HiddenRows) {
        self.hidden = hidden;
        merges.retain(|merge| merge.last_row > merge.first_row && (merge.column as usize) < self.rules.limits.columns);
        merges.sort_unstable_by_key(|merge| std::cmp::Reverse(merge.first_row));
        (self.offset, self.skip_header, self.merges, self.row_index) = (offset, offset > 0, merges, None);
        self.carried.clear();
    }

    /// Adds a cell, and says whether anyone still reads.
    pub fn put(&mut self, row: u32, column: u32, cell: Cell<'_>, extras: &Extras<'_>) -> Result<bool> {
        if cell.is_empty() {
            return Ok(self.listened_to);
        } else if let Cell::Text(text) = cell {
            self.text_bytes += text.len() as u64;
            check_workbook(self.text_bytes, &self.rules.limits)?;
        }
        if self.row_index != Some(row) {
            if self.row_index > Some(row) {
                let number = u64::from(row) + 1;
                return Err(ReadError::unreadable(message!(workbook_row_order, number)));
            }
            self.end_row()?;
            self.row_index = Some(row);
            self.row.clear(self.offset + u64::from(row) + 1);
            self.row.is_hidden = self.hidden.contains(row);
        }
        self.rules.put(&mut self.row, column as usize, cell)?;
        extras.marks().for_each(|(mark, text)| self.row.add_mark(column as usize, mark, text));
        Ok(self.listened_to)
    }

    pub fn end_row(&mut self) -> Result<()> {
        let Some(index) = self.row_index.take() else { return Ok(()) };
        // A row with nothing of its own only makes the one above it taller.
        if self.row.is_blank() || std::mem::take(&mut self.skip_header) {
            return Ok(());
        }
        self.carried.retain(|(merge, _)| merge.last_row >= index);
        for (merge, value) in &self.carried {
            let column = merge.column as usize;
            if !self.row.cell(column).is_empty() {
                self.row.marks.retain(|mark| mark.0 != column);
            }
            self.row.set(column, value.cell(0));
            self.row.add_mark(column, Mark::Merged, "");
            if let Cell::Text(shown) = value.cell(1) {
                self.row.add_mark(column, Mark::Shown, shown);
            }
            self.rules.check_size(&self.row, 0, 0)?;
        }
        while let Some(merge) = self.merges.pop_if(|merge| merge.first_row <= index) {
            if merge.first_row == index {
                self.carried.retain(|(other, _)| other.column != merge.column);
                let shown = self.row.mark(merge.column as usize, Mark::Shown).map_or(Cell::Empty, Cell::Text);
                self.carried.push((merge, Row::new(0, [self.row.cell(merge.column as usize), shown])));
            }
        }

        self.batch_bytes += self.row.bytes();
        if self.spare.is_empty() {
            self.spare = self.reusable.try_recv().unwrap_or_default();
        }
        // One long row must not leave its buffer with every row that follows.
        let next = self.spare.pop().filter(|row| row.text.capacity() < 16 << 10).unwrap_or_default();
        self.batch.push(std::mem::replace(&mut self.row, next));
        if self.batch.len() == BATCH_ROWS || self.batch_bytes >= BATCH_BYTES {
            self.send();
        }
        Ok(())
    }

    pub fn send(&mut self) {
        self.batch_bytes = 0;
        let batch = std::mem::replace(&mut self.batch, Vec::with_capacity(BATCH_ROWS));
        self.listened_to = self.out.send(Event::Rows(batch)).is_ok();
    }
}

const AGGREGATES: [&str; 7] = ["SUM(", "SUBTOTAL(", "AGGREGATE(", "AVERAGE(", "COUNT(", "COUNTA(", "SUMIF("];

impl Extras<'_> {
    pub fn marks(&self) -> impl Iterator<Item = (Mark, &str)> {
        let flags = [(Mark::Yearless, self.is_yearless), (Mark::Link, self.is_link), (Mark::Total, self.is_total)];
        let texts = [(Mark::Shown, self.shown.as_deref()), (Mark::Unit, self.unit.as_deref())];
        let texts = texts.into_iter().filter_map(|(mark, text)| Some((mark, text?)));
        texts.chain(flags.into_iter().filter(|(_, is_set)| *is_set).map(|(mark, _)| (mark, "")))
    }

    /// Notes what the formula of a cell in this column says, as Excel or OpenDocument spells it.
    pub fn note_formula(&mut self, formula: &str, column: u32) {
        let formula = formula.trim_start_matches("of:").trim_start_matches(['=', '+']);
        self.is_link |= formula.starts_with("HYPERLINK(");
        let Some(arguments) = AGGREGATES.iter().find_map(|name| formula.strip_prefix(name)?.strip_suffix(')')) else {
            return;
        };
        let own = letters(column as usize);
        let is_own = |cell: &str| {
            let row =
                cell.trim_start_matches(['[', '.', '$']).strip_prefix(&own).map(|row| row.trim_matches(['$', ']']));
            row.is_some_and(|row| row.parse::<u32>().is_ok())
        };
        let last = arguments.rsplit([',', ';']).next().and_then(|range| range.trim().split_once(':'));
        self.is_total = !arguments.contains('(') && last.is_some_and(|(first, last)| is_own(first) && is_own(last));
    }
}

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
