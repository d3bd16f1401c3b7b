//! How a file is read, and how much of one is accepted.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::encoding_named;
use crate::problem::shorten;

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

impl ReadOptions {
    /// Sets the option that a task's parameter names, from text or from JSON. Gives false if it names none.
    pub fn set(&mut self, name: &str, value: &Value) -> Result<bool, String> {
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let wrong = |expected: &str| format!("`{name}` must be {expected}, not \"{}\"", shorten(&text));
        let word = |expected: &str| {
            let is_single = !(value.is_array() || value.is_object() || text.contains('\0'));
            if is_single { Ok(Some(text.clone())) } else { Err(wrong(expected)) }
        };
        match name {
            _ if value.is_null() => {}
            "sheet" => self.sheet = word("a sheet's name")?,
            "null" => self.null = word("a text")?,
            "record" => self.record = word("an element's name")?,
            "encoding" => {
                encoding_named(Some(&text)).map_err(|_| wrong("an encoding such as utf-8, gbk or windows-1252"))?;
                self.encoding = Some(text);
            }
            "no_trim" => self.no_trim = text.parse().map_err(|_| wrong("true or false"))?,
            "header_row" => {
                let row = text.trim().parse().ok().filter(|row| *row > 0);
                self.header_row = Some(row.ok_or_else(|| wrong("a row number from 1"))?);
            }
            "separator" => {
                let separator = if matches!(&*text, "tab" | "\\t") { Ok('\t') } else { text.parse() };
                self.separator = Some(separator.map_err(|_| wrong("one character, or `tab`"))?);
            }
            "columns" if text.starts_with('[') || !value.is_string() => {
                self.columns = Some(serde_json::from_str(&text).map_err(|_| wrong("a list of column names"))?);
            }
            "columns" => self.columns = Some(text.split(',').map(|name| name.trim().to_owned()).collect()),
            _ => return Ok(false),
        }
        Ok(true)
    }
}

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
