//! CSV and its kin. The `csv` crate cannot say whether a cell was quoted, and ends an unclosed quote in silence.

use memchr::{memchr, memchr_iter};

use super::header::{self, Candidate};
use super::row::letters;
use super::rules::Rules;
use super::text::{Text, TextFile};
use super::{ReadError, Result, Row, RowFault, Rows, footer};
use crate::ReadOptions;

const SEPARATORS: [u8; 4] = *b",;\t|";
/// A spreadsheet may pad its rows with empty cells, up to so many.
const SHEET_COLUMNS: usize = 16_384;
/// What old programs put after the last line.
const DOS_END: &str = "\u{1a}";

pub(super) struct Delimited {
    text: Text,
    rules: Rules,
    pub separator: u8,
    number: u64,
    /// The number of headers, or 0 until it is known.
    pub width: usize,
    /// The row in which a line of dashes underlines the header, and is passed over. 0 if there is none.
    pub rule_row: u64,
    warning: Option<String>,
    /// How many rows have fewer cells than the header, and the first of them.
    short_rows: Option<(u64, u64)>,
}

impl Delimited {
    /// Opens the file under the separator that finds the most columns, or else under `usual`.
    pub fn open(
        file: &TextFile,
        usual: u8,
        options: &ReadOptions,
        rules: &Rules,
        is_column: &dyn Fn(&str) -> bool,
    ) -> Result<Self> {
        let named = options.separator().map(|separator| {
            u8::try_from(separator).ok().filter(|byte| byte.is_ascii() && !b"\"\r\n".contains(byte)).ok_or_else(|| {
                ReadError::option("separator", format!("{separator:?} cannot be the separator: use an ASCII mark"))
            })
        });
        if let Some(separator) = named.transpose()?.or(declared_separator(&mut file.open()?)?) {
            return Self::new(file, separator, rules);
        }
        let mut best = (Candidate::default(), usual);
        let mut fault = None;
        for separator in std::iter::once(usual).chain(SEPARATORS.into_iter().filter(|other| *other != usual)) {
            let (rows, error) = header::head(&mut Self::new(file, separator, rules)?, options);
            let candidate = match &options.columns {
                // A file with nothing in it need not be read again.
                _ if rows.is_empty() && error.is_none() && separator == usual => break,
                Some(columns) => Candidate::fit(&rows, columns.len()),
                None => header::find(&rows, is_column),
            };
            if (candidate.matches, candidate.filled) > (best.0.matches, best.0.filled) {
                best = (candidate, separator);
            }
            let too_wide = matches!(error, Some(ReadError::Limit { setting: "columns", .. }));
            fault = fault.or(error.filter(|_| too_wide || rows.is_empty()));
        }
        match fault {
            Some(fault) if best.0.matches == 0 => Err(fault),
            _ => Self::new(file, best.1, rules),
        }
    }

    pub fn new(file: &TextFile, separator: u8, rules: &Rules) -> Result<Self> {
        let mut text = file.open()?;
        declared_separator(&mut text)?;
        Ok(Self {
            text,
            rules: rules.clone(),
            separator,
            number: 0,
            width: 0,
            rule_row: 0,
            warning: None,
            short_rows: None,
        })
    }

    /// Reads the cells of one record. Counts them, and says whether a line end follows.
    fn record(&mut self, row: &mut Row) -> Result<(usize, bool)> {
        let mut column = 0;
        loop {
            let start = row.text.len();
            let mut end = self.bare(row, column, start)?;
            let mut quoted = false;
            while end == Some(b'"') {
                if !quoted && self.is_padding(&row.text[start..]) {
                    quoted = true;
                    row.text.truncate(start);
                    end = self.quoted(row, column, start)?;
                } else {
                    row.text.push('"');
                    end = self.bare(row, column, start)?;
                }
            }
            self.finish_cell(row, column, start, quoted)?;
            column += 1;
            if column > SHEET_COLUMNS {
                self.rules.check_column(column - 1)?;
            }
            if end != Some(self.separator) {
                if end == Some(b'\r') {
                    self.text.eat(b'\n')?;
                }
                return Ok((column, end.is_some()));
            }
        }
    }

