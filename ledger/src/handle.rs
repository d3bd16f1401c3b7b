//! The handle to which the other files add their statements.

use async_recursion::async_recursion as boxed;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::pool::PoolConnection;
use sqlx::types::Json;
use sqlx::{PgConnection, PgExecutor, PgPool, Postgres, SqlSafeStr, Transaction};
use waybill_api::TaskId;
use waybill_api::engine::{Repertoire, SqlState};
use waybill_migrations::VERSION;

use crate::{Error, Pools, Result, text};

/// A frozen client must not keep the locks of the engine's own short transactions.
pub(crate) const BEGIN: &str =
    "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '10s'";

/// How the name of a deployment on the local servers starts.
pub const LOCAL_DEPLOYMENT: &str = "local-";

/// One deployment's handle on a migrated ledger.
#[derive(Clone, Debug)]
pub struct Ledger {
    pools: Pools,
    pub(crate) repertoire: Repertoire,
    identity: Identity,
    pub(crate) deployment: String,
}

impl Ledger {
    /// Refuses a schema that is older or newer than this build.
    #[boxed]
    pub async fn open(pools: &Pools, deployment: &str) -> Result<Self> {
        let mut db = pools.acquire(&pools.ledger).await?;
        check(&mut db).await?;
        let identity = Identity::settle(&mut db).await?;
        let repertoire = Repertoire::of(&mut db).await?;
        Ok(Self { pools: pools.clone(), repertoire, identity, deployment: deployment.to_owned() })
    }

    pub fn id(&self) -> &str {
        &self.identity.id
    }

    pub fn identity(&self) -> &Identity {
        &self.identity
    }

    pub fn repertoire(&self) -> Repertoire {
        self.repertoire
    }

    pub fn deployment(&self) -> &str {
        &self.deployment
    }

    /// What starts the name of every workflow, queue and schedule.
    pub fn prefix(&self) -> String {
        format!("{}.{}", self.deployment, self.id())
    }

    /// Whether PostgreSQL answers, the schema is still this build's, and the ledger is still the one that was opened.
    #[boxed]
    pub async fn check(&self) -> Result<()> {
        let mut db = self.db().await?;
        check(&mut db).await?;
        if Identity::settle(&mut db).await?.id == self.id() { Ok(()) } else { Err(Error::Replaced) }
    }

    /// A short transaction of the engine's own.
    #[boxed]
    pub async fn begin(&self) -> Result<Transaction<'static, Postgres>> {
        self.begin_with(BEGIN).await
    }

    pub(crate) async fn begin_with(&self, sql: impl SqlSafeStr) -> Result<Transaction<'static, Postgres>> {
        let sql = sql.into_sql_str();
        Ok(Transaction::begin(self.db().await?, Some(sql)).await?)
    }

    /// The pool may have only this one, so nobody asks for a second while holding it.
    #[boxed]
    pub async fn db(&self) -> Result<PoolConnection<Postgres>> {
        Ok(self.pools.acquire(&self.pools.ledger).await?)
    }

    /// Each text that is not the engine's own is bound through this, and read through [`restored`](Self::restored).
    pub(crate) fn escaped<T: Serialize + DeserializeOwned>(&self, value: T) -> T {
        text::escaped(self.repertoire, value)
    }

    pub(crate) fn restored<T: Serialize + DeserializeOwned>(&self, value: T) -> T {
        text::restored(self.repertoire, value)
    }
}

/// The ledger's id, which keeps its workflows, schedules and files apart from those of every other database.
///
/// A dump carries the id along, so the ledger also notes where it lives, and takes a new id anywhere else. A copy and a
/// restore need not be told apart: both go on with their own unfinished tasks, under names that nobody else uses.
#[derive(Clone, Debug, Default)]
pub struct Identity {
    pub id: String,
    /// The ids that it had, oldest first, each with the last task whose files are stored under it.
    earlier: Vec<(String, TaskId)>,
}

impl Identity {
    pub(crate) async fn settle(db: &mut PgConnection) -> Result<Self> {
        let read = "SELECT id, earlier_ids, place = waybill.place() FROM waybill.sys_ledger";
        loop {
            match sqlx::query_as(read).fetch_one(&mut *db).await? {
                (id, Json(earlier), true) => return Ok(Self { id, earlier }),
                (_, _, false) => _ = sqlx::query(include_str!("sql/renew_id.sql")).execute(&mut *db).await?,
            }
        }
    }

    /// The id under which the task's files are stored.
    pub fn of_task(&self, task: TaskId) -> &str {
        self.earlier.iter().find(|(_, last)| (1..=*last).contains(&task)).map_or(&self.id, |(id, _)| id)
    }
}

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
