//! Tells a file's format. Its first bytes count for more than its name, which is often wrong.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::text::{TextFile, encoding_named, file_too_large};
use super::workbook::Container;
use super::{Limits, ReadError, Result};
use crate::{ReadOptions, words};

/// Files that would otherwise be taken for text in the wrong encoding.
const FOREIGN: [(&[u8], &str); 8] = [
    (b"%PDF-", "a PDF document"),
    (b"PAR1\x15", "Parquet"),
    (b"Rar!\x1a", "a RAR archive"),
    (b"7z\xbc\xaf", "a 7z archive"),
    (b"\xfd7zXZ", "an xz archive"),
    (b"\x28\xb5\x2f\xfd", "a Zstandard archive"),
    (b"\x89PNG", "a picture"),
    (b"\xff\xd8\xff", "a picture"),
];

pub(super) enum Format {
    Workbook(Container),
    /// With the separator that its name suggests.
    Delimited(TextFile, u8),
    JsonArray(TextFile),
    JsonLines(TextFile),
    Xml(TextFile),
}

pub(super) fn detect(path: &Path, name: &str, options: &ReadOptions, limits: &Limits) -> Result<Format> {
    let encoding = encoding_named(options.encoding.as_deref())?;
    let file = File::open(path).map_err(ReadError::Io)?;
    if file.metadata().map_err(ReadError::Io)?.len() > limits.file_bytes {
        return Err(file_too_large(limits.file_bytes));
    }
    let mut magic = Vec::new();
    file.take(8).read_to_end(&mut magic).map_err(ReadError::Io)?;
    match magic.as_slice() {
        [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => return Ok(Format::Workbook(Container::Zip)),
        [0xd0, 0xcf, 0x11, 0xe0, ..] => return Ok(Format::Workbook(Container::Compound)),
        [9, 0 | 2 | 4, 4 | 6, 0, ..] | [9, 8, 8 | 16, 0, ..] => {
            return Err(disguised("a worksheet of a very old Excel"));
        }
        _ => {}
    }
    if let Some((_, what)) = FOREIGN.iter().find(|(signature, _)| magic.starts_with(signature)) {
        return Err(disguised(what));
    }

    let name = name.to_lowercase();
    let extension = name.trim_end_matches(".gz").rsplit_once('.').map_or("", |(_, extension)| extension);
    let file = TextFile::new(path, magic.starts_with(&[0x1f, 0x8b]), encoding, limits)?;
    let start = file.glimpse()?;
    let is_html = match extension {
        "xml" => start.starts_with("<!doctypehtml") || start.starts_with("<html"),
        _ if start.starts_with("mime-version:") => true,
        _ => {
            options.record.is_none()
                && start.starts_with('<')
                && ["<html", "<table", "<!doctypehtml"].iter().any(|tag| start.contains(tag))
        }
    };
    if start.starts_with('<') && start.contains("<workbook") && start.contains("office:spreadsheet") {
        return Err(disguised("an XML Spreadsheet 2003 document"));
    } else if is_html {
        return Err(disguised("an HTML page"));
    } else if matches!(extension, "xlsx" | "xlsm" | "xlsb" | "ods") && (magic.is_empty() || start.contains('\0')) {
        return Err(ReadError::unreadable(format!("the file is damaged, or is not an {extension} workbook")));
    }
    let named_json = matches!(extension, "json" | "jsonl" | "ndjson");
    Ok(match extension {
        "csv" => Format::Delimited(file, b','),
        "tsv" | "tab" => Format::Delimited(file, b'\t'),
        _ if start.starts_with("[{") || start == "[]" || (extension == "json" && start.starts_with('[')) => {
            Format::JsonArray(file)
        }
        _ if named_json || start.starts_with("{\"") => Format::JsonLines(file),
        _ if extension == "xml" || start.starts_with("<?xml") || options.record.is_some() => Format::Xml(file),
        _ => Format::Delimited(file, b','),
    })
}

fn disguised(what: &str) -> ReadError {
    ReadError::format(words!(
        "the file is {what}, whatever its name says: save its table as xlsx or CSV",
        "文件的实际格式无法读取（{what}），请将表格另存为 xlsx 或 CSV"
    ))
}
