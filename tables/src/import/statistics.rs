//! Keeps the planner's statistics in step with a load, where autovacuum would come to it only later, or never.

use sqlx::PgPool;
use waybill_api::{Result, Summary};

use super::drift;
use crate::sql;

const LEAST_ROWS: i64 = 1_000;

/// Whether the role may analyze the table, and so many rows are a tenth of those that its statistics know.
const IS_DUE: &str = "
    SELECT FROM pg_class c, pg_database d
    WHERE c.oid = $1::text::regclass AND d.datname = current_database()
      AND (pg_has_role(c.relowner, 'USAGE') OR pg_has_role(d.datdba, 'USAGE'))
      AND 10 * $2::int8 > (SELECT sum(greatest(reltuples, 0)) FROM pg_class
                           WHERE oid = c.oid OR oid IN (SELECT relid FROM pg_partition_tree(c.oid) WHERE isleaf))";

/// Only a job waits for it, since its next step may query the table.
pub(super) async fn refresh(summary: &Summary) -> Result<()> {
    let (task, source) = (summary.task(), summary.source());
    let changed = task.inserted + task.updated + task.deleted;
    if changed < LEAST_ROWS {
        return Ok(());
    }
    let tables: Vec<String> = drift::stored_plan(source)?.family().map(|plan| plan.table.quoted()).collect();
    let db = source.db().clone();
    let analyzing = tokio::spawn(async move {
        for table in tables {
            if let Err(error) = analyze(&db, &table, changed).await {
                tracing::info!("{table} was not analyzed: {error}");
            }
        }
    });
    if task.job_id.is_some() {
        analyzing.await?;
    }
    Ok(())
}

async fn analyze(db: &PgPool, table: &str, changed: i64) -> sqlx::Result<()> {
    let mut db = db.acquire().await?;
    if sql::query(IS_DUE).bind(table).bind(changed).fetch_optional(&mut *db).await?.is_some() {
        sql::run(&mut db, &format!("ANALYZE (SKIP_LOCKED) {table}")).await?;
    }
    Ok(())
}
