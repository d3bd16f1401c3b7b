use waybill_api::TaskId;
use waybill_api::engine::SqlState;
use waybill_messages::Message;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The messages of `Database`, `Store` and `Io` may hold SQL text or addresses: they are for the log and the operator.
#[derive(Debug, thiserror::Error)]
#[error("{}", self.message().english())]
pub enum Error {
    TooManyEdits,
    NotFound(TaskId),
    TooManyTasks {
        owner: String,
        limit: u32,
    },
    /// The action does not apply to the task as it stands.
    WrongState(Message),
    Fenced,
    Overtaken,
    TransactionEnded,
    /// Something stored is missing or damaged. The message is fit for the owner.
    Damaged(Message),
    TooLarge(u64),
    Upload(#[source] std::io::Error),
    StaleSchema {
        found: i64,
        needed: i64,
    },
    NewerSchema {
        found: i64,
        needed: i64,
    },
    Replaced,
    Migrate(#[from] sqlx::migrate::MigrateError),
    StoreUrl(String),
    Database(#[source] sqlx::Error),
    Store(#[from] object_store::Error),
    Io(#[source] std::io::Error),
}

impl Error {
    pub fn message(&self) -> Message {
        match self {
            Self::TooManyEdits => message!(too_many_edits),
            Self::NotFound(id) => message!(task_not_found, id),
            Self::TooManyTasks { owner, limit } => message!(too_many_tasks, owner, limit),
            Self::WrongState(message) | Self::Damaged(message) => message.clone(),
            Self::Fenced => message!(fenced),
            Self::Overtaken => message!(overtaken),
            Self::TransactionEnded => message!(mistake_ended_transaction),
            Self::TooLarge(bytes) => message!(file_too_large, bytes),
            Self::Upload(cause) => message!(upload_broke_off, cause),
            Self::StaleSchema { found, needed } => message!(schema_stale, found, needed),
            Self::NewerSchema { found, needed } => message!(schema_newer, found, needed),
            Self::Replaced => message!(database_replaced),
            Self::Migrate(cause) => message!(cannot_migrate, cause),
            Self::StoreUrl(url) => message!(not_a_store, url),
            Self::Database(cause) => message!(database_error, cause),
            Self::Store(cause) => message!(store_error, cause),
            Self::Io(cause) => message!(disk_error, cause),
        }
    }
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

/// Why work must wait, if the error says nothing against the work itself.
pub fn database_outage(error: &sqlx::Error) -> Option<Message> {
    match (error, SqlState::of(error)) {
        _ if is_connection_limit(error) => Some(message!(waiting_for_connection_limit)),
        (sqlx::Error::PoolTimedOut, _) => Some(message!(waiting_for_pool)),
        (sqlx::Error::Io(_) | sqlx::Error::Tls(_) | sqlx::Error::PoolClosed, _) => Some(message!(waiting_for_database)),
        (_, SqlState::PoolerMixup) => Some(message!(waiting_for_pooler)),
        (_, SqlState::Timeout(timeout)) => Some(timeout.reason()),
        (_, SqlState::DiskFull) => Some(message!(waiting_for_database_disk)),
        (_, SqlState::OutOfMemory) => Some(message!(waiting_for_database_memory)),
        (_, state) if state.is_conflict() => Some(message!(waiting_for_conflict)),
        (_, state) => (state.is_passing() || state == SqlState::ReadOnly).then(|| message!(waiting_for_database)),
    }
}
