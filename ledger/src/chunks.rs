//! The precheck's verdicts, packed into chunks.

use std::ops::Range;

use waybill_api::engine::{Notes, RawItem};
use waybill_api::{Outcome, TaskId};

use crate::text::{MESSAGE_CHARS, NAME_CHARS, array_literal, clip, jsonb};
use crate::{Attempt, Error, Ledger, Result};

/// The location of an item that [is missing](RawItem::is_missing).
pub const NOT_IN_THE_FILE: &str = "not in the file";
pub(crate) const PENDING: u8 = b'.';
/// The mark of an item that failed the precheck.
pub(crate) const REJECTED: u8 = b'x';
/// The mark of one that failed afterwards.
pub(crate) const FAILED: u8 = b'e';

/// Where a run of chunks is spooled.
#[derive(Clone, Debug)]
pub struct SegmentRef {
    pub chunks: Range<i32>,
    pub digest: String,
}

/// Where an item's mark is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub chunk_no: i32,
    /// From 0.
    pub position: u8,
}

/// Which items of a chunk are still pending.
#[derive(Clone, Debug)]
pub struct ChunkState {
    pub chunk_no: i32,
    pub(crate) marks: Vec<u8>,
    pub(crate) result_type: Option<String>,
}

impl ChunkState {
    /// The places of the pending items.
    pub fn pending(&self) -> impl Iterator<Item = Place> + '_ {
        let pending = (0..=u8::MAX).zip(&self.marks).filter(|(_, mark)| **mark == PENDING);
        pending.map(|(position, _)| Place { chunk_no: self.chunk_no, position })
    }
}

impl Ledger {
    /// Appends chunks, whose segment is already in the store. Of two attempts with the same `first_chunk`, one wins.
    pub async fn append_chunks(
        &self,
        attempt: &Attempt,
        first_chunk: i32,
        chunks: &[Vec<RawItem>],
        segment_digest: Option<&str>,
        plan: Option<&str>,
    ) -> Result<()> {
        let each = |column: &dyn Fn(&[RawItem]) -> Option<String>| -> Vec<Option<String>> {
            self.escaped(chunks.iter().map(|items| column(items)).collect())
        };
        let has_notes = chunks.iter().flatten().any(RawItem::has_notes);
        let noted = |column: &dyn Fn(&[RawItem]) -> Option<String>| each(&|items| column(has_notes.then_some(items)?));
        let texts = |field: fn(&Notes) -> &Option<String>, max_chars| {
            noted(&|items| {
                array_literal(items.iter().map(|item| field(item.notes()).as_ref().map(|text| clip(text, max_chars))))
            })
        };
        let passed = |wanted: fn(Outcome) -> bool| -> Vec<i16> {
            let count = |items: &Vec<RawItem>| items.iter().filter(|i| !i.has_failed() && wanted(i.expected)).count();
            chunks.iter().map(|items| count(items) as i16).collect()
        };
        let query = sqlx::query(include_str!("sql/append_chunks.sql"))
            .bind(attempt.id.task)
            .bind(attempt.id.execution)
            .bind(first_chunk)
            .bind(segment_digest)
            .bind(self.escaped(plan.map(std::borrow::Cow::from)))
            .bind(chunks.iter().map(|items| items.first().map(|item| item.no)).collect::<Vec<_>>())
            .bind(each(&|items| array_literal(items.iter().map(|item| Some(&item.key)))))
            .bind(each(&item_numbers))
            .bind(texts(|notes| &notes.name, NAME_CHARS))
            .bind(texts(|notes| &notes.location, NAME_CHARS))
            .bind(texts(|notes| &notes.display, MESSAGE_CHARS))
            .bind(texts(|notes| &notes.message, MESSAGE_CHARS))
            .bind(noted(&|items| array_literal(items.iter().map(problems))))
            .bind(each(&|items| Some(items.iter().map(|item| if item.has_failed() { 'x' } else { '.' }).collect())))
            .bind(passed(|_| true))
            .bind(passed(|expected| expected == Outcome::Updated))
            .bind(passed(|expected| matches!(expected, Outcome::Unchanged | Outcome::Filtered)))
            .bind(chunks.iter().flatten().any(|item| item.rank > 0))
            .bind(passed(|expected| expected == Outcome::Deleted))
            .bind(noted(&|items| array_literal(items.iter().map(rows))));
        let mut tx = self.begin_fenced(attempt).await?;
        if query.execute(&mut *tx).await?.rows_affected() != 1 {
            return Err(Error::Overtaken);
        }
        Ok(tx.commit().await?)
    }

