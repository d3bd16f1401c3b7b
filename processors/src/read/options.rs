//! How a file is read, and how much of one is accepted.

use serde::{Deserialize, Serialize};

/// What settles a file that can be read in more than one way.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ReadOptions {
    /// The sheet of a workbook. The default is the first visible one.
    pub sheet: Option<String>,
    /// The encoding of a text file, such as `gbk`. The default is UTF-8, and a BOM always wins.
    pub encoding: Option<String>,
    /// The text that stands for NULL, such as `\N`. In CSV it does so only without quotes.
    pub null: Option<String>,
    /// Keeps the white space around text, and tells an empty string (`""` in CSV) from an empty cell.
    pub no_trim: bool,
    /// The headers of a file that has none.
    pub columns: Option<Vec<String>>,
    /// The name of the XML element that holds one row.
    pub record: Option<String>,
    /// The separator of a text file. By default it is the one under which the columns are found.
    pub separator: Option<char>,
    /// The header's row number. By default it is the row in which the columns are found.
    pub header_row: Option<u64>,
}

/// The largest input that is read: the `[limits]` of `waybill.toml`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Limits {
    /// Bytes of a file, after gunzipping.
    pub file_bytes: u64,
    /// Bytes of a workbook, unpacked.
    pub workbook_bytes: u64,
    /// Bytes of a workbook's shared strings, which are held in memory.
    pub shared_strings_bytes: u64,
    /// Cells of an xls or ods workbook.
    pub loaded_cells: u64,
    /// Rows with data.
    pub rows: u64,
    /// Columns.
    pub columns: usize,
    /// Bytes of one cell.
    pub cell_bytes: usize,
    /// Levels of nesting in JSON and XML.
    pub depth: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            file_bytes: 2 << 30,
            workbook_bytes: 8 << 30,
            shared_strings_bytes: 512 << 20,
            loaded_cells: 20_000_000,
            rows: 50_000_000,
            columns: 1_600,
            cell_bytes: 1 << 20,
            depth: 64,
        }
    }
}
