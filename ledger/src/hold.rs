//! The gate's question, asked before a batch instead of after it.

use sqlx::PgConnection;

use crate::{Attempt, Error, Place, Result};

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
