//! The exactly-once gate: receipts that commit with the processor's writes, and the counts that follow from them.

use serde_json::{Map, Value};
use sqlx::PgConnection;
use waybill_api::engine::{Failure, Spooled};
use waybill_api::{Done, Outcome};

use crate::text::{MESSAGE_CHARS, NAME_CHARS, clip, jsonb};
use crate::{Attempt, ChunkState, ExecutionId, Ledger, Result};

/// What one transaction records for some pending items of a chunk.
#[derive(Debug, Default)]
pub struct Receipts {
    first: usize,
    marks: Vec<u8>,
    keyed_type: Option<String>,
    counts: [i32; 6],
    failure: Option<(String, Value)>,
    result_types: Vec<Option<String>>,
    result_ids: Vec<Option<String>>,
    undo: Vec<Option<Vec<u8>>>,
    context: Option<Value>,
}

impl Receipts {
    /// Receipts for the `items` at these ascending `positions`, as far as there are `results`.
    pub fn succeeded(chunk: &ChunkState, positions: &[usize], items: &[Spooled], results: Vec<Done>) -> Self {
        let mut receipts = Self::covering(chunk, &positions[..results.len().min(positions.len())]);
        for ((position, item), done) in positions.iter().zip(items).zip(results) {
            let index = position - receipts.first;
            let (mark, count) = match done.outcome {
                Outcome::Updated => (b'u', 1),
                Outcome::Unchanged => (b'n', 2),
                Outcome::Filtered => (b'f', 3),
                _ => (b'i', 0),
            };
            receipts.marks[index] = mark;
            receipts.counts[count] += 1;
            if let Some((result_type, id)) = done.result {
                let result_type = clip(&result_type, NAME_CHARS);
                if id == item.key && *receipts.keyed_type.get_or_insert_with(|| result_type.to_string()) == result_type
                {
                    receipts.marks[index] = mark.to_ascii_uppercase();
                } else {
                    put(&mut receipts.result_types, index, result_type.into_owned());
                    put(&mut receipts.result_ids, index, clip(&id, MESSAGE_CHARS).into_owned());
                }
            }
            if let Some(record) = done.undo {
                put(&mut receipts.undo, index, record);
            }
        }
        let first_type = receipts.result_types.iter().flatten().next();
        if receipts.result_types.iter().flatten().all(|result_type| Some(result_type) == first_type) {
            receipts.result_types = first_type.cloned().map(Some).into_iter().collect();
        }
        receipts
    }

    pub fn failed(chunk: &ChunkState, position: usize, failure: &Failure) -> Self {
        let mut receipts = Self::covering(chunk, &[position]);
        receipts.marks.fill(b'e');
        receipts.counts[if failure.in_transform { 4 } else { 5 }] = 1;
        receipts.failure = Some((clip(&failure.message, MESSAGE_CHARS).into_owned(), jsonb(&failure.problems)));
        receipts
    }

    #[must_use]
    pub fn with_context(mut self, context: Option<&Map<String, Value>>) -> Self {
        self.context = context.map(jsonb);
        self
    }

    fn covering(chunk: &ChunkState, positions: &[usize]) -> Self {
        let span = positions.first().zip(positions.last()).map_or(0..0, |(first, last)| *first..last + 1);
        let keyed_type = chunk.result_type.clone();
        Self { first: span.start, marks: chunk.marks[span].to_vec(), keyed_type, ..Self::default() }
    }

    /// Writes the receipts, or fails with [`Overtaken`](crate::Error::Overtaken) unless all the items are pending.
    pub async fn write(&self, tx: &mut PgConnection, attempt: &Attempt, chunk: &ChunkState) -> Result<()> {
        let before = &chunk.marks[self.first..][..self.marks.len()];
        sqlx::query("SELECT waybill.settle($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16)")
            .bind(attempt.id.task)
            .bind(attempt.id.execution)
            .bind(attempt.lane)
            .bind(attempt.label(chunk.chunk_no))
            .bind(chunk.chunk_no)
            .bind(self.first as i32 + 1)
            .bind(String::from_utf8_lossy(before))
            .bind(String::from_utf8_lossy(&self.marks))
            .bind(&self.keyed_type)
            .bind(self.counts)
            .bind(self.failure.as_ref().map(|(message, _)| message))
            .bind(self.failure.as_ref().map(|(_, problems)| problems))
            .bind(unless_empty(&self.result_types))
            .bind(unless_empty(&self.result_ids))
            .bind(unless_empty(&self.undo))
            .bind(&self.context)
            .execute(tx)
            .await?;
        Ok(())
    }

    /// Brings the caller's copy of the chunk up to date after the commit.
    pub fn apply(&self, chunk: &mut ChunkState) {
        chunk.marks[self.first..][..self.marks.len()].copy_from_slice(&self.marks);
        chunk.result_type.clone_from(&self.keyed_type);
    }
}

fn put<T: Clone>(list: &mut Vec<Option<T>>, index: usize, value: T) {
    list.resize(index, None);
    list.push(Some(value));
}

fn unless_empty<T>(list: &[T]) -> Option<&[T]> {
    (!list.is_empty()).then_some(list)
}

impl Ledger {
    /// Makes the row that the attempt's batches count in.
    pub async fn open_lane(&self, attempt: &Attempt) -> Result<()> {
        let mut tx = self.begin_fenced(attempt).await?;
        // Looking first avoids a wait for the transaction of a frozen predecessor.
        let sql = "INSERT INTO waybill.sys_lane (task_id, execution, lane) SELECT $1, $2, $3
                   WHERE NOT EXISTS (SELECT FROM waybill.sys_lane WHERE (task_id, execution, lane) = ($1, $2, $3))
                   ON CONFLICT DO NOTHING";
        sqlx::query(sql).bind(attempt.id.task).bind(attempt.id.execution).bind(attempt.lane).execute(&mut *tx).await?;
        Ok(tx.commit().await?)
    }

    pub async fn count_rollbacks(&self, attempt: &Attempt, rollbacks: i64) -> Result<()> {
        let sql = "UPDATE waybill.sys_lane l SET rollbacks = rollbacks + $4 FROM waybill.sys_task t
                   WHERE (l.task_id, l.execution, l.lane) = ($1, $2, $3)
                     AND (t.id, t.execution) = ($1, $2) AND t.finished_at IS NULL";
        let query = sqlx::query(sql).bind(attempt.id.task).bind(attempt.id.execution).bind(attempt.lane);
        query.bind(rollbacks).execute(&self.pool).await?;
        Ok(())
    }

    /// Copies the lanes' counts to the task's row, which no batch touches.
    pub async fn mirror_counts(&self, id: ExecutionId) -> Result<()> {
        let mirror = sqlx::query(include_str!("sql/mirror_counts.sql"));
        mirror.bind(id.task).bind(id.execution).execute(&self.pool).await?;
        Ok(())
    }

    /// The failures that count against this execution's error limit.
    pub async fn skips(&self, id: ExecutionId) -> Result<i64> {
        let sql = "SELECT CASE WHEN decided_in = $2 THEN rejected ELSE 0 END + (
                       SELECT coalesce(sum(process_skips + write_skips), 0)::bigint
                       FROM waybill.sys_lane WHERE task_id = $1 AND execution = $2)
                   FROM waybill.sys_task WHERE id = $1";
        Ok(sqlx::query_scalar(sql).bind(id.task).bind(id.execution).fetch_one(&self.pool).await?)
    }
}
