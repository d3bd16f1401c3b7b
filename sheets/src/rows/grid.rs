//! A file's cells as its owner is shown them, whether or not its headers fit.

use std::collections::HashMap;

use super::{Matcher, Schema};
use crate::problem::MASK;
use crate::read::{Input, Mark, ReadError, Row, RowFault, Sheet, letters};
use crate::values::ColumnType;

pub struct Grid {
    sheet: Sheet,
    row: Row,
    input: Input,
    pub headings: Vec<Heading>,
    /// Why the headers do not fit.
    pub refusal: Option<ReadError>,
    /// Whether the columns that are not read are masked, since one of them may be meant for a sensitive column.
    masks_unread: bool,
    has_secrets: bool,
}

/// A column of the file.
#[derive(Clone, Debug, Default)]
pub struct Heading {
    /// What names it in a mapping or an edit: its header, or its letters if that is empty or repeated.
    pub name: String,
    pub header: String,
    /// The place in the schema of the column that it fills.
    pub column: Option<usize>,
    is_text: bool,
    is_sensitive: bool,
}

impl Grid {
    pub fn open(mut input: Input, schema: &Schema) -> Result<Self, ReadError> {
        let (sheet, mapping) = Matcher::open(&mut input, schema)?;
        let mut counts = HashMap::<&str, usize>::new();
        sheet.headers().iter().for_each(|header| *counts.entry(header).or_default() += 1);
        let heading = |(place, header): (usize, &String)| {
            let name = if header.is_empty() || counts[&**header] > 1 { letters(place) } else { header.clone() };
            Heading { name, header: header.clone(), ..Heading::default() }
        };
        let mut headings: Vec<Heading> = sheet.headers().iter().enumerate().map(heading).collect();
        let filled = mapping.places.iter().enumerate().filter_map(|(column, place)| Some(((*place)?, column)));
        let is_read = |(_, column): &(usize, usize)| schema.columns[*column].presence.is_read();
        let rest = schema.rest().into_iter().flat_map(|rest| mapping.unknown.iter().map(move |place| (*place, rest)));
        for (place, column) in filled.chain(mapping.rivals).filter(is_read).chain(rest) {
            let (heading, spec) = (&mut headings[place], &schema.columns[column]);
            heading.column = Some(column);
            (heading.is_text, heading.is_sensitive) =
                (matches!(spec.column_type, ColumnType::Text { .. }), spec.sensitive);
        }
        for place in mapping.unknown.iter().filter(|_| schema.lacks_secret(&mapping.places)) {
            headings[*place].is_sensitive = true;
        }
        mapping.secrets.iter().for_each(|place| headings[*place].is_sensitive = true);
        let secrets = || schema.columns.iter().zip(&mapping.places).filter(|(column, _)| column.sensitive);
        Ok(Self {
            masks_unread: schema.lacks_secret(&mapping.places),
            has_secrets: secrets().next().is_some(),
            refusal: mapping.refusal,
            row: Row::default(),
            sheet,
            input,
            headings,
        })
    }

    /// The file, with the options that open the same table again.
    pub fn input(&self) -> &Input {
        &self.input
    }

    pub fn header_set(&self) -> String {
        super::header_set(self.sheet.headers())
    }

    /// Moves to the next row that is not blank, or returns false at the end.
    pub fn advance(&mut self) -> Result<bool, ReadError> {
        self.input.cancellation.check()?;
        self.sheet.read(&mut self.row)
    }

    /// Moves on to the row with this number, and says whether the file has it.
    pub fn seek(&mut self, number: u64) -> Result<bool, ReadError> {
        while self.row.number() < number && self.advance()? {}
        Ok(self.row.number() == number)
    }

    /// The row's cells, with the sensitive ones masked. A value beyond the last heading adds to the headings.
    pub fn cells(&mut self) -> Vec<String> {
        let row = &self.row;
        let width = (0..row.cells().len()).rfind(|place| !row.cell(*place).is_empty()).map_or(0, |last| last + 1);
        let beyond = (self.headings.len()..width).map(|place| Heading { name: letters(place), ..Heading::default() });
        self.headings.extend(beyond);
        // A stray separator may have moved a sensitive value to any column.
        let is_shifted = |place: usize| {
            row.mark(place, Mark::Shifted).is_some()
                || (row.fault().is_some_and(RowFault::may_shift_cells) && row.mark(place, Mark::Edited).is_none())
        };
        let text = |(place, heading): (usize, &Heading)| {
            let cell = if heading.is_text { row.shown(place) } else { row.cell(place) };
            let is_masked = heading.is_sensitive
                || (heading.column.is_none() && self.masks_unread)
                || (self.has_secrets && is_shifted(place));
            if is_masked && !cell.is_empty() { MASK.to_owned() } else { cell.to_string() }
        };
        self.headings.iter().enumerate().map(text).collect()
    }
}
