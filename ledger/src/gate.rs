//! The exactly-once gate: receipts that commit with the processor's writes.

use std::collections::BTreeMap;

use serde_json::{Map, Value};
use sqlx::PgConnection;
use waybill_api::engine::{self, Receipt, Rejection, ResultId, Spooled};
use waybill_api::{Done, Outcome, Problem};

use crate::chunks::{FAILED, REJECTED};
use crate::text::{MESSAGE_CHARS, NAME_CHARS, array_literal, clip, escaped, jsonb};
use crate::undo::Unpacked;
use crate::{Attempt, ChunkState, Error, Place, Result, Span};

/// A lane's copy of the marks of some chunks, by their numbers.
pub type Marks = BTreeMap<i32, ChunkState>;

/// What one transaction records for some pending items.
#[derive(Debug, Default)]
pub struct Receipts {
    /// The chunks as they are afterwards, in order.
    after: Vec<ChunkState>,
    counts: [i32; 7],
    runs: Vec<Run>,
    context: Option<Value>,
}

/// What neighbouring items of a chunk leave besides their marks. The lists run from the first one's position.
#[derive(Debug)]
struct Run {
    first: Place,
    last: u8,
    /// A failed item is a run of its own.
    failure: Option<Failed>,
    result_types: Vec<Option<String>>,
    result_ids: Vec<Option<String>>,
    undo: Unpacked,
}

#[derive(Debug)]
struct Failed {
    message: String,
    problems: Value,
}

impl Receipts {
    /// Receipts for the `items` at these `places`, as far as there are `results`.
    pub fn new(marks: &Marks, places: &[Place], items: &[Spooled<'_>], mut results: Vec<Done>) -> Self {
        let mut in_order: Vec<usize> = (0..results.len()).collect();
        in_order.sort_by_key(|index| places[*index]);
        let mut receipts = Self::default();
        for index in in_order {
            let (place, item, done) = (&places[index], &items[index], &mut results[index]);
            let Receipt { result, undo, rejection } = std::mem::take(engine::receipt(done));
            if let Some(rejection) = rejection {
                receipts.fail(marks, *place, &rejection.message, &rejection.problems, false);
                continue;
            }
            let (mark, count) = match done.outcome {
                Outcome::Updated => (b'u', 1),
                Outcome::Unchanged => (b'n', 2),
                Outcome::Filtered => (b'f', 3),
                Outcome::Deleted => (b'd', 6),
                _ => (b'i', 0),
            };
            receipts.counts[count] += 1;
            let (chunk, run) = receipts.mark(marks, *place, mark);
            let index = usize::from(place.position - run.first.position);
            if let Some((result_type, id)) = result {
                let (id, is_own) =
                    if let ResultId::Other(id) = &id { (&**id, id == item.key) } else { (item.key, true) };
                let clipped = || clip(&result_type, NAME_CHARS);
                let is_chunks = |own: &String| **own == *result_type || *own == clipped();
                if is_own && is_chunks(chunk.result_type.get_or_insert_with(|| clipped().into_owned())) {
                    chunk.marks[usize::from(place.position)].make_ascii_uppercase();
                } else {
                    put(&mut run.result_types, index, clipped().into_owned());
                    put(&mut run.result_ids, index, clip(id, MESSAGE_CHARS).into_owned());
                }
            }
            if let Some(record) = undo {
                run.undo.put(index, &record);
            }
        }
        receipts
    }

    /// Receipts for items that have failed, in the order of their places.
    pub fn rejected<'r>(marks: &Marks, failed: impl IntoIterator<Item = (&'r Place, &'r Rejection)>) -> Self {
        let mut receipts = Self::default();
        for (place, rejection) in failed {
            receipts.fail(marks, *place, &rejection.message, &rejection.problems, false);
        }
        receipts
    }

    pub fn failed(marks: &Marks, place: Place, rejection: &Rejection, in_transform: bool) -> Self {
        let mut receipts = Self::default();
        receipts.fail(marks, place, &rejection.message, &rejection.problems, in_transform);
        receipts
    }

    fn fail(&mut self, marks: &Marks, place: Place, message: &str, problems: &[Problem], in_transform: bool) {
        self.counts[if in_transform { 4 } else { 5 }] += 1;
        let (_, run) = self.mark(marks, place, FAILED);
        run.failure = Some(Failed { message: clip(message, MESSAGE_CHARS).into_owned(), problems: jsonb(&problems) });
    }

    #[must_use]
    pub fn with_context(mut self, context: Option<&Map<String, Value>>) -> Self {
        self.context = context.map(jsonb);
        self
    }

