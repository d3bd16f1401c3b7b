//! Tells a file's format. Its first bytes count for more than its name, which is often wrong.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::text::{TextFile, encoding_named, file_too_large};
use super::workbook::Container;
use super::{Limits, ReadError, ReadOptions, Result};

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
        [b'%', b'P', b'D', b'F', b'-', ..] => return Err(disguised("a PDF document")),
        _ => {}
    }

    let name = name.to_lowercase();
    let extension = name.trim_end_matches(".gz").rsplit_once('.').map_or("", |(_, extension)| extension);
    let file = TextFile::new(path, magic.starts_with(&[0x1f, 0x8b]), encoding, limits)?;
    let start = start_of(&file);
    if matches!(extension, "xlsx" | "xlsm" | "xlsb" | "ods")
        && (magic.is_empty() || matches!(start, Err(ReadError::Encoding { .. })))
    {
        return Err(ReadError::Format(format!("the file is damaged, or is not an {extension} workbook")));
    }
    let start = start?;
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

/// The first characters, in lower case and without white space.
fn start_of(file: &TextFile) -> Result<String> {
    let mut text = file.open()?;
    text.peek_past_space()?;
    Ok(text.rest()?.chars().filter(|c| !c.is_whitespace()).take(2048).map(|c| c.to_ascii_lowercase()).collect())
}

fn disguised(what: &str) -> ReadError {
    ReadError::Format(format!("the file is {what}, whatever its name says: save its table as xlsx or CSV"))
}
