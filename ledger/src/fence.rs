//! The transactions in which a lane writes. The fence stops them once their execution is held, stopping or over.

use std::ops::{Deref, DerefMut, Range};

use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection, Postgres, Transaction};
use waybill_api::TaskId;
use waybill_api::engine::{Repertoire, Timeout, reader_label};
use waybill_messages::Message;

use crate::handle::BEGIN;
use crate::{Error, LaneConnection, Ledger, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ExecutionId {
    pub task: TaskId,
    pub execution: i32,
}

/// One attempt of an activity.
#[derive(Clone, Copy, Debug)]
pub struct Attempt {
    pub id: ExecutionId,
    pub lane: i32,
    /// Higher for each later attempt.
    ticket: i64,
    pub(crate) repertoire: Repertoire,
}

/// The first and the last chunk of a transaction's items.
#[derive(Clone, Copy, Debug, Default)]
pub struct Span(pub i32, pub i32);

/// A wait for a lock, as process ids of PostgreSQL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Blocked {
    pub backend: i32,
    pub by: i32,
}

impl Attempt {
    /// The transaction's `application_name`, by which a successor finds it.
    pub(crate) fn label(&self, Span(first, last): Span) -> String {
        format!("waybill:{}:{}:{first}:{last}:{}", self.id.task, self.lane, self.ticket)
    }

    /// All its labels, as a pattern for `LIKE`.
    fn labels(&self) -> String {
        format!("waybill:{}:{}:%:{}", self.id.task, self.lane, self.ticket)
    }

    fn enter(&self, span: Span) -> String {
        format!("SELECT waybill.enter({}, {}, '{}')", self.id.task, self.id.execution, self.label(span))
    }

    /// Begins a lane's transaction and passes the fence, in one round trip.
    pub(crate) fn begin_sql(&self, db: &LaneConnection, span: Span) -> String {
        format!("BEGIN ISOLATION LEVEL READ COMMITTED; {}{}", self.enter(span), db.enter_defaults())
    }
}

impl Ledger {
    pub async fn attempt(&self, id: ExecutionId, lane: i32) -> Result<Attempt> {
        let ticket =
            sqlx::query_scalar("SELECT nextval('waybill.sys_ticket')").fetch_one(&mut *self.db().await?).await?;
        Ok(Attempt { id, lane, ticket, repertoire: self.repertoire })
    }

    /// Begins a short transaction of the engine's own behind the fence.
    pub async fn begin_fenced(&self, attempt: &Attempt) -> Result<Transaction<'static, Postgres>> {
        let sql = format!("{BEGIN}; {}", attempt.enter(Span(-1, -1)));
        self.begin_with(AssertSqlSafe(sql)).await
    }

    /// Whether the fence would let this execution through. Running activities ask a few times a second.
    pub async fn is_open(&self, id: ExecutionId) -> Result<bool> {
        let sql = "SELECT EXISTS (SELECT FROM waybill.sys_task
                   WHERE id = $1 AND execution = $2 AND status = 'running' AND hold IS NULL AND error_message IS NULL)";
        Ok(sqlx::query_scalar(sql).bind(id.task).bind(id.execution).fetch_one(&mut *self.db().await?).await?)
    }

    /// Ends the transactions of older attempts in this lane or these chunks. Temporal has given their work to this
    /// attempt, and no timeout frees a client that is frozen inside COPY.
    pub async fn evict_predecessors(&self, attempt: &Attempt, chunks: Range<i32>) -> Result<()> {
        sqlx::query(include_str!("sql/evict.sql"))
            .bind(format!(r"^waybill:{}:(\d+):(-?\d+):(-?\d+):(\d+)$", attempt.id.task))
            .bind(attempt.lane)
            .bind(chunks.start)
            .bind(chunks.end)
            .bind(attempt.ticket)
            .execute(&mut *self.db().await?)
            .await?;
        Ok(())
    }

    /// A backend of this attempt that waits for a lock, and one outside the task that stands in its way.
    pub async fn blocked(&self, attempt: &Attempt) -> Result<Option<Blocked>> {
        let task = attempt.id.task;
        let found = sqlx::query_as(include_str!("sql/blocked.sql"))
            .bind(attempt.labels())
            .bind(reader_label(task))
            .bind(format!("waybill:{task}:%"))
            .fetch_optional(&mut *self.db().await?)
            .await?;
        Ok(found.map(|(backend, by)| Blocked { backend, by }))
    }

    /// Shows why the task waits, until it next makes progress. Nothing has gone wrong yet.
    pub async fn show_lock_wait(&self, id: ExecutionId, reason: &Message) -> Result<()> {
        self.show_waiting(id, reason).await.map(drop)
    }

    /// Takes a blocked backend out of its lock's queue. Closing its connection would leave it there.
    pub async fn abandon(&self, attempt: &Attempt, blocked: Blocked) -> Result<()> {
        let sql = "SELECT waybill.terminate(pid) FROM pg_stat_get_activity($1) WHERE application_name LIKE $2";
        let label = format!("waybill:{}:%", attempt.id.task);
        sqlx::query(sql).bind(blocked.backend).bind(label).execute(&mut *self.db().await?).await?;
        Ok(())
    }

    /// Ends this attempt's own batch, whose statement would go on if its connection were only closed.
    pub async fn abandon_batch(&self, attempt: &Attempt) -> Result<()> {
        let sql = "SELECT waybill.terminate(pid) FROM pg_stat_activity
                   WHERE datname = current_database() AND application_name LIKE $1";
        sqlx::query(sql).bind(attempt.labels()).execute(&mut *self.db().await?).await?;
        Ok(())
    }

    /// Begins a transaction that holds the fence exclusively. Batches in flight get five seconds to commit.
    pub(crate) async fn begin_exclusive(&self, id: ExecutionId) -> Result<Transaction<'static, Postgres>> {
        loop {
            let mut tx = self.begin().await?;
            sqlx::raw_sql("SET LOCAL lock_timeout = '5s'").execute(&mut *tx).await?;
            // A late caller must neither stall nor end the batches of a newer execution.
            let sql = "SELECT pg_advisory_xact_lock(waybill.fence_key(id)) FROM waybill.sys_task
                       WHERE id = $1 AND execution = $2 AND finished_at IS NULL";
            match sqlx::query(sql).bind(id.task).bind(id.execution).fetch_optional(&mut *tx).await {
                Ok(Some(_)) => return Ok(tx),
                Ok(None) => return Err(Error::Fenced),
                // The role may have a shorter timeout of its own.
                Err(error) if Timeout::of(&error).is_some() => drop(tx),
                Err(error) => return Err(error.into()),
            }
            let evict = sqlx::query(include_str!("sql/evict_all.sql"));
            evict.bind(id.task).bind(id.execution).execute(&mut *self.db().await?).await?;
        }
    }
}

