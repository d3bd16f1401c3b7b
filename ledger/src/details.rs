//! Reading details, by the chunks' counts, so that a deep page costs what the first does.

use async_recursion::async_recursion as boxed;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use sqlx::postgres::PgRow;
use sqlx::types::Json;
use sqlx::{PgConnection, Row};
use waybill_api::{Detail, DetailStatus, Scope, Stage, TaskId};

use crate::undo::Packed;
use crate::{Error, Ledger, Record, Result};

const CHUNKS_A_READ: i32 = 100;

/// The planner takes the view for far larger than it is, and would compile it first. And a plan that is kept from when the
/// ledger was small must not scan it.
pub(crate) const BEGIN_READ: &str =
    "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL jit = off; SET LOCAL enable_seqscan = off";

#[derive(Clone, Copy, Debug, Default)]
pub struct DetailFilter {
    pub stage: Option<Stage>,
    pub status: Option<DetailStatus>,
    pub only: Option<Only>,
}

impl DetailFilter {
    /// The task's chunks in order, each with the number of its details that match.
    async fn weigh(self, tx: &mut PgConnection, task: TaskId) -> Result<Vec<(i32, i32)>> {
        let (stage, status, location, is_filtered) = self.arguments();
        let weigh = |sql| sqlx::query_as(sql).bind(task).bind(stage).bind(status);
        let weigh = match self.only {
            None => weigh(include_str!("sql/weigh_chunks.sql")),
            Some(_) => weigh(include_str!("sql/weigh_chunks_with.sql")).bind(location).bind(is_filtered),
        };
        let (chunks, weights): (Option<Vec<i32>>, Option<Vec<i32>>) = weigh.fetch_one(tx).await?;
        let mut weighed: Vec<_> = chunks.into_iter().flatten().zip(weights.into_iter().flatten()).collect();
        weighed.sort_unstable();
        Ok(weighed)
    }

    async fn read(
        self,
        tx: &mut PgConnection,
        task: TaskId,
        chunks: Vec<i32>,
        skip: i64,
        limit: i64,
    ) -> Result<Vec<Detail>> {
        let (stage, status, location, is_filtered) = self.arguments();
        let query =
            sqlx::query_scalar(include_str!("sql/details.sql")).bind(task).bind(chunks).bind(stage).bind(status);
        let details: Vec<Json<Detail>> =
            query.bind(skip).bind(limit).bind(location).bind(is_filtered).fetch_all(tx).await?;
        Ok(details.into_iter().map(|detail| detail.0).collect())
    }

