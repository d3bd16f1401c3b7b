//! CSV and its kin: which records are rows, and what only the whole file can say about one.

pub(super) mod records;
mod separator;
mod survey;

use memchr::memchr_iter;
use waybill_messages::Diagnostic;

use self::records::{Records, Shape};
use self::separator::Split;
use self::survey::Survey;
use super::guards::column_guard;
use super::header::{self, Candidate};
use super::row::{Kind, Slot};
use super::rules::Rules;
use super::text::TextFile;
use super::{Cell, Mark, Result, Row, RowFault, Rows, trim};
use crate::{Hint, ReadOptions};

const SEPARATORS: [&str; 4] = [",", ";", "\t", "|"];

pub(super) struct Delimited {
    records: Records,
    file: TextFile,
    /// 0 if there is none, or until it is known.
    header_row: u64,
    /// With the empty ones at its end.
    header_cells: usize,
    /// How many rows have fewer cells than the header, and the first of them.
    short_rows: Option<(u64, u64)>,
    /// Made when the first row needs it.
    survey: Option<Survey>,
    /// The next record, which may show that this one is only a part.
    ahead: Row,
    /// `None` until the first is read.
    ahead_shape: Option<Result<Option<Shape>>>,
    /// The number of the line above, if it was the remainder of some value.
    remainder: Option<u64>,
}

impl Delimited {
    /// Opens the file under the separator that finds the most columns, or else under `usual`.
    pub fn open(
        file: &TextFile,
        usual: &str,
        options: &ReadOptions,
        rules: &Rules,
        is_column: &dyn Fn(&str) -> bool,
    ) -> Result<Self> {
        if let Some(separator) = separator::named(file, options)? {
            return Self::new(file, &separator, rules);
        } else if options.widths.is_some() {
            return Self::new(file, usual, rules);
        }
        let (mut best, mut fault) = (((0, Split::default(), 0), usual), None);
        for separator in std::iter::once(usual).chain(SEPARATORS.into_iter().filter(|other| *other != usual)) {
            let (rows, error) = header::head(&mut Self::new(file, separator, rules)?, options);
            let candidate = match &options.columns {
                // A file with nothing in it need not be read again.
                _ if rows.is_empty() && error.is_none() && separator == usual => break,
                Some(columns) => Candidate::fit(&rows, columns.len()),
                None => header::find(&rows, is_column),
            };
            let split = if candidate.matches == 0 { Split::of(&rows, candidate) } else { Split::default() };
            if (candidate.matches, split, candidate.filled) > best.0 {
                best = ((candidate.matches, split, candidate.filled), separator);
            }
            let too_wide = error.as_ref().is_some_and(|error| error.hint() == Some(&Hint::Limit { limit: "columns" }));
            fault = fault.or(error.filter(|_| too_wide || rows.is_empty()));
        }
        match (fault, best) {
            (Some(fault), ((0, ..), _)) => Err(fault),
            (_, (_, separator)) => Self::new(file, separator, rules),
        }
    }

    fn new(file: &TextFile, separator: &str, rules: &Rules) -> Result<Self> {
        let records = Records::new(file, separator, rules)?;
        Ok(Self {
            records,
            file: file.clone(),
            header_row: 0,
            header_cells: 0,
            short_rows: None,
            survey: None,
            ahead: Row::default(),
            ahead_shape: None,
            remainder: None,
        })
    }

    /// Opens the file at the rows below its header, which has so many columns.
    pub fn below(file: &TextFile, separator: &str, rules: &Rules, header_row: u64, width: usize) -> Result<Self> {
        let (mut rows, mut row) = (Self::new(file, separator, rules)?, Row::default());
        while row.number < header_row
            && let Some(shape) = rows.records.next_row(&mut row, 0)?
        {
            rows.header_cells = shape.cells;
        }
        // What is wrong above the table fails no row.
        rows.records.warnings.clear();
        (rows.header_row, rows.header_cells, rows.records.width) = (header_row, rows.header_cells.max(width), width);
        Ok(rows)
    }

    pub fn separator(&self) -> &str {
        &self.records.spelt_separator
    }

    fn reopen(&self) -> Result<Self> {
        Self::below(&self.file, self.separator(), &self.records.rules, self.header_row, self.records.width)
    }

    /// Reads the next row, and the record after it too.
    #[inline]
    fn next_with_ahead(&mut self, row: &mut Row) -> Result<Option<Shape>> {
        let shape = match self.ahead_shape.take() {
            Some(shape) => {
                std::mem::swap(row, &mut self.ahead);
                self.ahead_shape = Some(Ok(None));
                shape?
            }
            None => self.records.next_row(row, self.header_row)?,
        };
        self.ahead_shape = Some(self.records.next_row(&mut self.ahead, self.header_row));
        Ok(shape)
    }

    /// Whether a line break outside quotes may have taken the start or the end of this record.
    #[cold]
    fn is_broken(&mut self, row: &Row, cells: usize) -> Result<bool> {
        let (width, above) = (self.records.width, self.remainder.take());
        if self.records.rules.takes_broken_lines || self.records.rules.widths.is_some() {
            return Ok(false);
        }
        self.survey()?;
        let (Some(survey), next, Some(shape)) = (&self.survey, &self.ahead, &self.ahead_shape) else {
            return Ok(false);
        };
        let next_cells = shape.as_ref().ok().copied().flatten().map_or(width, |shape| shape.cells);
        let is_remainder = cells < width && survey.is_remainder(row);
        self.remainder = (is_remainder && cells == 1).then_some(row.number);
        let is_continued = next_cells < width && cells + next_cells <= width + 1 && next.number == row.number + 1;
        Ok(is_remainder
            || (is_continued && survey.is_remainder(next) && (cells < width || survey.may_be_split(row, cells - 1)))
            || (above.is_some_and(|above| above + 1 == row.number) && survey.may_be_split(row, 0)))
    }

