//! What belongs to a table's layout and not to its data: counters, repeated headers, totals, notes and further tables.

use waybill_messages::{CitedCell, Diagnostic, Language, Prompt};

use super::Sheet;
use super::totals::{self, Sums, Suspicion};
use crate::read::footer::{self, Label};
use crate::read::header::{Labels, text_of};
use crate::read::look::{Look, Looks, is_labels};
use crate::read::{Cell, Result, Row, RowFault, normalize};
use crate::write::OwnColumns;

/// How many further totals and notes may follow a totals row at the end.
const FOOTER_ROWS: usize = 10;
/// No more memory is given to the rows that are read ahead.
const AHEAD_BYTES: usize = 4 << 20;
/// The commas of a note may have split it into so many cells.
const NOTE_CELLS: usize = 2;

/// What the rows so far say of the next.
#[derive(Default)]
pub(super) struct Layout {
    pub looks: Looks,
    /// `None` until a row needs them, where the rows can be read again.
    sums: Option<Sums>,
    /// The number of the row above, its distance from the one before, and whether it had values beyond its first column.
    above: u64,
    step: u64,
    is_wide: bool,
    is_second_table: bool,
    has_inner_total: bool,
    counter: Counter,
    pub own: Option<OwnColumns>,
}

/// Whether the first column numbers the rows under no header. The first row decides.
#[derive(Clone, Copy, Default)]
enum Counter {
    #[default]
    Unknown,
    None,
    Counts {
        first: u64,
        last: u64,
    },
    Doubted,
}

impl Sheet {
    /// Takes a first look at the rows below the header.
    pub(super) fn look_ahead(&mut self) -> Result<()> {
        self.peek(Looks::ROWS);
        let is_in_shape = |row: &&Row| {
            matches!(row.fault, None | Some(RowFault::Short { .. })) && row.slots.len() <= self.headers.len()
        };
        self.layout.looks = Looks::of(self.ahead.iter().filter(is_in_shape).filter(|row| !footer::is_sum(row)));
        self.layout.sums = self.rows.again()?.is_none().then(Sums::default);
        self.layout.own = Some(OwnColumns::find(&self.headers, &self.options)).filter(|own| own.is_result);
        Ok(())
    }

    /// Empties the cell in which a program such as pandas or R has numbered the row.
    pub(super) fn pass_over_counter(&mut self, row: &mut Row) {
        let number = row.cell(0).to_string().parse::<u64>().ok();
        let advice = || message!(row_counter_advice);
        self.layout.counter = match (self.layout.counter, number) {
            (Counter::Unknown, Some(first @ (0 | 1))) => {
                let message = message!(row_counter);
                self.warnings.push(Diagnostic::new("row_counter", message).settled_by("headers", advice()));
                Counter::Counts { first, last: first }
            }
            (Counter::Unknown, _) => Counter::None,
            // Frames that were joined each count from the start.
            (Counter::Counts { first, last }, Some(next)) if next == last + 1 || next == first => {
                Counter::Counts { first, last: next }
            }
            (Counter::Counts { .. }, Some(next)) if row.fault.is_none() => {
                let message = message!(row_counter_with_gaps);
                let cell = CitedCell::new(row.number.cast_signed(), "A".into(), next.to_string());
                let notice = Diagnostic::new("row_counter", message).settled_by("headers", advice());
                self.warnings.retain(|warning| warning.code != notice.code);
                self.warnings.push(notice.ask(Prompt::about(vec![cell])));
                Counter::Doubted
            }
            (counter, _) => counter,
        };
        if number.is_some() && !matches!(self.layout.counter, Counter::None) {
            row.set(0, Cell::Empty);
        }
    }

