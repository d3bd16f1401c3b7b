//! The demo processors' target.

use waybill_api::{Done, PgConnection, PgPool, Result, Source};

const CREATE: &str = "
    SELECT pg_advisory_xact_lock(hashtext('demo_batch_item'));
    CREATE TABLE IF NOT EXISTS demo_batch_item (
        job_id     bigint NOT NULL,
        item_no    bigint NOT NULL,
        item_name  text NOT NULL,
        item_value text NOT NULL,
        PRIMARY KEY (job_id, item_no)
    )";

pub(super) async fn create_if_missing(db: &PgPool) -> Result<()> {
    // `IF NOT EXISTS` needs the right to create, even where the table is there.
    let exists: bool = sqlx::query_scalar("SELECT to_regclass('demo_batch_item') IS NOT NULL").fetch_one(db).await?;
    if !exists {
        sqlx::raw_sql(CREATE).execute(db).await?;
    }
    Ok(())
}

pub(super) async fn insert(tx: &mut PgConnection, source: &Source, no: i64, name: &str, value: &str) -> Result<Done> {
    let task = source.task_id();
    let insert =
        sqlx::query("INSERT INTO demo_batch_item (job_id, item_no, item_name, item_value) VALUES ($1, $2, $3, $4)");
    insert.bind(task).bind(no).bind(name).bind(value).execute(tx).await?;
    Ok(Done::inserted().result("demo_batch_item", format!("{task}:{no}")))
}
