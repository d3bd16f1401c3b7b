//! Turns the records of `COPY`, or rows of JSON values, into the file. Everything here blocks.
//! The records are split here, since the `csv` crate cannot tell NULL from an empty string.

use std::borrow::Cow;
use std::io::Write;

use serde_json::{Map, Value};
use waybill_sheets::Cancellation;
use waybill_sheets::read::{Cell, needs_defusing};
use waybill_sheets::write::parquet::{Kind, ParquetWriter};
use waybill_sheets::write::{BOM, Destination, TextFile, WriteError, XlsxWriter, csv_row};

use super::columns::{Class, Column};
use super::{ExportTemplate, FileFormat};

pub(super) struct ExportFile {
    classes: Vec<Class>,
    writer: Writer,
}

enum Writer {
    Xlsx(Box<XlsxWriter>),
    Csv { out: TextFile, separator: u8, raw: bool },
    Json(Objects),
    Parquet(Box<ParquetWriter>),
}

/// One on each line, by themselves or as an array.
struct Objects {
    out: TextFile,
    is_array: bool,
    is_empty: bool,
}

impl Objects {
    fn write(&mut self, object: impl std::fmt::Display) -> std::io::Result<()> {
        match (self.is_array, std::mem::take(&mut self.is_empty)) {
            (false, _) => writeln!(self.out, "{object}"),
            (true, true) => write!(self.out, "[\n{object}"),
            (true, false) => write!(self.out, ",\n{object}"),
        }
    }

    fn finish(mut self) -> std::io::Result<()> {
        if self.is_array {
            self.out.write_all(if self.is_empty { b"[]\n" } else { b"\n]\n" })?;
        }
        self.out.finish()
    }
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
        let (format, is_gzip) = (template.format.format, template.format.is_gzip);
        let writer = match format.separator() {
            None if format == FileFormat::Xlsx => {
                let mut workbook = XlsxWriter::create(&to, name, &headers, cancellation)?;
                let timed = |column: &usize| matches!(classes[*column], Class::Timestamp | Class::TimestampTz);
                (0..classes.len()).filter(timed).for_each(|column| workbook.show_time(column));
                Writer::Xlsx(Box::new(workbook))
            }
            None if format == FileFormat::Parquet => {
                let kinds = columns.iter().map(|column| (column.name.clone(), column.kind.clone()));
                Writer::Parquet(ParquetWriter::create(to, kinds.collect(), cancellation)?.into())
            }
            Some(separator) => {
                let (mut out, raw) = (TextFile::new(to.file, is_gzip), template.raw);
                out.write_all(if template.bom { BOM } else { b"" })?;
                csv_row(
                    &mut out,
                    headers.iter().map(|header| Cell::Text(header)),
                    separator,
                    !raw,
                    &mut String::new(),
                )?;
                Writer::Csv { out, separator, raw }
            }
            None => {
                let out = TextFile::new(to.file, is_gzip);
                Writer::Json(Objects { out, is_array: format == FileFormat::Json, is_empty: true })
            }
        };
        Ok(Self { classes, writer })
    }

    /// Writes whole records.
    pub fn write(&mut self, records: &str) -> Result<(), WriteError> {
        let separator = if let Writer::Csv { separator, .. } = self.writer { separator } else { b',' };
        let fields = fields(records, separator).zip(self.classes.iter().copied().enumerate().cycle());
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
            Writer::Parquet(file) => {
                let values: Vec<_> = fields.map(|(field, _)| field.value()).collect();
                values.chunks(self.classes.len()).try_for_each(|row| file.write(row))?;
            }
            Writer::Csv { out, raw: true, .. } => out.write_all(records.as_bytes())?,
            Writer::Csv { out, raw: false, .. } => {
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
            Writer::Json(objects) => {
                for object in fields.filter_map(|(field, _)| field.value()) {
                    // A `json` column keeps its line ends, which can only be white space.
                    match memchr::memchr2(b'\n', b'\r', object.as_bytes()) {
                        Some(_) => objects.write(object.replace(['\n', '\r'], " "))?,
                        None => objects.write(object)?,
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
            Writer::Csv { out, separator, raw } => csv_row(out, cells, *separator, !*raw, &mut String::new())?,
            Writer::Json(objects) => objects.write(Value::Object(row.clone()))?,
            Writer::Parquet(file) => {
                let text = |(value, column): (&Option<(Class, String)>, &Column)| match column.kind {
                    Kind::Json => value.as_ref().map(|_| row[&column.name].to_string()),
                    _ => value.as_ref().map(|(_, text)| text.clone()),
                };
                file.write(&values.iter().zip(columns).map(text).collect::<Vec<_>>())?;
            }
        }
        Ok(())
    }

    pub fn finish(self) -> Result<(), WriteError> {
        match self.writer {
            Writer::Xlsx(workbook) => workbook.finish(),
            Writer::Csv { out, .. } => Ok(out.finish()?),
            Writer::Json(objects) => Ok(objects.finish()?),
            Writer::Parquet(file) => file.finish(),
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

/// A field as `COPY` wrote it.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Field<'a> {
    /// Its offset in the text, after the opening quote if it has one.
    pub start: usize,
    /// With the quotes inside it still doubled.
    pub content: &'a str,
    pub quoted: bool,
}

impl<'a> Field<'a> {
    /// `None` for NULL.
    pub fn value(self) -> Option<Cow<'a, str>> {
        match self.content {
            "" if !self.quoted => None,
            text if self.quoted && text.contains('"') => Some(text.replace("\"\"", "\"").into()),
            text => Some(text.into()),
        }
    }
}

/// The fields of whole records, one record after another.
fn fields(text: &str, separator: u8) -> impl Iterator<Item = Field<'_>> {
    let (bytes, mut at) = (text.as_bytes(), 0);
    std::iter::from_fn(move || {
        let quoted = *bytes.get(at)? == b'"';
        let start = at + usize::from(quoted);
        let mut end = start;
        if quoted {
            loop {
                end += memchr::memchr(b'"', &bytes[end..])?;
                if bytes.get(end + 1) != Some(&b'"') {
                    break;
                }
                end += 2;
            }
        } else {
            end += bytes[start..].iter().position(|byte| *byte == separator || *byte == b'\n')?;
        }
        at = end + usize::from(quoted) + 1;
        Some(Field { start, content: &text[start..end], quoted })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn null_the_empty_string_and_quoted_marks_are_told_apart() {
        let values: Vec<_> = fields(",\"\",é\n\"\"\"a\"\",\n\",b,\n\n", b',').map(Field::value).collect();
        let expected = [None, Some(""), Some("é"), Some("\"a\",\n"), Some("b"), None, None];
        assert_eq!(values.iter().map(Option::as_deref).collect::<Vec<_>>(), expected);
    }
}
