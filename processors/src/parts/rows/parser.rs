//! A struct as what a file is read into: each row's cells are deserialized.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use waybill_api::{Error, Problem, Result};
use waybill_imports::view::{self, Stored};
use waybill_imports::{Columns, Destination, Origin, Parser, Row, RowFailure};
use waybill_messages::Diagnostic;
use waybill_sheets::problem::{Fault, Field, Reason, shorten};
use waybill_sheets::read::Cell;
use waybill_sheets::rows::{Digest, RowReader, Value};

use super::Settings;
use super::shape::{LOCAL, Misfit, fill};

const MOST_SHOWN: usize = 40;

/// A row with the verdict on it.
pub(super) struct Record<T> {
    pub no: i64,
    /// What its receipt calls it, where that is not its key.
    pub name: Option<String>,
    /// Its values, masked.
    pub display: String,
    pub digest: Digest,
    pub origin: Origin,
    /// A row that fails after it was read keeps it.
    pub data: Option<T>,
    pub failure: Option<Failure>,
    is_data: bool,
    bytes: usize,
}

pub(super) enum Failure {
    OfCells(RowFailure),
    /// In the words of the struct's types, or of a check.
    Rejected(Error),
}

impl<T: Send + 'static> Row for Record<T> {
    fn no(&self) -> i64 {
        self.no
    }

    fn bytes(&self) -> usize {
        self.bytes
    }

    fn is_data(&self) -> bool {
        self.is_data
    }

    fn passes(&self) -> bool {
        self.failure.is_none()
    }

    fn origin(&mut self) -> &mut Origin {
        &mut self.origin
    }
}

impl<T: DeserializeOwned + Send + 'static> Destination for Settings<T> {
    type Parser = RecordParser<T>;

    fn columns(&self) -> Columns {
        let choices = self.members.blank_columns().iter().map(|it| it.offered(self.source.language())).collect();
        let values = waybill_imports::value_options(&self.source, &self.read, Some(LOCAL.into()));
        let schema = self.members.schema(self.zone.is_some());
        Columns { schema, sources: Vec::new(), choices, read: self.read.clone(), values, limits: self.limits }
    }

    fn parser(self: Arc<Self>, reader: RowReader) -> Result<RecordParser<T>> {
        Ok(RecordParser { settings: self, reader })
    }
}

pub(super) struct RecordParser<T> {
    settings: Arc<Settings<T>>,
    pub reader: RowReader,
}

impl<T: DeserializeOwned + Send + 'static> Parser for RecordParser<T> {
    type Row = Record<T>;

    fn reader(&mut self) -> &mut RowReader {
        &mut self.reader
    }

    fn parse(&mut self) -> Result<Record<T>> {
        let mut texts = String::new();
        let (data, failure) = match self.deserialize(&mut texts)? {
            Ok(data) => (Some(data), None),
            Err(failure) => (None, Some(failure)),
        };
        let shown = self.cells().map(|(field, text)| format!("{}={}", shorten(&field.label), field.show(&text)));
        let (row, display) = (self.reader.row(), shown.take(MOST_SHOWN).collect::<Vec<_>>().join(", "));
        let mut record = Record {
            no: row.number().cast_signed(),
            name: self.cells().find(|(field, _)| !field.sensitive).map(|(_, text)| shorten(&text)),
            bytes: row.bytes() + display.len(),
            display,
            digest: Digest::of(&texts, 0),
            origin: Origin::of(&self.reader),
            data,
            failure,
            is_data: row.fault().is_none(),
        };
        if let Some((check, data)) = self.settings.check.as_ref().zip(record.data.as_ref()) {
            record.apply(check(data))?;
        }
        Ok(record)
    }

    fn sampled_columns(&self) -> Vec<String> {
        self.filled().map(|column| self.reader.field(column).name.clone()).collect()
    }

    fn sample(&mut self) -> Result<Vec<Stored>> {
        let mut values = Vec::new();
        for column in self.filled().collect::<Vec<_>>() {
            let mut text = String::new();
            let value = match self.reader.read(column, &mut text)? {
                Value::Text => Stored::Value(text.strip_suffix(&format!(" {LOCAL}")).unwrap_or(&text).into()),
                Value::Empty => Stored::Empty,
                Value::Fault(_) => Stored::Failed(self.reader.cell(column).to_string()),
            };
            values.push(view::shown(self.reader.field(column), value));
        }
        Ok(values)
    }

    fn finish(self) -> Vec<Diagnostic> {
        self.reader.finish()
    }
}

impl<T: DeserializeOwned> RecordParser<T> {
    /// The fields that the file has.
    fn filled(&self) -> impl Iterator<Item = usize> {
        (0..self.settings.members.members.len()).filter(|column| self.reader.place(*column).is_some())
    }

    /// The row's cells that are not empty, in the order of the struct's fields.
    fn cells(&self) -> impl Iterator<Item = (&Field, String)> {
        let columns = self.filled().filter(|_| self.reader.holds_data());
        let cells = columns.map(|column| (self.reader.field(column), self.reader.cell(column).to_string()));
        cells.filter(|(_, text)| !text.is_empty())
    }

    /// Appends the values to `texts`.
    fn deserialize(&mut self, texts: &mut String) -> Result<Result<T, Failure>> {
        let (reader, members) = (&mut self.reader, &self.settings.members);
        if let Some(fault) = reader.row().fault() {
            return Ok(Err(Failure::OfCells(fault.into())));
        }
        let (mut values, mut reasons) = (Vec::with_capacity(members.members.len()), Vec::new());
        for (column, member) in members.members.iter().enumerate() {
            let mut text = String::new();
            let value = reader.read(column, &mut text)?;
            texts.extend([&text, "\0"]);
            let value = match value {
                Value::Text => member.shape.value(text, reader.cell(column), self.settings.zone.as_ref()),
                Value::Fault(fault) => Err(fault),
                Value::Empty if member.required => Err(Fault::Required),
                Value::Empty => continue,
            };
            match value {
                Ok(value) => values.push((member.name, value)),
                Err(fault) => {
                    reasons.push(Reason::cell(reader.field(column), reader.cell(column).to_string().trim(), fault));
                }
            }
        }
        if !reasons.is_empty() {
            return Ok(Err(Failure::OfCells(reasons.into())));
        }
        let invalid = Problem::new("invalid_value");
        Ok(Err(match fill(values) {
            Ok(data) => return Ok(Ok(data)),
            Err(Misfit::Missing(name)) if let Some(column) = members.position(name) => {
                reader.place(column).ok_or_else(|| reader.lacking(&[column]))?;
                Failure::OfCells(vec![Reason::cell(reader.field(column), "", Fault::Required)].into())
            }
            Err(Misfit::Value { field, reason }) if let Some(column) = members.position(field) => {
                let message = objection(reader.field(column), reader.cell(column), &reason);
                Failure::Rejected(Error::reject(message).problem(invalid.field(field)))
            }
            Err(misfit) => Failure::Rejected(Error::reject(misfit.to_string()).problem(invalid)),
        }))
    }
}

/// A type's own reason may quote the value, so a sensitive field gives none.
fn objection(field: &Field, cell: Cell<'_>, reason: &str) -> String {
    let reason: String = if field.sensitive { "invalid".into() } else { reason.chars().take(300).collect() };
    format!("{} {}: {reason}", shorten(&field.label), field.show(&cell.to_string()))
}