    /// The stage, the status, the location, and whether only filtered items match.
    fn arguments(self) -> (Option<&'static str>, Option<&'static str>, Option<&'static str>, bool) {
        let location = (self.only == Some(Only::Missing)).then_some(crate::NOT_IN_THE_FILE);
        (
            self.stage.map(Stage::as_str),
            self.status.map(DetailStatus::as_str),
            location,
            self.only == Some(Only::Filtered),
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Only {
    /// The stored rows that a sync's file lacks.
    Missing,
    Filtered,
}

#[derive(Clone, Debug)]
pub struct DetailPage {
    pub details: Vec<Detail>,
    /// How many details match, on all pages.
    pub total: u64,
}

/// The last word on an item that was written or has failed.
/// These are found by a scan of a table's tasks, so that an import keeps no index.
pub struct Touch {
    pub detail: Detail,
    /// What its task kept for an undo.
    pub undo_record: Option<Vec<u8>>,
}

impl Ledger {
    /// Details by item number, an item's precheck before its processing.
    #[boxed]
    pub async fn details(&self, task: TaskId, filter: DetailFilter, offset: u64, limit: u32) -> Result<DetailPage> {
        let mut tx = self.begin_with(BEGIN_READ).await?;

        let (mut total, mut skip, mut wanted) = (0, 0, Vec::new());
        for (chunk, weight) in filter.weigh(&mut tx, task).await? {
            let end = total + u64::from(weight.unsigned_abs());
            if end > total.max(offset) && total < offset.saturating_add(limit.into()) {
                skip = skip.max(offset.saturating_sub(total));
                wanted.push(chunk);
            }
            total = end;
        }
        let details = filter.read(&mut tx, task, wanted, skip as i64, limit.into()).await?;
        tx.commit().await?;
        Ok(DetailPage { details: self.restored(details), total })
    }

    /// All pages of them, each of whole chunks and about this size. The chunks are weighed only once.
    #[boxed]
    pub async fn detail_pages(
        &self,
        task: TaskId,
        filter: DetailFilter,
        size: u32,
    ) -> Result<BoxStream<'static, Result<Vec<Detail>>>> {
        let (mut pages, mut page, mut on_page) = (Vec::new(), Vec::new(), 0);
        let mut tx = self.begin_with(BEGIN_READ).await?;
        for (chunk, weight) in filter.weigh(&mut tx, task).await?.into_iter().filter(|(_, weight)| *weight > 0) {
            page.push(chunk);
            on_page += weight.unsigned_abs();
            if on_page >= size {
                pages.push(std::mem::take(&mut page));
                on_page = 0;
            }
        }
        tx.commit().await?;
        let ledger = self.clone();
        let read = move |chunks| {
            let ledger = ledger.clone();
            async move {
                let mut tx = ledger.begin_with(BEGIN_READ).await?;
                let details = filter.read(&mut tx, task, chunks, 0, i64::MAX).await?;
                tx.commit().await?;
                Ok(ledger.restored(details))
            }
        };
        Ok(stream::iter(pages.into_iter().chain([page])).then(read).boxed())
    }

    /// The last word on each item, or on each failed one, in order.
    pub fn verdicts(&self, task: &Record, all_items: bool) -> BoxStream<'static, Result<Detail>> {
        let (ledger, id, decided) = (self.clone(), task.id, task.decided_at.is_some());
        let read = move |first: i32| {
            let ledger = ledger.clone();
            async move {
                let mut tx = ledger.begin_with(BEGIN_READ).await?;
                let query = sqlx::query_scalar(include_str!("sql/verdicts.sql")).bind(id);
                let query = query.bind(first).bind(first + CHUNKS_A_READ).bind(all_items).bind(decided);
                let details: Vec<Json<Detail>> = query.fetch_all(&mut *tx).await?;
                tx.commit().await?;
                Ok::<_, Error>(stream::iter(details.into_iter().map(move |detail| Ok(ledger.restored(detail.0)))))
            }
        };
        stream::iter((0..task.chunk_count).step_by(CHUNKS_A_READ as usize)).then(read).try_flatten().boxed()
    }

    /// Shows `each` the plans of the imports into a table, with the tasks that have them.
    #[boxed]
    pub async fn plans_for<'a>(
        &'a self,
        target: &'a str,
        owner: Option<&'a str>,
        scope: &'a Scope,
        each: &'a mut (dyn FnMut(&str, Vec<TaskId>) + Send),
    ) -> Result<()> {
        let sql = "SELECT min(plan), array_agg(id) FROM waybill.sys_task
                   WHERE target = $1 AND input_mode = 'file' AND plan IS NOT NULL
                     AND ($2::text IS NULL OR created_by = $2) AND scope @> $3
                   GROUP BY md5(plan)";
        let (target, owner, scope) = self.escaped((target.to_owned(), owner.map(str::to_owned), scope.clone()));
        let mut db = self.db().await?;
        let mut plans = sqlx::query_as(sql).bind(target).bind(owner).bind(Json(scope)).fetch(&mut *db);
        while let Some((plan, tasks)) = plans.try_next().await? {
            each(&self.restored::<String>(plan), tasks);
        }
        Ok(())
    }

    /// The undos of an import, and their retries.
    pub async fn undos_of(&self, import: TaskId, target: &str) -> Result<Vec<TaskId>> {
        let sql =
            "SELECT id FROM waybill.sys_task WHERE target = $2 AND input_mode = 'receipts' AND source_key = $1::text";
        let undos = sqlx::query_scalar(sql).bind(import).bind(self.escaped(target.to_owned()));
        Ok(undos.fetch_all(&mut *self.db().await?).await?)
    }

    /// The items of these tasks whose key, or the key that they wrote, is one of `keys`.
    #[boxed]
    pub async fn touches<'a>(&'a self, tasks: &'a [TaskId], keys: &'a [String], any_case: bool) -> Result<Vec<Touch>> {
        let mut tx = self.begin_with(BEGIN_READ).await?;
        let query = sqlx::query(include_str!("sql/touches.sql")).persistent(false).bind(tasks);
        let found = query.bind(self.escaped(keys.to_vec())).bind(any_case).fetch_all(&mut *tx).await?;
        tx.commit().await?;
        let touch = |row: &PgRow| {
            let (Json(detail), place): (_, Option<i64>) = (row.try_get("detail")?, row.try_get("place")?);
            let undo_record = Packed::of(row)?.unpack()?.into_iter().nth(place.unwrap_or(0) as usize).flatten();
            Ok(Touch { detail: self.restored::<Detail>(detail), undo_record })
        };
        found.iter().map(touch).collect()
    }
}
