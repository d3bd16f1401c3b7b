//! What a caller of the service is told.

use waybill_api::engine::{Bilingual, SqlState};
use waybill_ledger::{CONNECTION_LIMIT, Error as LedgerError, POOL_IN_USE, StoreTrouble, database_outage};

/// Why the service refused a request, or could not serve it.
///
/// Its text is fit for the owner. What only an operator should see, such as SQL or an address, is in its `source`.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct ServiceError {
    kind: ErrorKind,
    message: String,
    #[source]
    cause: Option<Cause>,
    is_lasting: bool,
    notice: Option<Bilingual>,
}

pub(crate) type Result<T, E = ServiceError> = std::result::Result<T, E>;

const NO_FREE_CONNECTION: &str = "all of this process's connections to PostgreSQL are in use";

type Cause = Box<dyn std::error::Error + Send + Sync>;

/// What a caller can do about a [`ServiceError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// There is no such task or file, or it is another owner's.
    NotFound,
    /// No kind or job of that name is registered.
    UnknownKind,
    /// The kind does not admit this owner.
    Forbidden,
    /// The request cannot work as it is.
    Invalid,
    /// The file is over the kind's limit.
    TooLarge,
    /// The owner has as many unfinished tasks as they may.
    TooManyTasks,
    /// The request does not apply to the task as it stands.
    WrongState,
    /// PostgreSQL, Temporal or the store is not available. The same request may work later.
    Unavailable,
    /// A setting, a registration or the ledger's schema is wrong.
    Setup,
    /// Something went wrong that the caller cannot mend.
    Internal,
}

impl ServiceError {
    /// What the caller can do about it.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    #[doc(hidden)]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), cause: None, is_lasting: false, notice: None }
    }

    /// Its words in each language, if it has them.
    #[doc(hidden)]
    pub fn notice(&self) -> Option<&Bilingual> {
        self.notice.as_ref()
    }

    #[must_use]
    pub(crate) fn told(self, notice: Option<Bilingual>) -> Self {
        Self { notice, ..self }
    }

    #[doc(hidden)]
    #[must_use]
    pub fn because(mut self, cause: impl Into<Cause>) -> Self {
        self.cause = Some(cause.into());
        self
    }

    /// Says that no wait will make the server available, as with a wrong password.
    #[doc(hidden)]
    #[must_use]
    pub fn lasting(mut self, is_lasting: bool) -> Self {
        self.is_lasting = is_lasting;
        self
    }

    pub(crate) fn is_lasting(&self) -> bool {
        self.is_lasting
    }

    pub(crate) fn is_pool_timeout(&self) -> bool {
        self.message == NO_FREE_CONNECTION
    }

    /// Says first what the error is about.
    #[doc(hidden)]
    #[must_use]
    pub fn about(mut self, subject: &str) -> Self {
        self.message = format!("{subject}: {}", self.message);
        self
    }

    #[doc(hidden)]
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    #[doc(hidden)]
    pub fn setup(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Setup, message)
    }

    pub(crate) fn wrong_state(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::WrongState, message)
    }
}

/// What a caller is told where a task would wait for this reason.
pub(crate) fn lack_of_connections(reason: &str) -> Option<&'static str> {
    match reason {
        POOL_IN_USE => Some(NO_FREE_CONNECTION),
        CONNECTION_LIMIT => Some("PostgreSQL's connection limit is reached"),
        _ => None,
    }
}

impl From<LedgerError> for ServiceError {
    fn from(error: LedgerError) -> Self {
        let kind = match error {
            LedgerError::NotFound(_) => ErrorKind::NotFound,
            LedgerError::TooManyTasks { .. } => ErrorKind::TooManyTasks,
            LedgerError::WrongState(_) | LedgerError::Fenced | LedgerError::Overtaken => ErrorKind::WrongState,
            LedgerError::TooLarge(_) => ErrorKind::TooLarge,
            LedgerError::TooManyEdits => ErrorKind::Invalid,
            LedgerError::Upload(cause) => return Self::invalid("the file could not be read to its end").because(cause),
            LedgerError::StaleSchema { .. }
            | LedgerError::NewerSchema { .. }
            | LedgerError::Replaced
            | LedgerError::Migrate(_)
            | LedgerError::StoreUrl(_) => ErrorKind::Setup,
            LedgerError::Damaged(_) | LedgerError::TransactionEnded => ErrorKind::Internal,
            LedgerError::Database(cause) => return cause.into(),
            LedgerError::Store(cause) => {
                let (kind, what) = match StoreTrouble::of(&cause) {
                    StoreTrouble::Down => (ErrorKind::Unavailable, "is not available".into()),
                    StoreTrouble::Setup(what) => (ErrorKind::Unavailable, what),
                    StoreTrouble::Final(what) => (ErrorKind::Internal, what),
                };
                return Self::new(kind, format!("the store {what}")).because(cause);
            }
            LedgerError::Io(cause) => return cause.into(),
        };
        Self::new(kind, error.to_string())
    }
}

impl From<sqlx::Error> for ServiceError {
    fn from(cause: sqlx::Error) -> Self {
        match database_outage(&cause) {
            _ if SqlState::of(&cause) == SqlState::PoolerMixup => Self::setup(
                "the connection pooler mixes up prepared statements; in transaction mode use PgBouncer 1.21 or later \
                 with max_prepared_statements = 200, or else use session mode",
            )
            .because(cause),
            Some(reason) => {
                let message = lack_of_connections(reason).unwrap_or("PostgreSQL is not available");
                Self::new(ErrorKind::Unavailable, message).because(cause)
            }
            None => Self::new(ErrorKind::Internal, "PostgreSQL refused a statement").because(cause),
        }
    }
}

impl From<std::io::Error> for ServiceError {
    fn from(cause: std::io::Error) -> Self {
        Self::new(ErrorKind::Unavailable, "a file could not be read or written").because(cause)
    }
}
