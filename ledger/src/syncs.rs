//! A table and scope have one sync at a time, since what a sync misses holds only until another one writes.

use sqlx::PgConnection;
use waybill_messages::{Diagnostic, message};

use crate::{Ledger, Record, Result};

/// Another sync of the same rows that is writing, or has written since this one's precheck began.
const RIVAL: &str = "
    SELECT e.finished_at IS NULL FROM waybill.sys_task t JOIN waybill.sys_task e ON e.target = t.target
    WHERE t.id = $1 AND e.mode = 'sync' AND e.decided_at IS NOT NULL AND (e.scope @> t.scope OR t.scope @> e.scope)
      AND coalesce(e.origin_id, e.id) <> coalesce(t.origin_id, t.id)
      AND (e.finished_at IS NULL
           OR (e.finished_at > coalesce(t.precheck_began_at, t.created_at) AND e.inserted + e.updated + e.deleted > 0))
    ORDER BY e.finished_at DESC LIMIT 1";

/// Whether another sync has outdated this task's precheck. No other is decided before the transaction ends.
pub(crate) async fn is_overtaken(tx: &mut PgConnection, task: &Record) -> Result<bool> {
    if !is_sync(task) {
        return Ok(false);
    }
    let lock = "SELECT pg_advisory_xact_lock(hashtextextended('waybill.sync:' || target, 0)) FROM waybill.sys_task WHERE id = $1";
    sqlx::query(lock).bind(task.id).execute(&mut *tx).await?;
    Ok(rival(tx, task).await?.is_some())
}

pub(crate) fn overtaken() -> Diagnostic {
    Diagnostic::new("overtaken", message!(sync_overtaken)).advise(message!(sync_overtaken_advice))
}

impl Ledger {
    /// Notes when a sync's precheck begins. It may not while another one is writing.
    pub async fn begin_precheck(&self, task: &Record) -> Result<bool> {
        if !is_sync(task) {
            return Ok(true);
        }
        let mut db = self.db().await?;
        let begin =
            "UPDATE waybill.sys_task SET precheck_began_at = now() WHERE id = $1 AND total IS NULL AND chunk_count = 0";
        sqlx::query(begin).bind(task.id).execute(&mut *db).await?;
        Ok(rival(&mut db, task).await? != Some(true))
    }
}

fn is_sync(task: &Record) -> bool {
    task.mode.as_deref() == Some("sync")
}

/// If there is one, whether it is still writing.
async fn rival(db: &mut PgConnection, task: &Record) -> Result<Option<bool>> {
    Ok(sqlx::query_scalar(RIVAL).bind(task.id).fetch_optional(db).await?)
}
