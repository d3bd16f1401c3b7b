//! Deleting what has outlived its use. Each step can be repeated after a crash. A purge takes a task together with its
//! steps, retries and undos, since each one's receipts tell the others what is written.

use std::time::Duration;

use futures::future::BoxFuture;
use sqlx::types::Json;
use waybill_api::engine::SqlState;
use waybill_api::{Scope, TaskId};

use crate::text::NAME_CHARS;
use crate::{ExecutionId, Ledger, Result, ResultFile, Store, clip};

/// `$3` is how many seconds a result is kept.
macro_rules! is_unreported {
    () => {
        "t.failed > 0 AND t.total IS NOT NULL AND NOT t.is_handler AND NOT t.is_job AND t.result_key IS NULL
         AND t.input_deleted_at IS NULL AND t.finished_at > now() - $3 * interval '1 second'"
    };
}

impl Ledger {
    /// The tasks that have failed items and no result file, and ended between `keep_results` and `keep_inputs` ago.
    pub async fn unreported(&self, keep_inputs: Duration, keep_results: Duration) -> Result<Vec<TaskId>> {
        let sql = concat!(
            "SELECT id FROM waybill.sys_task t
             WHERE deployment = $1 AND NOT input_gone AND finished_at <= now() - $2 * interval '1 second' AND ",
            is_unreported!(),
            " ORDER BY id"
        );
        let query = sqlx::query_scalar(sql).bind(&self.deployment).bind(keep_inputs.as_secs_f64());
        Ok(query.bind(keep_results.as_secs_f64()).fetch_all(&mut *self.db().await?).await?)
    }

    /// Gives a final execution its result file. Returns false if it has one by now, or the task has moved on.
    pub async fn add_result(&self, id: ExecutionId, file: &ResultFile) -> Result<bool> {
        let sql = "UPDATE waybill.sys_task SET result_key = $3, result_name = $4
                   WHERE id = $1 AND execution = $2 AND finished_at IS NOT NULL
                     AND result_key IS NULL AND input_deleted_at IS NULL";
        let query = sqlx::query(sql).bind(id.task).bind(id.execution).bind(&file.key);
        let name = self.escaped(clip(&file.name, NAME_CHARS));
        Ok(query.bind(name).execute(&mut *self.db().await?).await?.rows_affected() > 0)
    }

    /// Deletes the managed file, edits, spool and undo records of each task that ended longer ago than `age`.
    ///
    /// An [unreported](Self::unreported) task keeps them, since its result file is made from them.
    pub async fn expire_inputs(&self, store: &Store, age: Duration, keep_results: Duration) -> Result<u64> {
        self.expire_some_inputs(store, age, keep_results, None).await
    }

    /// The same for these tasks alone, with or without a result file.
    pub async fn expire_inputs_of(&self, store: &Store, age: Duration, tasks: &[TaskId]) -> Result<u64> {
        self.expire_some_inputs(store, age, Duration::ZERO, Some(tasks)).await
    }