    /// Why a row is no record. It must see every row, since some speak of those that follow.
    pub(super) fn layout_fault(&mut self, row: &Row) -> Result<Option<RowFault>> {
        let step = if self.layout.above == 0 { 1 } else { row.number - self.layout.above };
        // A file may have a blank line after every row.
        let is_set_off = step > self.layout.step.max(1) && self.count > 1;
        let fault = if self.repeats_header(row) {
            self.layout.is_second_table = false;
            Some(RowFault::RepeatedHeader)
        } else if self.layout.is_second_table || self.starts_table(row, is_set_off) {
            self.layout.is_second_table = true;
            Some(RowFault::SecondTable)
        } else {
            self.footer_fault(row, step > 1)?.or_else(|| self.earlier_fault(row))
        };
        match (&mut self.layout.sums, &fault) {
            (Some(sums), None) => sums.add(row),
            (Some(sums), Some(fault)) => sums.pass(row, *fault == RowFault::Totals),
            (None, _) => {}
        }
        (self.layout.above, self.layout.step, self.layout.is_wide) = (row.number, step, row.slots.len() > 1);
        Ok(fault.filter(|fault| !self.options.accepts(fault.code())))
    }

    pub(super) fn unheaded_fault(&self, row: &Row) -> Option<RowFault> {
        let mut unheaded = self.unheaded.iter().copied().chain(self.headers.len()..row.slots.len());
        unheaded.find(|column| !matches!(row.cell(*column), Cell::Empty | Cell::Text(""))).map(RowFault::Unheaded)
    }

    fn width(&self) -> usize {
        self.headers.len() - self.unheaded.len()
    }

    fn repeats_header(&self, row: &Row) -> bool {
        let is_header = |(column, header): (usize, &String)| match row.cell(column) {
            Cell::Text(text) => text.strip_prefix('\u{feff}').unwrap_or(text).eq_ignore_ascii_case(header),
            cell => cell.is_empty() && header.is_empty(),
        };
        self.width() > 1 && self.headers.iter().enumerate().all(is_header)
    }

    /// In a result file, the rows around this one are gone. So it stays what it was until its reason is cleared.
    fn earlier_fault(&self, row: &Row) -> Option<RowFault> {
        let reason = self.layout.own?.reason(row)?;
        let is_told = |fault: &RowFault| Language::all().any(|it| fault.message().in_language(it) == reason);
        [RowFault::Totals, RowFault::SecondTable].into_iter().find(is_told)
    }

    /// Whether the row is the header of another table, or a title just above one.
    fn starts_table(&mut self, row: &Row, is_set_off: bool) -> bool {
        if !is_set_off {
            return self.reorders_header(row);
        } else if row.filled() == 1 && self.width() > 1 {
            self.peek(1);
            let is_title = is_labels(row) && !footer::is_sum(row);
            return is_title && self.ahead.front().is_some_and(|header| self.heads(header, self.ahead.get(1)));
        }
        self.peek(0);
        self.heads(row, self.ahead.front()) || self.reorders_header(row)
    }

    /// Whether the row has labels where this table has values, or the next has values where it has words.
    fn heads(&self, row: &Row, next: Option<&Row>) -> bool {
        let (looks, Some(next)) = (&self.layout.looks, next) else { return false };
        let turns = |(column, cell): (usize, Cell<'_>)| {
            let look = Look::of(cell);
            !looks.column(column).is_typed() && look.is_typed() && !look.is_label() && !row.cell(column).is_empty()
        };
        let is_candidate = row.filled() >= self.width().min(2) && is_labels(row) && !self.repeats_header(row);
        is_candidate
            && !footer::is_note(row)
            && !looks.has_value(row)
            && (looks.is_headed_by(row) || next.cells().enumerate().any(turns))
    }

    /// Whether the row is mostly this table's headers, but in other columns, as where unlike files were joined.
    #[inline]
    fn reorders_header(&self, row: &Row) -> bool {
        let is_header = |cell: Cell<'_>| matches!(cell, Cell::Text(text) if self.headers.iter().any(|it| it.eq_ignore_ascii_case(text)));
        (is_header(row.cell(0)) || is_header(row.cell(1))) && is_labels(row) && {
            let headers: Vec<String> = self.headers.iter().map(|header| normalize(header)).collect();
            let own = row.cells().filter(|cell| !cell.is_empty() && headers.contains(&normalize(&text_of(*cell))));
            let own = Labels::of(own).count;
            own > 1 && own * 2 > row.filled() && row.cell(0) != row.cell(1)
        }
    }

