//! The workbook, and the CSV file that takes its place if it cannot hold a row.

use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};

use crate::Cancellation;
use crate::read::Cell;
use crate::write::defuse::looks_defused;
use crate::write::{Destination, FileFormat, WriteError, XlsxWriter, text};

/// A cell of a result file.
pub(super) struct Entry<'a> {
    pub cell: Cell<'a>,
    pub bad: bool,
    /// How CSV spells it, if it is a number cell.
    pub number_text: Option<String>,
}

/// Both are written at once, since verdicts can be read only once.
pub(super) struct Files {
    file: File,
    workbook: Option<XlsxWriter>,
    csv: BufWriter<File>,
    scratch: String,
}

impl Files {
    pub(super) fn create(
        to: Destination,
        name: &str,
        headers: &[String],
        csv: bool,
        cancellation: &Cancellation,
    ) -> Result<Self, WriteError> {
        let created = (!csv).then(|| XlsxWriter::create(&to, name, headers, cancellation.clone()));
        let mut workbook = unless_unfit(created.transpose())?.flatten();
        if let Some(workbook) = &mut workbook {
            workbook.wrap(headers.len() - 1);
        }
        let mut csv = BufWriter::new(tempfile::tempfile_in(&to.folder)?);
        let mut scratch = String::new();
        csv.write_all(text::BOM)?;
        let cells = headers.iter().map(|header| if header.is_empty() { Cell::Empty } else { Cell::Text(header) });
        text::csv_row(&mut csv, cells, b',', true, &mut scratch)?;
        Ok(Self { file: to.file, workbook, csv, scratch })
    }

    pub(super) fn write(&mut self, row: &[Entry<'_>]) -> Result<(), WriteError> {
        // An import takes one `'` from such a text, so it gets one more.
        let escape = |entry: &Entry<'_>| match entry.cell {
            Cell::Text(text) if looks_defused(text) => Some(format!("'{text}")),
            _ => None,
        };
        let escaped: Vec<Option<String>> = row.iter().map(escape).collect();
        let cells =
            || row.iter().zip(&escaped).map(|(entry, escaped)| escaped.as_deref().map_or(entry.cell, Cell::Text));
        let in_csv = cells().zip(row).map(|(cell, entry)| entry.number_text.as_deref().map_or(cell, Cell::Decimal));
        text::csv_row(&mut self.csv, in_csv, b',', true, &mut self.scratch)?;
        if let Some(workbook) = &mut self.workbook {
            workbook.next_row()?;
            let written =
                cells().enumerate().try_for_each(|(column, cell)| workbook.cell(column, cell, row[column].bad));
            if unless_unfit(written)?.is_none() {
                self.workbook = None;
            }
        }
        Ok(())
    }

    pub(super) fn finish(mut self) -> Result<FileFormat, WriteError> {
        if let Some(workbook) = self.workbook {
            return workbook.finish().map(|()| FileFormat::Xlsx);
        }
        let mut csv = self.csv.into_inner().map_err(|error| error.into_error())?;
        csv.rewind()?;
        io::copy(&mut csv, &mut self.file)?;
        Ok(FileFormat::Csv)
    }
}

/// `None` if it failed because a workbook cannot hold something.
fn unless_unfit<T>(result: Result<T, WriteError>) -> Result<Option<T>, WriteError> {
    match result {
        Err(error @ WriteError::Io(_)) => Err(error),
        other => Ok(other.ok()),
    }
}
