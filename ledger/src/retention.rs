//! Deleting what has outlived its use. Each step can be repeated after a crash.

use std::time::Duration;

use waybill_api::TaskId;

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