    fn footer_fault(&mut self, row: &Row, is_set_off: bool) -> Result<Option<RowFault>> {
        let has_formula = || self.layout.sums.as_ref().is_some_and(|sums| sums.has_new_formula(row));
        let suspicion = totals::suspect(row).or_else(|| has_formula().then_some(Suspicion::Computed));
        let is_total = match suspicion {
            Some(suspicion) => self.is_total(row, suspicion)?,
            None => false,
        };
        let may_be_note = row.slots.len() < self.headers.len() && row.slots.len() <= NOTE_CELLS;
        let is_lone_phrase = || is_set_off && self.layout.is_wide && self.width() > 2 && footer::is_phrase(row);
        let is_note = footer::is_row_count(row) || (may_be_note && (footer::is_note(row) || is_lone_phrase()));
        let is_plain = matches!(suspicion, Some(Suspicion::Labelled(Label::Plain)));
        if (is_plain || is_note || (is_total && footer::is_sum(row))) && self.only_footer_follows() {
            let has_notes = !self.options.accepts(RowFault::Footnote.code());
            for note in self.ahead.iter_mut().filter(|row| has_notes && !footer::is_sum(row)) {
                note.fault = Some(RowFault::Footnote);
            }
            return Ok(Some(if is_note { RowFault::Footnote } else { RowFault::Totals }));
        }
        if !is_total
            && suspicion.is_some()
            && footer::is_sum(row)
            && !std::mem::replace(&mut self.layout.has_inner_total, true)
        {
            let number = row.number;
            let message = message!(inner_total, number);
            self.warnings.push(Diagnostic::new("inner_total", message));
        }
        Ok(is_total.then_some(RowFault::Totals))
    }

    #[cold]
    fn is_total(&mut self, row: &Row, suspicion: Suspicion<'_>) -> Result<bool> {
        if self.layout.sums.is_none() {
            let (mut sums, mut earlier) = (Sums::default(), Row::default());
            if let Some(mut rows) = self.rows.again()? {
                while rows.next(&mut earlier)? && earlier.number < row.number {
                    if self.repeats_header(&earlier) { sums.pass(&earlier, false) } else { sums.add(&earlier) }
                }
            }
            self.layout.sums = Some(sums);
        }
        Ok(self.layout.sums.as_ref().is_some_and(|sums| sums.is_total(row, suspicion, &self.layout.looks)))
    }

    fn only_footer_follows(&mut self) -> bool {
        let is_whole = !self.peek(FOOTER_ROWS) && self.error_ahead.is_none() && self.has_ended;
        let is_data = |row: &Row| !footer::is_sum(row) && !footer::is_note(row) && row.filled() * 2 > self.width();
        // In a narrow table, a record may be as short as a note.
        let is_record = |row: &Row| {
            is_data(row) || (self.layout.looks.has_value(row) && !footer::is_sum(row) && !footer::is_note(row))
        };
        is_whole && !self.ahead.iter().any(is_record)
    }

    /// Reads ahead to the row with this index, and says whether it got there.
    fn peek(&mut self, index: usize) -> bool {
        let mut bytes: usize = self.ahead.iter().map(Row::bytes).sum();
        while self.ahead.len() <= index && self.error_ahead.is_none() && !self.has_ended && bytes < AHEAD_BYTES {
            let mut row = Row::default();
            match self.rows.next(&mut row) {
                Ok(true) => {
                    bytes += row.bytes();
                    self.ahead.push_back(row);
                }
                Ok(false) => self.has_ended = true,
                Err(error) => self.error_ahead = Some(error),
            }
        }
        self.ahead.len() > index
    }
}