    async fn expire_some_inputs(
        &self,
        store: &Store,
        age: Duration,
        keep_results: Duration,
        only: Option<&[TaskId]>,
    ) -> Result<u64> {
        let mut expired = 0;
        loop {
            let mut tx = self.begin().await?;
            let lock = concat!(
                include_str!("sql/expired.sql"),
                "AND NOT (",
                is_unreported!(),
                ") LIMIT 100 FOR NO KEY UPDATE SKIP LOCKED"
            );
            let lock = sqlx::query_scalar(lock).bind(&self.deployment).bind(age.as_secs_f64());
            let locked: Vec<TaskId> = lock.bind(keep_results.as_secs_f64()).bind(only).fetch_all(&mut *tx).await?;
            // A second statement sees an undo that was created while the first one ran. The mark commits before
            // anything is deleted, and from then on a restart, retry or undo is refused.
            let sql = "UPDATE waybill.sys_task t SET input_deleted_at = coalesce(input_deleted_at, now())
                       WHERE id = ANY ($1)
                         AND NOT EXISTS (SELECT FROM waybill.sys_task WHERE parent_id = t.id AND finished_at IS NULL)
                       RETURNING id, CASE WHEN input_mode = 'file' THEN source_key END, result_key";
            let tasks: Vec<(TaskId, Option<String>, Option<String>)> =
                sqlx::query_as(sql).bind(locked).fetch_all(&mut *tx).await?;
            tx.commit().await?;
            if tasks.is_empty() {
                return self.forget_values().await.map(|()| expired);
            }
            for (id, file, result) in tasks {
                if let Some(file) = file {
                    store.delete(&file).await?;
                }
                store.delete_task_files(id, result.as_deref()).await?;
                let sql = "WITH undo AS (DELETE FROM waybill.sys_undo WHERE task_id = $1),
                                edits AS (DELETE FROM waybill.sys_edit WHERE task_id = $1),
                                kept AS (DELETE FROM waybill.sys_kept_edit WHERE file_id = $1),
                                spool AS (DELETE FROM waybill.sys_segment WHERE task_id = $1)
                           UPDATE waybill.sys_task SET input_gone = true WHERE id = $1";
                sqlx::query(sql).bind(id).execute(&mut *self.db().await?).await?;
                expired += 1;
            }
        }
    }

    /// Takes the rows' values out of the receipts of each task whose file is gone. A row's key and its name stay.
    async fn forget_values(&self) -> Result<()> {
        let forget = || sqlx::query(include_str!("sql/forget_values.sql")).bind(&self.deployment);
        while forget().fetch_optional(&mut *self.db().await?).await?.is_some() {}
        Ok(())
    }

    /// Deletes the result file of each task that ended longer ago than `age`, or `only` of these.
    pub async fn expire_results(&self, store: &Store, age: Duration, only: Option<&[TaskId]>) -> Result<u64> {
        let sql = "SELECT id, result_key FROM waybill.sys_task
                   WHERE deployment = $1 AND result_key IS NOT NULL AND finished_at <= now() - $2 * interval '1 second'
                     AND ($3::bigint[] IS NULL OR id = ANY ($3))";
        let results: Vec<(TaskId, String)> = sqlx::query_as(sql)
            .bind(&self.deployment)
            .bind(age.as_secs_f64())
            .bind(only)
            .fetch_all(&mut *self.db().await?)
            .await?;
        for (id, key) in &results {
            store.delete(key).await?;
            let sql =
                "UPDATE waybill.sys_task SET result_key = NULL, result_name = NULL WHERE id = $1 AND result_key = $2";
            sqlx::query(sql).bind(id).bind(key).execute(&mut *self.db().await?).await?;
        }
        Ok(results.len() as u64)
    }

    /// Deletes the uploads older than `age` that no task points to, which crashes leave behind.
    pub async fn sweep_uploads(&self, store: &Store, age: Duration) -> Result<u64> {
        let sql = "SELECT key FROM unnest($1::text[]) key WHERE NOT EXISTS (
                       SELECT FROM waybill.sys_task WHERE source_key = key AND input_mode = 'file' AND NOT input_gone)
                   EXCEPT SELECT jsonb_path_query(template::jsonb, '$.files.*.key') #>> '{}'
                          FROM waybill.sys_task WHERE is_job AND NOT input_gone";
        let uploads = store.uploads_older_than(age).await?;
        let orphans: Vec<String> = sqlx::query_scalar(sql).bind(uploads).fetch_all(&mut *self.db().await?).await?;
        for key in &orphans {
            store.delete(key).await?;
        }
        Ok(orphans.len() as u64 + store.sweep_unfinished(age).await?)
    }
}

/// Which tasks of the deployment to delete.
#[derive(Clone, Copy, Debug)]
pub struct Purge<'a> {
    /// How long ago they must have ended.
    pub age: Duration,
    /// Only this owner's.
    pub owner: Option<&'a str>,
    /// Only those whose scope has all these values.
    pub scope: &'a Scope,
    pub dry_run: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Purged {
    pub tasks: usize,
    /// Tasks that stay, because a foreign key needs them or one of their family.
    pub passed_over: usize,
}

