//! Writes tables to files: rows as they stream by, the result of an import, and blank workbooks.

mod blank;
mod cell_format;
mod defuse;
mod destination;
mod error;
mod format;
mod own_columns;
pub mod parquet;
mod result;
mod text;
mod xlsx;

pub use self::blank::{BlankColumn, blank_workbook};
pub use self::defuse::undefuse;
pub use self::destination::Destination;
pub use self::error::WriteError;
pub use self::format::{Ending, FileFormat};
pub(crate) use self::own_columns::OwnColumns;
pub use self::own_columns::{VERSION_HEADER, is_added_header, is_own_header};
pub use self::result::{ResultInput, ResultLayout, ResultWriter, RowStatus, Verdict};
pub use self::text::{BOM, TextFile, csv_row};
pub use self::xlsx::{SHEET_ROWS, XlsxWriter};