    /// Fails a row that has fewer cells than the header, unless its writer may just leave out empty ones at the end.
    fn judge_short(&mut self, row: &mut Row, Shape { cells, has_line_end }: Shape) -> Result<()> {
        let width = self.records.width;
        let shortness = || message!(row_too_short, cells, width);
        if !has_line_end && self.short_rows.is_none() {
            row.fault = Some(RowFault::Malformed(message!(row_cut_off, shortness = shortness())));
        } else if (self.records.rules.no_trim && self.records.rules.widths.is_none())
            || (cells == 1 && width > 2 && self.records.rules.widths.is_none())
        {
            // A note below the table, or the rest of a broken line. A dump leaves out no cell.
            row.fault = Some(RowFault::Malformed(shortness()));
        } else if !self.records.rules.takes_short_rows && self.survey()?.is_mostly_whole {
            row.fault = Some(RowFault::Short { cells, width });
        } else {
            self.short_rows.get_or_insert((0, row.number)).0 += 1;
        }
        Ok(())
    }

    /// Fails a row whose values a stray separator has moved, though the cell that it pushed out is empty.
    fn judge_long(&mut self, row: &mut Row, cells: usize) -> Result<()> {
        let width = self.records.width;
        if row.slots.len() <= width && cells > self.survey()?.usual_cells {
            row.fault = Some(RowFault::Malformed(message!(row_too_long, cells, width)));
        }
        Ok(())
    }

    /// Takes off the guards that whole columns have.
    #[cold]
    fn unguard(&mut self, row: &mut Row) -> Result<()> {
        for column in 0..row.slots.len() {
            let Slot::Span(_, start, end) = row.slots[column] else { continue };
            let Some(guard) = column_guard(&row.text[start..end]) else { continue };
            if self.survey()?.guards.covers(column, guard) {
                let value = trim(&row.text[start + 1..end]);
                let is_null = value.is_empty() || self.records.rules.is_null(value);
                row.slots[column] =
                    if is_null { Slot::Value(Cell::Empty) } else { Slot::Span(Kind::Text, end - value.len(), end) };
                if row.mark(column, Mark::Original).is_none() {
                    row.mark_span(column, Mark::Original, start, end);
                }
            }
        }
        Ok(())
    }

    #[cold]
    fn survey(&mut self) -> Result<&Survey> {
        if let Some(survey) = self.survey.take() {
            return Ok(self.survey.insert(survey));
        }
        Ok(self.survey.insert(Survey::of(self.reopen()?)?))
    }
}

impl Rows for Delimited {
    fn next(&mut self, row: &mut Row) -> Result<bool> {
        if self.records.width == 0 {
            return Ok(self.records.next_row(row, self.header_row)?.is_some());
        }
        let Some(shape) = self.next_with_ahead(row)? else { return Ok(false) };
        if !self.records.rules.no_trim && memchr::memchr2(b'`', b'\'', row.text.as_bytes()).is_some() {
            self.unguard(row)?;
        }
        if self
            .survey
            .as_ref()
            .is_some_and(|survey| !self.records.rules.no_trim && survey.guards.is_summary(row.number))
        {
            row.fault = Some(RowFault::Footnote);
        } else if row.fault.is_none() && shape.cells < self.records.width {
            self.judge_short(row, shape)?;
        } else if row.fault.is_none() && shape.cells > self.header_cells {
            self.judge_long(row, shape.cells)?;
        }
        let is_next_short = matches!(self.ahead_shape, Some(Ok(Some(next))) if next.cells < self.records.width);
        if (shape.cells < self.records.width || is_next_short || self.remainder.is_some())
            && self.is_broken(row, shape.cells)?
        {
            row.fault.get_or_insert(RowFault::Broken);
        }
        Ok(true)
    }

    fn bytes_read(&self) -> u64 {
        self.records.bytes_read()
    }

    fn again(&self) -> Result<Option<Box<dyn Rows>>> {
        Ok(Some(Box::new(self.reopen()?)))
    }

    fn take_warnings(&mut self) -> Vec<Diagnostic> {
        let short = self.short_rows.take().map(|(count, first)| match count {
            1 => message!(one_short_row, first),
            _ => message!(short_rows, count, first),
        });
        self.records.warnings.drain(..).chain(short.map(|message| Diagnostic::new("short_rows", message))).collect()
    }
}

/// Refuses a file of too many rows now, and not after that many were checked against a database.
pub(super) fn check_row_count(file: &TextFile, separator: &str, rules: &Rules, header_row: u64) -> Result<()> {
    if file.size / 2 < rules.limits.rows {
        return Ok(());
    }
    let (mut text, mut line_ends) = (file.open()?, 0);
    while line_ends < rules.limits.rows && text.peek()?.is_some() {
        let rest = text.rest()?;
        line_ends += b"\n\r".iter().map(|end| memchr_iter(*end, rest.as_bytes()).count() as u64).sum::<u64>();
        let length = rest.len();
        text.skip(length);
    }
    if line_ends >= rules.limits.rows {
        let (mut rows, mut row, mut count) = (Delimited::new(file, separator, rules)?, Row::default(), 0);
        while rows.next(&mut row)? {
            count += u64::from(row.number > header_row);
            rules.check_rows(count)?;
        }
    }
    Ok(())
}
