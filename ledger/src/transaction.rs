//! The transactions in which a lane writes: one for each batch, or one for a whole atomic task.

use std::ops::{Deref, DerefMut};

use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection, Postgres, Transaction};

use crate::{Attempt, LaneConnection, Result, Span};

/// A role's limits for an application's requests would end any large transaction. The second came with PostgreSQL 17.
const OUTLAST: &str = "SELECT set_config(name, '0', true) FROM pg_settings
                       WHERE name IN ('idle_in_transaction_session_timeout', 'transaction_timeout')";

/// What one batch writes in.
pub enum BatchTransaction<'c> {
    Own(Transaction<'c, Postgres>),
    /// Within the transaction of an atomic task. If it is dropped, its connection must be closed.
    Savepoint(&'c mut PgConnection),
}

impl Attempt {
    pub async fn begin_batch<'c>(&self, db: &'c mut LaneConnection, span: Span) -> Result<BatchTransaction<'c>> {
        let sql = self.begin_sql(db, span);
        Ok(BatchTransaction::Own(db.begin_with(AssertSqlSafe(sql)).await?))
    }

    /// Begins the one transaction of an atomic task, which lasts until [`end_atomic`](Self::end_atomic).
    pub async fn begin_atomic(&self, db: &mut LaneConnection, span: Span) -> Result<()> {
        let sql = format!("{}; {OUTLAST}", self.begin_sql(db, span));
        db.execute(sqlx::raw_sql(AssertSqlSafe(sql))).await?;
        Ok(())
    }

    pub async fn end_atomic(&self, db: &mut LaneConnection, commits: bool) -> sqlx::Result<()> {
        db.execute(if commits { "COMMIT" } else { "ROLLBACK" }).await.map(drop)
    }
}

impl<'c> BatchTransaction<'c> {
    pub async fn within_atomic(db: &'c mut PgConnection) -> Result<Self> {
        // The batch before has made all constraints immediate, and a trigger may count on one being deferred.
        db.execute("SAVEPOINT batch; SET CONSTRAINTS ALL DEFERRED").await?;
        Ok(Self::Savepoint(db))
    }

    pub async fn commit(self) -> sqlx::Result<()> {
        match self {
            Self::Own(tx) => tx.commit().await,
            Self::Savepoint(db) => db.execute("RELEASE batch").await.map(drop),
        }
    }

    pub async fn rollback(self) -> sqlx::Result<()> {
        match self {
            Self::Own(tx) => tx.rollback().await,
            Self::Savepoint(db) => db.execute("ROLLBACK TO batch; RELEASE batch").await.map(drop),
        }
    }
}

impl Deref for BatchTransaction<'_> {
    type Target = PgConnection;

    fn deref(&self) -> &PgConnection {
        match self {
            Self::Own(tx) => tx,
            Self::Savepoint(db) => db,
        }
    }
}

impl DerefMut for BatchTransaction<'_> {
    fn deref_mut(&mut self) -> &mut PgConnection {
        match self {
            Self::Own(tx) => tx,
            Self::Savepoint(db) => db,
        }
    }
}
