//! Keeps the ledger out of exports.

use sqlx::PgConnection;
use waybill_api::{Error, Result};
use waybill_messages::message;

const LEDGER_IN_USE: &str = "
    SELECT c.relname::text
    FROM pg_locks l JOIN pg_class c ON c.oid = l.relation JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE l.pid = pg_backend_pid() AND n.nspname = 'waybill' AND c.relkind <> 'i'
  -- A role that is named waybill creates its own tables in the ledger's schema.
  AND starts_with(c.relname, 'sys_')
ORDER BY 1 LIMIT 1";

/// Refuses a transaction that has touched the ledger, which holds every owner's tasks. Its locks tell, whether that
/// was by name or through a view or a function.
pub(super) async fn refuse_if_read(db: &mut PgConnection) -> Result<()> {
    match sqlx::query_scalar::<_, String>(LEDGER_IN_USE).persistent(false).fetch_optional(db).await? {
        Some(name) => Err(Error::reject(message!(export_of_ledger, name))),
        None => Ok(()),
    }
}
