//! Turns a file, as people really save it, into headers and rows of cells.

mod cell;
mod error;
mod name;
mod options;
mod row;
mod sheet;

pub use cell::Cell;
pub use error::ReadError;
pub use name::normalize;
pub use options::{Limits, ReadOptions};
pub use row::{Row, RowFault};
pub use sheet::Sheet;

/// The file name endings of the formats that are read.
pub const EXTENSIONS: &[&str] =
    &["xlsx", "xlsm", "xlsb", "xls", "et", "ods", "csv", "tsv", "tab", "txt", "jsonl", "ndjson", "json", "xml", "gz"];

/// The custom document property, of any value, that marks an xlsx workbook whose table goes on over further sheets.
///
/// Each following sheet that starts with the same header is then read too. Row `r` of the `n`th further sheet has the
/// number `n * 1,048,576 + r`.
pub const CONTINUED_PROPERTY: &str = "WaybillContinued";
