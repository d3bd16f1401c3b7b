//! Counts the bytes that a file's rows expand to, whatever repeats, shares or leaves out their cells.

use std::path::{Path, PathBuf};

use super::{Limits, ReadError, Result, Row};

/// Text takes up to three times its bytes as UTF-8.
const TEXT_GROWTH: u64 = 4;
/// Rows that outgrow their file by so many times, and so many bytes, are unusual.
const USUAL_GROWTH: u64 = 32;
const USUAL_BYTES: u64 = 32 << 20;

#[derive(Default)]
pub(super) struct Expansion {
    bytes: u64,
    is_workbook: bool,
    limits: Limits,
    /// The bytes from which the file is suspect, with its path and name.
    suspect: Option<(u64, PathBuf, String)>,
}

impl Expansion {
    pub fn new(path: &Path, name: &str, is_workbook: bool, limits: &Limits) -> Result<Self> {
        let size = path.metadata().map_err(ReadError::Io)?.len();
        let usual = size.saturating_mul(USUAL_GROWTH).saturating_add(USUAL_BYTES);
        Ok(Self { bytes: 0, is_workbook, limits: *limits, suspect: Some((usual, path.into(), name.into())) })
    }

    /// Counts a row's text, and a byte for each column of a table that is so wide, since an empty cell is stored too.
    #[inline]
    pub fn add(&mut self, row: &Row, width: usize) -> Result<()> {
        self.bytes += (row.text.len() + row.slots.len().max(width)) as u64;
        match self.limits.file_bytes {
            _ if self.is_workbook => check_workbook(self.bytes, &self.limits),
            most if self.bytes / TEXT_GROWTH <= most => Ok(()),
            most => {
                let what = message!(rows_expand, text_growth = TEXT_GROWTH, most);
                Err(ReadError::limit("file_bytes", what))
            }
        }
    }

    /// Gives the file's path and name once, when its rows have outgrown it as few files' do.
    #[inline]
    pub fn take_suspect(&mut self) -> Option<(PathBuf, String)> {
        self.suspect.take_if(|(usual, ..)| self.bytes > *usual).map(|(_, path, name)| (path, name))
    }

    pub fn never_suspect(&mut self) {
        self.suspect = None;
    }
}

#[inline]
pub(super) fn check_workbook(bytes: u64, limits: &Limits) -> Result<()> {
    match limits.workbook_bytes {
        most if bytes <= most => Ok(()),
        most => Err(ReadError::limit("workbook_bytes", message!(cells_expand, most))),
    }
}
