//! Waybill's ledger in PostgreSQL, and its stored files. Every statement on the `sys_*` tables is here.
//!
//! Lock order: owner, fence, task row or chunk, target. An internal crate of `waybill`, with no stable API.
#![allow(missing_docs, reason = "internal: an item is documented where its name is not enough")]

mod announcements;
mod chunks;
mod create;
mod details;
mod ending;
mod error;
mod fence;
mod gate;
mod hold;
mod lanes;
mod lineage;
mod phases;
mod purge;
mod reconcile;
mod record;
mod retention;
mod schema;
mod setbacks;
mod spool;
mod store;
mod text;
mod users;
mod verbs;

use sqlx::{Connection, PgPool, Postgres, Transaction};

pub use self::announcements::Announcement;
pub use self::chunks::{ChunkState, SegmentRef};
pub use self::create::{Admission, NewTask};
pub use self::details::{DetailFilter, DetailPage};
pub use self::ending::{Ending, ResultFile};
pub use self::error::{Error, Result, Timeout, database_outage, is_pooler_mixup};
pub use self::fence::{Attempt, Blocked, ExecutionId};
pub use self::gate::{Marks, Place, Receipts};
pub use self::lineage::Settled;
pub use self::phases::PrecheckEnd;
pub use self::purge::{Purge, Purged};
pub use self::reconcile::{Backlog, Unsettled};
pub use self::record::{Record, TaskFilter};
pub use self::schema::migrate;
pub use self::spool::Segment;
pub use self::store::{LocalFile, Store, StoreTrouble, Stored, choose_tls_provider};
pub use self::text::clip;
pub use self::verbs::Verb;

/// A frozen client must not keep the locks of the engine's own short transactions.
const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '10s'";

/// One deployment's handle on a migrated ledger.
#[derive(Clone, Debug)]
pub struct Ledger {
    pool: PgPool,
    id: String,
    deployment: String,
}

impl Ledger {
    /// Refuses a schema that is older or newer than this build.
    pub async fn open(pool: PgPool, deployment: &str) -> Result<Self> {
        schema::check(&pool).await?;
        let id = sqlx::query_scalar("SELECT id FROM waybill.sys_ledger").fetch_one(&pool).await?;
        Ok(Self { pool, id, deployment: deployment.to_owned() })
    }

    pub fn pool(&self) -> &PgPool {
        &self.pool
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn deployment(&self) -> &str {
        &self.deployment
    }

    /// What starts the name of every workflow, queue and schedule.
    pub fn prefix(&self) -> String {
        format!("{}.{}", self.deployment, self.id)
    }

    /// Whether PostgreSQL answers, and the schema is still this build's.
    pub async fn check(&self) -> Result<()> {
        schema::check(&self.pool).await
    }

    /// A short transaction of the engine's own.
    pub async fn begin(&self) -> Result<Transaction<'static, Postgres>> {
        Ok(self.pool.begin_with(BEGIN).await?)
    }
}

/// Connects once without a pool, which would hide the cause of a failure behind its timeout.
///
/// Two connections then prepare a statement under the same name, which shows a pooler that would mix them up.
pub async fn probe(pool: &PgPool) -> Result<(), sqlx::Error> {
    let mut first = sqlx::PgConnection::connect_with(&pool.connect_options()).await?;
    sqlx::query("SELECT 1").execute(&mut first).await?;
    first.close().await?;
    sqlx::query("SELECT 1").execute(pool).await.map(drop)
}
