//! Writes tables to files: rows as they stream by, the result of an import, and blank workbooks.

mod blank;
mod cell_format;
mod defuse;
mod destination;
mod error;
mod format;
mod result;
mod text;
mod xlsx;

pub use self::blank::{BlankColumn, blank_workbook};
pub use self::defuse::undefuse;
pub use self::destination::Destination;
pub use self::error::WriteError;
pub use self::format::FileFormat;
pub use self::result::{ResultInput, ResultLayout, ResultWriter, RowStatus, Verdict, is_added_header};
pub use self::text::{BOM, csv_row};
pub use self::xlsx::{SHEET_ROWS, XlsxWriter};
