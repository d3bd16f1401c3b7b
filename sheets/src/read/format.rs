//! Tells a file's format. Its first bytes count for more than its name, which is often wrong.

use super::compression::Compression;
use std::path::Path;

use waybill_messages::{Message, message};

use super::text::{TextFile, encoding_named, file_too_large};
use super::workbook::Container;
use super::{Limits, ReadError, Result};
use crate::ReadOptions;

/// Files that would otherwise be taken for text in the wrong encoding.
const FOREIGN: [(&[u8], fn() -> Message); 8] = [
    (b"%PDF-", || message!(a_pdf)),
    (b"PARE\x15", || message!(encrypted_parquet)),
    (b"Rar!\x1a", || message!(a_rar_archive)),
    (b"7z\xbc\xaf", || message!(a_7z_archive)),
    (b"\xfd7zXZ", || message!(an_xz_archive)),
    (b"BZh91AY&", || message!(a_bzip2_archive)),
    (b"\x89PNG", || message!(a_picture)),
    (b"\xff\xd8\xff", || message!(a_picture)),
];

pub(super) enum Format {
    Workbook(Container),
    /// With the separator that its name suggests.
    Delimited(TextFile, &'static str),
    Json(TextFile, Framing),
    Xml(TextFile),
    Parquet,
}

/// How a file holds its JSON values.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Framing {
    Array,
    /// Its name says that there is one on each line.
    Lines,
    /// One object that holds them, or one on each line.
    Unknown,
}

/// Whether a file that starts so is one whose parts are not read from start to end.
pub(super) fn is_binary(magic: &[u8]) -> bool {
    binary(magic).is_some() || Compression::of(magic) != Compression::None
}

fn binary(magic: &[u8]) -> Option<Format> {
    match magic {
        [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Some(Format::Workbook(Container::Zip)),
        [0xd0, 0xcf, 0x11, 0xe0, ..] => Some(Format::Workbook(Container::Compound)),
        // A page or the footer follows, which no text starts like.
        [b'P', b'A', b'R', b'1', 0x15, ..] => Some(Format::Parquet),
        _ => None,
    }
}

pub(super) fn detect(path: &Path, name: &str, options: &ReadOptions, limits: &Limits) -> Result<Format> {
    let encoding = encoding_named(options.encoding.as_deref())?;
    if path.metadata().map_err(ReadError::Io)?.len() > limits.file_bytes {
        return Err(file_too_large(limits.file_bytes));
    }
    let magic = Compression::None.start(path, 8)?;
    if let Some(format) = binary(&magic) {
        return Ok(format);
    } else if let [9, 0 | 2 | 4, 4 | 6, 0, ..] | [9, 8, 8 | 16, 0, ..] = magic[..] {
        return Err(disguised(message!(an_old_worksheet)));
    }
    if let Some((_, what)) = FOREIGN.iter().find(|(signature, _)| magic.starts_with(signature)) {
        return Err(disguised(what()));
    }

    let name = name.to_lowercase();
    let extension =
        name.trim_end_matches(".gz").trim_end_matches(".zst").rsplit_once('.').map_or("", |(_, extension)| extension);
    let file = TextFile::new(path, Compression::of(&magic), encoding, limits)?;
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
        return Err(disguised(message!(an_xml_spreadsheet)));
    } else if is_html {
        return Err(disguised(message!(an_html_page)));
    } else if matches!(extension, "xlsx" | "xlsm" | "xlsb" | "ods") && (magic.is_empty() || start.contains('\0')) {
        return Err(ReadError::unreadable(message!(not_a_workbook, extension)));
    }
    if extension == "parquet" && magic.starts_with(b"PAR1") {
        return Ok(Format::Parquet);
    }
    Ok(match extension {
        _ if options.widths.is_some() => Format::Delimited(file, ","),
        "csv" => Format::Delimited(file, ","),
        "tsv" | "tab" => Format::Delimited(file, "\t"),
        _ if start.starts_with("[{") || start.starts_with("[[\"") || start == "[]" => {
            Format::Json(file, Framing::Array)
        }
        "json" if start.starts_with('[') => Format::Json(file, Framing::Array),
        "jsonl" | "ndjson" => Format::Json(file, Framing::Lines),
        _ if extension == "json" || start.starts_with("{\"") => Format::Json(file, Framing::Unknown),
        _ if extension == "xml" || start.starts_with("<?xml") || options.record.is_some() => Format::Xml(file),
        _ => Format::Delimited(file, ","),
    })
}

fn disguised(what: Message) -> ReadError {
    ReadError::format(message!(disguised_format, what))
}
