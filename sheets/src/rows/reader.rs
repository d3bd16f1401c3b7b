//! Reads a file row by row, and each row column by column.

use std::borrow::Cow;

use serde_json::value::RawValue;
use waybill_messages::{Diagnostic, Prompt};

use super::cell_warnings::{CellWarnings, Read};
use super::mismatch::{self, Mismatch, UnknownHeaders};
use super::rest::Rest;
use super::{ColumnSpec, Matcher, Presence, Schema, cell_warnings};
use crate::problem::{Fault, Field};
use crate::read::{Cell, Input, Mark, ReadError, Row, RowFault, Sheet, trim};
use crate::values::{ColumnReader, ColumnType, Conventions, LonePoint, Reading, ValueOptions, Witnesses, settle};
use crate::write::{OwnColumns, ResultInput, undefuse};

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

impl From<Reading> for Value {
    /// For a cell that no survey of the file can settle.
    fn from(reading: Reading) -> Self {
        match reading {
            Reading::Value => Self::Text,
            Reading::Null => Self::Empty,
            Reading::Fault(fault) => Self::Fault(fault),
            Reading::Unsettled => Self::Fault(Fault::EitherMark),
        }
    }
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
    own: OwnColumns,
    has_rows: bool,
    /// Of a file with edits.
    conventions: Option<Conventions>,
    warnings: Vec<Diagnostic>,
    cell_warnings: CellWarnings,
    /// The questions about columns whose values have two meanings.
    ambiguities: Vec<Diagnostic>,
    unknown: UnknownHeaders,
    rest: Option<Rest>,
    /// Whether a column that has a default is missed too.
    wants_any_column: bool,
    /// The first value of each row that the sheet hides.
    hidden: Witnesses,
    /// What the last cell that failed as damaged would have given.
    doubted: Option<String>,
}

struct Column {
    field: Field,
    /// Among the file's headers.
    place: Option<usize>,
    reader: ColumnReader,
    is_identifier: bool,
}

