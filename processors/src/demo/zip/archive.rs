//! Lists and hashes an archive's files. No entry is ever held in memory or written out.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};
use sha2::{Digest, Sha256};
use waybill_messages::Message;
use waybill_sheets::problem::shorten;
use waybill_sheets::read::{ReadError, open_zip};
use zip::ZipArchive;
use zip::result::ZipError;

const MAX_FILES: usize = 1_000;
/// Files, with their folders and what macOS adds for each.
const MAX_ENTRIES: usize = 10 * MAX_FILES;
const MAX_FILE_BYTES: u64 = 10 << 20;
const MAX_TOTAL_BYTES: u64 = 200 << 20;
const UTF_8_FLAG: u16 = 1 << 11;

pub(super) struct Archive(ZipArchive<BufReader<File>>);

pub(super) struct Entry {
    pub index: usize,
    /// With `/` between its steps.
    pub path: String,
    pub is_link: bool,
}

impl Archive {
    pub fn open(path: &Path) -> Result<Self, ReadError> {
        let too_many = || refusal(message!(demo_zip_entries, max_entries = MAX_ENTRIES, max_files = MAX_FILES));
        open_zip(path, "archive", MAX_ENTRIES)?.map(Self).ok_or_else(too_many)
    }

    /// The files, each checked against the limits and its checksum.
    pub fn list(&mut self, encoding: &'static Encoding) -> Result<Vec<Entry>, ReadError> {
        if self.0.has_duplicate_names() {
            return Err(refusal(message!(demo_zip_repeated_name)));
        }
        let (mut entries, mut total) = (Vec::new(), 0);
        for index in 0..self.0.len() {
            let entry = self.0.by_index_data(index).map_err(damaged)?;
            let encoding = if entry.flags().as_u16() & UTF_8_FLAG != 0 { UTF_8 } else { encoding };
            // Decoded first, since a GBK character can end in the byte of a backslash.
            let name = encoding.decode_without_bom_handling_and_without_replacement(entry.name_raw());
            let path = name.ok_or_else(|| undecodable(encoding))?.replace('\\', "/");
            if path.ends_with('/') || path.starts_with("__MACOSX/") || path.rsplit('/').next() == Some(".DS_Store") {
                continue;
            } else if entry.encrypted() {
                return Err(refusal(message!(demo_zip_password)));
            } else if entry.size() > MAX_FILE_BYTES {
                return Err(refusal(message!(demo_zip_large_file, path = shorten(&path))));
            }
            total += entry.size();
            entries.push(Entry { index, path, is_link: entry.is_symlink() });
            if entries.len() > MAX_FILES {
                return Err(refusal(message!(demo_zip_files, max_files = MAX_FILES)));
            } else if total > MAX_TOTAL_BYTES {
                return Err(refusal(message!(demo_zip_unpacked)));
            }
        }
        entries.iter().try_for_each(|entry| self.unpack(entry.index, |_| ()))?;
        Ok(entries)
    }

    /// The SHA-256 of a file, in hex.
    pub fn hash(&mut self, index: usize) -> Result<String, ReadError> {
        let mut hash = Sha256::new();
        self.unpack(index, |block| hash.update(block))?;
        Ok(hex::encode(hash.finalize()))
    }

    /// The limits were checked on declared sizes, so it stops at the first byte beyond one.
    fn unpack(&mut self, index: usize, mut take: impl FnMut(&[u8])) -> Result<(), ReadError> {
        let mut entry = self.0.by_index(index).map_err(damaged)?;
        let (mut left, mut block) = (entry.size(), vec![0; 64 << 10]);
        loop {
            let read = entry.read(&mut block).map_err(|error| damaged(error.into()))?;
            if read == 0 {
                return Ok(());
            }
            let lying = || refusal(message!(demo_zip_damaged));
            left = left.checked_sub(read as u64).ok_or_else(lying)?;
            take(&block[..read]);
        }
    }
}

fn refusal(what: Message) -> ReadError {
    ReadError::unreadable(message!(demo_zip_refused, what))
}

fn damaged(error: ZipError) -> ReadError {
    match error {
        ZipError::CompressionMethodNotSupported(_) => refusal(message!(demo_zip_compression)),
        _ => ReadError::damaged("archive", &error),
    }
}

fn undecodable(encoding: &'static Encoding) -> ReadError {
    let name = encoding.name();
    ReadError::option("encoding", message!(demo_zip_names, name), message!(demo_zip_names_advice))
}
