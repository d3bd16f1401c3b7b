//! Takes the data file out of an archive.

mod tar;
mod zip;

use std::io::{self, Read};
use std::path::Path;

use tempfile::{NamedTempFile, TempPath};
use waybill_messages::Diagnostic;

pub use self::zip::open_zip;
pub(super) use self::zip::plain;
use super::error::excerpt;
use super::format::{Compression, is_binary};
use super::text::file_too_large;
use super::{EXTENSIONS, Limits, ReadError, Result};

pub(super) const MOST_PARTS: usize = 100_000;
const MOST_LAYERS: usize = 3;
const LISTED_ENTRIES: usize = 20;

/// A copy of the file that an archive holds.
pub(super) struct Unpacked {
    pub path: TempPath,
    pub name: String,
    pub warning: Option<Diagnostic>,
}

/// Gives `None` if the file can be read as it is.
pub(super) fn unpack(path: &Path, name: &str, mut wanted: Option<&str>, limits: &Limits) -> Result<Option<Unpacked>> {
    let mut unpacked: Option<Unpacked> = None;
    for _ in 0..=MOST_LAYERS {
        let (path, name) = unpacked.as_ref().map_or((path, name), |file| (&file.path, &file.name));
        let packed = Compression::of(&Compression::None.start(path, 4)?);
        let start = packed.start(path, tar::BLOCK as u64)?;
        let inner = match (packed, &start[..]) {
            _ if tar::is_header(&start) => Some(tar::unpack(path, packed, wanted.take(), limits)?),
            (Compression::None, [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..]) => {
                zip::unpack(path, wanted.take(), limits)?
            }
            (Compression::None, _) => None,
            // Only text is read while it is unpacked.
            _ if is_binary(&start) => Some(decompress(path, name, packed, limits)?),
            _ => None,
        };
        let Some(inner) = inner else { return Ok(unpacked) };
        unpacked = Some(Unpacked { warning: unpacked.and_then(|outer| outer.warning).or(inner.warning), ..inner });
    }
    Err(ReadError::unreadable(message!(packed_too_often, most_layers = MOST_LAYERS)))
}

fn decompress(path: &Path, name: &str, packed: Compression, limits: &Limits) -> Result<Unpacked> {
    let mut copy = NamedTempFile::new().map_err(ReadError::Io)?;
    let mut bytes = packed.open(path)?.take(limits.file_bytes.saturating_add(1));
    if io::copy(&mut bytes, &mut copy).map_err(|error| packed.failure(&error))? > limits.file_bytes {
        return Err(file_too_large(limits.file_bytes));
    }
    Ok(Unpacked { path: copy.into_temp_path(), name: name.to_owned(), warning: None })
}

struct Entry {
    index: usize,
    name: String,
    size: u64,
}

impl Entry {
    /// `None` for a folder, and for what a system hides.
    fn new(index: usize, name: String, size: u64) -> Option<Self> {
        let is_hidden = name.starts_with("__MACOSX/") || base_name(&name).starts_with(['.', '~']);
        (!name.ends_with('/') && !is_hidden).then_some(Self { index, name, size })
    }

    fn copy(&self, bytes: impl Read, warning: Option<Diagnostic>) -> Result<Unpacked> {
        let mut copy = NamedTempFile::new().map_err(ReadError::Io)?;
        let copied = io::copy(&mut bytes.take(self.size.saturating_add(1)), &mut copy);
        let copied = copied.map_err(|error| ReadError::damaged("archive", &error))?;
        if copied != self.size {
            let is_larger = copied > self.size;
            return Err(ReadError::unreadable(if is_larger {
                message!(archive_file_larger)
            } else {
                message!(archive_file_smaller)
            }));
        }
        Ok(Unpacked { path: copy.into_temp_path(), name: self.name.clone(), warning })
    }
}

/// The entry to read, with a warning about the others.
fn choose<'e>(entries: &'e [Entry], wanted: Option<&str>, limits: &Limits) -> Result<(&'e Entry, Option<Diagnostic>)> {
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
    let entry = chosen.ok_or_else(|| no_choice(entries, wanted))?;
    if entry.size > limits.file_bytes {
        return Err(file_too_large(limits.file_bytes));
    }
    let (name, others) = (excerpt(&entry.name), listed(entries.iter().filter(|other| other.index != entry.index)));
    let message = message!(other_files, name = quoted(&name), others = quoted(&others));
    Ok((entry, (wanted.is_none() && !others.is_empty()).then(|| Diagnostic::new("other_files", message))))
}

fn no_choice(entries: &[Entry], wanted: Option<&str>) -> ReadError {
    let names = listed(entries.iter());
    let message = match wanted {
        _ if names.is_empty() => return ReadError::format(message!(archive_empty)),
        Some(wanted) => {
            message!(archive_lacks_entry, wanted = quoted(&wanted), names = quoted(&names))
        }
        None => message!(archive_has_several, names = quoted(&names)),
    };
    ReadError::option("entry", message, message!(entry_advice))
}

fn base_name(name: &str) -> &str {
    name.rsplit('/').next().unwrap_or(name)
}

fn listed<'e>(entries: impl Iterator<Item = &'e Entry>) -> Vec<String> {
    entries.take(LISTED_ENTRIES).map(|entry| excerpt(&entry.name)).collect()
}