    /// Marks an item that follows those so far, and returns its chunk and its run.
    #[inline]
    fn mark(&mut self, marks: &Marks, place: Place, mark: u8) -> (&mut ChunkState, &mut Run) {
        if self.after.last().is_none_or(|chunk| chunk.chunk_no != place.chunk_no) {
            self.after.push(marks[&place.chunk_no].clone());
        }
        let newest = self.after.len() - 1;
        let chunk = &mut self.after[newest];
        chunk.marks[usize::from(place.position)] = mark;
        // An item's details are read from the nearest run before it, so a run must span no item of another batch.
        let adjoins = |run: &Run| {
            let between = || &chunk.marks[usize::from(run.last) + 1..usize::from(place.position)];
            let has_failure = mark == FAILED || run.failure.is_some();
            run.first.chunk_no == place.chunk_no && !has_failure && between().iter().all(|mark| *mark == REJECTED)
        };
        if !self.runs.last().is_some_and(adjoins) {
            let (result_types, result_ids, undo) = Default::default();
            self.runs.push(Run { first: place, last: 0, failure: None, result_types, result_ids, undo });
        }
        let newest = self.runs.len() - 1;
        let run = &mut self.runs[newest];
        run.last = place.position;
        (chunk, run)
    }

    /// Writes the receipts, or fails with [`Overtaken`](crate::Error::Overtaken) unless the chunks still have these marks.
    pub async fn write(&self, tx: &mut PgConnection, attempt: &Attempt, span: Span, marks: &Marks) -> Result<()> {
        let outcomes: Vec<&Run> =
            self.runs.iter().filter(|run| run.failure.is_some() || !run.result_ids.is_empty()).collect();
        let undos: Vec<&Run> = self.runs.iter().filter(|run| run.undo.size() > 0).collect();
        let letters = |chunk: &ChunkState| String::from_utf8_lossy(&chunk.marks).into_owned();
        let (chunk_no, position) = (|run: &Run| run.first.chunk_no, |run: &Run| i32::from(run.first.position) + 1);
        let texts = |texts: Vec<Option<String>>| escaped(attempt.repertoire, texts);
        sqlx::query(
            "SELECT waybill.settle($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20)",
        )
        .bind(attempt.id.task)
        .bind(attempt.id.execution)
        .bind(attempt.lane)
        .bind(attempt.label(span))
        .bind(self.counts)
        .bind(self.after.iter().map(|chunk| chunk.chunk_no).collect::<Vec<_>>())
        .bind(self.after.iter().map(|chunk| letters(&marks[&chunk.chunk_no])).collect::<Vec<_>>())
        .bind(self.after.iter().map(letters).collect::<Vec<_>>())
        .bind(texts(self.after.iter().map(|chunk| chunk.result_type.clone()).collect()))
        .bind(each(&outcomes, chunk_no))
        .bind(each(&outcomes, position))
        .bind(texts(each(&outcomes, |run| run.failure.as_ref().map(|failed| failed.message.clone()))))
        .bind(escaped(attempt.repertoire, each(&outcomes, |run| run.failure.as_ref().map(|failed| failed.problems.clone()))))
        .bind(texts(each(&outcomes, Run::types_literal)))
        .bind(texts(each(&outcomes, |run| array_literal(run.result_ids.iter().map(Option::as_ref)))))
        .bind(each(&undos, chunk_no))
        .bind(each(&undos, position))
        .bind(each(&undos, |run| run.undo.pack()))
        .bind(each(&undos, |run| run.undo.size()))
        .bind(escaped(attempt.repertoire, self.context.clone()))
        .execute(tx)
        .await?;
        Ok(())
    }

    /// Brings the caller's copy of the marks up to date after the commit.
    pub fn apply(self, marks: &mut Marks) {
        marks.extend(self.after.into_iter().map(|chunk| (chunk.chunk_no, chunk)));
    }
}

impl Run {
    /// One element serves where all the types are the same.
    fn types_literal(&self) -> Option<String> {
        let first = self.result_types.iter().flatten().next();
        match self.result_types.iter().flatten().all(|result_type| Some(result_type) == first) {
            true => array_literal(std::iter::once(first)),
            false => array_literal(self.result_types.iter().map(Option::as_ref)),
        }
    }
}

fn each<'r, T>(runs: &[&'r Run], field: impl Fn(&'r Run) -> T) -> Vec<T> {
    runs.iter().copied().map(field).collect()
}

fn put<T: Clone>(list: &mut Vec<Option<T>>, index: usize, value: T) {
    list.resize(index, None);
    list.push(Some(value));
}

impl Attempt {
    /// Keeps other attempts from the chunk until the transaction ends, or fails with [`Error::Overtaken`] unless the
    /// item at this place is pending.
    ///
    /// In a task's only lane that proves the context to be the latest. A processor may act on it outside the
    /// transaction, where the gate's refusal would come too late.
    pub async fn hold_pending(&self, tx: &mut PgConnection, place: Place) -> Result<()> {
        let sql = "SELECT FROM waybill.sys_chunk_state
                   WHERE task_id = $1 AND chunk_no = $2 AND substr(marks, $3, 1) = '.' FOR NO KEY UPDATE";
        let query = sqlx::query(sql).bind(self.id.task).bind(place.chunk_no).bind(i32::from(place.position) + 1);
        let pending = query.fetch_optional(tx).await?;
        pending.map(drop).ok_or(Error::Overtaken)
    }
}
