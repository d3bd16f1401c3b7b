//! Writes tables to files: rows as they stream by, the result of an import, and blank workbooks.

mod blank;
mod cell_format;
mod format;
mod own_columns;
pub mod parquet;
mod result;
mod text;
mod xlsx;

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use waybill_messages::Message;

pub use self::blank::{BlankColumn, blank_workbook};
pub use self::format::{Ending, FileFormat};
pub(crate) use self::own_columns::OwnColumns;
pub use self::own_columns::{VERSION_HEADER, is_added_header, is_own_header};
pub use self::result::{ResultInput, ResultLayout, ResultWriter, RowStatus, Verdict};
pub use self::text::{BOM, TextFile, csv_row, undefuse};
pub use self::xlsx::{SHEET_ROWS, XlsxWriter};
use crate::read::ReadError;

/// Open it before the writing thread starts. That thread can outlive a failed or cancelled task, and would bring
/// back a file that the engine has removed.
pub struct Destination {
    pub file: File,
    /// Rows wait here, beside the file, since the system's temporary folder may be held in memory.
    pub folder: PathBuf,
}

impl Destination {
    pub fn create(path: &Path) -> Result<Self, WriteError> {
        let folder = path.parent().filter(|folder| folder.is_dir()).unwrap_or(Path::new("."));
        Ok(Self { file: File::create(path)?, folder: folder.to_owned() })
    }
}

/// Why a file cannot be written.
#[derive(Debug, thiserror::Error)]
pub enum WriteError {
    /// This machine failed to write.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// A text is longer than an xlsx cell.
    #[error("{}", message!(xlsx_cell_too_long, row, column = quoted(.column), length).english())]
    CellTooLong {
        /// The row's position, where the header is 1.
        row: u64,
        /// The column's header.
        column: String,
        /// The text's length in UTF-16 units, as spreadsheets count.
        length: usize,
    },
    /// The workbook cannot hold something else.
    #[error("{}", message!(workbook_unwritable, cause = .0).english())]
    Workbook(Message),
    /// A value does not fit its column's type in Parquet.
    #[error("{}", message!(value_unwritable, row, column = quoted(.column), cause).english())]
    Unfit { row: u64, column: String, cause: Message },
    /// The input of a result file cannot be read again.
    #[error(transparent)]
    Input(#[from] ReadError),
    #[error("{}", message!(no_row_to_report, row = .0).english())]
    NoSuchRow(u64),
}

impl From<rust_xlsxwriter::XlsxError> for WriteError {
    fn from(error: rust_xlsxwriter::XlsxError) -> Self {
        match error {
            rust_xlsxwriter::XlsxError::IoError(cause) => Self::Io(cause),
            rust_xlsxwriter::XlsxError::ZipError(zip::result::ZipError::Io(cause)) => Self::Io(cause),
            _ => Self::Workbook(error.to_string().into()),
        }
    }
}
