//! Lets one long read outlast the timeouts that a role has for an application's requests.

use sqlx::{Executor, PgConnection};

/// A wait for a lock stays as short as the role's timeouts made it, and then ends with an error that is waited out.
/// `transaction_timeout` exists from PostgreSQL 17 on.
const LIFT: &str = "
    SELECT set_config('lock_timeout', min(setting::bigint)::text, true) FROM pg_settings
    WHERE name IN ('lock_timeout', 'statement_timeout', 'transaction_timeout') AND setting <> '0' HAVING count(*) > 0;
    SELECT set_config(name, '0', true) FROM pg_settings
    WHERE name IN ('statement_timeout', 'transaction_timeout', 'idle_in_transaction_session_timeout')";

/// It holds until the connection's transaction ends.
pub async fn lift_timeouts(db: &mut PgConnection) -> sqlx::Result<()> {
    db.execute(LIFT).await.map(drop)
}