impl RowReader {
    /// Finds the table in the file, and matches its headers to the columns.
    pub fn open(mut input: Input, schema: Schema, values: &ValueOptions) -> Result<Self, ReadError> {
        let (sheet, mapping) = Matcher::open(&mut input, &schema)?;
        mapping.refusal.map_or(Ok(()), Err)?;
        let rest = schema.rest().map(|_| Rest::new(&mapping.unknown, sheet.headers(), values));
        // A header that is meant for a sensitive column must not end up in another unasked.
        let is_kept = rest.is_some() && !schema.lacks_secret(&mapping.places);
        let columns = schema.columns.iter().zip(mapping.places).map(|(spec, place)| {
            let label = place.map_or(spec.name.as_str(), |place| sheet.headers()[place].trim_end_matches(" *"));
            let sensitive = spec.sensitive || place.is_some_and(|place| mapping.secrets.contains(&place));
            let field = Field { name: spec.name.clone(), label: label.to_owned(), sensitive };
            let reader = ColumnReader::new(spec.column_type.clone(), values).under(place.map_or("", |_| label));
            let reader = if spec.keeps_scale { reader.keep_scale() } else { reader };
            Column { field, place, reader, is_identifier: spec.is_identifier }
        });
        let own = OwnColumns::find(sheet.headers(), &input.options);
        let mut rows = Self {
            columns: columns.collect(),
            is_result: own.is_result,
            own,
            row: Row::default(),
            has_rows: false,
            conventions: None,
            warnings: mapping.warnings,
            cell_warnings: CellWarnings::new(schema.columns.len()),
            ambiguities: Vec::new(),
            unknown: UnknownHeaders::new(if is_kept { Vec::new() } else { mapping.unknown }),
            rest,
            wants_any_column: false,
            hidden: Witnesses::default(),
            doubted: None,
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

    /// See [`Sheet::bytes_read`].
    pub fn bytes_read(&self) -> u64 {
        self.sheet.bytes_read()
    }

    /// The file, with the options that open the same table again.
    pub fn input(&self) -> &Input {
        &self.input
    }

    /// Whether the file is the result of an earlier import, and so may be a part of that one's.
    pub fn is_result(&self) -> bool {
        self.is_result
    }

    /// Whether the file is a result that marks the row as written.
    pub fn is_marked_written(&self) -> bool {
        self.own.marks_written(&self.row)
    }

    /// What an export has noted of the stored row that this one came from.
    pub fn version(&self) -> Option<&str> {
        self.own.version(&self.row)
    }

    /// The place of the header that gives the column its values, if the file has it.
    pub fn place(&self, column: usize) -> Option<usize> {
        match self.schema.columns[column].presence {
            Presence::Rest => self.rest.as_ref()?.first_place(),
            Presence::SameAs(other) => self.place(other),
            presence => self.columns[column].place.filter(|_| presence.is_read()),
        }
    }

    /// Whether the file has a header for this column that is no other's.
    pub fn has_own_header(&self, column: usize) -> bool {
        self.schema.columns[column].presence.is_read() && self.columns[column].place.is_some()
    }

    /// Whether the record lacks the column's key, or did in the file that this is the result of.
    pub fn is_absent(&self, column: usize) -> bool {
        self.columns[column].place.is_some_and(|place| {
            self.row.mark(place, Mark::Absent).is_some()
                || self.own.marks_absent(&self.row, &self.sheet.headers()[place])
        })
    }

    /// Whether a record may lack a key.
    pub fn lacks_keys(&self) -> bool {
        self.sheet.lacks_keys() || self.own.has_absent()
    }

    /// Just after a cell has failed: the value that it would have given, if it only looks damaged.
    pub fn take_doubted(&mut self) -> Option<String> {
        self.doubted.take()
    }

    /// For a file that must be a whole list: why it is none.
    pub fn one_page(&self) -> Option<Diagnostic> {
        let sign = self.sheet.page_sign()?;
        let message = message!(one_page, sign);
        let advice = message!(one_page_advice);
        Some(Diagnostic::new("one_page", message).advise(advice))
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
        if has_row {
            if self.row.has_marks() && self.row.has_shifted_cells() && self.has_secrets() {
                let read = self.columns.iter().zip(&self.schema.columns).filter(|(_, spec)| spec.presence.is_read());
                let places: Vec<usize> = read.filter_map(|(column, _)| column.place).collect();
                self.row.refuse_shifted_cells(|place| places.contains(&place));
            }
            self.unknown.see(&self.row);
            if self.row.is_hidden() && self.row.fault().is_none() {
                let first = self.columns.iter().find(|column| column.place.is_some());
                self.hidden.add(self.row.number(), first.map_or(Cell::Empty, |it| it.cell(&self.row, self.is_result)));
            }
        }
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

    /// A short cut for [`read`](Self::read), where the cell [is plain](ColumnReader::plain) and nothing is to be said of it.
    #[inline]
    pub fn plain(&self, column: usize) -> Option<&str> {
        let Column { place, reader, .. } = &self.columns[column];
        let Cell::Text(text) = self.row.cell((*place)?) else { return None };
        let is_usual = !self.row.has_marks() && !self.is_result && self.cell_warnings.is_usual(column, reader, text);
        if is_usual { reader.plain(text) } else { None }
    }

    /// Reads the row's cell in this column. The first cell that can be read in two ways has the whole file surveyed.
    #[inline]
    pub fn read(&mut self, column: usize, out: &mut String) -> Result<Value, ReadError> {
        self.doubted = None;
        if let Some(conventions) = self.conventions.filter(|_| self.row.is_edited()) {
            return Ok(self.read_edited(column, conventions, out));
        }
        let (start, cell) = (out.len(), self.columns[column].cell(&self.row, self.is_result));
        let json = self.columns[column].json(&self.row, self.input.options.no_trim);
        let Column { field, reader, place: Some(place), is_identifier } = &mut self.columns[column] else {
            return Ok(Value::Empty);
        };
        let cell = json.as_deref().map_or(cell, Cell::Json);
        let read = Read { column, field, is_identifier: *is_identifier, row: &self.row, place: *place, cell };
        Ok(match reader.read(cell, out) {
            Reading::Value => {
                take(&read, reader, &self.input, &mut self.cell_warnings, (out, start), &mut self.doubted)
            }
            Reading::Null => Value::Empty,
            Reading::Fault(fault) => {
                self.cell_warnings.refused(&read, &fault);
                Value::Fault(fault)
            }
            Reading::Unsettled => return self.survey().and_then(|()| self.read(column, out)),
        })
    }

    /// For the column that [takes all other headers](Presence::Rest): appends a JSON array of an object with their
    /// values, and a list of those whose cells are empty.
    pub fn read_rest(&mut self, out: &mut String) -> Value {
        let rest = self.rest.as_mut().filter(|rest| rest.first_place().is_some());
        rest.map_or(Value::Empty, |rest| rest.read(&self.row, self.is_result, out).into())
    }

    /// The parts of the row's cell: the elements of a JSON array, or else what stands between separators. `None` for a
    /// cell that is no text, and for an array of more than plain values.
    pub fn parts(&self, column: usize, separator: &str) -> Option<Vec<String>> {
        let text = match self.cell(column) {
            Cell::Text(text) | Cell::Json(text) => text,
            _ => return None,
        };
        let element = |value: &RawValue| match value.get() {
            "null" => Some(String::new()),
            string if string.starts_with('"') => serde_json::from_str::<String>(string).ok(),
            other => (!other.starts_with(['[', '{'])).then(|| other.to_owned()),
        };
        let parts: Vec<String> = match serde_json::from_str::<Vec<&RawValue>>(text) {
            Ok(elements) => elements.into_iter().map(element).collect::<Option<_>>()?,
            Err(_) => text.split(separator).map(str::to_owned).collect(),
        };
        Some(parts.iter().map(|part| trim(part).to_owned()).filter(|part| !part.is_empty()).collect())
    }

    /// Reads one of those parts as the column reads a cell that stands alone.
    pub fn read_part(&mut self, column: usize, part: &str, out: &mut String) -> Value {
        let (lone_point, reader) = (self.lone_point(), &mut self.columns[column].reader);
        match reader.read(Cell::Text(part), out) {
            Reading::Unsettled => reader.clone().read_alone(Cell::Text(part), lone_point, out).into(),
            reading => reading.into(),
        }
    }

    /// Another reading of the same file, from its start.
    pub fn again(&self, values: &ValueOptions) -> Result<Self, ReadError> {
        Self::open(self.input.clone(), self.schema.clone(), values)
    }

    #[cold]
    fn read_edited(&mut self, column: usize, file: Conventions, out: &mut String) -> Value {
        let (start, cell) = (out.len(), self.columns[column].cell(&self.row, self.is_result));
        let Column { field, reader, place: Some(place), is_identifier } = &self.columns[column] else {
            return Value::Empty;
        };
        let json = self.columns[column].json(&self.row, self.input.options.no_trim);
        let (cell, mut reader) = (json.as_deref().map_or(cell, Cell::Json), reader.for_edit(file));
        match reader.read_alone(cell, self.lone_point(), out) {
            Reading::Value => {
                let read = Read { column, field, is_identifier: *is_identifier, row: &self.row, place: *place, cell };
                take(&read, &mut reader, &self.input, &mut self.cell_warnings, (out, start), &mut self.doubted)
            }
            other => other.into(),
        }
    }

    /// The refusal of a file that turns out to need columns which it lacks.
    pub fn lacking(&self, columns: &[usize]) -> ReadError {
        let missing = columns.iter().map(|column| &self.schema.columns[*column]).collect();
        mismatch::refusal(&self.schema, self.sheet.headers(), &[Mismatch::Missing(missing)])
    }

    /// Refuses a file of which a value that was read has two meanings, for a caller that does not [`finish`](Self::finish).
    pub fn check_settled(&self) -> Result<(), ReadError> {
        self.ambiguities.first().cloned().map(ReadError::asked).map_or(Ok(()), Err)
    }

    /// For a file that has nothing to write: any column that it lacks may then be what an unknown header stands for.
    pub fn want_any_column(&mut self) {
        self.wants_any_column = true;
    }

    /// For a file whose rows are to be deleted: the question about those that its owner cannot see.
    pub fn hidden_rows(&self) -> Option<Diagnostic> {
        let field = &self.columns.iter().find(|column| column.place.is_some() && self.hidden.any())?.field;
        let (count, cell) = (self.hidden.count, self.hidden.cite(field));
        let message = message!(hidden_rows, count, cell);
        Some(Diagnostic::new("hidden_rows", message).ask(Prompt::about(self.hidden.cells(field))))
    }

    /// The warnings and the questions about how the file was read.
    pub fn finish(mut self) -> Vec<Diagnostic> {
        let is_wanted = |(spec, column): &(&ColumnSpec, &Column)| {
            column.place.is_none()
                && spec.presence.is_read()
                && spec.presence != Presence::Numbered
                && (self.wants_any_column || !spec.has_default)
        };
        let wanted: Vec<_> = self.schema.columns.iter().zip(&self.columns).filter(is_wanted).map(|it| it.0).collect();
        let sensitive = self.schema.lacks_secret(&self.columns.iter().map(|column| column.place).collect::<Vec<_>>());
        self.warnings.extend(self.unknown.notice(&self.schema, self.sheet.headers(), &wanted, sensitive));
        self.warnings.splice(..0, std::mem::take(&mut self.ambiguities));
        self.warnings.extend_from_slice(self.sheet.warnings());
        // Numbers under no header matter only if some column could want them.
        if self
            .schema
            .columns
            .iter()
            .zip(&self.columns)
            .all(|(spec, column)| column.place.is_some() || !spec.presence.is_read())
        {
            self.warnings
                .iter_mut()
                .filter(|notice| notice.code == "row_counter")
                .for_each(|notice| notice.prompt = None);
        }
        let column = |column: usize| (&self.columns[column].field, self.columns[column].reader.column_type());
        self.warnings.extend(self.cell_warnings.warnings(column));
        self.warnings.extend((!self.has_rows).then(|| Diagnostic::new("no_rows", message!(no_rows))));
        self.warnings
    }

    /// For a reader that has read no row.
    pub fn into_result_input(self) -> ResultInput {
        let columns =
            self.columns.into_iter().filter_map(|column| Some((column.field.name, column.place?, column.reader)));
        ResultInput { file: self.input, columns: columns.collect(), marks_missing: false }
    }

    /// The names of the columns that a file may fill, and that this one does not.
    pub fn unfilled(&self) -> Vec<String> {
        let columns = self.schema.columns.iter().enumerate();
        let unfilled = columns.filter(|(column, spec)| spec.presence.is_read() && self.place(*column).is_none());
        unfilled.map(|(_, spec)| spec.name.clone()).collect()
    }

    fn has_secrets(&self) -> bool {
        self.columns.iter().any(|column| column.field.sensitive)
    }

    fn is_data(&self, row: &Row) -> bool {
        match row.fault() {
            None => true,
            Some(RowFault::Omitted) => !row.has_shifted_cells(),
            // A stray separator may have moved a sensitive value to a column that is not masked.
            Some(RowFault::Unheaded(_)) => !self.has_secrets(),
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
        self.ambiguities = settle(columns, lone_point);
        Ok(())
    }

    /// Spreadsheets save with semicolons where `1.234` is over a thousand.
    fn lone_point(&self) -> LonePoint {
        match self.input.options.separator() {
            Some(";") => LonePoint::Asked,
            _ => LonePoint::Decimal,
        }
    }
}

/// Takes the value that a reader has appended to `out` from `start` on, unless it is damaged.
#[inline]
fn take(
    read: &Read<'_>,
    reader: &mut ColumnReader,
    input: &Input,
    warnings: &mut CellWarnings,
    (out, start): (&mut String, usize),
    doubted: &mut Option<String>,
) -> Value {
    match cell_warnings::of(read, reader, &input.options).filter(|fault| !input.options.accepts(fault.code())) {
        Some(fault) => {
            *doubted = Some(out.split_off(start));
            warnings.refused(read, &fault);
            Value::Fault(fault)
        }
        None => {
            warnings.taken(read, reader, &out[start..]);
            Value::Text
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

    /// See [`Row::json`].
    #[inline]
    fn json<'r>(&self, row: &'r Row, is_dump: bool) -> Option<Cow<'r, str>> {
        row.json(self.place.filter(|_| matches!(self.reader.column_type(), ColumnType::Json))?, is_dump)
    }
}
