//! Deleting what has outlived its use. Each step can be repeated after a crash.

use std::time::Duration;

use waybill_api::TaskId;

use crate::{Ledger, Result, Store};

impl Ledger {
    /// Deletes the managed file, spool and undo records of each task that ended longer ago than `age`.
    pub async fn expire_inputs(&self, store: &Store, age: Duration) -> Result<u64> {
        let mut expired = 0;
        loop {
            let mut tx = self.begin().await?;
            let lock = sqlx::query_scalar(include_str!("sql/lock_expired.sql")).bind(&self.deployment);
            let locked: Vec<TaskId> = lock.bind(age.as_secs_f64()).fetch_all(&mut *tx).await?;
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
                return Ok(expired);
            }
            for (id, file, result) in tasks {
                if let Some(file) = file {
                    store.delete(&file).await?;
                }
                store.delete_task_files(id, result.as_deref()).await?;
                let sql = "WITH undo AS (DELETE FROM waybill.sys_undo WHERE task_id = $1),
                                spool AS (DELETE FROM waybill.sys_segment WHERE task_id = $1)
                           UPDATE waybill.sys_task SET input_gone = true WHERE id = $1";
                sqlx::query(sql).bind(id).execute(&self.pool).await?;
                expired += 1;
            }
        }
    }

    /// Deletes the result file of each task that ended longer ago than `age`.
    pub async fn expire_results(&self, store: &Store, age: Duration) -> Result<u64> {
        let sql = "SELECT id, result_key FROM waybill.sys_task
                   WHERE deployment = $1 AND result_key IS NOT NULL AND finished_at <= now() - $2 * interval '1 second'";
        let results: Vec<(TaskId, String)> =
            sqlx::query_as(sql).bind(&self.deployment).bind(age.as_secs_f64()).fetch_all(&self.pool).await?;
        for (id, key) in &results {
            store.delete(key).await?;
            let sql =
                "UPDATE waybill.sys_task SET result_key = NULL, result_name = NULL WHERE id = $1 AND result_key = $2";
            sqlx::query(sql).bind(id).bind(key).execute(&self.pool).await?;
        }
        Ok(results.len() as u64)
    }

    /// Deletes the uploads older than `age` that no task points to, which crashes leave behind.
    pub async fn sweep_uploads(&self, store: &Store, age: Duration) -> Result<u64> {
        let sql = "SELECT key FROM unnest($1::text[]) key WHERE NOT EXISTS (
                       SELECT FROM waybill.sys_task WHERE source_key = key AND input_mode = 'file' AND NOT input_gone)";
        let uploads = store.uploads_older_than(age).await?;
        let orphans: Vec<String> = sqlx::query_scalar(sql).bind(uploads).fetch_all(&self.pool).await?;
        for key in &orphans {
            store.delete(key).await?;
        }
        Ok(orphans.len() as u64 + store.sweep_unfinished(age).await?)
    }

    /// Deletes the tasks that ended longer ago than `age`, with their details and files. A job's steps go with it.
    pub async fn purge(&self, store: &Store, age: Duration, dry_run: bool) -> Result<u64> {
        if !dry_run {
            self.expire_inputs(store, age).await?;
            self.expire_results(store, age).await?;
        }
        let sql =
            "SELECT t.id FROM waybill.sys_task t JOIN waybill.sys_task whole ON whole.id = coalesce(t.job_id, t.id)
                   WHERE t.deployment = $1 AND whole.finished_at <= now() - $2 * interval '1 second'
                     AND ($3 OR NOT EXISTS (
                         SELECT FROM waybill.sys_task part WHERE (part.id = whole.id OR part.job_id = whole.id)
                           AND (NOT part.input_gone OR part.result_key IS NOT NULL)))
                   ORDER BY t.id DESC";
        let query = sqlx::query_scalar(sql).bind(&self.deployment).bind(age.as_secs_f64()).bind(dry_run);
        let tasks: Vec<TaskId> = query.fetch_all(&self.pool).await?;
        for id in tasks.iter().filter(|_| !dry_run) {
            let sql = "WITH chunks AS (DELETE FROM waybill.sys_chunk WHERE task_id = $1),
                            states AS (DELETE FROM waybill.sys_chunk_state WHERE task_id = $1),
                            outcomes AS (DELETE FROM waybill.sys_outcome WHERE task_id = $1)
                       DELETE FROM waybill.sys_task WHERE id = $1";
            sqlx::query(sql).bind(id).execute(&self.pool).await?;
        }
        Ok(tasks.len() as u64)
    }
}