    /// Passes over empty lines, much faster than as records.
    #[cold]
    fn skip_empty_lines(&mut self) -> Result<()> {
        let mut rest = self.text.rest()?.as_bytes();
        let length = rest.len();
        // A last carriage return stays, since its line feed may be in the next block.
        while let [b'\r', b'\n', after @ ..] | [b'\n', after @ ..] = rest {
            rest = after;
            self.number += 1;
        }
        let skipped = length - rest.len();
        self.text.skip(skipped);
        Ok(())
    }

    /// Fails a row that has fewer cells than the header, unless its writer may just leave out empty ones at the end.
    fn judge_short(&mut self, row: &mut Row, cells: usize, ended: bool) {
        let unit = if cells == 1 { "cell" } else { "cells" };
        let cause = format!("it has {cells} {unit}, and the header {}", self.width);
        if !ended && self.short_rows.is_none() {
            row.fault = Some(RowFault::Malformed(format!("{cause}; the file may have been cut off")));
        } else if self.rules.no_trim || (cells == 1 && self.width > 2) {
            // A note below the table, or the rest of a broken line. A dump leaves out no cell.
            row.fault = Some(RowFault::Malformed(cause));
        } else {
            self.short_rows.get_or_insert((0, self.number)).0 += 1;
        }
    }

    fn is_padding(&self, text: &str) -> bool {
        text.is_empty() || (!self.rules.no_trim && text.trim().is_empty())
    }

    /// Copies text up to the next separator, line end or quote, and gives that byte.
    #[inline]
    fn bare(&mut self, row: &mut Row, column: usize, start: usize) -> Result<Option<u8>> {
        loop {
            let separator = self.separator;
            let rest = self.text.rest()?;
            let stop = rest.bytes().position(|byte| byte == separator || matches!(byte, b'\n' | b'\r' | b'"'));
            let (length, end) = stop.map_or((rest.len(), None), |at| (at, Some(rest.as_bytes()[at])));
            row.text.push_str(&rest[..length]);
            self.text.skip(length + usize::from(end.is_some()));
            self.rules.check_size(row, column, row.text.len() - start)?;
            if end.is_some() || length == 0 {
                return Ok(end);
            }
        }
    }

    /// Copies a cell whose opening quote was just read, and gives the byte that ends it.
    fn quoted(&mut self, row: &mut Row, column: usize, start: usize) -> Result<Option<u8>> {
        let number = row.number;
        let cell = || format!("cell {}{number}", letters(column));
        let unclosed = || ReadError::Format(format!("{} opens a quote (\") that is never closed", cell()));
        loop {
            let rest = self.text.rest()?;
            if rest.is_empty() {
                return Err(unclosed());
            }
            let quote = memchr(b'"', rest.as_bytes());
            let length = quote.unwrap_or(rest.len());
            row.text.push_str(&rest[..length]);
            self.text.skip(length + usize::from(quote.is_some()));
            if row.text.len() - start > self.rules.limits.cell_bytes {
                return Err(self.rules.cell_too_large(&format!("{}, whose quote may never be closed,", cell())));
            }
            if quote.is_some() {
                if !self.text.eat(b'"')? {
                    break;
                }
                row.text.push('"');
            }
        }

        let closed = row.text.len();
        let end = self.bare(row, column, start)?;
        let (inside, after) = row.text[start..].split_at(closed - start);
        if end != Some(b'"') && after.trim().is_empty() {
            if self.holds_rows(inside, column) {
                self.warn(format!("{} holds lines that look like rows: check that its quotes are meant", cell()));
            }
            row.text.truncate(closed);
        } else if inside.contains(['\n', '\r']) {
            return Err(unclosed());
        } else if end == Some(b'"') || inside.contains(['"', char::from(self.separator)]) {
            row.fault = Some(RowFault::Malformed(format!("{} has a quote (\") inside that is not doubled", cell())));
        } else {
            // Text that merely begins with a quoted word.
            row.text.insert(closed, '"');
            row.text.insert(start, '"');
        }
        Ok(end)
    }

    /// Whether two stray quotes, such as ditto marks, may have joined whole rows into this cell.
    fn holds_rows(&self, inside: &str, column: usize) -> bool {
        if self.warning.is_some() || self.width < 2 || !inside.contains(['\n', '\r']) {
            return false;
        }
        let lines = inside.split(['\n', '\r']).filter(|line| !line.is_empty());
        let counts: Vec<usize> = lines.map(|line| memchr_iter(self.separator, line.as_bytes()).count()).collect();
        let whole = self.width - 1;
        let starts_a_line = inside.starts_with(['\n', '\r']);
        let first = if starts_a_line { 0 } else { counts.first().copied().unwrap_or(0) };
        let total: usize = counts.iter().sum();
        column + first == whole && total > 0 && total.is_multiple_of(whole) && total / whole + 1 >= counts.len()
    }

