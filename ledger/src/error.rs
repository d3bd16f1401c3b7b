use waybill_api::TaskId;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The messages of `Database`, `Store` and `Io` may hold SQL text or addresses: they are for the log and the operator.
#[derive(Debug, thiserror::Error)]
pub enum Error {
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
        match sqlstate(&error).as_deref() {
            Some("WB001") => Self::Fenced,
            Some("WB002") => Self::Overtaken,
            Some("WB003") => Self::TransactionEnded,
            _ => Self::Database(error),
        }
    }
}

pub(crate) fn sqlstate(error: &sqlx::Error) -> Option<String> {
    Some(error.as_database_error()?.code()?.into_owned())
}

/// Whether a prepared statement is missing or is there already, as behind a pooler that does not keep track of them.
pub fn is_pooler_mixup(error: &sqlx::Error) -> bool {
    matches!(sqlstate(error).as_deref(), Some("42P05" | "26000"))
}

/// A limit of the role or the database that a statement or a transaction has outlasted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timeout {
    Lock,
    Statement,
    Transaction,
    IdleTransaction,
}

impl Timeout {
    pub fn of(error: &sqlx::Error) -> Option<Self> {
        match sqlstate(error)?.as_str() {
            "55P03" => Some(Self::Lock),
            "57014" => Some(Self::Statement),
            "25P04" => Some(Self::Transaction),
            "25P03" => Some(Self::IdleTransaction),
            _ => None,
        }
    }

    /// Why a task waits that keeps meeting it.
    pub fn reason(self) -> &'static str {
        match self {
            Self::Lock => "waiting for a lock in PostgreSQL",
            Self::Statement => {
                "waiting for PostgreSQL, which cancels a statement; its statement_timeout may be too short"
            }
            Self::Transaction => "waiting for PostgreSQL, whose transaction_timeout is too short for this work",
            Self::IdleTransaction => {
                "waiting for PostgreSQL, whose idle_in_transaction_session_timeout is too short for this work"
            }
        }
    }
}

/// Why a task waits after a pool's timeout, unless a look at the server shows more.
pub const POOL_IN_USE: &str = "waiting for a free connection to PostgreSQL; all of the worker's are in use";
pub const CONNECTION_LIMIT: &str = "waiting for a connection to PostgreSQL, where the connection limit of the role, \
                                    the database or the server is reached";

/// Why work must wait, if the error says nothing against the work itself.
pub fn database_outage(error: &sqlx::Error) -> Option<&'static str> {
    const DOWN: &str = "waiting for PostgreSQL, which is not available";
    match error {
        _ if is_pooler_mixup(error) => Some("waiting for a connection pooler that keeps prepared statements"),
        _ if let Some(timeout) = Timeout::of(error) => Some(timeout.reason()),
        _ if crate::is_connection_limit(error) => Some(CONNECTION_LIMIT),
        sqlx::Error::PoolTimedOut => Some(POOL_IN_USE),
        sqlx::Error::Database(error) => match error.code()?.as_ref() {
            "40001" | "40P01" => Some("waiting for a conflicting transaction in PostgreSQL"),
            "53100" => Some("waiting for disk space in PostgreSQL"),
            // A standby that is not promoted yet, and a plan outdated by a migration.
            "25006" => Some(DOWN),
            "0A000" if error.message().contains("cached plan") => Some(DOWN),
            code => ["08", "53", "57P", "58"].iter().any(|class| code.starts_with(class)).then_some(DOWN),
        },
        sqlx::Error::Io(_) | sqlx::Error::Tls(_) | sqlx::Error::PoolClosed => Some(DOWN),
        _ => None,
    }
}
