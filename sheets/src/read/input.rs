use std::path::PathBuf;

use super::{Limits, Result, Sheet};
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

    /// Opens the table that settled options name.
    pub fn reopen(&self) -> Result<Sheet> {
        Sheet::open(&self.path, &self.name, &self.options, &self.limits, &|_| true)
    }
}
