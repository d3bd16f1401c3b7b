//! Matches a file's headers to a struct's fields, and reads their cells.

use std::collections::HashMap;

use serde_json::{Number, Value, json};
use waybill_api::{Error, Result};

use super::schema::{Member, Shape};
use super::settings::Settings;
use crate::problem::{Fault, Field, shorten};
use crate::read::{Cell, normalize};
use crate::values::{ColumnReader, ColumnType, Reading};
use crate::write::is_added_header;

const LISTED_HEADERS: usize = 30;

pub(super) struct Columns {
    pub filled: Vec<Column>,
    /// The headers that name no field.
    pub unknown: Vec<String>,
    /// Whether the file is the result of an earlier import.
    pub is_result: bool,
}

/// A field that the file has.
pub(super) struct Column {
    pub name: &'static str,
    pub position: usize,
    pub required: bool,
    pub field: Field,
    pub reader: ColumnReader,
    shape: Shape,
}

impl Columns {
    pub fn find(headers: &[String], settings: &Settings) -> Result<Self> {
        let mut columns = Self { filled: Vec::new(), unknown: Vec::new(), is_result: false };
        for (position, header) in headers.iter().enumerate().filter(|(_, header)| !header.is_empty()) {
            match settings.schema.find(header).map(|index| &settings.schema.members[index]) {
                Some(member) if columns.get(member.name).is_some() => {
                    return Err(refusal(&format!("the column {:?} is repeated", member.name), headers));
                }
                Some(member) => columns.filled.push(Column::new(member, header, position, settings)),
                None if is_added_header(header) => columns.is_result = true,
                None => columns.unknown.push(header.clone()),
            }
        }
        let unfilled = || settings.schema.members.iter().filter(|member| columns.get(member.name).is_none());
        for header in &columns.unknown {
            if let Some(member) = unfilled().find(|member| is_nearly(header, member)) {
                let cause =
                    format!("the header {:?} names no column: did you mean {:?}?", shorten(header), member.name);
                return Err(refusal(&cause, headers));
            }
        }
        let missing: Vec<_> = unfilled().filter(|member| member.required).map(|member| member.name).collect();
        // A file with nothing in it has no rows to lack anything.
        if !headers.is_empty() && !missing.is_empty() {
            return Err(lacking(&missing, headers));
        } else if !headers.is_empty() && columns.filled.is_empty() {
            return Err(lacking(&unfilled().map(|member| member.name).collect::<Vec<_>>(), headers));
        }
        Ok(columns)
    }

    pub fn get(&self, name: &str) -> Option<&Column> {
        self.filled.iter().find(|column| column.name == name)
    }

    pub fn positions(&self) -> HashMap<String, usize> {
        self.filled.iter().map(|column| (column.name.to_owned(), column.position)).collect()
    }

    pub fn into_readers(self) -> Vec<(usize, ColumnReader)> {
        self.filled.into_iter().map(|column| (column.position, column.reader)).collect()
    }
}

impl Column {
    fn new(member: &Member, header: &str, position: usize, settings: &Settings) -> Self {
        Self {
            name: member.name,
            position,
            required: member.required,
            field: Field { label: header.to_owned(), sensitive: member.sensitive, ..Field::new(member.name) },
            reader: ColumnReader::new(member.shape.column_type(), &settings.values).keep_scale(),
            shape: member.shape.clone(),
        }
    }

    /// The cell as the field takes it, or else why it has no value.
    pub fn read(&mut self, cell: Cell<'_>) -> Result<Value, Reading> {
        let mut text = String::new();
        match self.reader.read(cell, &mut text) {
            Reading::Value => self.value_of(text, cell).map_err(Reading::Fault),
            other => Err(other),
        }
    }

    fn value_of(&self, text: String, cell: Cell<'_>) -> Result<Value, Fault> {
        match (&self.shape, cell) {
            (&Shape::Integer { min, max }, _) => {
                let value = text.parse::<i64>().ok().filter(|value| (min..=max).contains(value));
                let out_of_range = || Fault::OutOfRange { min: Some(min.to_string()), max: Some(max.to_string()) };
                value.map(Value::from).ok_or_else(out_of_range)
            }
            (Shape::Typed(ColumnType::Double), _) => {
                text.parse().ok().and_then(Number::from_f64).map(Value::Number).ok_or(Fault::NotANumber)
            }
            (Shape::Typed(ColumnType::Boolean | ColumnType::Json), _) | (Shape::Any, Cell::Bool(_) | Cell::Json(_)) => {
                serde_json::from_str(&text).or(Err(Fault::NotJson))
            }
            (Shape::Typed(ColumnType::Timestamp(_)), _) => Ok(text.replacen(' ', "T", 1).into()),
            // A number with more digits than a float holds stays text.
            (Shape::Any, Cell::Number { .. } | Cell::Decimal(_)) => {
                let exact = text.parse::<Number>().ok().filter(|number| number.to_string() == text);
                Ok(exact.map_or(text.into(), Value::Number))
            }
            _ => Ok(text.into()),
        }
    }
}

fn is_nearly(header: &str, member: &Member) -> bool {
    let header = normalize(header);
    member.spellings.iter().any(|spelling| {
        let slips = (spelling.chars().count() / 4).min(2);
        header.len() <= spelling.len() + 8 && strsim::osa_distance(&header, spelling) <= slips
    })
}

pub(super) fn lacking(names: &[&str], headers: &[String]) -> Error {
    refusal(&format!("the file lacks the columns {names:?}"), headers)
}

fn refusal(cause: &str, headers: &[String]) -> Error {
    let found = listed(headers);
    Error::abort(format!("{cause} (found: {found:?})")).data(json!({ "code": "headers", "headers": found }))
}

pub(super) fn listed(headers: &[String]) -> Vec<String> {
    headers.iter().filter(|header| !header.is_empty()).take(LISTED_HEADERS).map(|header| shorten(header)).collect()
}
