//! Writes tables to files: rows as they stream by, the result of an import, and blank templates.

mod background;
mod blank;
mod defuse;
mod destination;
mod format;
mod look;
mod result;
mod text;
mod xlsx;

use std::io;

use waybill_api::Error;

pub(crate) use self::background::{Background, Stop};
pub use self::blank::{BlankColumn, blank_template};
pub(crate) use self::defuse::needs_defusing;
pub use self::defuse::undefuse;
pub(crate) use self::destination::Destination;
pub use self::format::FileFormat;
pub use self::result::{ResultInput, is_added_header, result_workbook};
pub(crate) use self::text::{BOM, csv_row};
pub(crate) use self::xlsx::XlsxWriter;

/// Why a file cannot be written. Pass it on with `map_err(WriteError::abort)`: a bare `?` would hide its message.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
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
}

impl WriteError {
    /// The error that fails the task.
    pub fn abort(self) -> Error {
        match self {
            Self::Io(cause) => {
                tracing::warn!(%cause, "cannot write a result file");
                Error::retry(format!("the worker cannot write the file: {}", cause.kind()))
            }
            _ => Error::abort(self.to_string()),
        }
    }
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
