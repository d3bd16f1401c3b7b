use std::io;

use waybill_messages::{Message, message};

use crate::read::ReadError;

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
