//! Which tables an export reads.

use sqlx::PgConnection;
use waybill_api::{Error, Result};

use crate::problem::shorten;
use crate::table::split_name;

const FIND: &str = "
    SELECT format('%I.%I', n.nspname, c.relname), c.relname::text, n.nspname ~ '^(pg_|information_schema$)'
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relname = ANY (ARRAY[$2, lower($2)]::name[]) AND c.relkind IN ('r', 'p', 'v', 'm', 'f')
      AND CASE WHEN $1 IS NULL THEN pg_table_is_visible(c.oid) ELSE n.nspname IN ($1, lower($1)) END
    ORDER BY c.relname = $2 DESC, n.nspname = $1 DESC LIMIT 1";

const LEDGER_IN_USE: &str = "
    SELECT c.relname::text
    FROM pg_locks l JOIN pg_class c ON c.oid = l.relation JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE l.pid = pg_backend_pid() AND n.nspname = 'waybill' AND c.relkind <> 'i' ORDER BY 1 LIMIT 1";

/// The table's name for SQL, and its bare name.
pub(super) async fn find(db: &mut PgConnection, written: &str) -> Result<(String, String)> {
    let (parts, shown) = (split_name(written), shorten(written));
    let (schema, name) = match parts.as_deref() {
        Some([name]) => (None, name),
        Some([schema, name]) => (Some(schema), name),
        _ => return Err(Error::reject(format!("\"{shown}\" is no table name: write `table` or `schema.table`"))),
    };
    match sqlx::query_as(FIND).persistent(false).bind(schema).bind(name).fetch_optional(db).await? {
        Some((quoted, name, false)) => Ok((quoted, name)),
        Some((quoted, ..)) => {
            Err(Error::reject(format!("{quoted} belongs to PostgreSQL: name one of your own tables")))
        }
        None => Err(Error::reject(format!("the table \"{shown}\" does not exist: check it, or write schema.table"))),
    }
}

/// Refuses a transaction that has touched the ledger, which holds every owner's tasks. Its locks tell, whether that
/// was by name or through a view or a function.
pub(super) async fn refuse_ledger(db: &mut PgConnection) -> Result<()> {
    match sqlx::query_scalar::<_, String>(LEDGER_IN_USE).persistent(false).fetch_optional(db).await? {
        Some(name) => {
            Err(Error::reject(format!("waybill.{name} belongs to Waybill's own ledger, and is not exported")))
        }
        None => Ok(()),
    }
}
