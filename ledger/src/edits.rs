//! What owners have changed in their files, and the mappings that they have accepted.

use async_recursion::async_recursion as boxed;
use serde_json::Value;
use sqlx::PgConnection;
use sqlx::types::Json;
use waybill_api::TaskId;
use waybill_sheets::Edits;

use crate::{Ledger, Record, Result};

/// Among a precheck's findings: a digest that files share if one mapping fits them all.
#[derive(Clone)]
pub struct HeaderSet(pub String);

impl Ledger {
    #[boxed]
    pub async fn edits(&self, task: TaskId) -> Result<Option<Edits>> {
        let query = sqlx::query_scalar("SELECT edits FROM waybill.sys_edit WHERE task_id = $1").bind(task);
        let json: Option<Vec<u8>> = query.fetch_optional(&mut *self.db().await?).await?;
        let edits = json.map(|json| serde_json::from_slice(&json)).transpose();
        Ok(edits.map_err(|error| sqlx::Error::Decode(error.into()))?)
    }

    /// The mapping of the latest task like this one whose rows, from a file with these headers, still stand.
    pub async fn accepted_mapping(&self, like: &Record, header_set: &str) -> Result<Option<(TaskId, Value)>> {
        let sql = "SELECT id, params -> 'headers' FROM waybill.sys_task
                   WHERE created_by = $1 AND header_set = $2 AND params ? 'headers'
                     AND kind = $3 AND scope = $4 AND target IS NOT DISTINCT FROM $5 AND succeeded > 0
                     AND waybill.undone(id) = 0
                   ORDER BY id DESC LIMIT 1";
        let (owner, scope, target) = self.escaped((like.created_by.clone(), like.scope.clone(), like.target.clone()));
        let query = sqlx::query_as(sql).bind(owner).bind(header_set).bind(&like.kind).bind(Json(scope)).bind(target);
        let found: Option<(TaskId, Value)> = self.restored(query.fetch_optional(&mut *self.db().await?).await?);
        // A form, and a Rust import, give it as text.
        let parsed = |headers: Value| headers.as_str().and_then(|json| json.parse().ok()).unwrap_or(headers);
        Ok(found.map(|(task, headers)| (task, parsed(headers))))
    }
}

pub(crate) async fn insert(tx: &mut PgConnection, task: TaskId, edits: &Edits) -> Result<()> {
    let json = serde_json::to_vec(edits).map_err(|error| sqlx::Error::Encode(error.into()))?;
    sqlx::query("INSERT INTO waybill.sys_edit VALUES ($1, $2)").bind(task).bind(json).execute(tx).await?;
    Ok(())
}
