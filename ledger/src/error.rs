use waybill_api::TaskId;
use waybill_api::engine::SqlState;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The messages of `Database`, `Store` and `Io` may hold SQL text or addresses: they are for the log and the operator.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("a file takes 500,000 edits, of 32 MiB in all; mend the file itself")]
    TooManyEdits,
    #[error("task {0} was not found")]
    NotFound(TaskId),
    #[error("{owner} already has {limit} unfinished tasks; wait for one to end, or cancel one")]
    TooManyTasks { owner: String, limit: u32 },
    /// The action does not apply to the task as it stands.
    #[error("{0}")]
    WrongState(String),
    #[error("the execution is held, stopping or over")]
    Fenced,
    #[error("another attempt has done this work")]
    Overtaken,
    #[error("the processor made a mistake: it ended the engine's transaction")]
    TransactionEnded,
    /// Something stored is missing or damaged. The message is fit for the owner.
    #[error("{0}")]
    Damaged(String),
    #[error("the file is larger than the limit of {0} bytes")]
    TooLarge(u64),
    #[error("the upload broke off: {0}")]
    Upload(#[source] std::io::Error),
    #[error("the ledger's schema is at version {found} and this build needs {needed}; run `waybill migrate`")]
    StaleSchema { found: i64, needed: i64 },
    #[error("the ledger's schema is at version {found}, newer than this build's {needed}; upgrade this program")]
    NewerSchema { found: i64, needed: i64 },
    #[error("the database has been replaced by a copy or a restore since this process began; start it again")]
    Replaced,
    #[error("cannot migrate the ledger: {0}")]
    Migrate(#[from] sqlx::migrate::MigrateError),
    #[error("{0} is not a store; use file:///FOLDER or s3://BUCKET/PREFIX")]
    StoreUrl(String),
    #[error("PostgreSQL: {0}")]
    Database(#[source] sqlx::Error),
    #[error("the store: {0}")]
    Store(#[from] object_store::Error),
    #[error("the disk: {0}")]
    Io(#[source] std::io::Error),
}

impl From<std::io::Error> for Error {
    /// The store's streams and writers wrap its errors as those of I/O.
    fn from(error: std::io::Error) -> Self {
        error.downcast().map_or_else(Self::Io, Self::Store)
    }
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        match SqlState::of(&error) {
            SqlState::Fenced => Self::Fenced,
            SqlState::Overtaken => Self::Overtaken,
            SqlState::TransactionEnded => Self::TransactionEnded,
            _ => Self::Database(error),
        }
    }
}

/// Whether the role, the database or the server has as many connections as it may.
pub fn is_connection_limit(error: &sqlx::Error) -> bool {
    match error {
        sqlx::Error::Io(error) => error.kind() == std::io::ErrorKind::QuotaExceeded,
        error => SqlState::of(error) == SqlState::TooManyConnections,
    }
}

/// Why a task waits after a pool's timeout, unless a look at the server shows more.
pub const POOL_IN_USE: &str = "waiting for a free connection to PostgreSQL; all of the worker's are in use";
pub const CONNECTION_LIMIT: &str = "waiting for a connection to PostgreSQL, where the connection limit of the role, \
                                    the database or the server is reached";

/// Why work must wait, if the error says nothing against the work itself.
pub fn database_outage(error: &sqlx::Error) -> Option<&'static str> {
    const DOWN: &str = "waiting for PostgreSQL, which is not available";
    match (error, SqlState::of(error)) {
        _ if is_connection_limit(error) => Some(CONNECTION_LIMIT),
        (sqlx::Error::PoolTimedOut, _) => Some(POOL_IN_USE),
        (sqlx::Error::Io(_) | sqlx::Error::Tls(_) | sqlx::Error::PoolClosed, _) => Some(DOWN),
        (_, SqlState::PoolerMixup) => Some("waiting for a connection pooler that keeps prepared statements"),
        (_, SqlState::Timeout(timeout)) => Some(timeout.reason()),
        (_, SqlState::DiskFull) => Some("waiting for disk space in PostgreSQL"),
        (_, SqlState::OutOfMemory) => {
            Some("waiting for memory in PostgreSQL, or for room under its max_locks_per_transaction")
        }
        (_, state) if state.is_conflict() => Some("waiting for a conflicting transaction in PostgreSQL"),
        (_, state) => (state.is_passing() || state == SqlState::ReadOnly).then_some(DOWN),
    }
}
