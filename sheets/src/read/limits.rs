//! How much of a file is accepted.

use serde::{Deserialize, Serialize};

/// The largest input that is read: the `[limits]` of `waybill.toml`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Limits {
    /// Bytes of a file, after gunzipping.
    pub file_bytes: u64,
    /// Bytes of a workbook, unpacked, and of the cells that it expands to.
    pub workbook_bytes: u64,
    /// Bytes of a workbook's shared strings, and of all of an xls workbook, which are held in memory.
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
