//! CSV.

use std::fmt::Write as _;
use std::io::{self, Write};

use crate::read::{Cell, needs_defusing};

/// Without it, spreadsheets read CSV in the machine's own encoding. It also overrules a template's `encoding`.
pub const BOM: &[u8] = b"\xef\xbb\xbf";

/// Writes one CSV record. An empty string is `""` and an empty cell is nothing, which the `csv` crate cannot tell apart.
pub fn csv_row<'a>(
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

#[cfg(test)]
mod tests {
    use super::*;

    fn written(defuse: bool) -> String {
        let cells = [Cell::Text("=1,\"2\""), Cell::Text("-5"), Cell::Decimal("-1e-5"), Cell::Text(""), Cell::Empty];
        let mut out = Vec::new();
        csv_row(&mut out, cells, defuse, &mut String::new()).unwrap();
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn text_is_defused_on_request_and_a_number_never() {
        assert_eq!(written(true), "\"'=1,\"\"2\"\"\",-5,-1e-5,\"\",\n");
        assert_eq!(written(false), "\"=1,\"\"2\"\"\",-5,-1e-5,\"\",\n");
    }
}
