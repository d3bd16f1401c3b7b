use async_recursion::async_recursion as boxed;
use sqlx::{PgConnection, PgExecutor, PgPool};
use waybill_api::engine::SqlState;
use waybill_migrations::VERSION;

use crate::{Error, Result};

/// Creates or upgrades the ledger, and returns the version that it found: 0 if there was none.
#[boxed]
pub async fn migrate(pool: &PgPool) -> Result<i64> {
    let found = version(pool).await?;
    if found >= VERSION {
        return check(&mut *pool.acquire().await?).await.map(|()| found);
    }
    // One transaction under a transaction lock: the migrator's own session lock would not hold behind PgBouncer.
    let mut tx = pool.begin_with("BEGIN ISOLATION LEVEL READ COMMITTED").await?;
    sqlx::raw_sql("SELECT pg_advisory_xact_lock(x'5742000000000000'::bigint)").execute(&mut *tx).await?;
    // CREATE SCHEMA IF NOT EXISTS needs the right to create one even where an administrator has done it.
    let exists = "SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'waybill')";
    if !sqlx::query_scalar::<_, bool>(exists).fetch_one(&mut *tx).await? {
        sqlx::raw_sql("CREATE SCHEMA waybill").execute(&mut *tx).await?;
    }
    let mut migrator = waybill_migrations::migrator();
    migrator.set_locking(false);
    migrator.run_direct(None, &mut *tx, false).await?;
    tx.commit().await?;
    Ok(found)
}

pub(crate) async fn check(db: &mut PgConnection) -> Result<()> {
    match version(db).await? {
        found if found < VERSION => Err(Error::StaleSchema { found, needed: VERSION }),
        found if found > VERSION => Err(Error::NewerSchema { found, needed: VERSION }),
        _ => Ok(()),
    }
}

async fn version(db: impl PgExecutor<'_>) -> Result<i64> {
    match sqlx::query_scalar("SELECT coalesce(max(version), 0) FROM waybill.sys_migration").fetch_one(db).await {
        Err(error) if SqlState::of(&error) == SqlState::UndefinedTable => Ok(0),
        version => Ok(version?),
    }
}
