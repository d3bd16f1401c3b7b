//! Formats whose records name their own fields. Any record may bring a new one, so a first pass collects them.

use std::collections::HashMap;

use super::error::excerpt;
use super::header::text_of;
use super::rules::Rules;
use super::{Cell, Mark, ReadError, Result, Row, RowFault, Rows};
use crate::{Words, words};

pub(super) type Field<'a> = &'a mut dyn FnMut(&str, Cell<'_>) -> Result<()>;

pub(super) trait Records: Send + 'static {
    /// Whether text stands in quotes, and so differs from `null`.
    const IS_JSON: bool;

    /// Moves to the next record and gives its number.
    fn advance(&mut self) -> Result<Option<u64>>;

    /// Passes on that record's fields. If it is malformed, says how.
    fn fields(&mut self, field: Field<'_>) -> Result<Option<Words>>;
}

pub(super) struct Keyed<R> {
    records: R,
    rules: Rules,
    keys: Keys,
    wanted: Vec<bool>,
    /// For each column, the last record that had it.
    seen_in: Vec<u64>,
    lacks_keys: bool,
}

#[derive(Default)]
struct Keys {
    names: Vec<String>,
    columns: HashMap<String, usize>,
    /// Records mostly keep one order, which saves hashing.
    likely: usize,
}

impl Keys {
    fn find(&mut self, key: &str) -> Option<usize> {
        let is_likely = self.names.get(self.likely).is_some_and(|name| name == key);
        let column = if is_likely { self.likely } else { *self.columns.get(key)? };
        self.likely = (column + 1) % self.names.len();
        Some(column)
    }
}

impl<R: Records> Keyed<R> {
    pub fn open(
        open: impl Fn() -> Result<R>,
        rules: &Rules,
        is_column: &dyn Fn(&str) -> bool,
    ) -> Result<(Self, Vec<String>)> {
        let (mut records, mut keys, mut count, mut first_fault) = (open()?, Keys::default(), 0, None);
        let mut fields = 0;
        while let Some(number) = records.advance()? {
            count += 1;
            rules.check_rows(count)?;
            let fault = records.fields(&mut |key, _| {
                fields += 1;
                if keys.find(key).is_none() {
                    rules.check_column(keys.names.len())?;
                    if key.len() > 4096 {
                        return Err(ReadError::unreadable(format!("record {number} has a name of over 4096 bytes")));
                    }
                    keys.columns.insert(key.to_owned(), keys.names.len());
                    keys.names.push(key.to_owned());
                }
                Ok(())
            })?;
            first_fault = first_fault.or(fault);
        }
        if let Some(fault) = first_fault.filter(|_| keys.names.is_empty()) {
            return Err(not_records(&fault.english));
        }
        let headers: Vec<String> = keys.names.iter().map(|key| text_of(Cell::Text(key))).collect();
        let wanted = headers.iter().map(|header| is_column(header)).collect();
        let (seen_in, lacks_keys) = (vec![0; headers.len()], fields != count * headers.len() as u64);
        Ok((Self { records: open()?, rules: rules.clone(), keys, wanted, seen_in, lacks_keys }, headers))
    }
}

impl<R: Records> Rows for Keyed<R> {
    fn lacks_keys(&self) -> bool {
        self.lacks_keys
    }
    fn next(&mut self, row: &mut Row) -> Result<bool> {
        while let Some(number) = self.records.advance()? {
            row.clear(number);
            let fault = self.records.fields(&mut |key, cell| {
                let changed = || ReadError::unreadable("the file changed while it was read");
                let column = self.keys.find(key).ok_or_else(changed)?;
                if std::mem::replace(&mut self.seen_in[column], number) != number {
                    if R::IS_JSON && matches!(cell, Cell::Text(_) | Cell::Empty) {
                        row.add_mark(column, Mark::Json, "");
                    }
                    if R::IS_JSON && cell == Cell::Text("") {
                        row.add_mark(column, Mark::Quoted, "");
                    }
                    return self.rules.put(row, column, cell);
                }
                if self.wanted[column] {
                    let key = excerpt(key);
                    row.fault =
                        Some(RowFault::Malformed(words!("it has `{key}` more than once", "`{key}` 出现了不止一次")));
                }
                Ok(())
            })?;
            if let Some(fault) = fault {
                row.fault = Some(RowFault::Malformed(fault));
            }
            // In a dump, a record of NULLs is a row.
            if !row.is_blank() || self.rules.no_trim {
                let absent = (0..self.seen_in.len()).filter(|column| self.seen_in[*column] != number);
                absent.for_each(|column| row.add_mark(column, Mark::Absent, ""));
                return Ok(true);
            }
        }
        Ok(false)
    }
}

pub(super) fn not_records(cause: &str) -> ReadError {
    ReadError::unreadable(format!("the file is neither a JSON array of objects nor one JSON object a line: {cause}"))
}
