//! The separator that a file or its owner names, and how well one splits the file.

use crate::read::header::{Candidate, PREAMBLE_ROWS, looks_like_data};
use crate::read::look::is_labels;
use crate::read::text::{Text, TextFile};
use crate::read::{Cell, ReadError, Result, Row, footer};
use crate::{Quote, ReadOptions};

/// What speaks for a separator where there is no column to go by, the weightiest first.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub(super) struct Split {
    has_header_and_rows: bool,
    /// How many it splits. One text with many semicolons must not decide.
    rows: usize,
    has_header: bool,
}

impl Split {
    pub fn of(rows: &[Row], header: Candidate) -> Self {
        let (split, table) = (rows.iter().filter(|row| row.slots.len() > 1).count(), &rows[header.index..]);
        // A label may well have a comma, but a mark that splits no other line proves less than that.
        let others: &[char] = if split > 1 { &[';', '\t', '|'] } else { &[';', '\t', '|', ','] };
        let has_other = |cell: Cell<'_>| cell.to_string().contains(others);
        let is_header =
            |row: &Row| row.filled() > 1 && is_labels(row) && !footer::is_note(row) && !row.cells().any(has_other);
        let heads = |table: &[Row]| table.len() > 1 && is_header(&table[0]) && !looks_like_data(table, &|_| false);
        let has_header = (0..rows.len().min(PREAMBLE_ROWS)).any(|first| heads(&rows[first..]));
        let rows = if split > 1 || header.index == 0 { split } else { 0 };
        Self { has_header_and_rows: heads(table) && rows > 0, rows, has_header }
    }
}

pub(super) fn named(file: &TextFile, options: &ReadOptions) -> Result<Option<String>> {
    let Some(separator) = options.separator() else {
        return Ok(declared(&mut file.open()?)?.map(|byte| char::from(byte).into()));
    };
    let quote = if options.quote == Some(Quote::Single) { '\'' } else { '"' };
    if separator.is_empty() || separator.contains([quote, '\r', '\n']) {
        return Err(ReadError::option(
            "separator",
            message!(separator_unfit, separator = quoted(&separator)),
            message!(separator_unfit_advice),
        ));
    }
    Ok(Some(separator.to_owned()))
}

/// Reads a first line such as `sep=;`, which a spreadsheet does not show as a row.
pub(super) fn declared(text: &mut Text) -> Result<Option<u8>> {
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
