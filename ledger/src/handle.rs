//! The handle to which the other files add their statements.

use async_recursion::async_recursion as boxed;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::pool::PoolConnection;
use sqlx::{Postgres, SqlSafeStr, Transaction};
use waybill_api::engine::Repertoire;

use crate::{Error, Identity};
use crate::{Pools, Result, escape, schema};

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
        schema::check(&mut db).await?;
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
        schema::check(&mut db).await?;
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
        escape::escaped(self.repertoire, value)
    }

    pub(crate) fn restored<T: Serialize + DeserializeOwned>(&self, value: T) -> T {
        escape::restored(self.repertoire, value)
    }
}
