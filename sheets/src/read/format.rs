//! Tells a file's format and its compression. Its first bytes count for more than its name, which is often wrong.

use std::fs::File;
use std::io;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use flate2::bufread::GzDecoder;
use waybill_messages::Message;

use super::text::{TextFile, encoding_named, file_too_large};
use super::workbook::Container;
use super::{Limits, ReadError, Result};
use crate::ReadOptions;

type Words = fn() -> Message;

/// Files that would otherwise be taken for text in the wrong encoding.
const FOREIGN: [(&[u8], Words); 8] = [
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

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Compression {
    None,
    Gzip,
    Zstd,
}

impl Compression {
    pub fn of(magic: &[u8]) -> Self {
        match magic {
            [0x1f, 0x8b, ..] => Self::Gzip,
            // The second is a frame that is skipped, with which `pzstd` starts.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Self::Zstd,
            _ => Self::None,
        }
    }

    pub fn open(self, path: &Path) -> Result<Box<dyn Read + Send>> {
        let file = File::open(path).map_err(ReadError::Io)?;
        Ok(match self {
            Self::None => Box::new(file),
            Self::Gzip => Box::new(Members(Some(GzDecoder::new(BufReader::with_capacity(64 << 10, file))))),
            Self::Zstd => Box::new(zstd::Decoder::new(file).map_err(ReadError::Io)?),
        })
    }

    /// The first bytes of the file, unpacked.
    pub fn start(self, path: &Path, bytes: u64) -> Result<Vec<u8>> {
        let mut start = Vec::new();
        self.open(path)?.take(bytes).read_to_end(&mut start).map_err(|error| self.failure(&error))?;
        Ok(start)
    }

    pub fn failure(self, error: &io::Error) -> ReadError {
        match self {
            Self::Zstd if error.to_string().contains("too much memory") => ReadError::unreadable(message!(zstd_window)),
            Self::Zstd => ReadError::damaged("zstd file", error),
            Self::Gzip => ReadError::damaged("gzip file", error),
            Self::None => ReadError::damaged("file", error),
        }
    }
}

/// All members of a gzip file. Unlike flate2's reader of them, it passes over the zeros that fill a last block.
struct Members(Option<GzDecoder<BufReader<File>>>);

impl Read for Members {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = self.0.as_mut().filter(|_| !into.is_empty()) {
            if let read @ 1.. = member.read(into)? {
                return Ok(read);
            }
            let rest = member.get_mut();
            while let zeros @ 1.. = rest.fill_buf()?.iter().take_while(|byte| **byte == 0).count() {
                rest.consume(zeros);
            }
            let has_more = !rest.fill_buf()?.is_empty();
            self.0 = self.0.take().filter(|_| has_more).map(|member| GzDecoder::new(member.into_inner()));
        }
        Ok(0)
    }
}
