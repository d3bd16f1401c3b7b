//! A task's pending items in the order of their ranks, which is not the spool's. Their data waits on disk.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use bytes::Bytes;
use waybill_api::TaskId;
use waybill_api::engine::Spooled;
use waybill_ledger::{Error as LedgerError, Marks, Place};

use super::pending::{Pending, Placed};
use crate::engine::Engine;
use crate::failure::WorkResult;

pub(super) struct Ranked {
    entries: std::iter::Peekable<std::vec::IntoIter<Entry>>,
    /// Each item's key and payload.
    data: File,
}

struct Entry {
    rank: u32,
    place: Place,
    no: i64,
    offset: u64,
    key_bytes: u32,
    payload_bytes: u32,
}

impl Ranked {
    pub async fn read(engine: &Engine, task: TaskId, mut chunks: Range<i32>) -> WorkResult<(Self, Marks)> {
        let mut data = BufWriter::new(tempfile::tempfile().map_err(LedgerError::Io)?);
        let (mut entries, mut marks, mut offset) = (Vec::new(), Marks::new(), 0);
        while !chunks.is_empty() {
            let mut pending = Pending::read(engine, task, chunks.clone()).await?;
            while let Some((chunk, Placed { places, items })) = pending.next_chunks(1)? {
                marks.extend(chunk);
                for (place, Spooled { no, key, rank, payload }) in places.into_iter().zip(items) {
                    data.write_all(key.as_bytes()).and_then(|()| data.write_all(&payload)).map_err(LedgerError::Io)?;
                    let (key_bytes, payload_bytes) = (key.len() as u32, payload.len() as u32);
                    entries.push(Entry { rank, place, no, offset, key_bytes, payload_bytes });
                    offset += u64::from(key_bytes) + u64::from(payload_bytes);
                }
            }
            chunks.start = pending.end;
        }
        entries.sort_unstable_by_key(|entry| (entry.rank, entry.no));
        let data = data.into_inner().map_err(|error| LedgerError::Io(error.into()))?;
        Ok((Self { entries: entries.into_iter().peekable(), data }, marks))
    }

    /// So many items, or more where that keeps a rank together.
    pub fn next_batch(&mut self, size: usize) -> WorkResult<Option<Placed>> {
        let mut batch = Placed::default();
        let belongs = |entry: &Entry, items: &[Spooled]| {
            items.len() < size || items.last().is_some_and(|last| last.rank > 0 && last.rank == entry.rank)
        };
        while let Some(entry) = self.entries.next_if(|entry| belongs(entry, &batch.items)) {
            let mut bytes = vec![0; entry.key_bytes as usize + entry.payload_bytes as usize];
            self.data.read_exact_at(&mut bytes, entry.offset).map_err(LedgerError::Io)?;
            let mut payload = Bytes::from(bytes);
            let key = String::from_utf8_lossy(&payload.split_to(entry.key_bytes as usize)).into_owned();
            batch.places.push(entry.place);
            batch.items.push(Spooled { no: entry.no, key, rank: entry.rank, payload });
        }
        Ok(Some(batch).filter(|batch| !batch.items.is_empty()))
    }
}