    /// The numbers and keys of the items in these chunks, in order.
    pub async fn stored_items(&self, task: TaskId, chunks: Range<i32>) -> Result<Vec<(i64, String)>> {
        let sql = "SELECT coalesce(item_nos[n], first_item + n - 1), key
                   FROM waybill.sys_chunk_arrays, unnest(keys) WITH ORDINALITY AS item (key, n)
                   WHERE task_id = $1 AND chunk_no >= $2 AND chunk_no < $3 ORDER BY chunk_no, n";
        let items = sqlx::query_as(sql).bind(task).bind(chunks.start).bind(chunks.end);
        Ok(self.restored(items.fetch_all(&mut *self.db().await?).await?))
    }

    /// The first chunk that may hold an item of this number or a higher one.
    pub async fn chunk_from(&self, task: TaskId, item_no: i64) -> Result<i32> {
        let sql = "SELECT coalesce(max(chunk_no), 0) FROM waybill.sys_chunk WHERE task_id = $1 AND first_item <= $2";
        Ok(sqlx::query_scalar(sql).bind(task).bind(item_no).fetch_one(&mut *self.db().await?).await?)
    }

    /// The chunks from the first to the last that has a pending item.
    pub async fn pending_span(&self, task: TaskId) -> Result<Option<Range<i32>>> {
        let sql = "SELECT min(chunk_no), max(chunk_no) FROM waybill.sys_chunk_state WHERE task_id = $1 AND pending > 0";
        let (first, last): (Option<i32>, Option<i32>) =
            sqlx::query_as(sql).bind(task).fetch_one(&mut *self.db().await?).await?;
        Ok(first.zip(last).map(|(first, last)| first..last + 1))
    }

    /// The segment that holds this chunk.
    pub async fn segment_of(&self, task: TaskId, chunk: i32) -> Result<SegmentRef> {
        let sql = "SELECT first_chunk, end_chunk, digest FROM waybill.sys_segment
                   WHERE task_id = $1 AND end_chunk > $2 ORDER BY end_chunk LIMIT 1";
        let found = sqlx::query_as(sql).bind(task).bind(chunk).fetch_optional(&mut *self.db().await?).await?;
        let (first, end, digest) = found.ok_or_else(|| Error::Damaged(message!(spool_missing)))?;
        Ok(SegmentRef { chunks: first..end, digest })
    }

    /// Those of these chunks that have a pending item, in order.
    pub async fn pending_chunks(&self, task: TaskId, chunks: Range<i32>) -> Result<Vec<ChunkState>> {
        let sql = "SELECT chunk_no, marks, result_type FROM waybill.sys_chunk_state
                   WHERE task_id = $1 AND chunk_no >= $2 AND chunk_no < $3 AND pending > 0 ORDER BY chunk_no";
        let rows: Vec<(i32, String, Option<String>)> = sqlx::query_as(sql)
            .bind(task)
            .bind(chunks.start)
            .bind(chunks.end)
            .fetch_all(&mut *self.db().await?)
            .await?;
        let state =
            |(chunk_no, marks, result_type): (_, String, _)| ChunkState { chunk_no, marks: marks.into(), result_type };
        Ok(self.restored(rows).into_iter().map(state).collect())
    }
}

fn item_numbers(items: &[RawItem]) -> Option<String> {
    let consecutive = items.last()?.no - items.first()?.no == items.len() as i64 - 1;
    if consecutive { None } else { array_literal(items.iter().map(|item| Some(item.no.to_string()))) }
}

/// As the literal of an array of pairs.
fn rows(item: &RawItem) -> Option<String> {
    let rows = Some(&item.notes().rows).filter(|rows| !rows.is_empty())?;
    let runs: Vec<String> = rows.iter().map(|[first, last]| format!("{{{first},{last}}}")).collect();
    Some(format!("{{{}}}", runs.join(",")))
}

fn problems(item: &RawItem) -> Option<String> {
    (!item.notes().problems.is_empty()).then(|| jsonb(&item.notes().problems).to_string())
}
