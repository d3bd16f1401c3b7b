//! tar archives, which may be compressed.

use std::io::{self, Read};
use std::path::Path;

use tar::{Archive, EntryType, Header, PaxExtensions};

use super::{Entry, MOST_PARTS, Unpacked, choose};
use crate::read::format::Compression;
use crate::read::text::file_too_large;
use crate::read::{Limits, ReadError, Result};

pub(super) const BLOCK: usize = 512;
const LONGEST_EXTENSION: u64 = 64 << 10;
/// What the headers and the files beside the data file may add to its limit.
const SPARE_BYTES: u64 = 64 << 20;

/// By its checksum, since the oldest archives have no signature.
pub(super) fn is_header(block: &[u8]) -> bool {
    block.len() == BLOCK && {
        let header = Header::from_byte_slice(block);
        let mut summed = header.clone();
        summed.set_cksum();
        header.cksum().is_ok_and(|stated| summed.cksum().is_ok_and(|sum| sum == stated))
    }
}

pub(super) fn unpack(path: &Path, packed: Compression, wanted: Option<&str>, limits: &Limits) -> Result<Unpacked> {
    let damaged = |error: io::Error| ReadError::damaged("archive", &error);
    let mut archive = Archive::new(packed.open(path)?.take(limits.file_bytes.saturating_add(SPARE_BYTES)));
    let entries = list(&mut archive);
    // A checksum comes at the very end.
    let mut rest = archive.into_inner();
    let ended = io::copy(&mut rest, &mut io::sink());
    if rest.limit() == 0 {
        return Err(file_too_large(limits.file_bytes));
    }
    let entries = entries.and_then(|entries| ended.map(|_| entries)).map_err(damaged)?;
    if entries.len() > MOST_PARTS {
        return Err(ReadError::unreadable(message!(archive_too_many_files, most_parts = MOST_PARTS)));
    }
    let (entry, warning) = choose(&entries, wanted, limits)?;
    let mut archive = Archive::new(packed.open(path)?);
    let found = archive.entries().map_err(damaged)?.raw(true).nth(entry.index);
    entry.copy(found.unwrap_or(Err(io::ErrorKind::UnexpectedEof.into())).map_err(damaged)?, warning)
}

/// Long names are read here, since the library would hold one of any length.
fn list(archive: &mut Archive<impl Read>) -> io::Result<Vec<Entry>> {
    let (mut entries, mut long_name) = (Vec::new(), None);
    for (index, entry) in archive.entries()?.raw(true).enumerate() {
        let entry = entry?;
        match entry.header().entry_type() {
            kind @ (EntryType::GNULongName | EntryType::XHeader) => {
                let mut bytes = Vec::new();
                entry.take(LONGEST_EXTENSION).read_to_end(&mut bytes)?;
                let mut extensions = PaxExtensions::new(&bytes).map_while(io::Result::ok);
                let path = extensions.find(|it| it.key_bytes() == b"path").map(|it| it.value_bytes());
                let name = if kind == EntryType::XHeader { path } else { bytes.split(|byte| *byte == 0).next() };
                long_name = name.map(|name| name[name.len().saturating_sub(1024)..].to_vec());
            }
            EntryType::Regular | EntryType::Continuous => {
                let name = long_name.take().unwrap_or_else(|| entry.header().path_bytes().into());
                let name = String::from_utf8_lossy(&name).trim_start_matches("./").to_owned();
                entries.extend(Entry::new(index, name, entry.size()));
            }
            _ => long_name = None,
        }
        if entries.len() > MOST_PARTS {
            break;
        }
    }
    Ok(entries)
}
