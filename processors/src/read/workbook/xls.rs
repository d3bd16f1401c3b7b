//! The old binary format, which calamine loads whole.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use calamine::{Data, DataRef, Reader, Xls, XlsError, XlsOptions};

use super::excel::{cell_of, merges, tabs};
use super::grid::Merge;
use super::{Book, Tab, Visit, damaged, too_many_cells};
use crate::read::rules::Rules;
use crate::read::{ReadError, Result};

const FILE_PASS: u16 = 0x2f;

pub(super) fn open(path: &Path, rules: &Rules) -> Result<Box<dyn Book>> {
    let file = || File::open(path).map(BufReader::new).map_err(ReadError::Io);
    if is_encrypted(file()?)? {
        return Err(ReadError::Password);
    }
    let mut options = XlsOptions::default();
    options.max_cells = usize::try_from(rules.limits.loaded_cells).unwrap_or(usize::MAX);
    match Xls::new_with_options(file()?, options) {
        Ok(book) => Ok(Box::new(book)),
        Err(XlsError::Password) => Err(ReadError::Password),
        Err(XlsError::CellLimitExceeded { .. }) => Err(too_many_cells(rules)),
        Err(error) => Err(damaged(error)),
    }
}

/// An encrypted xlsx has this format's signature, and calamine overlooks the oldest encryption of xls.
fn is_encrypted(file: BufReader<File>) -> Result<bool> {
    let mut compound = cfb::CompoundFile::open(file).map_err(damaged)?;
    if compound.exists("EncryptedPackage") {
        return Ok(true);
    }
    let Ok(stream) = compound.open_stream("Workbook").or_else(|_| compound.open_stream("Book")) else {
        return Err(ReadError::Format("the file is an Office document, but not a workbook".into()));
    };
    let mut start = Vec::new();
    stream.take(256).read_to_end(&mut start).map_err(damaged)?;
    let mut records = start.as_slice();
    while let [low, high, length_low, length_high, rest @ ..] = records {
        if u16::from_le_bytes([*low, *high]) == FILE_PASS {
            return Ok(true);
        }
        records = rest.get(usize::from(u16::from_le_bytes([*length_low, *length_high]))..).unwrap_or_default();
    }
    Ok(false)
}

impl Book for Xls<BufReader<File>> {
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
            if !visit(row, column, cell_of(&value, computed, self.has_1904_epoch(), &mut error))? {
                break;
            }
        }
        Ok(())
    }

    fn merges(&mut self, tab: &str) -> Result<Vec<Merge>> {
        self.merge_cells_by_sheet_name(tab).map(merges).map_err(damaged)
    }
}