impl Ledger {
    /// Deletes the tasks with their details and files.
    pub fn purge<'a>(
        &'a self,
        store: &'a Store,
        Purge { age, owner, scope, dry_run }: Purge<'a>,
    ) -> BoxFuture<'a, Result<Purged>> {
        Box::pin(async move {
            let query = sqlx::query_scalar(include_str!("sql/old_families.sql")).bind(&self.deployment);
            let (owner, scope) = self.escaped((owner.map(str::to_owned), scope.clone()));
            let families: Vec<Vec<TaskId>> =
                query.bind(age.as_secs_f64()).bind(owner).bind(Json(scope)).fetch_all(&mut *self.db().await?).await?;
            let (has_referrers, mut purged) = (self.has_referrers().await?, Purged::default());
            for family in &families {
                // Asked first, so that a task which stays keeps its files too.
                let deleted = if has_referrers && self.is_needed(family).await? {
                    None
                } else if dry_run {
                    Some(family.len())
                } else {
                    self.expire_inputs_of(store, age, family).await?;
                    self.expire_results(store, age, Some(family)).await?;
                    self.delete(family).await?
                };
                match deleted {
                    Some(tasks) => purged.tasks += tasks,
                    None => purged.passed_over += family.len(),
                }
            }
            Ok(purged)
        })
    }

    /// Whether a table that is not the ledger's has a foreign key to it.
    async fn has_referrers(&self) -> Result<bool> {
        let sql = "SELECT EXISTS (
                       SELECT FROM pg_constraint k, pg_class referrer, pg_class referred
                       WHERE referrer.oid = k.conrelid AND referred.oid = k.confrelid
                         AND referred.relnamespace = 'waybill'::regnamespace
                         AND NOT (referrer.relnamespace = referred.relnamespace AND referrer.relname ^@ 'sys_'))";
        Ok(sqlx::query_scalar(sql).fetch_one(&mut *self.db().await?).await?)
    }

    /// Tries the deletion and takes it back: the referring rows may be ones that this role cannot read.
    async fn is_needed(&self, family: &[TaskId]) -> Result<bool> {
        let mut tx = self.begin().await?;
        sqlx::query("SET CONSTRAINTS ALL IMMEDIATE").execute(&mut *tx).await?;
        let tried =
            sqlx::query("DELETE FROM waybill.sys_task WHERE id = ANY ($1)").bind(family).execute(&mut *tx).await;
        tx.rollback().await?;
        Ok(unless_needed(tried)?.is_none())
    }

    /// Deletes none if one of them still has files, as after a restart meanwhile.
    async fn delete(&self, family: &[TaskId]) -> Result<Option<usize>> {
        let sql = "WITH gone AS (
                       DELETE FROM waybill.sys_task WHERE id = ANY ($1) AND NOT EXISTS (
                           SELECT FROM waybill.sys_task WHERE id = ANY ($1) AND (NOT input_gone OR result_key IS NOT NULL))
                       RETURNING id),
                   chunks AS (DELETE FROM waybill.sys_chunk WHERE task_id IN (TABLE gone)),
                   states AS (DELETE FROM waybill.sys_chunk_state WHERE task_id IN (TABLE gone)),
                   outcomes AS (DELETE FROM waybill.sys_outcome WHERE task_id IN (TABLE gone))
                   TABLE gone";
        Ok(unless_needed(sqlx::query(sql).bind(family).fetch_all(&mut *self.db().await?).await)?.map(|gone| gone.len()))
    }
}

/// The whole class counts: `RESTRICT` has a code of its own, and `SET NULL` can break another constraint.
fn unless_needed<T>(deleted: sqlx::Result<T>) -> Result<Option<T>> {
    match deleted {
        Err(error) if SqlState::of(&error).is_violation() => Ok(None),
        deleted => Ok(Some(deleted?)),
    }
}
