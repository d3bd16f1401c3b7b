//! The old binary format, which calamine loads whole.

use std::fs::File;
use std::io::{BufReader, Cursor, Read, Seek, Write};
use std::path::Path;

use calamine::{Data, DataRef, Reader, Xls, XlsError, XlsOptions};
use cfb::{CompoundFile, Stream};

use super::excel::{cell_of, merges, tabs};
use super::grid::Merge;
use super::{Book, Tab, Visit, biff, damaged, too_many_cells};
use crate::read::rules::Rules;
use crate::read::{Cell, ReadError, Result};

pub(super) fn open(path: &Path, rules: &Rules) -> Result<Box<dyn Book>> {
    let file = || File::open(path).map(BufReader::new).map_err(ReadError::Io);
    let mut compound = CompoundFile::open(file()?).map_err(damaged)?;
    let (mut records, mut stream) = (records(&mut compound)?, Vec::new());
    biff::check_held(records.len(), rules)?;
    records.read_to_end(&mut stream).map_err(damaged)?;
    if !biff::prepare(&mut stream, rules)? {
        drop(stream);
        return load(file()?, rules);
    }
    let mut copy = CompoundFile::create(Cursor::new(Vec::new())).map_err(damaged)?;
    let written =
        copy.create_stream("Workbook").and_then(|mut copy| copy.write_all(&stream).and_then(|()| copy.flush()));
    written.map_err(damaged)?;
    drop(stream);
    load(Cursor::new(copy.into_inner().into_inner()), rules)
}

fn load(file: impl Read + Seek + 'static, rules: &Rules) -> Result<Box<dyn Book>> {
    let mut options = XlsOptions::default();
    options.max_cells = usize::try_from(rules.limits.loaded_cells).unwrap_or(usize::MAX);
    match Xls::new_with_options(file, options) {
        Ok(book) => Ok(Box::new(book)),
        Err(XlsError::CellLimitExceeded { .. }) => Err(too_many_cells(rules)),
        Err(error) => Err(damaged(error)),
    }
}

fn records<F: Read + Seek>(compound: &mut CompoundFile<F>) -> Result<Stream<F>> {
    // An encrypted xlsx has this format's signature.
    if compound.exists("EncryptedPackage") {
        return Err(ReadError::Password);
    }
    let stream = compound.open_stream("Workbook").or_else(|_| compound.open_stream("Book"));
    stream.map_err(|_| ReadError::Format("the file is an Office document, but not a workbook".into()))
}

impl<F: Read + Seek> Book for Xls<F> {
    fn tabs(&self) -> Vec<Tab> {
        tabs(self.sheets_metadata())
    }

    fn cells(&mut self, tab: &str, visit: Visit<'_>) -> Result<()> {
        let (values, formulas) =
            (self.worksheet_range(tab).map_err(damaged)?, self.worksheet_formula(tab).map_err(damaged)?);
        let (top, left) = values.start().unwrap_or_default();
        let mut error = String::new();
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
            let cell = match cell_of(&value, computed, self.has_1904_epoch(), &mut error) {
                // What calamine makes of an emoji that is split between two records.
                Cell::Text(text) if text.contains("\u{fffd}\u{fffd}") => Cell::Error(text),
                cell => cell,
            };
            if !visit(row, column, cell)? {
                break;
            }
        }
        Ok(())
    }

    fn merges(&mut self, tab: &str) -> Result<Vec<Merge>> {
        self.merge_cells_by_sheet_name(tab).map(merges).map_err(damaged)
    }
}
