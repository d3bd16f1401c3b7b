//! Chains of retries and corrections. Each takes over whatever its task left unwritten, so an item belongs to one task at
//! a time.

use std::ops::Range;

use sqlx::PgConnection;
use sqlx::types::Json;
use waybill_api::{Link, Status, TaskId};
use waybill_sheets::Numbers;

use crate::chunks::{FAILED, PENDING, REJECTED};
use crate::record::select_records;
use crate::{Error, Ledger, Record, Result, record};

const CHUNKS_A_READ: i32 = 1000;

/// An item with its mark.
#[derive(Debug)]
pub struct MarkedItem {
    pub no: i64,
    /// Its key and location, if they were asked for.
    pub names: Option<(String, Option<String>)>,
    /// The runs of its rows, if it has several.
    rows: Vec<[i64; 2]>,
    mark: u8,
}

impl MarkedItem {
    /// Its own, or those of all its rows.
    pub fn numbers(&self) -> impl Iterator<Item = i64> + use<'_> {
        self.rows.iter().flat_map(|[first, last]| *first..=*last).chain(self.rows.is_empty().then_some(self.no))
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.mark, REJECTED | FAILED)
    }

    pub fn is_written(&self) -> bool {
        !self.has_failed() && !self.is_pending()
    }

    /// Whether it has passed the precheck, and then failed or was not come to.
    pub fn was_left_unwritten(&self) -> bool {
        !self.is_written() && self.mark != REJECTED
    }

    /// Whether it has succeeded by being left out.
    pub fn is_filtered(&self) -> bool {
        matches!(self.mark, b'f' | b'F')
    }

    pub fn is_pending(&self) -> bool {
        self.mark == PENDING
    }
}

impl Record {
    /// Such a task may have work left.
    pub fn is_failed_or_cancelled(&self) -> bool {
        matches!(self.status, Status::Failed | Status::Cancelled)
    }

    /// Whether it takes only what another task has left unwritten.
    pub fn takes_remainder(&self) -> bool {
        self.link == Some(Link::Retry) && !self.starts_over
    }

    /// Whether a final task is atomic and has written nothing.
    pub fn is_rolled_back(&self) -> bool {
        self.options.atomic && self.succeeded == 0
    }
}

impl Ledger {
    /// The retries and corrections of these tasks, and theirs in turn, oldest first.
    pub async fn successors(&self, tasks: &[TaskId]) -> Result<Vec<Record>> {
        successors(&mut *self.db().await?, tasks).await
    }

    /// The tasks that this one goes on with, newest first.
    pub async fn predecessors(&self, task: &Record) -> Result<Vec<Record>> {
        let parent = |task: &Record| task.parent_id.filter(|_| task.link != Some(Link::Undo));
        let mut earlier = Vec::new();
        while let Some(id) = parent(earlier.last().unwrap_or(task)) {
            earlier.push(self.record(id).await?);
        }
        Ok(earlier)
    }

    /// A task with its successors, and for a job its steps with theirs. Newest first.
    pub async fn parts(&self, task: TaskId) -> Result<Vec<Record>> {
        let sql = select_records!("WHERE id = ANY (ARRAY(SELECT id FROM waybill.parts($1))) ORDER BY id DESC");
        let found: Vec<Json<Record>> = sqlx::query_scalar(sql).bind(task).fetch_all(&mut *self.db().await?).await?;
        Ok(found.into_iter().map(|task| task.0).collect())
    }

    /// The newest task that takes back this one's own writes.
    pub async fn own_undo(&self, task: TaskId) -> Result<Option<Record>> {
        let sql = select_records!("WHERE parent_id = $1 AND link = 'undo' AND NOT is_job ORDER BY id DESC LIMIT 1");
        let mut db = self.db().await?;
        match sqlx::query_scalar(sql).bind(task).fetch_optional(&mut *db).await? {
            Some(Json(undo)) => newest(&mut db, undo).await.map(Some),
            None => Ok(None),
        }
    }

    /// The numbers of the task's items that are `wanted`.
    pub async fn numbers(&self, task: &Record, wanted: impl Fn(&MarkedItem) -> bool) -> Result<Numbers> {
        let mut numbers = Numbers::default();
        self.each_item(task, false, |item| numbers.extend(wanted(item).then(|| item.numbers()).into_iter().flatten()))
            .await?;
        Ok(numbers)
    }

    /// All the task's items, in order.
    pub async fn each_item(&self, task: &Record, with_names: bool, mut visit: impl FnMut(&MarkedItem)) -> Result<()> {
        let chunks = if with_names { CHUNKS_A_READ / 10 } else { CHUNKS_A_READ };
        for first in (0..task.chunk_count).step_by(chunks as usize) {
            self.marked_items(task.id, first..first + chunks, with_names).await?.iter().for_each(&mut visit);
        }
        Ok(())
    }

    /// The task whose unwritten items a retry takes: the nearest before it that has decided, or else the first.
    ///
    /// A retry that was made before retries superseded their tasks has its own task for that. `None` if it is purged.
    pub async fn base_of(&self, retry: &Record) -> Result<Option<Record>> {
        let mut parent = retry.parent_id;
        while let Some(id) = parent {
            let task = self.record(id).await?;
            if task.superseded_by.is_none() || task.decided_at.is_some() || !task.takes_remainder() {
                return Ok(Some(task));
            }
            parent = task.parent_id;
        }
        Ok(None)
    }

