//! Reads a file row by row, and each row column by column.

use super::cell_warnings::{CellWarnings, Read};
use super::mismatch::{self, Mismatch};
use super::{Matcher, Schema, Subject};
use crate::problem::{Fault, Field};
use crate::read::{Cell, Input, Mark, ReadError, Row, RowFault, Sheet};
use crate::values::{ColumnReader, ColumnType, Conventions, LonePoint, Reading, ValueOptions, settle};
use crate::write::{ResultInput, is_added_header, undefuse};
use crate::{Notice, words};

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
    /// Of a file with edits.
    conventions: Option<Conventions>,
    warnings: Vec<Notice>,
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
        let (sheet, mapping) = Matcher::open(&mut input, &schema)?;
        mapping.refusal.map_or(Ok(()), Err)?;
        let columns = schema.columns.iter().zip(mapping.places).map(|(spec, place)| {
            let label = place.map_or(spec.name.as_str(), |place| sheet.headers()[place].trim_end_matches(" *"));
            let field = Field { name: spec.name.clone(), label: label.to_owned(), sensitive: spec.sensitive };
            let reader = ColumnReader::new(spec.column_type.clone(), values);
            Column { field, place, reader: if spec.keeps_scale { reader.keep_scale() } else { reader } }
        });
        let mut rows = Self {
            columns: columns.collect(),
            is_result: sheet.headers().iter().any(|header| is_added_header(header)),
            row: Row::default(),
            has_rows: false,
            conventions: None,
            warnings: mapping.warnings,
            cell_warnings: CellWarnings::default(),
            input,
            schema,
            sheet,
        };
        if rows.input.edits.as_ref().is_some_and(|edits| !edits.cells.is_empty()) {
            rows.survey()?;
            rows.conventions = Some(Conventions::shared(rows.columns.iter().map(|column| &column.reader)));
        }
        Ok(rows)
    }

    /// See [`header_set`](super::header_set).
    pub fn header_set(&self) -> String {
        super::header_set(self.sheet.headers())
    }

    /// The file, with the options that open the same table again.
    pub fn input(&self) -> &Input {
        &self.input
    }

    /// Whether the file is the result of an earlier import, and so may be a part of that one's.
    pub fn is_result(&self) -> bool {
        self.is_result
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

    /// See [`Row::mark`].
    #[inline]
    pub fn mark(&self, column: usize, mark: Mark) -> Option<&str> {
        self.row.mark(self.columns[column].place?, mark)
    }

    /// Reads the row's cell in this column. The first cell that can be read in two ways has the whole file surveyed.
    #[inline]
    pub fn read(&mut self, column: usize, out: &mut String) -> Result<Value, ReadError> {
        if let Some(conventions) = self.conventions.filter(|_| self.row.is_edited()) {
            return Ok(self.read_edited(column, conventions, out));
        }
        let (start, cell) = (out.len(), self.columns[column].cell(&self.row, self.is_result));
        let Column { field, reader, place: Some(place) } = &mut self.columns[column] else { return Ok(Value::Empty) };
        let read = Read { column, field, row: &self.row, place: *place, cell };
        Ok(match reader.read(cell, out) {
            Reading::Value => {
                self.cell_warnings.taken(&read, reader, &out[start..]);
                Value::Text
            }
            Reading::Null => Value::Empty,
            Reading::Fault(fault) => {
                self.cell_warnings.refused(&read, &fault);
                Value::Fault(fault)
            }
            Reading::Unsettled => return self.survey().and_then(|()| self.read(column, out)),
        })
    }

    #[cold]
    fn read_edited(&mut self, column: usize, file: Conventions, out: &mut String) -> Value {
        let (start, cell) = (out.len(), self.columns[column].cell(&self.row, self.is_result));
        let Column { field, reader, place: Some(place) } = &self.columns[column] else { return Value::Empty };
        let mut reader = reader.for_edit(file);
        match reader.read_alone(cell, self.lone_point(), out) {
            Reading::Value => {
                let read = Read { column, field, row: &self.row, place: *place, cell };
                self.cell_warnings.taken(&read, &reader, &out[start..]);
                Value::Text
            }
            Reading::Null => Value::Empty,
            Reading::Fault(fault) => Value::Fault(fault),
            Reading::Unsettled => Value::Fault(Fault::EitherMark),
        }
    }

    /// The refusal of a file that turns out to need columns which it lacks.
    pub fn lacking(&self, columns: &[usize]) -> ReadError {
        let missing = columns.iter().map(|column| &self.schema.columns[*column]).collect();
        mismatch::refusal(&self.schema, self.sheet.headers(), &[Mismatch::Missing(missing)])
    }

    /// What the owner should know about how the file was read.
    pub fn finish(mut self) -> Vec<Notice> {
        self.warnings.extend_from_slice(self.sheet.warnings());
        let column = |column: usize| (&self.columns[column].field, self.columns[column].reader.column_type());
        self.warnings.extend(self.cell_warnings.warnings(column));
        self.warnings.extend(
            (!self.has_rows).then(|| Notice::new("no_rows", words!("the file has no rows", "文件中没有数据行"))),
        );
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
            (None | Some(RowFault::Omitted), _) => true,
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
        let (mut sheet, mut row) = (self.input.reopen_unedited()?, Row::default());
        while sheet.read(&mut row)? {
            self.input.cancellation.check()?;
            if self.is_data(&row) {
                for column in &mut self.columns {
                    let cell = column.cell(&row, self.is_result);
                    column.reader.survey(row.number(), cell);
                }
            }
        }
        let lone_point = self.lone_point();
        let columns = self.columns.iter_mut().map(|column| (&column.field, &mut column.reader));
        self.warnings.extend(settle(columns, lone_point)?);
        Ok(())
    }

    /// Spreadsheets save with semicolons where `1.234` is over a thousand.
    fn lone_point(&self) -> LonePoint {
        match self.input.options.separator() {
            Some(';') if self.schema.subject.is_lenient() => LonePoint::Doubted,
            Some(';') => LonePoint::Asked,
            _ => LonePoint::Decimal,
        }
    }
}

impl Column {
    #[inline]
    fn cell<'r>(&self, row: &'r Row, is_result: bool) -> Cell<'r> {
        let cell = match self.place {
            None => Cell::Empty,
            Some(place) if row.has_marks() && matches!(self.reader.column_type(), ColumnType::Text { .. }) => {
                row.shown(place)
            }
            Some(place) => row.cell(place),
        };
        if is_result { undefuse(cell) } else { cell }
    }
}
