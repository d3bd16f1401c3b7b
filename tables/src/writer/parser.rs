//! Reads a file's rows into declared columns. All of it blocks.

use std::sync::Arc;

use waybill_api::Result;
use waybill_imports::view::{self, Stored};
use waybill_imports::{Origin, Parser, RowFailure};
use waybill_messages::Diagnostic;
use waybill_sheets::problem::{Fault, Field, Reason};
use waybill_sheets::rows::{Digest, RowReader, Value};

use super::columns::Declared;

pub(super) struct Row {
    pub no: i64,
    /// For each column, unless the file lacks it and it has no default. A cell that fails keeps its text.
    pub values: Vec<Option<Option<String>>>,
    pub digest: Digest,
    pub origin: Origin,
    pub failure: RowFailure,
    pub is_skipped: bool,
}

impl waybill_imports::Row for Row {
    fn no(&self) -> i64 {
        self.no
    }

    fn bytes(&self) -> usize {
        let texts: usize = self.values.iter().flatten().flatten().map(String::len).sum();
        texts + size_of_val(&self.values[..]) + self.failure.reasons.len() * 320
    }

    fn is_data(&self) -> bool {
        self.failure.of_row.is_none()
    }

    fn passes(&self) -> bool {
        self.is_data() && self.failure.reasons.is_empty()
    }

    fn origin(&mut self) -> &mut Origin {
        &mut self.origin
    }
}

impl Row {
    /// Gives a column what was `read`. `text` is its value, or what could not be read.
    pub fn put(&mut self, declared: &Declared, (column, field): (usize, &Field), read: Value, text: String) {
        let (value, faults): (_, Vec<Fault>) = match read {
            Value::Text => declared.judge(column, Some(text)),
            Value::Empty => declared.judge(column, None),
            Value::Fault(fault) => (Some(text), vec![fault]),
        };
        let reason = |fault| Reason::cell(field, value.as_deref().unwrap_or_default(), fault);
        self.failure.reasons.extend(faults.into_iter().map(reason));
        self.values[column] = Some(value);
    }
}

pub(super) struct RowParser {
    pub declared: Arc<Declared>,
    pub reader: RowReader,
}

impl Parser for RowParser {
    type Row = Row;

    fn reader(&mut self) -> &mut RowReader {
        &mut self.reader
    }

    fn parse(&mut self) -> Result<Row> {
        let Self { declared, reader } = self;
        let (no, failure) = (reader.row().number().cast_signed(), reader.row().fault().map(Into::into));
        let (values, digest, origin) = (vec![None; declared.rules.len()], Digest::of("", 0), Origin::of(reader));
        let mut row = Row { no, values, digest, origin, failure: failure.unwrap_or_default(), is_skipped: false };
        let (holds_data, mut texts) = (reader.holds_data(), String::new());
        for (column, rules) in declared.rules.iter().enumerate().filter(|_| holds_data) {
            let mut text = String::new();
            let read = match (!rules.written.map.is_empty()).then(|| rules.mapped(reader.cell(column))).flatten() {
                Some("") => Value::Empty,
                Some(value) => {
                    text.push_str(value);
                    Value::Text
                }
                None => reader.read(column, &mut text)?,
            };
            if let Value::Fault(_) = read {
                text = reader.cell(column).to_string();
            }
            texts.extend([&text, "\0"]);
            row.put(declared, (column, reader.field(column)), read, text);
            row.values[column]
                .take_if(|it| it.is_none() && (reader.place(column).is_none() || reader.is_absent(column)));
        }
        Ok(Row { digest: Digest::of(&texts, 0), ..row })
    }

    fn sampled_columns(&self) -> Vec<String> {
        self.sampled().map(|column| self.reader.field(column).name.clone()).collect()
    }

    fn sample(&mut self) -> Result<Vec<Stored>> {
        let row = self.parse()?;
        let stored = |column: usize| {
            let (field, value) = (self.reader.field(column), row.values[column].clone().flatten());
            let is_own = |reason: &Reason| reason.codes().any(|(_, name)| name == Some(&field.name));
            view::shown(
                field,
                match row.failure.reasons.iter().any(is_own) {
                    true => Stored::Failed(value.unwrap_or_default()),
                    false => value.map_or(Stored::Empty, Stored::Value),
                },
            )
        };
        Ok(self.sampled().map(stored).collect())
    }

    fn finish(self) -> Vec<Diagnostic> {
        self.reader.finish()
    }
}

impl RowParser {
    fn sampled(&self) -> impl Iterator<Item = usize> {
        let rules = &self.declared.rules;
        (0..rules.len()).filter(|column| self.reader.place(*column).is_some() || rules[*column].default.is_some())
    }
}
