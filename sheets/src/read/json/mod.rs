//! JSON and JSON Lines. One record is in memory at a time.

mod cursor;
mod document;
mod stream;
pub(super) mod value;

use waybill_messages::Message;

use self::document::{Document, Place};
use self::stream::{Stream, damaged};
use self::value::{MOST_MEMBERS, cause, members, with_cell};
use super::format::Framing;
use super::keyed::{Field, Outer, Records, not_records};
use super::rules::Rules;
use super::text::TextFile;
use super::{IsColumn, Result, Row, RowFault, Rows};

pub(super) struct Json {
    file: TextFile,
    rules: Rules,
    place: Place,
    stream: Stream,
    document: Document,
    /// The keys that lead from each of the stream's values to the records in it.
    steps: Vec<String>,
    /// The values on that way that are still to be read, the next one last, each with how many steps it has taken.
    pending: Vec<(usize, String)>,
    record: String,
    count: u64,
    outer: Outer,
}

/// A file whose records are arrays, and so the rows of a table like any other.
pub(super) struct Arrays(pub Json);

impl Json {
    pub fn open(
        file: &TextFile,
        framing: Framing,
        record: Option<&str>,
        rules: &Rules,
        is_column: IsColumn,
    ) -> Result<Self> {
        let document = if framing == Framing::Array { None } else { Document::survey(file, rules, is_column)? };
        let record = record.unwrap_or_default();
        let (place, rest) = match &document {
            Some(document) => document.place(record, framing != Framing::Lines, is_column)?,
            None => (if framing == Framing::Array { Place::Array(0) } else { Place::Lines }, record),
        };
        let mut json = Self {
            file: file.clone(),
            rules: rules.clone(),
            stream: Stream::open(file, &place, rules)?,
            document: document.filter(|_| matches!(place, Place::Array(_))).unwrap_or_default(),
            place,
            steps: rest.split('.').filter(|step| !step.is_empty()).map(str::to_owned).collect(),
            pending: Vec::new(),
            record: String::new(),
            count: 0,
            outer: Outer::default(),
        };
        for (path, value) in &json.document.values {
            let key = json.outer.key("", path, true);
            let _ = with_cell(value, |cell| json.outer.set(key, cell));
        }
        // A kind that takes XML too may name an element, which says nothing of JSON.
        if !json.steps.is_empty() && !json.has_first_step()? {
            json.steps.clear();
        }
        json.restart()?;
        Ok(json)
    }

    pub fn has_arrays(&mut self) -> Result<bool> {
        let has_arrays = self.advance()?.is_some() && self.record.trim_start().starts_with('[');
        self.restart().map(|()| has_arrays)
    }

    /// The names that the document gives to the cells of its arrays.
    pub fn column_names(&self) -> Option<Vec<String>> {
        self.document.column_names()
    }

