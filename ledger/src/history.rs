//! The receipts that name one row of a table. They are found by a scan of that table's tasks, so an import keeps no index.

use async_recursion::async_recursion as boxed;
use futures::TryStreamExt;
use sqlx::types::Json;
use waybill_api::{Detail, Scope, TaskId};

use crate::details::BEGIN_READ;
use crate::{Ledger, Result};

/// The last word on an item that was written or has failed.
pub struct Touch {
    pub detail: Detail,
    /// What its task kept for an undo.
    pub undo_record: Option<Vec<u8>>,
}

impl Ledger {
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
        let query = sqlx::query_as(include_str!("sql/touches.sql")).persistent(false).bind(tasks);
        let found: Vec<(Json<Detail>, Option<Vec<u8>>)> =
            query.bind(self.escaped(keys.to_vec())).bind(any_case).fetch_all(&mut *tx).await?;
        tx.commit().await?;
        Ok(found
            .into_iter()
            .map(|(detail, undo_record)| Touch { detail: self.restored(detail.0), undo_record })
            .collect())
    }
}
