//! Splits text into records and cells. The `csv` crate cannot say whether a cell was quoted, and ends an unclosed
//! quote in silence.

use memchr::{memchr, memchr2};
use waybill_messages::{Diagnostic, Message, Prompt};

use super::separator::declared;
use crate::Hint;
use crate::read::guards::{unguarded, unshielded};
use crate::read::rules::Rules;
use crate::read::text::{Text, TextFile};
use crate::read::{Cell, Mark, ReadError, Result, Row, RowFault, footer, letters, trim};

/// A spreadsheet may pad its rows with empty cells, up to so many.
const SHEET_COLUMNS: usize = 16_384;
/// What old programs put after the last line.
const DOS_END: &str = "\u{1a}";

pub(super) struct Records {
    text: Text,
    pub rules: Rules,
    pub spelt_separator: String,
    /// Its first byte, which stands for all of it.
    separator: u8,
    /// The quote and the backslash. One that is plain text is given as a line end, at which a cell stops anyway.
    quote: u8,
    escape: u8,
    pub number: u64,
    /// The number of headers, or 0 until it is known.
    pub width: usize,
    /// The first of each code.
    pub warnings: Vec<Diagnostic>,
    /// A cell of this record whose lines are whole rows, if the record has so many cells.
    joined: Option<(usize, usize)>,
}

/// How a record was written.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub cells: usize,
    pub has_line_end: bool,
}

impl Records {
    pub fn new(file: &TextFile, separator: &str, rules: &Rules) -> Result<Self> {
        let mut text = file.open()?;
        declared(&mut text)?;
        Ok(Self {
            text,
            rules: rules.clone(),
            spelt_separator: separator.to_owned(),
            separator: separator.bytes().next().unwrap_or(b','),
            quote: rules.quote.unwrap_or(b'\n'),
            escape: if rules.backslashes { b'\\' } else { b'\n' },
            number: 0,
            width: 0,
            warnings: Vec::new(),
            joined: None,
        })
    }

    pub fn bytes_read(&self) -> u64 {
        self.text.bytes_read()
    }

    /// Reads the next record that is a row. `header_row` is 0 if there is none.
    #[inline]
    pub fn next_row(&mut self, row: &mut Row, header_row: u64) -> Result<Option<Shape>> {
        let (no_trim, width) = (self.rules.no_trim, self.width);
        while let Some(shape) = self.next(row)? {
            let may_underline = !no_trim && header_row > 0 && row.number == header_row + 1;
            if (shape.cells == 1 && row.text == DOS_END) || (may_underline && footer::is_rule(row)) {
                continue;
            }
            // In a dump, a line of NULLs is a row.
            if !row.slots.is_empty() || (no_trim && shape.cells == width) {
                return Ok(Some(shape));
            }
            if !(no_trim && width == 1) {
                self.skip_empty_lines()?;
            }
        }
        Ok(None)
    }

    /// Reads the next record, blank or not.
    pub fn next(&mut self, row: &mut Row) -> Result<Option<Shape>> {
        if self.text.peek()?.is_none() {
            return Ok(None);
        }
        self.number += 1;
        row.clear(self.number);
        if self.rules.widths.is_some() {
            return self.fixed_line(row).map(Some);
        } else if let Some(cells) = self.plain_line(row)? {
            return Ok(Some(Shape { cells, has_line_end: true }));
        }
        let mut column = 0;
        let end = loop {
            let end = self.cell(row, column)?;
            column += 1;
            if column > SHEET_COLUMNS {
                self.rules.check_column(column - 1)?;
            }
            if end != Some(self.separator) {
                break end;
            }
        };
        if end == Some(b'\r') {
            self.text.eat(b'\n')?;
        }
        if let Some((joined, _)) = self.joined.take().filter(|(_, cells)| *cells == column && column < self.width) {
            let cell = self.name(joined);
            let cause = message!(quote_swallows_rows, cell);
            self.fail_quote(row, cause);
        }
        Ok(Some(Shape { cells: column, has_line_end: end.is_some() }))
    }

