//! The table in a file.

use std::path::Path;

use super::{Limits, ReadError, ReadOptions, Row};

/// The table in a file, read once from top to bottom. Every method blocks. It is `Send`.
pub struct Sheet {
    headers: Vec<String>,
    warnings: Vec<String>,
    options: ReadOptions,
}

impl Sheet {
    /// Opens the file at `path`, which its owner calls `name`, and finds the header.
    ///
    /// `is_column` says whether a header, as it is written, names one of the caller's columns. Where no row has
    /// such a header the likeliest row is taken, so that the caller can list what was found.
    pub fn open(
        path: &Path,
        name: &str,
        options: &ReadOptions,
        limits: &Limits,
        is_column: &dyn Fn(&str) -> bool,
    ) -> Result<Self, ReadError> {
        let _ = (path, options, limits, is_column);
        Err(ReadError::Format(format!("no reader for {name} yet")))
    }

    /// The headers as written, trimmed, one for each column from A on. A column with none has an empty one.
    ///
    /// They may repeat. There are none at all in a file with nothing in it, such as `[]`.
    pub fn headers(&self) -> &[String] {
        &self.headers
    }

    /// What the owner should know about how the file was read.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The options with the sheet, separator and header row filled in. They open the same table whatever `is_column` says.
    pub fn settled(&self) -> &ReadOptions {
        &self.options
    }

    /// Reads the next row that is not blank into `row`, or returns false at the end. Check its [`Row::fault`].
    pub fn read(&mut self, row: &mut Row) -> Result<bool, ReadError> {
        let _ = row;
        Ok(false)
    }
}
