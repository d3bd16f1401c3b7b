//! What undoable tasks keep of their items. The records of neighbouring items are compressed together, which spares
//! PostgreSQL most of its work on them.

use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use sqlx::Row;
use sqlx::postgres::PgRow;
use waybill_api::TaskId;

use crate::{Error, Ledger, Record, Result};

const BYTES_A_READ: i64 = 4 << 20;

/// What a task kept of one item.
#[derive(Clone, Debug)]
pub struct UndoRecord {
    pub item_no: i64,
    pub key: String,
    pub record: Vec<u8>,
}

/// The records of a run of items, each after its length. An item with none has an empty one.
#[derive(Debug, Default)]
pub(crate) struct Unpacked {
    bytes: Vec<u8>,
    count: usize,
}

impl Unpacked {
    /// Adds the record of the item at this place of the run, after those so far.
    pub fn put(&mut self, place: usize, record: &[u8]) {
        self.bytes.extend(std::iter::repeat_n(0, size_of::<u32>() * (place - self.count)));
        self.bytes.extend_from_slice(&(record.len() as u32).to_le_bytes());
        self.bytes.extend_from_slice(record);
        self.count = place + 1;
    }

    pub fn size(&self) -> i32 {
        self.bytes.len() as i32
    }

    pub fn pack(&self) -> Vec<u8> {
        lz4_flex::compress(&self.bytes)
    }
}

/// A row of `sys_undo`, of this release or of an earlier one.
pub(crate) struct Packed {
    records: Option<Vec<Option<Vec<u8>>>>,
    packed: Option<Vec<u8>>,
    unpacked_bytes: Option<i32>,
}

impl Packed {
    pub fn of(row: &PgRow) -> sqlx::Result<Self> {
        let (records, packed) = (row.try_get("records")?, row.try_get("packed")?);
        Ok(Self { records, packed, unpacked_bytes: row.try_get("unpacked_bytes")? })
    }

    /// A record for each item of its run.
    pub fn unpack(self) -> Result<Vec<Option<Vec<u8>>>> {
        let Some((packed, size)) = self.packed.zip(self.unpacked_bytes) else {
            return Ok(self.records.unwrap_or_default());
        };
        let damaged = || Error::Damaged(message!(undo_damaged));
        let bytes = lz4_flex::decompress(&packed, size.unsigned_abs() as usize).map_err(|_| damaged())?;
        let (mut rest, mut records) = (&bytes[..], Vec::new());
        while let Some((length, after)) = rest.split_first_chunk() {
            let record;
            (record, rest) = after.split_at_checked(u32::from_le_bytes(*length) as usize).ok_or_else(damaged)?;
            records.push((!record.is_empty()).then(|| record.to_vec()));
        }
        Ok(records)
    }
}

impl Ledger {
    /// What the undos that were created after this task, and wrote to its target, have kept. Oldest undo first.
    pub fn later_undo_records(&self, task: &Record) -> BoxStream<'static, Result<UndoRecord>> {
        let (ledger, id, target) = (self.clone(), task.id, self.escaped(task.target.clone()));
        let read = async move {
            let sql = "SELECT id FROM waybill.sys_task
                       WHERE id > $1 AND target = $2 AND input_mode = 'receipts' AND updated > 0 ORDER BY id";
            let undos: Vec<TaskId> =
                sqlx::query_scalar(sql).bind(id).bind(target).fetch_all(&mut *ledger.db().await?).await?;
            Ok::<_, Error>(stream::iter(undos).flat_map(move |undo| ledger.undo_records(undo)))
        };
        stream::once(read).try_flatten().boxed()
    }

    /// What an undoable task kept, last item first.
    pub fn undo_records(&self, id: TaskId) -> BoxStream<'static, Result<UndoRecord>> {
        let ledger = self.clone();
        // Each read takes the rows of `sys_undo` before a chunk and position, up to so many bytes.
        let read = move |before: (i32, i32)| {
            let ledger = ledger.clone();
            async move {
                let query = sqlx::query(include_str!("sql/undo_records.sql")).bind(id);
                let query = query.bind(before.0).bind(before.1).bind(BYTES_A_READ);
                let (mut next, mut records) = (None, Vec::new());
                for run in query.fetch_all(&mut *ledger.db().await?).await? {
                    next = Some((run.try_get("chunk_no")?, run.try_get("position")?));
                    let (item_nos, keys): (Vec<i64>, Vec<String>) = (run.try_get("item_nos")?, run.try_get("keys")?);
                    let items = item_nos.into_iter().zip(ledger.restored(keys)).zip(Packed::of(&run)?.unpack()?).rev();
                    let kept =
                        |((item_no, key), record): (_, Option<_>)| Some(UndoRecord { item_no, key, record: record? });
                    records.extend(items.filter_map(kept));
                }
                Ok::<_, Error>(next.map(|next| (stream::iter(records).map(Ok), next)))
            }
        };
        stream::try_unfold((i32::MAX, 0), read).try_flatten().boxed()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_come_back_at_their_places_unless_they_are_damaged() {
        let mut run = Unpacked::default();
        run.put(1, b"one");
        run.put(4, &[0; 300]);
        let packed = |packed| Packed { records: None, packed: Some(packed), unpacked_bytes: Some(run.size()) };
        let records = [None, Some(b"one".to_vec()), None, None, Some(vec![0; 300])];
        assert_eq!(packed(run.pack()).unpack().unwrap(), records);
        assert!(matches!(packed(run.pack()[..9].to_vec()).unpack(), Err(Error::Damaged(_))));
    }
}
