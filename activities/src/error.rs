//! What a caller of the service is told.

use waybill_api::engine::SqlState;
use waybill_ledger::{Error as LedgerError, StoreTrouble, database_outage};
use waybill_messages::{Diagnostic, Message};

/// Why the service refused a request, or could not serve it.
///
/// Its text is fit for the owner. What only an operator should see, such as SQL or an address, is in its `source`.
#[derive(Debug, thiserror::Error)]
#[error("{}", .message.english())]
pub struct ServiceError {
    kind: ErrorKind,
    message: Message,
    #[source]
    cause: Option<Cause>,
    is_lasting: bool,
    is_overtaken: bool,
    notice: Option<Box<Diagnostic>>,
}

pub(crate) type Result<T, E = ServiceError> = std::result::Result<T, E>;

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
    /// Something went wrong that the caller cannot fix.
    Internal,
}

impl ServiceError {
    /// What the caller can do about it.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    #[doc(hidden)]
    pub fn new(kind: ErrorKind, message: impl Into<Message>) -> Self {
        Self { kind, message: message.into(), cause: None, is_lasting: false, is_overtaken: false, notice: None }
    }

    #[doc(hidden)]
    pub fn message(&self) -> &Message {
        &self.message
    }

    /// What business code has said of it, with a code and apart from any advice.
    #[doc(hidden)]
    pub fn notice(&self) -> Option<&Diagnostic> {
        self.notice.as_deref()
    }

    #[must_use]
    pub(crate) fn told(self, notice: Option<Diagnostic>) -> Self {
        Self { notice: notice.map(Box::new), ..self }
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

    /// Whether it only says that another attempt was quicker.
    pub(crate) fn is_overtaken(&self) -> bool {
        self.is_overtaken
    }

    pub(crate) fn is_pool_timeout(&self) -> bool {
        self.message == message!(pool_in_use)
    }

    /// Says first what the error is about.
    #[doc(hidden)]
    #[must_use]
    pub fn about(mut self, subject: impl Into<Message>) -> Self {
        self.message = message!(about, subject = subject.into(), message = self.message);
        self
    }

    #[doc(hidden)]
    pub fn invalid(message: impl Into<Message>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    #[doc(hidden)]
    pub fn setup(message: impl Into<Message>) -> Self {
        Self::new(ErrorKind::Setup, message)
    }

    pub(crate) fn wrong_state(message: impl Into<Message>) -> Self {
        Self::new(ErrorKind::WrongState, message)
    }
}

/// What a caller is told where a task would wait for this reason.
pub(crate) fn lack_of_connections(reason: &Message) -> Option<Message> {
    match reason {
        _ if *reason == message!(waiting_for_pool) => Some(message!(pool_in_use)),
        _ => (*reason == message!(waiting_for_connection_limit)).then(|| message!(connection_limit)),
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
            LedgerError::Upload(cause) => return Self::invalid(message!(upload_unreadable)).because(cause),
            LedgerError::StaleSchema { .. }
            | LedgerError::NewerSchema { .. }
            | LedgerError::Replaced
            | LedgerError::Migrate(_)
            | LedgerError::StoreUrl(_) => ErrorKind::Setup,
            LedgerError::Damaged(_) | LedgerError::TransactionEnded => ErrorKind::Internal,
            LedgerError::Database(cause) => return cause.into(),
            LedgerError::Store(cause) => {
                let (kind, what) = match StoreTrouble::of(&cause) {
                    StoreTrouble::Down => (ErrorKind::Unavailable, message!(store_down)),
                    StoreTrouble::Setup(what) => (ErrorKind::Unavailable, what),
                    StoreTrouble::Final(what) => (ErrorKind::Internal, what),
                };
                return Self::new(kind, message!(store_trouble, what)).because(cause);
            }
            LedgerError::Io(cause) => return cause.into(),
        };
        Self { is_overtaken: matches!(error, LedgerError::Overtaken), ..Self::new(kind, error.message()) }
    }
}

impl From<sqlx::Error> for ServiceError {
    fn from(cause: sqlx::Error) -> Self {
        match database_outage(&cause) {
            _ if SqlState::of(&cause) == SqlState::PoolerMixup => Self::setup(message!(pooler_mixup)).because(cause),
            Some(reason) => {
                let message = lack_of_connections(&reason).unwrap_or_else(|| message!(database_down));
                Self::new(ErrorKind::Unavailable, message).because(cause)
            }
            None => Self::new(ErrorKind::Internal, message!(database_refused)).because(cause),
        }
    }
}

impl From<std::io::Error> for ServiceError {
    fn from(cause: std::io::Error) -> Self {
        Self::new(ErrorKind::Unavailable, message!(file_io)).because(cause)
    }
}
