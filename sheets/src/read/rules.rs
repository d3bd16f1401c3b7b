//! What every format does to a cell: trimming, the `null` text and the limits.

use serde::{Deserialize, Serialize};
use waybill_messages::Message;

use super::row::letters;
use super::{Cell, Mark, ReadError, Result, Row, trim};
use crate::{Escape, Quote, ReadOptions};

#[derive(Clone)]
pub(super) struct Rules {
    pub null: Vec<String>,
    pub no_trim: bool,
    pub quote: Option<u8>,
    pub widths: Option<Vec<usize>>,
    pub backslashes: bool,
    pub takes_short_rows: bool,
    pub takes_broken_lines: bool,
    pub lists: Vec<crate::List>,
    pub limits: Limits,
}

impl Rules {
    pub fn new(options: &ReadOptions, limits: &Limits) -> Self {
        Self {
            null: options.null.clone(),
            no_trim: options.no_trim,
            quote: match options.quote {
                None | Some(Quote::Double) => Some(b'"'),
                Some(Quote::Single) => Some(b'\''),
                Some(Quote::None) => None,
            },
            widths: options.widths.clone(),
            takes_broken_lines: options.accepts("broken_line"),
            backslashes: options.escape == Some(Escape::Backslash),
            takes_short_rows: options.accepts("short_rows"),
            lists: options.lists.clone(),
            limits: *limits,
        }
    }

    #[inline]
    pub fn is_null(&self, text: &str) -> bool {
        self.null.iter().any(|null| null == text)
    }

    pub fn tidy<'a>(&self, cell: Cell<'a>) -> Cell<'a> {
        let Cell::Text(text) = cell else { return cell };
        let text = if self.no_trim { text } else { trim(text) };
        let is_null = (text.is_empty() && !self.no_trim) || self.is_null(text);
        if is_null { Cell::Empty } else { Cell::Text(text) }
    }

    pub fn put(&self, row: &mut Row, column: usize, original: Cell<'_>) -> Result<()> {
        let cell = self.tidy(original);
        if let Cell::Text(text) = original
            && !matches!(cell, Cell::Text(tidy) if tidy.len() == text.len())
            && !self.is_null(text)
            && text.len() <= self.limits.cell_bytes
            && column < self.limits.columns
        {
            row.add_mark(column, Mark::Original, text);
        }
        if let Cell::Text(text) | Cell::Json(text) | Cell::Decimal(text) | Cell::Error(text) = cell {
            self.check_size(row, column, text.len())?;
        }
        if !cell.is_empty() {
            self.check_column(column)?;
            row.set(column, cell);
        }
        Ok(())
    }

    #[inline]
    pub fn check_size(&self, row: &Row, column: usize, bytes: usize) -> Result<()> {
        if bytes > self.limits.cell_bytes {
            Err(self.cell_too_large(message!(named_cell, name = format!("{}{}", letters(column), row.number))))
        } else if row.text.len() > self.row_bytes() {
            Err(self.row_too_large(row.number))
        } else {
            Ok(())
        }
    }

    #[inline]
    pub fn check_column(&self, column: usize) -> Result<()> {
        match self.limits.columns {
            most if column < most => Ok(()),
            most => Err(ReadError::limit("columns", message!(too_many_columns, most))),
        }
    }

    pub fn check_rows(&self, count: u64) -> Result<()> {
        match self.limits.rows {
            most if count <= most => Ok(()),
            most => Err(ReadError::limit("rows", message!(too_many_rows, most))),
        }
    }

    pub fn check_depth(&self, depth: usize) -> Result<()> {
        match self.limits.depth {
            most if depth <= most => Ok(()),
            most => Err(ReadError::limit("depth", message!(nested_too_deep, most))),
        }
    }

    /// A row is held whole, so its cells cannot all be of the largest size.
    #[inline]
    pub fn row_bytes(&self) -> usize {
        self.limits.cell_bytes.max(1 << 20).saturating_mul(64)
    }

    /// The most markup that one cell of the largest size can take, with its escapes.
    pub fn markup_bytes(&self) -> usize {
        self.limits.cell_bytes.max(1 << 20).saturating_mul(8)
    }

    pub fn cell_too_large(&self, cell: Message) -> ReadError {
        ReadError::limit("cell_bytes", message!(cell_too_large, cell, cell_bytes = self.limits.cell_bytes))
    }

    pub fn row_too_large(&self, number: u64) -> ReadError {
        ReadError::limit("cell_bytes", message!(row_too_large, number, row_bytes = self.row_bytes()))
    }
}

/// The largest input that is read: the `[limits]` of `waybill.toml`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Limits {
    /// The bytes of a file, after unpacking. The rows of a text format may expand to four times as many. The default is
    /// 2 GiB.
    pub file_bytes: u64,
    /// The bytes of a workbook after unpacking, and also the bytes that its rows, or those of Parquet, expand to. The
    /// default is 8 GiB.
    pub workbook_bytes: u64,
    /// The shared strings of xlsx and xlsb, which are held in memory and take at least 16 bytes each. For xls it counts
    /// the whole workbook, and also the text of all its cells. For Parquet it counts the pages that are read at once,
    /// and for XML the values that follow an element's records. The default is 512 MiB.
    pub shared_strings_bytes: u64,
    /// The cells of xls and ods. An xls workbook is held in memory, and every other format is streamed. The default is
    /// 20,000,000.
    pub loaded_cells: u64,
    /// The rows that have data. The default is 50,000,000.
    pub rows: u64,
    /// The columns, up to the last one that has a value. The default is 1,600.
    pub columns: usize,
    /// The bytes of one cell. A row may take 64 MiB, or 64 times a higher setting. The default is 1 MiB.
    pub cell_bytes: usize,
    /// The levels of nesting in JSON, XML and Parquet. The XML inside a workbook may have 16 more. The default is 64.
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
