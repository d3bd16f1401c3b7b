//! Text files, and CSV's records.

use std::fmt::Write as _;
use std::fs::File;
use std::io::{self, BufWriter, Write};

use flate2::write::GzEncoder;

use crate::read::{Cell, needs_defusing, unguarded};

/// Without it, spreadsheets read CSV in the machine's own encoding. It also overrules a template's `encoding`.
pub const BOM: &[u8] = b"\xef\xbb\xbf";

const BUFFER_BYTES: usize = 64 << 10;

/// A file of text, which may be compressed.
pub enum TextFile {
    Plain(BufWriter<File>),
    Gzip(Box<BufWriter<GzEncoder<File>>>),
}

impl TextFile {
    pub fn new(file: File, is_gzip: bool) -> Self {
        match is_gzip {
            true => Self::Gzip(BufWriter::with_capacity(BUFFER_BYTES, GzEncoder::new(file, Default::default())).into()),
            false => Self::Plain(BufWriter::with_capacity(BUFFER_BYTES, file)),
        }
    }

    pub fn finish(self) -> io::Result<()> {
        match self {
            Self::Plain(mut out) => out.flush(),
            Self::Gzip(out) => out.into_inner()?.finish().map(drop),
        }
    }
}

impl Write for TextFile {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Plain(out) => out.write(bytes),
            Self::Gzip(out) => out.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        match self {
            Self::Plain(out) => out.flush(),
            Self::Gzip(out) => out.flush(),
        }
    }
}

/// Writes one CSV record. An empty string is `""` and an empty cell is nothing, which the `csv` crate cannot tell apart.
pub fn csv_row<'a>(
    out: &mut impl Write,
    cells: impl IntoIterator<Item = Cell<'a>>,
    separator: u8,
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
        if column > 0 {
            out.write_all(&[separator])?;
        }
        if cell == Cell::Text("") || scratch.contains([',', '"', '\n', '\r', ';', '\t']) {
            write!(out, "\"{}\"", scratch.replace('"', "\"\""))?;
        } else {
            out.write_all(scratch.as_bytes())?;
        }
    }
    out.write_all(b"\n")
}

/// Whether the text would lose a `'` to [`undefuse`].
pub(super) fn looks_defused(text: &str) -> bool {
    let apostrophes = text.len() - text.trim_start_matches('\'').len();
    apostrophes > 0 && unguarded(&text[apostrophes - 1..]).is_some()
}

/// A cell of a result file as it was in the input. Apply it to the cells of a file that has an
/// [added header](super::is_added_header).
pub fn undefuse(cell: Cell<'_>) -> Cell<'_> {
    match cell {
        Cell::Text(text) if looks_defused(text) => Cell::Text(&text[1..]),
        _ => cell,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written(defuse: bool) -> String {
        let cells = [Cell::Text("=1,\"2\""), Cell::Text("-5"), Cell::Decimal("-1e-5"), Cell::Text(""), Cell::Empty];
        let mut out = Vec::new();
        csv_row(&mut out, cells, b',', defuse, &mut String::new()).unwrap();
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn text_is_defused_on_request_and_a_number_never() {
        assert_eq!(written(true), "\"'=1,\"\"2\"\"\",-5,-1e-5,\"\",\n");
        assert_eq!(written(false), "\"=1,\"\"2\"\"\",-5,-1e-5,\"\",\n");
    }
}
