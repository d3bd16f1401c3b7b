//! One writer for every format.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::background::Stop;
use super::{WriteError, XlsxWriter, text};
use crate::read::Cell;

/// The format of a file that is written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum FileFormat {
    /// A workbook.
    #[default]
    Xlsx,
    /// Comma-separated UTF-8 text with a header.
    Csv,
    /// One JSON object on each line.
    Jsonl,
}

impl FileFormat {
    /// The ending of its file names, without the dot.
    pub fn extension(self) -> &'static str {
        match self {
            Self::Xlsx => "xlsx",
            Self::Csv => "csv",
            Self::Jsonl => "jsonl",
        }
    }
}

impl FromStr for FileFormat {
    type Err = String;

    fn from_str(word: &str) -> Result<Self, String> {
        [Self::Xlsx, Self::Csv, Self::Jsonl]
            .into_iter()
            .find(|format| format.extension().eq_ignore_ascii_case(word))
            .ok_or_else(|| format!("the format must be xlsx, csv or jsonl, not {word:?}"))
    }
}

/// Writes a table row by row, in constant memory. Every method blocks.
///
/// A [`Cell::Decimal`] must be a JSON number, and a [`Cell::Json`] JSON. In xlsx, a value that no number or date cell
/// holds exactly is written as text.
pub struct TableWriter(Inner);

enum Inner {
    Xlsx(Box<XlsxWriter>),
    Csv { out: BufWriter<File>, defuse: bool, scratch: String },
    Jsonl { out: BufWriter<File>, headers: Vec<String> },
}

impl TableWriter {
    /// Starts the file. Unless it is `raw`, CSV text that a spreadsheet would run as a formula gets a `'` before it.
    pub fn create(path: &Path, format: FileFormat, headers: &[String], raw: bool) -> Result<Self, WriteError> {
        let file = || File::create(path).map(BufWriter::new);
        let mut writer = Self(match format {
            FileFormat::Xlsx => Inner::Xlsx(Box::new(XlsxWriter::create(path, "", headers, Stop::default())?)),
            FileFormat::Csv => Inner::Csv { out: file()?, defuse: !raw, scratch: String::new() },
            FileFormat::Jsonl => Inner::Jsonl { out: file()?, headers: headers.to_vec() },
        });
        if format == FileFormat::Csv {
            writer.write(headers.iter().map(|header| Cell::Text(header)))?;
        }
        Ok(writer)
    }

    /// Writes the next row, which has a cell for each header.
    pub fn write<'a>(&mut self, cells: impl IntoIterator<Item = Cell<'a>>) -> Result<(), WriteError> {
        match &mut self.0 {
            Inner::Xlsx(writer) => {
                writer.next_row()?;
                cells.into_iter().enumerate().try_for_each(|(column, cell)| writer.cell(column, cell, false))
            }
            Inner::Csv { out, defuse, scratch } => Ok(text::csv_row(out, cells, *defuse, scratch)?),
            Inner::Jsonl { out, headers } => Ok(text::json_row(out, headers, cells)?),
        }
    }

    /// Completes the file.
    pub fn finish(self) -> Result<(), WriteError> {
        match self.0 {
            Inner::Xlsx(writer) => writer.finish(),
            Inner::Csv { mut out, .. } | Inner::Jsonl { mut out, .. } => Ok(out.flush()?),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written(format: FileFormat, raw: bool) -> String {
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut writer = TableWriter::create(file.path(), format, &["a", "=b", "c"].map(String::from), raw).unwrap();
        writer.write([Cell::Text("=1,\"2\""), Cell::Decimal("-1e-5"), Cell::Empty]).unwrap();
        writer.write([Cell::Text(""), Cell::Json("[1,\n2]"), Cell::Bool(true)]).unwrap();
        writer.finish().unwrap();
        std::fs::read_to_string(file.path()).unwrap()
    }

    #[test]
    fn csv_defuses_text_unless_it_is_raw() {
        assert_eq!(written(FileFormat::Csv, false), "a,'=b,c\n\"'=1,\"\"2\"\"\",-1e-5,\n\"\",\"[1,\n2]\",true\n");
        assert_eq!(written(FileFormat::Csv, true), "a,=b,c\n\"=1,\"\"2\"\"\",-1e-5,\n\"\",\"[1,\n2]\",true\n");
    }

    #[test]
    fn json_lines_keep_each_row_on_one_line() {
        let lines = [r#"{"a":"=1,\"2\"","=b":-1e-5,"c":null}"#, r#"{"a":"","=b":[1, 2],"c":true}"#, ""];
        assert_eq!(written(FileFormat::Jsonl, false), lines.join("\n"));
    }
}
