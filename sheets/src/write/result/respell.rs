//! Keeps the meaning of cells that are taken out of their file.

use crate::problem::Field;
use crate::read::{Cell, Input, Mark, ReadError, Row, RowFault};
use crate::values::{ColumnReader, ColumnType, LonePoint, Reading, Remark, settle};
use crate::write::undefuse;

pub(super) struct Respeller {
    readers: Vec<(usize, ColumnReader)>,
    /// The columns that get what the sheet shows.
    texts: Vec<usize>,
    jsons: Vec<usize>,
    /// Whether the input is itself a result file.
    defused: bool,
    surveyed: bool,
    /// Whether the survey has left a question. Such a file has failed its task, and its texts stay as they are.
    is_unsettled: bool,
}

impl Respeller {
    pub(super) fn new(mut readers: Vec<(usize, ColumnReader)>, defused: bool) -> Self {
        let texts = readers.iter().filter(|(_, reader)| matches!(reader.column_type(), ColumnType::Text { .. }));
        let texts = texts.map(|(column, _)| *column).collect();
        let jsons = readers
            .iter()
            .filter(|(_, reader)| *reader.column_type() == ColumnType::Json)
            .map(|(column, _)| *column)
            .collect();
        readers.retain(|(_, reader)| reader.column_type().is_number() || reader.column_type().has_date());
        Self { readers, texts, jsons, defused, surveyed: false, is_unsettled: false }
    }

    /// New text, by column, for the cells that would be read otherwise in a result file: those with two meanings, and
    /// those that were rounded because a formula computed them.
    pub(super) fn respell(&mut self, row: &Row, input: &Input) -> Result<Vec<(usize, String)>, ReadError> {
        let as_json = |column: &usize| Some((*column, row.json(*column, input.options.no_trim)?.into_owned()));
        let (mut respelt, mut value) = (self.jsons.iter().filter_map(as_json).collect::<Vec<_>>(), String::new());
        for index in 0..self.readers.len() {
            let column = self.readers[index].0;
            // It stays as its owner typed it, since the file may not settle it.
            if row.mark(column, Mark::Edited).is_some() {
                continue;
            }
            let cell = row.cell(column);
            value.clear();
            let reading = self.readers[index].1.read(cell, &mut value);
            if reading == Reading::Unsettled && !self.surveyed {
                self.survey(input)?;
            }
            let reader = &mut self.readers[index].1;
            let text = match cell {
                Cell::Text(_) if self.is_unsettled => None,
                Cell::Text(text) => reader.spell_out(text),
                _ => (reading == Reading::Value && reader.remarks().contains(&Remark::RoundedResult))
                    .then(|| value.clone()),
            };
            respelt.extend(text.map(|text| (column, text)));
        }
        Ok(respelt)
    }

    /// The cell that the result file gets.
    pub(super) fn cell<'a>(&self, row: &'a Row, column: usize, respelt: &'a [(usize, String)]) -> Cell<'a> {
        let cell = if row.has_marks() && self.texts.contains(&column) { row.shown(column) } else { row.cell(column) };
        match (cell, respelt.iter().find(|(place, _)| *place == column)) {
            (_, Some((_, text))) if matches!(cell, Cell::Text(_)) || self.jsons.contains(&column) => Cell::Text(text),
            (_, Some((_, text))) => Cell::Decimal(text),
            // A number cell would forget these zeros and this exponent, which a text column keeps.
            (Cell::Decimal(text), _) if text.contains(['e', 'E']) || (text.contains('.') && text.ends_with('0')) => {
                if self.readers.iter().any(|(place, _)| *place == column) {
                    Cell::Decimal(text)
                } else {
                    Cell::Text(text)
                }
            }
            (cell, _) if self.defused => undefuse(cell),
            (cell, _) => cell,
        }
    }

    /// What CSV, which has no number cells, gets in place of one.
    pub(super) fn as_text(&self, column: usize, cell: Cell<'_>) -> Option<String> {
        self.readers.iter().find(|(place, _)| *place == column)?.1.spell_number(cell)
    }

    fn survey(&mut self, input: &Input) -> Result<(), ReadError> {
        let (mut sheet, mut row) = (input.reopen_unedited()?, Row::default());
        while sheet.read(&mut row)? {
            input.cancellation.check()?;
            // As in the import, a row that is no data settles nothing.
            if matches!(row.fault(), None | Some(RowFault::Unheaded(_))) {
                for (column, reader) in &mut self.readers {
                    reader.survey(row.number(), row.cell(*column));
                }
            }
        }
        let field = Field::new("");
        let questions = settle(self.readers.iter_mut().map(|(_, reader)| (&field, reader)), LonePoint::Decimal);
        self.is_unsettled = !questions.is_empty();
        self.surveyed = true;
        Ok(())
    }
}
