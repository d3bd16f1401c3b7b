use std::path::PathBuf;

use super::format::{Format, detect};
use super::rules::Rules;
use super::{Limits, Result, Sheet, archive, workbook};
use crate::{Cancellation, ReadOptions};

/// A file with all that is needed to open it, which is done more than once.
#[derive(Clone, Debug)]
pub struct Input {
    pub path: PathBuf,
    /// What its owner calls it.
    pub name: String,
    pub options: ReadOptions,
    pub limits: Limits,
    pub cancellation: Cancellation,
}

impl Input {
    /// Finds the table, and [settles](Sheet::settled) the options on it.
    pub fn open(&mut self, is_column: &dyn Fn(&str) -> bool) -> Result<Sheet> {
        let sheet = Sheet::open(&self.path, &self.name, &self.options, &self.limits, is_column)?;
        self.options = sheet.settled().clone();
        Ok(sheet)
    }

    /// The visible sheets that have data, or `None` if the file is no workbook.
    pub fn sheet_names(&self) -> Result<Option<Vec<String>>> {
        let Self { path, name, options, limits, .. } = self;
        let unpacked = archive::unpack(path, options.entry.as_deref(), limits)?;
        let (path, name) = unpacked.as_ref().map_or((&**path, name), |file| (&file.path, &file.name));
        let Format::Workbook(container) = detect(path, name, options, limits)? else { return Ok(None) };
        workbook::sheet_names(path, container, &Rules::new(options, limits)).map(Some)
    }

    /// Opens the table that settled options name.
    pub fn reopen(&self) -> Result<Sheet> {
        Sheet::open(&self.path, &self.name, &self.options, &self.limits, &|_| true)
    }
}
