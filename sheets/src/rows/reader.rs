//! Reads a file row by row, and each row column by column.

use super::cell_warnings::CellWarnings;
use super::mismatch::{self, Mismatch};
use super::{Matcher, Schema, Subject};
use crate::problem::{Fault, Field, shorten};
use crate::read::{Cell, Input, ReadError, Row, RowFault, Sheet};
use crate::values::{ColumnReader, LonePoint, Reading, ValueOptions, settle};
use crate::write::{ResultInput, is_added_header, undefuse};

/// What a cell gives its column.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub enum Value {
    /// Its text for PostgreSQL was appended to the buffer.
    Text,
    /// The cell is empty, or the file lacks the column.
    Empty,
    Fault(Fault),
}

/// Columns are given as places in the schema.
pub struct RowReader {
    input: Input,
    schema: Schema,
    sheet: Sheet,
    row: Row,
    columns: Vec<Column>,
    /// Whether the file is the result of an earlier import.
    is_result: bool,
    has_rows: bool,
    warnings: Vec<String>,
    cell_warnings: CellWarnings,
}

struct Column {
    field: Field,
    /// Among the file's headers.
    place: Option<usize>,
    reader: ColumnReader,
}

impl RowReader {
    /// Finds the table in the file, and matches its headers to the columns.
    pub fn open(mut input: Input, schema: Schema, values: &ValueOptions) -> Result<Self, ReadError> {
        let matcher = Matcher::new(&schema, &input.options);
        let matcher = matcher.map_err(|message| ReadError::Option { option: "headers", message })?;
        let sheet = input.open(&|header| matcher.column(header).is_some())?;
        let mapping = matcher.map(sheet.headers())?;
        let columns = schema.columns.iter().zip(mapping.places).map(|(spec, place)| {
            let label = place.map_or(spec.name.as_str(), |place| sheet.headers()[place].trim_end_matches(" *"));
            let field = Field { name: spec.name.clone(), label: label.to_owned(), sensitive: spec.sensitive };
            let reader = ColumnReader::new(spec.column_type.clone(), values);
            Column { field, place, reader: if spec.keeps_scale { reader.keep_scale() } else { reader } }
        });
        Ok(Self {
            columns: columns.collect(),
            is_result: sheet.headers().iter().any(|header| is_added_header(header)),
            row: Row::default(),
            has_rows: false,
            warnings: mapping.warnings,
            cell_warnings: CellWarnings::default(),
            input,
            schema,
            sheet,
        })
    }

    /// The file, with the options that open the same table again.
    pub fn input(&self) -> &Input {
        &self.input
    }

    /// The place of the column's header, if the file has it.
    pub fn place(&self, column: usize) -> Option<usize> {
        self.columns[column].place
    }

    /// How messages speak of the column.
    pub fn field(&self, column: usize) -> &Field {
        &self.columns[column].field
    }

    /// Moves to the next row that is not blank, or returns false at the end.
    pub fn advance(&mut self) -> Result<bool, ReadError> {
        self.input.cancellation.check()?;
        let has_row = self.sheet.read(&mut self.row)?;
        self.has_rows |= has_row;
        Ok(has_row)
    }

    pub fn row(&self) -> &Row {
        &self.row
    }

    /// Whether the row's cells are worth reading. A row with a [fault](Row::fault) fails either way.
    pub fn holds_data(&self) -> bool {
        self.is_data(&self.row)
    }

    pub fn cell(&self, column: usize) -> Cell<'_> {
        self.columns[column].cell(&self.row, self.is_result)
    }

    /// Reads the row's cell in this column. The first cell that can be read in two ways has the whole file surveyed.
    #[inline]
    pub fn read(&mut self, column: usize, out: &mut String) -> Result<Value, ReadError> {
        let (start, number) = (out.len(), self.row.number() as i64);
        let cell = self.columns[column].cell(&self.row, self.is_result);
        let Column { field, reader, .. } = &mut self.columns[column];
        Ok(match reader.read(cell, out) {
            Reading::Value => {
                self.cell_warnings.taken(column, field, number, &out[start..]);
                Value::Text
            }
            Reading::Null => Value::Empty,
            Reading::Fault(fault) => {
                self.cell_warnings.refused(column, field, number, &cell.to_string());
                Value::Fault(fault)
            }
            Reading::Unsettled => return self.survey().and_then(|()| self.read(column, out)),
        })
    }

    /// The refusal of a file that turns out to need a column which it lacks.
    pub fn lacking(&self, column: usize) -> ReadError {
        mismatch::refusal(&self.schema, self.sheet.headers(), &[Mismatch::Missing(vec![&self.schema.columns[column]])])
    }

    /// What the owner should know about how the file was read.
    pub fn finish(mut self) -> Vec<String> {
        self.warnings.extend_from_slice(self.sheet.warnings());
        self.warnings.append(&mut self.cell_warnings.warnings);
        self.warnings.extend((!self.has_rows).then(|| "the file has no rows".to_owned()));
        for Column { field, reader, .. } in self.columns.iter().filter(|column| column.reader.rounded() > 0) {
            let (label, count) = (shorten(&field.label), reader.rounded());
            let cells = if count == 1 { "cell was" } else { "cells were" };
            self.warnings.push(format!("column {label}: {count} computed {cells} rounded to the column's scale"));
        }
        self.warnings
    }

    /// For a reader that has read no row.
    pub fn into_result_input(self) -> ResultInput {
        let columns =
            self.columns.into_iter().filter_map(|column| Some((column.field.name, column.place?, column.reader)));
        ResultInput { file: self.input, columns: columns.collect() }
    }

    fn is_data(&self, row: &Row) -> bool {
        match (row.fault(), &self.schema.subject) {
            (None, _) => true,
            // A stray separator may have moved a sensitive value to a column that is not masked.
            (Some(RowFault::Unheaded(_)), Subject::Table { .. }) => {
                self.columns.iter().all(|column| !column.field.sensitive)
            }
            _ => false,
        }
    }

    /// Reads the whole file once more, to settle how each column spells its dates and numbers.
    #[cold]
    fn survey(&mut self) -> Result<(), ReadError> {
        let (mut sheet, mut row) = (self.input.reopen()?, Row::default());
        while sheet.read(&mut row)? {
            self.input.cancellation.check()?;
            if self.is_data(&row) {
                for column in &mut self.columns {
                    let cell = column.cell(&row, self.is_result);
                    column.reader.survey(row.number(), cell);
                }
            }
        }
        // Spreadsheets save with semicolons where `1.234` is over a thousand.
        let lone_point = match self.input.options.separator() {
            Some(';') if self.schema.subject.is_lenient() => LonePoint::Doubted,
            Some(';') => LonePoint::Asked,
            _ => LonePoint::Decimal,
        };
        let columns = self.columns.iter_mut().map(|column| (&column.field, &mut column.reader));
        self.warnings.extend(settle(columns, lone_point)?);
        Ok(())
    }
}

impl Column {
    #[inline]
    fn cell<'r>(&self, row: &'r Row, is_result: bool) -> Cell<'r> {
        let cell = self.place.map_or(Cell::Empty, |place| row.cell(place));
        if is_result { undefuse(cell) } else { cell }
    }
}
