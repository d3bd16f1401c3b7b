//! The SQL migrations of Waybill's ledger. A released migration is never edited: add another.

use sqlx::SqlSafeStr;
use sqlx::migrate::{Migration, MigrationType, Migrator};

const MIGRATIONS: &[(&str, &str)] = &[
    ("tasks", include_str!("../sql/0001_tasks.sql")),
    ("details", include_str!("../sql/0002_details.sql")),
    ("fence and gate", include_str!("../sql/0003_fence_and_gate.sql")),
    ("workers and users", include_str!("../sql/0004_workers_and_users.sql")),
    ("retries and waits", include_str!("../sql/0005_retries_and_waits.sql")),
    ("lost workers", include_str!("../sql/0006_lost_workers.sql")),
    ("deletes and large batches", include_str!("../sql/0007_deletes_and_large_batches.sql")),
    ("notices", include_str!("../sql/0008_notices.sql")),
    ("edits", include_str!("../sql/0009_edits.sql")),
    ("jobs and rates", include_str!("../sql/0010_jobs_and_rates.sql")),
    ("questions", include_str!("../sql/0011_questions.sql")),
];

/// The schema version that this build reads and writes.
pub const VERSION: i64 = MIGRATIONS.len() as i64;

/// A migrator whose history lives in the schema `waybill`, apart from the host application's.
pub fn migrator() -> Migrator {
    let migrations = (1..).zip(MIGRATIONS).map(|(version, (name, sql))| {
        Migration::new(version, (*name).into(), MigrationType::Simple, sql.into_sql_str(), false)
    });
    let mut migrator = Migrator::with_migrations(migrations.collect());
    migrator.dangerous_set_table_name("waybill.sys_migration");
    migrator
}