    /// Passes over empty lines, much faster than as records.
    #[cold]
    pub fn skip_empty_lines(&mut self) -> Result<()> {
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

    /// Cuts a line at the named widths. One that ends early lacks at least its last cell.
    fn fixed_line(&mut self, row: &mut Row) -> Result<Shape> {
        let (mut line, widths) = (String::new(), self.rules.widths.clone().unwrap_or_default());
        while self.text.peek()?.is_some_and(|byte| !matches!(byte, b'\n' | b'\r')) {
            let rest = self.text.rest()?;
            let length = memchr2(b'\n', b'\r', rest.as_bytes()).unwrap_or(rest.len());
            line.push_str(&rest[..length]);
            self.text.skip(length);
            if line.len() > self.rules.row_bytes() {
                return Err(self.rules.row_too_large(self.number));
            }
        }
        let has_line_end = self.text.eat(b'\r')? | self.text.eat(b'\n')?;
        let (mut rest, mut cells) = (line.as_str(), 0);
        for (column, width) in widths.iter().copied().chain([usize::MAX]).enumerate() {
            let (cell, after) = rest.split_at(rest.char_indices().nth(width).map_or(rest.len(), |(at, _)| at));
            // Padding is no part of a value.
            let value = cell.trim_matches(' ');
            cells += usize::from(cell.chars().count() == width || (!value.is_empty() && column + 1 != widths.len()));
            self.rules.put(row, column, if value.is_empty() { Cell::Empty } else { Cell::Text(value) })?;
            rest = after;
        }
        Ok(Shape { cells: cells.max(1), has_line_end })
    }

    /// Takes a whole line in one piece and counts its cells, if none needs to be changed. Most lines are so.
    #[inline]
    fn plain_line(&mut self, row: &mut Row) -> Result<Option<usize>> {
        let (rest, limits) = (self.text.rest()?, &self.rules.limits);
        let end = memchr2(b'\n', b'\r', rest.as_bytes()).filter(|end| *end <= limits.cell_bytes);
        let is_simple = self.rules.null.is_empty() && !self.rules.backslashes && self.spelt_separator.len() == 1;
        let Some(end) = end.filter(|_| is_simple) else { return Ok(None) };
        let line = &rest.as_bytes()[..end];
        let (mut start, mut column) = (0, 0);
        // The next quote, or the line's end.
        let mut quote = memchr(self.quote, line).unwrap_or(end);
        while start <= end {
            let (from, to, next) = if start == quote && start < end {
                let close = memchr(self.quote, &line[start + 1..]).map_or(end, |length| start + 1 + length);
                let is_closed = close < end && line.get(close + 1).is_none_or(|after| *after == self.separator);
                if !is_closed || close == start + 1 {
                    break;
                }
                quote = memchr(self.quote, &line[close + 1..]).map_or(end, |length| close + 1 + length);
                (start + 1, close, close + 2)
            } else {
                let stop = find_near(self.separator, &line[start..]).map_or(end, |length| start + length);
                (start, stop, stop + 1)
            };
            if quote < to || column >= limits.columns || (from < to && !is_plain(&rest[from..to])) {
                break;
            } else if from < to {
                row.push_span(column, from, to);
            }
            (start, column) = (next, column + 1);
        }
        if start <= end {
            row.slots.clear();
            return Ok(None);
        }
        row.text.push_str(&rest[..end]);
        let is_return = rest.as_bytes()[end] == b'\r';
        self.text.skip(end + 1);
        if is_return {
            self.text.eat(b'\n')?;
        }
        Ok(Some(column))
    }

    /// Reads one cell, and gives the byte that ends it.
    #[inline]
    fn cell(&mut self, row: &mut Row, column: usize) -> Result<Option<u8>> {
        let (start, mut quoted) = (row.text.len(), false);
        let mut end = self.bare(row, column, start)?;
        loop {
            match end {
                Some(b'\n') => break,
                Some(quote) if quote == self.quote && !quoted && self.is_padding(&row.text[start..]) => {
                    quoted = true;
                    row.text.truncate(start);
                    end = self.quoted(row, column, start)?;
                    continue;
                }
                Some(quote) if quote == self.quote => row.text.push(quote.into()),
                // `\\N` is text, where `\N` may be NULL.
                Some(b'\\') if self.separator != b'\\' => quoted |= self.unescape(row)?,
                _ => break,
            }
            end = self.bare(row, column, start)?;
        }
        self.finish_cell(row, column, start, quoted)?;
        Ok(end)
    }

    fn is_padding(&self, text: &str) -> bool {
        text.is_empty() || (!self.rules.no_trim && trim(text).is_empty())
    }

    /// Copies text up to the next separator, line end, quote or backslash, and gives that byte.
    #[inline]
    fn bare(&mut self, row: &mut Row, column: usize, start: usize) -> Result<Option<u8>> {
        let (separator, quote, escape) = (self.separator, self.quote, self.escape);
        loop {
            let rest = self.text.rest()?;
            let ends =
                |byte| (byte == separator) | (byte == quote) | (byte == escape) | (byte == b'\n') | (byte == b'\r');
            let stop = rest.bytes().position(ends);
            let (length, end) = stop.map_or((rest.len(), None), |at| (at, Some(rest.as_bytes()[at])));
            row.text.push_str(&rest[..length]);
            self.text.skip(length);
            self.rules.check_size(row, column, row.text.len() - start)?;
            if end == Some(separator) && self.spelt_separator.len() > 1 {
                if self.text.eat_text(&self.spelt_separator)? {
                    return Ok(end);
                }
                let first = self.text.rest()?.chars().next().unwrap_or_default();
                row.text.push(first);
                self.text.skip(first.len_utf8());
            } else if end.is_some() || length == 0 {
                self.text.skip(usize::from(end.is_some()));
                return Ok(end);
            }
        }
    }

    /// Copies what a backslash outside quotes stands for, as in the dumps of PostgreSQL and MySQL. Says whether it was
    /// an escape.
    #[cold]
    fn unescape(&mut self, row: &mut Row) -> Result<bool> {
        let meant = self.text.peek()?.and_then(|byte| match byte {
            b'n' => Some(b'\n'),
            b'r' => Some(b'\r'),
            b't' => Some(b'\t'),
            _ => (byte.is_ascii() && [self.separator, self.quote, b'\\', b'"', b'\r', b'\n'].contains(&byte))
                .then_some(byte),
        });
        row.text.push(meant.unwrap_or(b'\\').into());
        self.text.skip(usize::from(meant.is_some()));
        Ok(meant.is_some())
    }

    /// Copies a cell whose opening quote was just read, and gives the byte that ends it.
    fn quoted(&mut self, row: &mut Row, column: usize, start: usize) -> Result<Option<u8>> {
        let (quote, escape) = (self.quote, if self.rules.backslashes { b'\\' } else { self.quote });
        loop {
            let rest = self.text.rest()?;
            if rest.is_empty() {
                return Err(self.unclosed(column));
            }
            let stop = memchr2(quote, escape, rest.as_bytes());
            let (length, mark) = stop.map_or((rest.len(), None), |at| (at, Some(rest.as_bytes()[at])));
            row.text.push_str(&rest[..length]);
            self.text.skip(length + usize::from(mark.is_some()));
            if row.text.len() - start > self.rules.limits.cell_bytes {
                let cell = message!(cell_with_open_quote, name = self.name(column));
                return Err(with_quote_advice(self.rules.cell_too_large(cell)));
            }
            match mark {
                None => {}
                Some(_) if self.text.eat(quote)? => row.text.push(quote.into()),
                Some(mark) if mark == quote => break,
                Some(_) => {
                    self.text.eat(b'\\')?;
                    row.text.push('\\');
                }
            }
        }

        let closed = row.text.len();
        let end = self.bare(row, column, start)?;
        let (inside, after) = row.text[start..].split_at(closed - start);
        let has_lines = memchr2(b'\n', b'\r', inside.as_bytes()).is_some();
        if end != Some(quote) && trim(after).is_empty() {
            if has_lines && self.width > 1 {
                self.look_for_rows(inside, column);
            }
            row.text.truncate(closed);
        } else if has_lines {
            return Err(self.unclosed(column));
        } else if end == Some(quote) || inside.contains(char::from(quote)) || inside.contains(&self.spelt_separator) {
            let cell = self.name(column);
            let cause = message!(quote_not_doubled, cell);
            self.fail_quote(row, cause);
        } else {
            // Text that merely begins with a quoted word.
            row.text.insert(closed, quote.into());
            row.text.insert(start, quote.into());
        }
        Ok(end)
    }

    /// Two stray quotes, such as ditto or inch marks, may have joined whole rows into this cell.
    #[cold]
    fn look_for_rows(&mut self, inside: &str, column: usize) {
        let lines = inside.split(['\n', '\r']).filter(|line| !line.is_empty());
        let mut counts: Vec<usize> = lines.map(|line| line.matches(&self.spelt_separator).count()).collect();
        let (whole, total, filled_lines) = (self.width - 1, counts.iter().sum::<usize>(), counts.len());
        if inside.starts_with(['\n', '\r']) {
            counts.insert(0, 0);
        }
        if inside.ends_with(['\n', '\r']) {
            counts.push(0);
        }
        let [first, middle @ .., last] = &counts[..] else { return };
        if column + first != whole {
            return;
        }
        if middle.iter().all(|count| *count == whole) && *last <= whole {
            self.joined = Some((column, column + 1 + whole - last));
        }
        if total > 0 && total.is_multiple_of(whole) && total / whole + 1 >= filled_lines {
            let cell = self.name(column);
            let message = message!(rows_in_cell, cell);
            let notice = Diagnostic::new("rows_in_cell", message).settled_by("quote", message!(quote_advice));
            self.warn(notice.ask(Prompt::default().answers(["none"])));
        }
    }

    #[inline]
    fn finish_cell(&mut self, row: &mut Row, column: usize, start: usize, quoted: bool) -> Result<()> {
        if self.rules.null.is_empty() && is_plain(&row.text[start..]) {
            self.rules.check_column(column)?;
            row.push_span(column, start, row.text.len());
            return Ok(());
        }
        let end = row.text.len();
        let (from, to, quoted) = if self.rules.no_trim { (start, end, quoted) } else { tidy(row, start, quoted) };
        // As in PostgreSQL's CSV: only the unquoted `null` text, by default the empty one, is NULL.
        let is_null_text =
            !quoted && if self.rules.null.is_empty() { from == to } else { self.rules.is_null(&row.text[from..to]) };
        if self.rules.is_null("\\N") && !is_null_text && !quoted {
            self.doubt_backslashes(&row.text[from..to], column);
        }
        if column < self.rules.limits.columns {
            let is_changed = (from, to) != (start, end) || (quoted && start == end && !self.rules.no_trim);
            if is_changed && !(is_null_text && from < to) {
                row.mark_span(column, Mark::Original, start, end);
            }
            if quoted && matches!(&row.text[start..end], "" | "NULL") {
                row.mark_span(column, Mark::Quoted, start, start);
            }
        }
        if !is_null_text && (from < to || self.rules.no_trim) {
            self.rules.check_column(column)?;
            row.push_span(column, from, to);
        }
        Ok(())
    }

    fn doubt_backslashes(&mut self, text: &str, column: usize) {
        if self.separator == b'\t' && !self.rules.backslashes && text.contains('\\') {
            let cell = self.name(column);
            let message = message!(backslashes, cell);
            let notice = Diagnostic::new("backslashes", message).ask(Prompt::default().answers(["backslash"]));
            let advice = message!(backslashes_advice);
            self.warn(notice.settled_by("escape", advice));
        }
    }

    fn name(&self, column: usize) -> String {
        format!("{}{}", letters(column), self.number)
    }

    #[cold]
    fn fail_quote(&mut self, row: &mut Row, cause: Message) {
        row.fault = Some(RowFault::Malformed(cause));
        let number = self.number;
        let message = message!(stray_quote, number);
        self.warn(Diagnostic::new("stray_quote", message).settled_by("quote", message!(quote_advice)));
    }

    fn unclosed(&self, column: usize) -> ReadError {
        let cell = self.name(column);
        let message = message!(quote_never_closed, cell);
        with_quote_advice(ReadError::refused(Diagnostic::new("format", message), Hint::Format))
    }

    fn warn(&mut self, warning: Diagnostic) {
        if self.warnings.iter().all(|earlier| earlier.code != warning.code) {
            self.warnings.push(warning);
        }
    }
}

/// The place of a byte that is likely to come soon. A call of `memchr` would take longer than the search.
#[inline]
pub fn find_near(byte: u8, bytes: &[u8]) -> Option<usize> {
    const ONES: u64 = u64::MAX / 0xff;
    let (words, rest) = bytes.as_chunks::<8>();
    for (place, word) in words.iter().enumerate() {
        let differences = u64::from_le_bytes(*word) ^ (ONES * u64::from(byte));
        // Only the lowest of these bits is sure to stand for a zero.
        let zeros = differences.wrapping_sub(ONES) & !differences & (ONES << 7);
        if zeros != 0 {
            return Some(8 * place + zeros.trailing_zeros() as usize / 8);
        }
    }
    Some(8 * words.len() + rest.iter().position(|other| *other == byte)?)
}

/// Whether a cell has a value, and no mark to note or to take off.
#[inline]
fn is_plain(cell: &str) -> bool {
    match cell.as_bytes() {
        [] | [b'=' | b'\'', ..] | b"NULL" => false,
        [first, .., last] if first.is_ascii_graphic() && last.is_ascii_graphic() => true,
        _ => trim(cell).len() == cell.len(),
    }
}

/// The span of the last cell's value, trimmed and without a guard of its own, and whether that was in quotes.
fn tidy(row: &mut Row, start: usize, quoted: bool) -> (usize, usize, bool) {
    let text = trim(&row.text[start..]);
    let (text, is_shielded) =
        unshielded(text).map_or((unguarded(text).unwrap_or(text), false), |inside| (inside, true));
    let text = trim(text);
    if is_shielded && text.contains('"') {
        let (from, value) = (row.text.len(), text.replace("\"\"", "\""));
        row.text.push_str(&value);
        return (from, row.text.len(), true);
    }
    let from = text.as_ptr().addr() - row.text.as_ptr().addr();
    (from, from + text.len(), quoted || is_shielded)
}

fn with_quote_advice(mut error: ReadError) -> ReadError {
    if let ReadError::Refused(refusal) = &mut error {
        let advice = match refusal.notice.advice.take() {
            None => message!(quote_advice),
            Some(other) => message!(or_else, advice = message!(quote_advice), other),
        };
        (refusal.notice.option, refusal.notice.advice) = (Some("quote"), Some(advice));
    }
    error
}
