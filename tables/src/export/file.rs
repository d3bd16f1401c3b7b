//! Turns the records of `COPY`, or rows of JSON values, into the file. Everything here blocks.

use std::fs::File;
use std::io::{BufWriter, Write};

use serde_json::{Map, Value};
use waybill_sheets::Cancellation;
use waybill_sheets::read::{Cell, needs_defusing};
use waybill_sheets::write::{BOM, Destination, WriteError, XlsxWriter, csv_row};

use super::columns::{Class, Column};
use super::records::fields;
use super::{ExportTemplate, FileFormat};

const BUFFER_BYTES: usize = 64 << 10;

pub(super) struct ExportFile {
    classes: Vec<Class>,
    writer: Writer,
}

enum Writer {
    Xlsx(Box<XlsxWriter>),
    Csv { out: BufWriter<File>, raw: bool },
    Jsonl(BufWriter<File>),
}

impl ExportFile {
    pub fn create(
        to: Destination,
        name: &str,
        columns: &[Column],
        template: &ExportTemplate,
        cancellation: Cancellation,
    ) -> Result<Self, WriteError> {
        let headers: Vec<String> = columns.iter().map(|column| column.name.clone()).collect();
        let classes: Vec<Class> = columns.iter().map(|column| column.class).collect();
        let writer = match template.format {
            FileFormat::Xlsx => {
                let mut workbook = XlsxWriter::create(&to, name, &headers, cancellation)?;
                let timed = |column: &usize| matches!(classes[*column], Class::Timestamp | Class::TimestampTz);
                (0..classes.len()).filter(timed).for_each(|column| workbook.show_time(column));
                Writer::Xlsx(Box::new(workbook))
            }
            FileFormat::Csv => {
                let mut out = BufWriter::with_capacity(BUFFER_BYTES, to.file);
                out.write_all(if template.bom { BOM } else { b"" })?;
                csv_row(&mut out, headers.iter().map(|header| Cell::Text(header)), !template.raw, &mut String::new())?;
                Writer::Csv { out, raw: template.raw }
            }
            _ => Writer::Jsonl(BufWriter::with_capacity(BUFFER_BYTES, to.file)),
        };
        Ok(Self { classes, writer })
    }

    /// Writes whole records.
    pub fn write(&mut self, records: &str) -> Result<(), WriteError> {
        let fields = fields(records).zip(self.classes.iter().copied().enumerate().cycle());
        match &mut self.writer {
            Writer::Xlsx(workbook) => {
                for (field, (column, class)) in fields {
                    if column == 0 {
                        workbook.next_row()?;
                    }
                    if let Some(text) = field.value() {
                        workbook.cell(column, cell(class, &text), false)?;
                    }
                }
            }
            Writer::Csv { out, raw: true } => out.write_all(records.as_bytes())?,
            Writer::Csv { out, raw: false } => {
                let mut written = 0;
                for (field, (_, class)) in fields {
                    if class != Class::Number && needs_defusing(field.content.as_bytes()) {
                        out.write_all(&records.as_bytes()[written..field.start])?;
                        out.write_all(b"'")?;
                        written = field.start;
                    }
                }
                out.write_all(&records.as_bytes()[written..])?;
            }
            Writer::Jsonl(out) => {
                for object in fields.filter_map(|(field, _)| field.value()) {
                    // A `json` column keeps its line ends, which can only be white space.
                    match memchr::memchr2(b'\n', b'\r', object.as_bytes()) {
                        Some(_) => writeln!(out, "{}", object.replace(['\n', '\r'], " "))?,
                        None => writeln!(out, "{object}")?,
                    }
                }
            }
        }
        Ok(())
    }

    /// Writes one row, whose fields are among the `columns`.
    pub fn write_fields(&mut self, columns: &[Column], row: &Map<String, Value>) -> Result<(), WriteError> {
        let spelt = |column: &Column| match row.get(&column.name).unwrap_or(&Value::Null) {
            Value::Null => None,
            Value::String(text) => Some((Class::Text, text.clone())),
            Value::Number(number) => Some((Class::Number, number.to_string())),
            Value::Bool(value) => Some((Class::Boolean, if *value { "t" } else { "f" }.into())),
            nested => Some((Class::Text, nested.to_string())),
        };
        let values: Vec<Option<(Class, String)>> = columns.iter().map(spelt).collect();
        let cells = values.iter().map(|value| value.as_ref().map_or(Cell::Empty, |(class, text)| cell(*class, text)));
        match &mut self.writer {
            Writer::Xlsx(workbook) => {
                workbook.next_row()?;
                for (place, (cell, column)) in cells.zip(columns).enumerate().filter(|(_, (cell, _))| !cell.is_empty())
                {
                    workbook.cell(place, if column.class == Class::Date { dated(cell) } else { cell }, false)?;
                }
            }
            Writer::Csv { out, raw } => csv_row(out, cells, !*raw, &mut String::new())?,
            Writer::Jsonl(out) => writeln!(out, "{}", Value::Object(row.clone()))?,
        }
        Ok(())
    }

    pub fn finish(self) -> Result<(), WriteError> {
        match self.writer {
            Writer::Xlsx(workbook) => workbook.finish(),
            Writer::Csv { mut out, .. } | Writer::Jsonl(mut out) => Ok(out.flush()?),
        }
    }
}

/// The cell for a value as PostgreSQL prints it. What is no ordinary number or date, such as `NaN`, stays text.
fn cell(class: Class, text: &str) -> Cell<'_> {
    let typed = match class {
        Class::Number => text.ends_with(|c: char| c.is_ascii_digit()).then_some(Cell::Decimal(text)),
        Class::Boolean => Some(Cell::Bool(text == "t")),
        Class::Date => date(text).map(|date| Cell::DateTime(date.into())),
        Class::Time => text.parse().ok().map(Cell::Time),
        Class::Timestamp | Class::TimestampTz => {
            text.split_once(' ').and_then(|(day, time)| Some(Cell::DateTime(date(day)?.and_time(time.parse().ok()?))))
        }
        Class::Text => None,
    };
    typed.unwrap_or(Cell::Text(text))
}

/// A date, or a date and a time with no zone, as serde spells them. Anything else stays as it is.
fn dated(cell: Cell<'_>) -> Cell<'_> {
    let Cell::Text(text) = cell else { return cell };
    date(text).map(Into::into).or_else(|| text.parse().ok()).map_or(cell, Cell::DateTime)
}

fn date(text: &str) -> Option<chrono::NaiveDate> {
    text.parse().ok().filter(|_| text.len() == "2024-01-31".len())
}
