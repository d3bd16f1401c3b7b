//! The records of a JSON file as text, one at a time.

use waybill_messages::Message;

use super::cursor::Cursor;
use super::document::Place;
use crate::read::rules::Rules;
use crate::read::text::{Text, TextFile};
use crate::read::{ReadError, Result};

/// The header of the ids under which an object holds its records.
const ID: &str = "key";

pub(super) struct Stream {
    cursor: Cursor,
    place: Place,
    is_closed: bool,
    /// For a file that goes by column: each key as JSON, with a cursor in its values.
    columns: Vec<(String, Cursor)>,
    scratch: String,
    /// The record's line, or its position from 1.
    pub number: u64,
}

impl Stream {
    pub fn open(file: &TextFile, place: &Place, rules: &Rules) -> Result<Self> {
        let offset = if let Place::Array(offset) = place { *offset } else { 0 };
        let (cursor, place) = (Cursor::new(file.open()?, offset, rules)?, place.clone());
        let mut stream =
            Self { cursor, place, is_closed: false, columns: Vec::new(), scratch: String::new(), number: 0 };
        match stream.place {
            Place::Lines => {}
            Place::Array(_) => stream.is_closed = stream.cursor.eat(b'[')? && stream.cursor.eat(b']')?,
            Place::ById { .. } => _ = stream.cursor.eat(b'{')?,
            Place::ByColumn => stream.hold_columns(rules)?,
        }
        Ok(stream)
    }

    pub fn is_lines(&self) -> bool {
        matches!(self.place, Place::Lines)
    }

    /// Copies the next record, and says whether there was one.
    pub fn next(&mut self, record: &mut String) -> Result<bool> {
        if self.is_closed {
            // The rest of a document around the array is known to be whole.
            let is_followed = matches!(self.place, Place::Array(0)) && self.cursor.peek()?.is_some();
            return if is_followed { Err(damaged(self.number, message!(json_text_after_array))) } else { Ok(false) };
        }
        self.number += 1;
        match self.place {
            Place::Lines => {
                while self.cursor.line(record, self.number)? {
                    if !record.trim().is_empty() {
                        return Ok(true);
                    }
                    self.number += 1;
                }
                return Ok(false);
            }
            Place::Array(_) => self.cursor.value(record, self.number)?,
            Place::ById { has_ids } => {
                let id = self.cursor.key(&mut self.scratch)?.filter(|_| has_ids);
                self.cursor.value(record, self.number)?;
                if let (Some(_), Some(rest)) = (id, record.trim().strip_prefix('{')) {
                    let comma = if rest.trim_start().starts_with('}') { "" } else { "," };
                    *record = format!("{{\"{ID}\":{}{comma}{rest}", self.scratch);
                }
            }
            Place::ByColumn => return self.gather(record).map(|()| true),
        }
        self.is_closed = !self.cursor.eat(b',')?;
        if self.is_closed && !self.cursor.eat(if matches!(self.place, Place::Array(_)) { b']' } else { b'}' })? {
            return Err(damaged(self.number, message!(json_array_open)));
        }
        Ok(true)
    }

    fn hold_columns(&mut self, rules: &Rules) -> Result<()> {
        let mut bytes = 0;
        while self.cursor.eat(if self.columns.is_empty() { b'{' } else { b',' })? {
            let (mut key, mut values) = (String::new(), String::new());
            self.cursor.key(&mut key)?;
            self.cursor.value(&mut values, 1)?;
            bytes += values.len();
            rules.check_column(self.columns.len())?;
            if bytes > rules.row_bytes() {
                let what = message!(json_columns_too_large, row_bytes = rules.row_bytes());
                return Err(ReadError::limit("cell_bytes", what));
            }
            self.columns.push((key, Cursor::new(Text::held(values), 0, rules)?));
        }
        Ok(())
    }

    /// Makes an object of each column's next value. The survey has found them equally long, and under the same keys.
    fn gather(&mut self, record: &mut String) -> Result<()> {
        record.clear();
        for (key, values) in &mut self.columns {
            if self.number == 1 && !values.eat(b'[')? {
                values.eat(b'{')?;
            }
            values.value(&mut self.scratch, self.number)?;
            if values.eat(b':')? {
                values.value(&mut self.scratch, self.number)?;
            }
            self.is_closed = !values.eat(b',')?;
            let start = if record.is_empty() { "{" } else { "," };
            record.extend([start, key, ":", &self.scratch]);
        }
        record.push('}');
        Ok(())
    }
}

pub(super) fn damaged(number: u64, cause: Message) -> ReadError {
    ReadError::unreadable(message!(json_damaged, number, cause))
}