/// Takes the fence exclusively in the caller's transaction.
pub(crate) async fn close(tx: &mut PgConnection, task: TaskId) -> Result<()> {
    sqlx::query("SELECT pg_advisory_xact_lock(waybill.fence_key($1))").bind(task).execute(tx).await?;
    Ok(())
}

/// A role's limits for an application's requests would end any large transaction. The second came with PostgreSQL 17.
const OUTLAST: &str = "SELECT set_config(name, '0', true) FROM pg_settings
                       WHERE name IN ('idle_in_transaction_session_timeout', 'transaction_timeout')";

/// What one batch writes in.
pub enum BatchTransaction<'c> {
    Own(Transaction<'c, Postgres>),
    /// Within the transaction of an atomic task. If it is dropped, its connection must be closed.
    Savepoint(&'c mut PgConnection),
    /// The same with no savepoint, so that only the whole transaction can be rolled back.
    Bare(&'c mut PgConnection),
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
    pub async fn within_atomic(db: &'c mut PgConnection, has_savepoint: bool) -> Result<Self> {
        // The batch before has made all constraints immediate, and a trigger may count on one being deferred.
        if !has_savepoint {
            db.execute("SET CONSTRAINTS ALL DEFERRED").await?;
            return Ok(Self::Bare(db));
        }
        db.execute("SAVEPOINT batch; SET CONSTRAINTS ALL DEFERRED").await?;
        Ok(Self::Savepoint(db))
    }

    pub async fn commit(self) -> sqlx::Result<()> {
        match self {
            Self::Own(tx) => tx.commit().await,
            Self::Savepoint(db) => db.execute("RELEASE batch").await.map(drop),
            Self::Bare(_) => Ok(()),
        }
    }

    pub async fn rollback(self) -> sqlx::Result<()> {
        match self {
            Self::Own(tx) => tx.rollback().await,
            Self::Savepoint(db) => db.execute("ROLLBACK TO batch; RELEASE batch").await.map(drop),
            Self::Bare(_) => Ok(()),
        }
    }
}

impl Deref for BatchTransaction<'_> {
    type Target = PgConnection;

    fn deref(&self) -> &PgConnection {
        match self {
            Self::Own(tx) => tx,
            Self::Savepoint(db) | Self::Bare(db) => db,
        }
    }
}

impl DerefMut for BatchTransaction<'_> {
    fn deref_mut(&mut self) -> &mut PgConnection {
        match self {
            Self::Own(tx) => tx,
            Self::Savepoint(db) | Self::Bare(db) => db,
        }
    }
}