    /// The task that now has this one's unwritten items: itself, unless it was superseded.
    pub async fn newest(&self, task: Record) -> Result<Record> {
        newest(&mut *self.db().await?, task).await
    }

    /// Whether neither this task nor any other has written a row of its file.
    pub async fn is_untouched(&self, task: &Record) -> Result<bool> {
        let mut first = task.clone();
        while first.succeeded == 0 && first.takes_remainder() {
            let Some(parent) = first.parent_id else { return Ok(false) };
            first = self.record(parent).await?;
        }
        Ok(first.succeeded == 0 && self.successors(&[first.id]).await?.iter().all(|retry| retry.succeeded == 0))
    }

    /// Whether any of its items has several rows.
    pub async fn has_records(&self, task: TaskId) -> Result<bool> {
        let sql = "SELECT EXISTS (SELECT FROM waybill.sys_chunk WHERE task_id = $1 AND item_rows IS NOT NULL)";
        Ok(sqlx::query_scalar(sql).bind(task).fetch_one(&mut *self.db().await?).await?)
    }

    /// The items of some of a task's chunks, in order.
    pub async fn marked_items(&self, task: TaskId, chunks: Range<i32>, with_names: bool) -> Result<Vec<MarkedItem>> {
        type Chunk = (i64, Option<Vec<i64>>, String, Option<Vec<String>>, Texts, Texts);
        type Texts = Option<Vec<Option<String>>>;
        let sql = "SELECT first_item, item_nos, s.marks, CASE WHEN $4 THEN keys END, CASE WHEN $4 THEN locations END,
                          item_rows
                   FROM waybill.sys_chunk_arrays c CROSS JOIN LATERAL (
                       SELECT marks FROM waybill.sys_chunk_state WHERE (task_id, chunk_no) = ($1, c.chunk_no) OFFSET 0) s
                   WHERE task_id = $1 AND chunk_no >= $2 AND chunk_no < $3 ORDER BY chunk_no";
        let query = sqlx::query_as(sql).bind(task).bind(chunks.start).bind(chunks.end).bind(with_names);
        let chunks: Vec<Chunk> = self.restored(query.fetch_all(&mut *self.db().await?).await?);
        let mut items = Vec::new();
        for (first, numbers, marks, keys, locations, rows) in chunks {
            let runs = |literal: String| serde_json::from_str(&literal.replace('{', "[").replace('}', "]")).ok();
            let mut rows = rows.into_iter().flatten().map(|literal| literal.and_then(runs));
            let mut numbers = numbers.into_iter().flatten();
            let (mut keys, mut locations) = (keys.into_iter().flatten(), locations.into_iter().flatten());
            items.extend((first..).zip(marks.bytes()).map(|(no, mark)| MarkedItem {
                no: numbers.next().unwrap_or(no),
                names: keys.next().map(|key| (key, locations.next().flatten())),
                rows: rows.next().flatten().unwrap_or_default(),
                mark,
            }));
        }
        Ok(items)
    }
}

pub(crate) async fn successors(db: &mut PgConnection, tasks: &[TaskId]) -> Result<Vec<Record>> {
    let sql = select_records!(
        "WHERE id IN (
             WITH RECURSIVE retry AS (
                 SELECT id FROM waybill.sys_task WHERE parent_id = ANY ($1) AND link <> 'undo'
                 UNION ALL
                 SELECT t.id FROM retry JOIN waybill.sys_task t ON t.parent_id = retry.id AND t.link <> 'undo')
             SELECT id FROM retry)
         ORDER BY id"
    );
    let found: Vec<Json<Record>> = sqlx::query_scalar(sql).bind(tasks).fetch_all(db).await?;
    Ok(found.into_iter().map(|task| task.0).collect())
}

pub(crate) async fn newest(db: &mut PgConnection, mut task: Record) -> Result<Record> {
    while let Some(successor) = task.superseded_by {
        task = record::read(&mut *db, successor).await?;
    }
    Ok(task)
}

/// Locks a task that is about to be superseded, and returns it with the retries that go with it.
///
/// Only a ledger from before retries took over pending items has such retries.
pub(crate) async fn lock_superseded(tx: &mut PgConnection, id: TaskId) -> Result<Vec<TaskId>> {
    let task = record::lock(&mut *tx, id).await?;
    if task.superseded_by.is_some() || !task.status.is_final() {
        return Err(Error::Overtaken);
    }
    let retries = successors(tx, &[id]).await?;
    if let Some(unfinished) = retries.iter().find(|retry| !retry.status.is_final()) {
        return Err(Error::WrongState(message!(retry_under_way, unfinished_id = unfinished.id, id)));
    }
    Ok(retries.iter().map(|retry| retry.id).chain([id]).collect())
}

pub(crate) async fn supersede(tx: &mut PgConnection, tasks: &[TaskId], successor: TaskId) -> Result<()> {
    let sql = "UPDATE waybill.sys_task SET superseded_by = $2 WHERE id = ANY ($1) AND superseded_by IS NULL";
    sqlx::query(sql).bind(tasks).bind(successor).execute(tx).await?;
    Ok(())
}
