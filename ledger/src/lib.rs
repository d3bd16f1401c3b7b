//! Waybill's ledger in PostgreSQL, and its stored files. Every statement on the `sys_*` tables is here.
//!
//! Lock order: owner, fence, task row or chunk, target. An internal crate of `waybill`, with no stable API.
#![allow(missing_docs, reason = "internal: an item is documented where its name is not enough")]

mod actions;
mod announcements;
mod chunks;
mod create;
mod details;
mod ending;
mod error;
mod escape;
mod fence;
mod gate;
mod hold;
mod lanes;
mod lineage;
mod losses;
mod phases;
mod pools;
mod purge;
mod reconcile;
mod record;
mod retention;
mod rules;
mod schema;
mod setbacks;
mod spool;
mod store;
mod text;
mod users;

use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::pool::PoolConnection;
use sqlx::{Postgres, SqlSafeStr, Transaction};
use waybill_api::engine::Repertoire;

pub use self::announcements::Announcement;
pub use self::chunks::{ChunkState, SegmentRef};
pub use self::create::{Admission, NewTask};
pub use self::details::{DetailFilter, DetailPage};
pub use self::ending::{Ending, ResultFile};
pub use self::error::{CONNECTION_LIMIT, Error, POOL_IN_USE, Result, Timeout, database_outage, is_pooler_mixup};
pub use self::fence::{Attempt, Blocked, ExecutionId};
pub use self::gate::{Marks, Place, Receipts};
pub use self::lineage::Settled;
pub use self::phases::PrecheckEnd;
pub use self::pools::{LaneConnection, Pools, QUEUE_TIME, is_connection_limit, socket_folder};
pub use self::purge::{Purge, Purged};
pub use self::reconcile::{Backlog, Unsettled};
pub use self::record::{Record, TaskFilter};
pub use self::rules::Effect;
pub use self::schema::migrate;
pub use self::spool::Segment;
pub use self::store::{LocalFile, Store, StoreTrouble, Stored, choose_tls_provider};
pub use self::text::clip;

/// A frozen client must not keep the locks of the engine's own short transactions.
const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '10s'";

/// One deployment's handle on a migrated ledger.
#[derive(Clone, Debug)]
pub struct Ledger {
    pools: Pools,
    repertoire: Repertoire,
    id: String,
    deployment: String,
}

impl Ledger {
    /// Refuses a schema that is older or newer than this build.
    pub async fn open(pools: &Pools, deployment: &str) -> Result<Self> {
        let mut db = pools.acquire(&pools.ledger).await?;
        schema::check(&mut db).await?;
        let id = sqlx::query_scalar("SELECT id FROM waybill.sys_ledger").fetch_one(&mut *db).await?;
        let repertoire = Repertoire::of(&mut db).await?;
        Ok(Self { pools: pools.clone(), repertoire, id, deployment: deployment.to_owned() })
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn repertoire(&self) -> Repertoire {
        self.repertoire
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
        schema::check(&mut *self.db().await?).await
    }

    /// A short transaction of the engine's own.
    pub async fn begin(&self) -> Result<Transaction<'static, Postgres>> {
        self.begin_with(BEGIN).await
    }

    async fn begin_with(&self, sql: impl SqlSafeStr) -> Result<Transaction<'static, Postgres>> {
        let sql = sql.into_sql_str();
        Ok(Transaction::begin(self.db().await?, Some(sql)).await?)
    }

    /// The pool may have only this one, so nobody asks for a second while holding it.
    pub async fn db(&self) -> Result<PoolConnection<Postgres>> {
        Ok(self.pools.acquire(&self.pools.ledger).await?)
    }

    /// Each text that is not the engine's own is bound through this, and read through [`restored`](Self::restored).
    fn escaped<T: Serialize + DeserializeOwned>(&self, value: T) -> T {
        escape::escaped(self.repertoire, value)
    }

    fn restored<T: Serialize + DeserializeOwned>(&self, value: T) -> T {
        escape::restored(self.repertoire, value)
    }
}
