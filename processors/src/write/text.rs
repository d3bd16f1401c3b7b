//! CSV and JSON Lines.

use std::fmt::Write as _;
use std::io::{self, Write};

use super::needs_defusing;
use crate::read::Cell;

/// Without it, spreadsheets read CSV in the machine's own encoding. It also overrules a template's `encoding`.
pub(crate) const BOM: &[u8] = b"\xef\xbb\xbf";

/// Writes one CSV record. An empty string is `""` and an empty cell is nothing, which the `csv` crate cannot tell apart.
pub(crate) fn csv_row<'a>(
    out: &mut impl Write,
    cells: impl IntoIterator<Item = Cell<'a>>,
    defuse: bool,
    scratch: &mut String,
) -> io::Result<()> {
    for (column, cell) in cells.into_iter().enumerate() {
        scratch.clear();
        let _ = write!(scratch, "{cell}");
        let is_text = matches!(cell, Cell::Text(_) | Cell::Json(_) | Cell::Error(_));
        if defuse && is_text && needs_defusing(scratch.as_bytes()) {
            scratch.insert(0, '\'');
        }
        out.write_all(if column > 0 { b"," } else { b"" })?;
        if cell == Cell::Text("") || scratch.contains([',', '"', '\n', '\r', ';', '\t']) {
            write!(out, "\"{}\"", scratch.replace('"', "\"\""))?;
        } else {
            out.write_all(scratch.as_bytes())?;
        }
    }
    out.write_all(b"\n")
}

/// Writes one JSON object on a line.
pub(super) fn json_row<'a>(
    out: &mut impl Write,
    headers: &[String],
    cells: impl IntoIterator<Item = Cell<'a>>,
) -> io::Result<()> {
    out.write_all(b"{")?;
    for (column, (header, cell)) in headers.iter().zip(cells).enumerate() {
        out.write_all(if column > 0 { b"," } else { b"" })?;
        serde_json::to_writer(&mut *out, header)?;
        out.write_all(b":")?;
        match cell {
            Cell::Empty | Cell::Unsaved => out.write_all(b"null")?,
            Cell::Text(text) => serde_json::to_writer(&mut *out, text)?,
            Cell::Number { value, .. } => serde_json::to_writer(&mut *out, &value)?,
            Cell::Bool(_) | Cell::Decimal(_) => write!(out, "{cell}")?,
            // Within JSON a line end can only be white space.
            Cell::Json(json) => out.write_all(json.replace(['\n', '\r'], " ").as_bytes())?,
            _ => serde_json::to_writer(&mut *out, &cell.to_string())?,
        }
    }
    out.write_all(b"}\n")
}
