use std::cell::RefCell;
use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use super::format::{Format, detect};
use super::rules::Rules;
use super::{Edits, Limits, Result, Sheet, archive, workbook};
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
    pub edits: Option<Arc<Edits>>,
    /// The headers that were mapped for this very file, and that it must therefore have.
    pub mapped: Vec<String>,
    /// The headers that named columns when it was opened. They decide which nested keys are headers.
    columns: Arc<HashSet<String>>,
}

impl Input {
    /// A file with no edits, which nobody cancels.
    pub fn new(path: PathBuf, name: String, options: ReadOptions, limits: Limits) -> Self {
        let (cancellation, mapped, columns) = Default::default();
        Self { path, name, options, limits, cancellation, edits: None, mapped, columns }
    }

    /// Finds the table, and [settles](Sheet::settled) the options on it.
    pub fn open(&mut self, is_column: &dyn Fn(&str) -> bool) -> Result<Sheet> {
        let columns = RefCell::new(HashSet::new());
        let noted = |header: &str| {
            is_column(header) && {
                columns.borrow_mut().insert(header.to_owned());
                true
            }
        };
        let mut sheet = Sheet::open(&self.path, &self.name, &self.options, &self.limits, &noted)?;
        self.columns = columns.into_inner().into();
        sheet.edits.clone_from(&self.edits);
        self.options = sheet.settled().clone();
        Ok(sheet)
    }

    /// The visible sheets that have data, or `None` if the file is no workbook.
    pub fn sheet_names(&self) -> Result<Option<Vec<String>>> {
        let Self { path, name, options, limits, .. } = self;
        let unpacked = archive::unpack(path, name, options.entry.as_deref(), limits)?;
        let (path, name) = unpacked.as_ref().map_or((&**path, name), |file| (&file.path, &file.name));
        let Format::Workbook(container) = detect(path, name, options, limits)? else { return Ok(None) };
        workbook::sheet_names(path, container, &Rules::new(options, limits)).map(Some)
    }

    /// Opens the table that settled options name.
    pub fn reopen(&self) -> Result<Sheet> {
        let mut sheet = self.reopen_unedited()?;
        sheet.edits.clone_from(&self.edits);
        Ok(sheet)
    }

    /// The same as it was uploaded. It alone settles how dates and numbers are spelt, so that no edit changes another row.
    pub fn reopen_unedited(&self) -> Result<Sheet> {
        Sheet::open(&self.path, &self.name, &self.options, &self.limits, &|header| self.columns.contains(header))
    }
}
