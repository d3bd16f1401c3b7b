//! Sorts items by their ranks. Their data waits on disk.

use std::cmp::Reverse;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;

use bytes::Bytes;
use waybill_api::engine::Spooled;
use waybill_ledger::Place;

use super::wave::{Wave, is_one_rank};

pub(super) struct ByRank {
    /// Once sorted, the next one is the last.
    entries: Vec<Entry>,
    /// Each item's key and payload.
    data: File,
    length: u64,
}

struct Entry {
    rank: u32,
    place: Place,
    no: i64,
    offset: u64,
    key_bytes: u32,
    payload_bytes: u32,
}

impl ByRank {
    pub fn new() -> io::Result<Self> {
        Ok(Self { entries: Vec::new(), data: tempfile::tempfile()?, length: 0 })
    }

    pub fn add(&mut self, wave: Wave) -> io::Result<()> {
        let mut bytes = Vec::new();
        for (place, Spooled { no, key, rank, payload }) in wave.places.into_iter().zip(wave.items) {
            let (offset, key_bytes, payload_bytes) =
                (self.length + bytes.len() as u64, key.len() as u32, payload.len() as u32);
            self.entries.push(Entry { rank, place, no, offset, key_bytes, payload_bytes });
            bytes.extend_from_slice(key.as_bytes());
            bytes.extend_from_slice(&payload);
        }
        self.length += bytes.len() as u64;
        self.data.write_all(&bytes)
    }

    pub fn sort(&mut self) {
        self.entries.sort_unstable_by_key(|entry| Reverse((entry.rank, entry.no)));
    }

    /// So many items, or more where that keeps a rank together.
    pub fn take(&mut self, count: usize) -> io::Result<Option<Wave>> {
        let mut wave = Wave::default();
        let belongs = |entry: &Entry, items: &[Spooled]| {
            items.len() < count || items.last().is_some_and(|last| is_one_rank(last.rank, entry.rank))
        };
        while let Some(entry) = self.entries.pop_if(|entry| belongs(entry, &wave.items)) {
            let mut bytes = vec![0; entry.key_bytes as usize + entry.payload_bytes as usize];
            self.data.read_exact_at(&mut bytes, entry.offset)?;
            let mut payload = Bytes::from(bytes);
            let key = String::from_utf8_lossy(&payload.split_to(entry.key_bytes as usize)).into_owned();
            wave.places.push(entry.place);
            wave.items.push(Spooled { no: entry.no, key, rank: entry.rank, payload });
        }
        Ok(Some(wave).filter(|wave| !wave.items.is_empty()))
    }
}
