//! What belongs to a table's layout and not to its data: counters, repeated headers, totals and notes.

use super::Sheet;
use crate::read::{Cell, Row, RowFault, footer};
use crate::{Notice, words};

/// How many further totals and notes may follow a totals row at the end.
const FOOTER_ROWS: usize = 10;
/// Rows that take more memory are no footer.
const FOOTER_BYTES: usize = 1 << 20;
/// The commas of a note may have split it into so many cells.
const NOTE_CELLS: usize = 2;

impl Sheet {
    /// Empties the cell in which a program such as pandas or R has numbered the row.
    pub(super) fn pass_over_counter(&mut self, row: &mut Row) {
        let number = row.cell(0).to_string().parse::<u64>().ok();
        if self.has_counter.is_none() && matches!(number, Some(0 | 1)) {
            let message = words!(
                "column A has no header and numbers the rows, so it was not read",
                "A 列没有表头，只是行号，因此没有读取"
            );
            let advice = words!("to read it, name it with --header A=COLUMN", "如需读取，请用 --header A=列名 指定");
            self.warnings.push(Notice::new("row_counter", message).settled_by("headers", advice));
        }
        if *self.has_counter.get_or_insert(matches!(number, Some(0 | 1))) && number.is_some() {
            row.set(0, Cell::Empty);
        }
    }

    pub(super) fn fault_of(&mut self, row: &Row) -> Option<RowFault> {
        if self.laid_out
            && let Some(fault) = self.footer_fault(row).filter(|fault| !self.options.accepts(fault.code()))
        {
            return Some(fault);
        }
        let is_header = |(column, header): (usize, &String)| match row.cell(column) {
            Cell::Text(text) => text.strip_prefix('\u{feff}').unwrap_or(text) == header,
            cell => cell.is_empty() && header.is_empty(),
        };
        if self.laid_out
            && self.headers.len() > self.unheaded.len() + 1
            && self.headers.iter().enumerate().all(is_header)
        {
            return Some(RowFault::RepeatedHeader);
        }
        let mut unheaded = self.unheaded.iter().copied().chain(self.headers.len()..row.slots.len());
        unheaded.find(|column| !matches!(row.cell(*column), Cell::Empty | Cell::Text(""))).map(RowFault::Unheaded)
    }

    fn footer_fault(&mut self, row: &Row) -> Option<RowFault> {
        let width = self.headers.len() - self.unheaded.len();
        let is_sum = footer::is_sum(row);
        let is_set_off = self.wide_row.is_some_and(|above| above + 1 < row.number);
        let may_be_note =
            row.slots.len() < self.headers.len() && row.slots.len() <= NOTE_CELLS && self.wide_row.is_some();
        let is_note = footer::is_row_count(row)
            || (may_be_note && (footer::is_note(row) || (is_set_off && width > 2 && footer::is_phrase(row))));
        if (is_sum || is_note) && self.only_footer_follows() {
            let has_notes = !self.options.accepts(RowFault::Footnote.code());
            for note in self.ahead.iter_mut().filter(|row| has_notes && !footer::is_sum(row)) {
                note.fault = Some(RowFault::Footnote);
            }
            return Some(if is_sum { RowFault::Totals } else { RowFault::Footnote });
        }
        if !is_sum {
            return None;
        } else if row.filled() < width {
            return Some(RowFault::Totals);
        }
        if !std::mem::replace(&mut self.has_inner_total, true) {
            let number = row.number;
            let message = words!(
                "row {number} starts like a totals row, but was read as data",
                "第 {number} 行像是合计行，但已按数据读取"
            );
            self.warnings.push(Notice::new("inner_total", message));
        }
        None
    }

    fn only_footer_follows(&mut self) -> bool {
        let width = self.headers.len() - self.unheaded.len();
        for index in 0..=FOOTER_ROWS {
            if index == self.ahead.len() {
                if self.error_ahead.is_some() {
                    return false;
                }
                let mut row = Row::default();
                match self.rows.next(&mut row) {
                    Ok(true) => self.ahead.push_back(row),
                    Ok(false) => return true,
                    Err(error) => {
                        self.error_ahead = Some(error);
                        return false;
                    }
                }
            }
            let row = &self.ahead[index];
            let is_data = !footer::is_sum(row) && !footer::is_note(row) && row.filled() * 2 > width;
            if is_data || row.text.len() > FOOTER_BYTES {
                return false;
            }
        }
        false
    }
}
