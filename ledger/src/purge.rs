//! Deletes tasks. A task goes together with its steps, retries and undos, since each one's receipts tell the others what
//! is written.

use std::time::Duration;

use futures::future::BoxFuture;
use sqlx::types::Json;
use waybill_api::engine::SqlState;
use waybill_api::{Scope, TaskId};

use crate::{Ledger, Result, Store};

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