    #[inline]
    fn finish_cell(&mut self, row: &mut Row, column: usize, start: usize, quoted: bool) -> Result<()> {
        let (mut from, mut to) = (start, row.text.len());
        let bytes = &row.text.as_bytes()[start..];
        let is_tight =
            bytes.first().is_some_and(u8::is_ascii_graphic) && bytes.last().is_some_and(u8::is_ascii_graphic);
        if !is_tight && !self.rules.no_trim {
            to = start + row.text[start..].trim_end().len();
            from = to - row.text[start..to].trim_start().len();
        }
        if !self.rules.no_trim && is_shielded(&row.text.as_bytes()[from..to]) {
            (from, to) = (from + 2, to - 1);
        }
        // As in PostgreSQL's CSV: only the unquoted `null` text, by default the empty one, is NULL.
        let is_null = match &self.rules.null {
            _ if from == to && !self.rules.no_trim => true,
            _ if quoted => false,
            None => from == to,
            Some(null) if row.text[from..to] == *null => true,
            Some(null) => {
                if null == "\\N" && self.separator == b'\t' && row.text[from..to].contains('\\') {
                    self.warn("backslashes are read as they stand: dump with FORMAT csv if they are escapes".into());
                }
                false
            }
        };
        if is_null {
            row.text.truncate(start);
        } else {
            self.rules.check_column(column)?;
            row.push_span(column, from, to);
        }
        Ok(())
    }

    fn warn(&mut self, warning: String) {
        self.warning.get_or_insert(warning);
    }
}

impl Rows for Delimited {
    fn next(&mut self, row: &mut Row) -> Result<bool> {
        while self.text.peek()?.is_some() {
            self.number += 1;
            row.clear(self.number);
            let (cells, ended) = self.record(row)?;
            if (cells == 1 && row.text == DOS_END) || (self.number == self.rule_row && footer::is_rule(row)) {
                continue;
            }
            // In a dump, a line of NULLs is a row.
            if !row.slots.is_empty() || (self.rules.no_trim && cells == self.width) {
                if cells < self.width {
                    self.judge_short(row, cells, ended);
                }
                return Ok(true);
            }
            if !(self.rules.no_trim && self.width == 1) {
                self.skip_empty_lines()?;
            }
        }
        Ok(false)
    }

    fn take_warnings(&mut self) -> Vec<String> {
        let short = self.short_rows.take().map(|(count, first)| match count {
            1 => format!("row {first} has fewer cells than the header; the rest were read as empty"),
            _ => format!(
                "{count} rows, from row {first} on, have fewer cells than the header; the rest were read as empty"
            ),
        });
        self.warning.take().into_iter().chain(short).collect()
    }
}

/// Whether it is `="007"`, by which programs keep a spreadsheet from taking digits for a number.
#[inline]
fn is_shielded(cell: &[u8]) -> bool {
    matches!(cell, [b'=', b'"', inside @ .., b'"'] if inside.first().is_some_and(u8::is_ascii_digit) && inside.iter().all(u8::is_ascii_alphanumeric))
}

/// Reads a first line such as `sep=;`, which a spreadsheet does not show as a row.
fn declared_separator(text: &mut Text) -> Result<Option<u8>> {
    let rest = text.rest()?;
    let line = &rest[..rest.find(['\r', '\n']).unwrap_or(rest.len())];
    let Some((key, [separator, padding @ ..])) = line.trim_matches('"').as_bytes().split_at_checked(4) else {
        return Ok(None);
    };
    let is_padding = padding.iter().all(|byte| byte == separator || b" \"".contains(byte));
    if !key.eq_ignore_ascii_case(b"sep=") || !separator.is_ascii() || *separator == b'"' || !is_padding {
        return Ok(None);
    }
    let (separator, length) = (*separator, line.len());
    text.skip(length);
    text.eat(b'\r')?;
    text.eat(b'\n')?;
    Ok(Some(separator))
}

/// Refuses a file of too many rows now, and not after that many were checked against a database.
pub(super) fn check_row_count(file: &TextFile, separator: u8, rules: &Rules, header_row: u64) -> Result<()> {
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
