//! Opens a ZIP archive in bounded memory, and takes the data file out of one that is no workbook.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use tempfile::{NamedTempFile, TempPath};
use zip::ZipArchive;
use zip::read::Config;
use zip::unstable::read::ZipIterable;

use super::error::excerpt;
use super::text::file_too_large;
use super::{EXTENSIONS, Limits, ReadError, Result};
use crate::{Notice, words};

pub(super) const MOST_PARTS: usize = 100_000;
const WORKBOOK_PARTS: [&str; 4] = ["content.xml", "_rels/.rels", "xl/workbook.xml", "xl/workbook.bin"];
const LISTED_ENTRIES: usize = 20;

/// A copy of the file that an archive holds.
pub(super) struct Unpacked {
    pub path: TempPath,
    pub name: String,
    pub warning: Option<Notice>,
}

/// Gives `None` for over `most_entries`, without loading their list. `what` is the archive's name in a message.
pub fn open_zip(path: &Path, what: &str, most_entries: usize) -> Result<Option<ZipArchive<BufReader<File>>>> {
    let mut file = BufReader::with_capacity(64 << 10, File::open(path).map_err(ReadError::Io)?);
    let damaged = |error| ReadError::damaged(what, &error as &zip::result::ZipError);
    if ZipIterable::try_new(&mut file, Config::default()).map_err(damaged)?.len() > most_entries {
        return Ok(None);
    }
    ZipArchive::new(file).map(Some).map_err(damaged)
}

/// Writers differ in the case and slashes of a workbook's part names.
pub(super) fn plain(name: &str) -> String {
    name.replace('\\', "/").trim_start_matches('/').to_ascii_lowercase()
}

/// Gives `None` if the file is a workbook, or no ZIP archive at all.
pub(super) fn unpack(path: &Path, wanted: Option<&str>, limits: &Limits) -> Result<Option<Unpacked>> {
    let mut magic = Vec::new();
    File::open(path).and_then(|file| file.take(4).read_to_end(&mut magic)).map_err(ReadError::Io)?;
    if !matches!(&magic[..], b"PK\x03\x04" | b"PK\x05\x06") {
        return Ok(None);
    }
    // Of a damaged file nobody can say which of the two it was, and most are workbooks.
    let Some(mut zip) = open_zip(path, "workbook or archive", MOST_PARTS)? else { return Ok(None) };
    let damaged = |error| ReadError::damaged("archive", &error as &zip::result::ZipError);
    let mut entries = Vec::new();
    for index in 0..zip.len() {
        let entry = zip.by_index_data(index).map_err(damaged)?;
        let name = String::from_utf8_lossy(entry.name_raw()).replace('\\', "/");
        if WORKBOOK_PARTS.contains(&&*plain(&name)) || name == "encrypted-package" {
            return Ok(None);
        } else if !name.ends_with('/') && !name.starts_with("__MACOSX/") && !base_name(&name).starts_with(['.', '~']) {
            entries.push(Entry { index, name, size: entry.size(), is_encrypted: entry.encrypted() });
        }
    }
    let entry = choose(&entries, wanted)?;
    if entry.is_encrypted {
        return Err(ReadError::password());
    } else if entry.size > limits.file_bytes {
        return Err(file_too_large(limits.file_bytes));
    }
    let mut copy = NamedTempFile::new().map_err(ReadError::Io)?;
    let mut bytes = zip.by_index(entry.index).map_err(damaged)?.take(entry.size + 1);
    if io::copy(&mut bytes, &mut copy).map_err(|error| ReadError::damaged("archive", &error))? > entry.size {
        return Err(ReadError::unreadable("the archive is damaged: a file is larger than it claims"));
    }
    let (name, others) = (excerpt(&entry.name), listed(entries.iter().filter(|other| other.index != entry.index)));
    let message =
        words!("only {name:?} was read; the archive also has {others:?}", "只读取了 {name:?}，压缩包中还有 {others:?}");
    let warning = (wanted.is_none() && !others.is_empty()).then(|| Notice::new("other_files", message));
    Ok(Some(Unpacked { path: copy.into_temp_path(), name: entry.name.clone(), warning }))
}

struct Entry {
    index: usize,
    name: String,
    size: u64,
    is_encrypted: bool,
}

fn choose<'e>(entries: &'e [Entry], wanted: Option<&str>) -> Result<&'e Entry> {
    let only = |is_it: &dyn Fn(&str) -> bool| {
        let mut found = entries.iter().filter(|entry| is_it(&entry.name));
        found.next().filter(|_| found.next().is_none())
    };
    let is_data = |name: &str| {
        let name = base_name(name).to_lowercase();
        let is_note = ["readme", "license", "licence"].iter().any(|note| name.starts_with(note));
        !is_note && name.rsplit_once('.').is_some_and(|(_, extension)| EXTENSIONS.contains(&extension))
    };
    let chosen = match wanted {
        Some(wanted) => only(&|name| name == wanted).or_else(|| only(&|name| base_name(name) == wanted)),
        None => only(&is_data).or_else(|| only(&|_| true)),
    };
    chosen.ok_or_else(|| {
        let names = listed(entries.iter());
        let message = match wanted {
            _ if names.is_empty() => return ReadError::format(words!("the ZIP archive is empty", "ZIP 压缩包是空的")),
            Some(wanted) => {
                words!(
                    "the ZIP archive has no file {wanted:?}, but {names:?}",
                    "ZIP 压缩包中没有 {wanted:?}，只有 {names:?}"
                )
            }
            None => words!("the ZIP archive has several files: {names:?}", "ZIP 压缩包中有多个文件：{names:?}"),
        };
        ReadError::option("entry", message, words!("name one with --entry", "请用 --entry 指定其中之一"))
    })
}

fn base_name(name: &str) -> &str {
    name.rsplit('/').next().unwrap_or(name)
}

fn listed<'e>(entries: impl Iterator<Item = &'e Entry>) -> Vec<String> {
    entries.take(LISTED_ENTRIES).map(|entry| excerpt(&entry.name)).collect()
}
