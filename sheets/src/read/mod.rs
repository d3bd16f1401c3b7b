//! Turns a file, as people really save it, into headers and rows of cells.

mod archive;
mod cell;
mod delimited;
mod error;
mod expansion;
mod footer;
mod format;
mod guards;
mod header;
mod input;
mod json;
mod keyed;
mod look;
mod namespaces;
mod parquet;
mod row;
mod rules;
mod sheet;
#[cfg(test)]
pub(crate) mod tests;
mod text;
mod workbook;

mod xml;

pub use archive::open_zip;
pub use cell::Cell;
pub(crate) use cell::ERRORS;
pub use delimited::records::find_near;
pub use error::{Cancellation, Cancelled, Hint, ReadError, Refusal};
pub use guards::{needs_defusing, unguarded};
pub use header::{composed, normalize, other_forms, trim};
pub use input::{Edits, Input, Nesting};
pub(crate) use look::is_null_word;
pub use row::{Mark, Row, RowFault, letters, position};
pub use rules::Limits;
pub use sheet::Sheet;
pub use text::encoding_named;
use waybill_messages::Diagnostic;

type Result<T> = std::result::Result<T, ReadError>;
/// Whether a header, as it is written, names one of the caller's columns.
type IsColumn<'a> = &'a dyn Fn(&str) -> bool;

/// A format's rows that are not blank, in ascending order.
trait Rows: Send {
    fn next(&mut self, row: &mut Row) -> Result<bool>;

    /// Whether some record lacks a key that another has.
    fn lacks_keys(&self) -> bool {
        false
    }

    fn bytes_read(&self) -> u64 {
        0
    }

    /// The same rows from their start, where it costs less to read them twice now and then than to keep sums of all.
    fn again(&self) -> Result<Option<Box<dyn Rows>>> {
        Ok(None)
    }

    /// Moves out the warnings and questions that came up while reading.
    fn take_warnings(&mut self) -> Vec<Diagnostic> {
        Vec::new()
    }
}

/// The file name endings of the formats that are read.
pub const EXTENSIONS: &[&str] = &[
    "xlsx", "xlsm", "xlsb", "xls", "et", "ods", "csv", "tsv", "tab", "txt", "jsonl", "ndjson", "json", "xml",
    "parquet", "gz", "zst", "zip", "tar", "tgz",
];

/// The custom document property, of any value, that marks an xlsx workbook whose table goes on over further sheets.
///
/// Each following sheet that starts with the same header is then read too. Row `r` of the `n`th further sheet has the
/// number `n * 1,048,576 + r`.
pub const CONTINUED_PROPERTY: &str = "WaybillContinued";

/// The sheet that holds a blank workbook's drop-down lists, which are nobody's data.
pub(crate) const CHOICES_SHEET: &str = "Waybill choices";
