//! The old binary format, which calamine loads whole.

use std::fs::File;
use std::io::{BufReader, Cursor, Read, Seek, Write};
use std::path::Path;

use calamine::{Data, DataRef, Reader, Xls, XlsError, XlsOptions};
use cfb::{CompoundFile, Stream};

use super::excel::{cell_of, merges, tabs};
use super::grid::{HiddenRows, Merge};
use super::styles::{Formats, Masked};
use super::{Book, Tab, Visit, biff, damaged, too_many_cells};
use crate::read::rules::Rules;
use crate::read::{Cell, ReadError, Result};

struct Old<F> {
    book: Xls<F>,
    formats: Formats,
    /// In the order of the sheets.
    masked: Vec<Masked>,
    hidden: Vec<HiddenRows>,
}

pub(super) fn open(path: &Path, rules: &Rules) -> Result<Box<dyn Book>> {
    let file = || File::open(path).map(BufReader::new).map_err(ReadError::Io);
    let mut compound = CompoundFile::open(file()?).map_err(damaged)?;
    let (mut records, mut stream) = (records(&mut compound)?, Vec::new());
    biff::check_held(records.len(), rules)?;
    records.read_to_end(&mut stream).map_err(damaged)?;
    let is_changed = biff::prepare(&mut stream, rules)?;
    let (masks, hidden) = (biff::masks(&stream)?, biff::hidden_rows(&stream)?);
    if !is_changed {
        drop(stream);
        return load(file()?, masks, hidden, rules);
    }
    let mut copy = CompoundFile::create(Cursor::new(Vec::new())).map_err(damaged)?;
    let written =
        copy.create_stream("Workbook").and_then(|mut copy| copy.write_all(&stream).and_then(|()| copy.flush()));
    written.map_err(damaged)?;
    drop(stream);
    load(Cursor::new(copy.into_inner().into_inner()), masks, hidden, rules)
}

fn load(
    file: impl Read + Seek + 'static,
    (formats, masked): (Formats, Vec<Masked>),
    hidden: Vec<HiddenRows>,
    rules: &Rules,
) -> Result<Box<dyn Book>> {
    let mut options = XlsOptions::default();
    options.max_cells = usize::try_from(rules.limits.loaded_cells).unwrap_or(usize::MAX);
    match Xls::new_with_options(file, options) {
        Ok(book) => Ok(Box::new(Old { book, formats, masked, hidden })),
        Err(XlsError::CellLimitExceeded { .. }) => Err(too_many_cells(rules)),
        Err(error) => Err(damaged(error)),
    }
}

fn records<F: Read + Seek>(compound: &mut CompoundFile<F>) -> Result<Stream<F>> {
    // An encrypted xlsx has this format's signature.
    if compound.exists("EncryptedPackage") {
        return Err(ReadError::password());
    }
    let stream = compound.open_stream("Workbook").or_else(|_| compound.open_stream("Book"));
    stream.map_err(|_| ReadError::unreadable(message!(office_document)))
}

impl<F: Read + Seek> Book for Old<F> {
    fn tabs(&self) -> Vec<Tab> {
        tabs(self.book.sheets_metadata())
    }

    fn cells(&mut self, tab: &str, visit: Visit<'_>) -> Result<()> {
        let (values, formulas) =
            (self.book.worksheet_range(tab).map_err(damaged)?, self.book.worksheet_formula(tab).map_err(damaged)?);
        let (top, left) = values.start().unwrap_or_default();
        let place = self.book.sheets_metadata().iter().position(|sheet| sheet.name == tab);
        let (mut error, masked) = (String::new(), place.and_then(|place| self.masked.get(place)));
        for (row, column, value) in values.used_cells() {
            let (row, column) = (top + row as u32, left + column as u32);
            let value = match value {
                Data::String(text) | Data::DateTimeIso(text) | Data::DurationIso(text) => DataRef::SharedString(text),
                Data::Int(value) => DataRef::Int(*value),
                Data::Float(value) => DataRef::Float(*value),
                Data::Bool(value) => DataRef::Bool(*value),
                Data::DateTime(serial) => DataRef::DateTime(*serial),
                Data::Error(kind) => DataRef::Error(kind.clone()),
                Data::Empty => DataRef::Empty,
            };
            let computed = formulas.get_value((row, column)).is_some_and(|formula| !formula.is_empty());
            let cell = match cell_of(&value, computed, self.book.has_1904_epoch(), &mut error) {
                // What calamine makes of an emoji that is split between two records.
                Cell::Text(text) if text.contains("\u{fffd}\u{fffd}") => Cell::Error(text),
                cell => cell,
            };
            let extras = masked.map(|masked| masked.extras((row, column), cell, &self.formats)).unwrap_or_default();
            if !visit(row, column, cell, &extras)? {
                break;
            }
        }
        Ok(())
    }

    fn hidden_rows(&mut self, tab: &str) -> HiddenRows {
        let place = self.book.sheets_metadata().iter().position(|sheet| sheet.name == tab);
        place.and_then(|place| self.hidden.get(place)).cloned().unwrap_or_default()
    }

    fn merges(&mut self, tab: &str) -> Result<Vec<Merge>> {
        self.book.merge_cells_by_sheet_name(tab).map(merges).map_err(damaged)
    }
}
