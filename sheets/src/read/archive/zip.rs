//! ZIP archives, opened in bounded memory.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use zip::ZipArchive;
use zip::read::Config;
use zip::result::ZipError;
use zip::unstable::read::ZipIterable;

use super::{Entry, MOST_PARTS, Unpacked, choose};
use crate::read::{Limits, ReadError, Result};

const WORKBOOK_PARTS: [&str; 4] = ["content.xml", "_rels/.rels", "xl/workbook.xml", "xl/workbook.bin"];

/// Gives `None` for over `most_entries`, without loading their list. `what` is the archive's name in a message.
pub fn open_zip(path: &Path, what: &str, most_entries: usize) -> Result<Option<ZipArchive<BufReader<File>>>> {
    let mut file = BufReader::with_capacity(64 << 10, File::open(path).map_err(ReadError::Io)?);
    let damaged = |error: ZipError| ReadError::damaged(what, &error);
    if ZipIterable::try_new(&mut file, Config::default()).map_err(damaged)?.len() > most_entries {
        return Ok(None);
    }
    ZipArchive::new(file).map(Some).map_err(damaged)
}

/// Writers differ in the case and slashes of a workbook's part names.
pub(in crate::read) fn plain(name: &str) -> String {
    name.replace('\\', "/").trim_start_matches('/').to_ascii_lowercase()
}

/// Gives `None` if the file is a workbook.
pub(super) fn unpack(path: &Path, wanted: Option<&str>, limits: &Limits) -> Result<Option<Unpacked>> {
    // Of a damaged file nobody can say which of the two it was, and most are workbooks.
    let Some(mut zip) = open_zip(path, "workbook or archive", MOST_PARTS)? else { return Ok(None) };
    let failure = |error: ZipError| match error {
        ZipError::UnsupportedArchive(_) | ZipError::CompressionMethodNotSupported(_) => {
            ReadError::unreadable(message!(zip_method))
        }
        error => ReadError::damaged("archive", &error),
    };
    let mut entries = Vec::new();
    for index in 0..zip.len() {
        let entry = zip.by_index_data(index).map_err(failure)?;
        let name = String::from_utf8_lossy(entry.name_raw()).replace('\\', "/");
        if WORKBOOK_PARTS.contains(&&*plain(&name)) || name == "encrypted-package" {
            return Ok(None);
        }
        entries.extend(Entry::new(index, name, entry.size()));
    }
    let (entry, warning) = choose(&entries, wanted, limits)?;
    if zip.by_index_data(entry.index).map_err(failure)?.encrypted() {
        return Err(ReadError::password());
    }
    entry.copy(zip.by_index(entry.index).map_err(failure)?, warning).map(Some)
}
