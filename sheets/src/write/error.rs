use std::io;

use crate::read::ReadError;

/// Why a file cannot be written.
#[derive(Debug, thiserror::Error)]
pub enum WriteError {
    /// This machine failed to write.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// A text is longer than an xlsx cell.
    #[error(
        "row {row}, column {column:?}: the value has {length} characters, and an xlsx cell holds 32,767; \
         use the format csv or jsonl"
    )]
    CellTooLong {
        /// The row's position, where the header is 1.
        row: u64,
        /// The column's header.
        column: String,
        /// The text's length in UTF-16 units, as spreadsheets count.
        length: usize,
    },
    /// The workbook cannot hold something else.
    #[error("the workbook cannot be written: {0}")]
    Workbook(String),
    /// A value does not fit its column's type in Parquet.
    #[error("row {row}, column {column:?}: {cause}; cast the column to text, or use the format csv or jsonl")]
    Unfit { row: u64, column: String, cause: &'static str },
    /// The input of a result file cannot be read again.
    #[error(transparent)]
    Input(#[from] ReadError),
    #[error("the input has no row {0} to report on")]
    NoSuchRow(u64),
}

impl From<rust_xlsxwriter::XlsxError> for WriteError {
    fn from(error: rust_xlsxwriter::XlsxError) -> Self {
        match error {
            rust_xlsxwriter::XlsxError::IoError(cause) => Self::Io(cause),
            rust_xlsxwriter::XlsxError::ZipError(zip::result::ZipError::Io(cause)) => Self::Io(cause),
            _ => Self::Workbook(error.to_string()),
        }
    }
}