    fn has_first_step(&mut self) -> Result<bool> {
        while self.stream.next(&mut self.record)? {
            let is_step = |(key, value): &(_, &str)| *key == self.steps[0] && value.starts_with(['[', '{']);
            if members(&self.record).is_ok_and(|members| members.iter().any(is_step)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Notes the values of an object on the way to the records, and what it has under the next step.
    /// Says whether it is such an object.
    fn descend(&mut self, taken: usize) -> Result<bool> {
        let Some(own) = members(&self.record).ok().filter(|_| self.record.trim_start().starts_with('{')) else {
            return Ok(false);
        };
        // No key holds the stream's values, or it is that of the document's array.
        let holder = ["", &self.steps[..taken].join(".")].join(".");
        self.outer.leave(&holder);
        let mut around: Vec<(String, &str)> = Vec::new();
        for (key, value) in own {
            if key != self.steps[taken] {
                around.push((key.into(), value));
            } else if value.starts_with('[') {
                let elements = members(value).unwrap_or_default();
                if elements.len() > MOST_MEMBERS {
                    return Err(damaged(
                        self.stream.number,
                        message!(json_too_many_records, most_members = MOST_MEMBERS),
                    ));
                }
                self.pending.extend(elements.into_iter().rev().map(|(_, element)| (taken + 1, element.to_owned())));
            } else if value != "null" {
                self.pending.push((taken + 1, value.to_owned()));
            }
        }
        for (key, value) in around {
            let inner = members(value).ok().filter(|_| value.starts_with('{') && value::unwrapped(value).is_none());
            let paths = match inner {
                Some(inner) => inner.into_iter().map(|(inner, value)| (format!("{key}.{inner}"), value)).collect(),
                None => vec![(key, value)],
            };
            for (path, value) in paths {
                let key = self.outer.key(&holder, &path, false);
                with_cell(value, |cell| self.outer.set(key, cell))
                    .map_err(|error| damaged(self.stream.number, cause(&error)))?;
            }
        }
        Ok(true)
    }

    /// Passes on the members of the record, which must start with this bracket.
    fn each(&self, bracket: char, field: Field<'_>) -> Result<Option<Message>> {
        let (record, number) = (self.record.trim(), self.stream.number);
        let members = match members(record) {
            Ok(members) if record.starts_with(bracket) => members,
            // The inner lines of an indented document would pass for records.
            Err(error) if error.is_eof() && number == 1 && record.ends_with(['{', '[', ',']) => {
                return Err(not_records(message!(json_first_object_open)));
            }
            Err(error) if !error.is_data() && self.stream.is_lines() => return Ok(Some(cause(&error))),
            Err(_) if record.is_empty() => return Err(damaged(number, message!(json_trailing_comma))),
            // In an array nothing says where the next record starts.
            Err(error) if !error.is_data() => return Err(damaged(number, cause(&error))),
            // The library's message would quote the value, which may be sensitive.
            _ if bracket == '[' => return Ok(Some(message!(not_a_json_array))),
            _ => return Ok(Some(message!(not_a_json_object))),
        };
        for (key, value) in &members {
            if value.starts_with(['{', '[']) {
                self.rules.check_depth(cursor::depth(value) + 1)?;
            }
            match with_cell(value, |cell| field(key, cell)) {
                Ok(taken) => taken?,
                Err(error) => return Ok(Some(cause(&error))),
            }
        }
        Ok((members.len() > MOST_MEMBERS).then(|| message!(too_many_fields, most_members = MOST_MEMBERS)))
    }
}

impl Records for Json {
    const IS_JSON: bool = true;

    fn advance(&mut self) -> Result<Option<u64>> {
        loop {
            let taken = match self.pending.pop() {
                Some((taken, value)) => {
                    self.record = value;
                    taken
                }
                None if self.stream.next(&mut self.record)? => 0,
                None => return Ok(None),
            };
            // What cannot hold records fails as one.
            if taken == self.steps.len() || !self.descend(taken)? {
                self.count += 1;
                return Ok(Some(if self.steps.is_empty() { self.stream.number } else { self.count }));
            }
        }
    }

    fn fields(&mut self, field: Field<'_>) -> Result<Option<Message>> {
        self.each('{', field)
    }

    fn outer(&self) -> &Outer {
        &self.outer
    }

    fn listed(&self) -> u64 {
        self.stream.number
    }

    fn restart(&mut self) -> Result<()> {
        (self.stream, self.count) = (Stream::open(&self.file, &self.place, &self.rules)?, 0);
        self.pending.clear();
        Ok(())
    }
}

impl Rows for Arrays {
    fn next(&mut self, row: &mut Row) -> Result<bool> {
        while let Some(number) = self.0.advance()? {
            row.clear(number);
            let mut columns = 0..;
            let fault = self
                .0
                .each('[', &mut |_, cell| value::put(row, columns.next().unwrap_or_default(), cell, &self.0.rules))?;
            row.fault = fault.map(RowFault::Malformed);
            if !row.is_blank() || (self.0.rules.no_trim && columns.start > 0) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
