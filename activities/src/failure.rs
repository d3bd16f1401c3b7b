//! Sorts errors by what the engine does next. Only safe text leaves here: causes go to the log.

use serde_json::Value;
use waybill_api::Problem;
use waybill_api::engine::sqlstate::{details, is_raised};
use waybill_api::engine::{self, Failure, Reaction, SqlState};
use waybill_ledger::{Error as LedgerError, StoreTrouble, database_outage};
use waybill_messages::{Diagnostic, Message};

use crate::error::{ErrorKind, ServiceError, lack_of_connections};

/// Why an activity ends before its work does.
#[derive(Debug)]
pub(crate) enum WorkError {
    /// The fence has closed, another attempt has got ahead, or the worker is shutting down. The row says what is next.
    Yield,
    /// Something that the work needs is down.
    Outage(Message),
    /// The task fails.
    Fault(Box<Diagnostic>, Option<Value>),
}

pub(crate) type WorkResult<T = ()> = Result<T, WorkError>;

impl WorkError {
    pub(crate) fn fault(error: Diagnostic) -> Self {
        Self::Fault(error.into(), None)
    }

    /// See [`technical`].
    pub(crate) fn technical(code: &'static str, cause: Message) -> Self {
        Self::fault(technical(code, cause))
    }
}

/// What the owner is told of a failure of business code that fails the task.
pub(crate) fn notice(failure: &Failure) -> Diagnostic {
    let code = failure.data.as_ref().and_then(|data| data["code"].as_str()).unwrap_or("processor");
    match &failure.notice {
        Some(notice) => notice.clone(),
        None if failure.reaction == Reaction::Unexpected => unexpected(),
        None => Diagnostic::new(code.to_owned(), failure.message.clone()),
    }
}

/// Opens an error of business code, and tells the outages among the unexpected ones.
pub(crate) fn classify(error: waybill_api::Error) -> Failure {
    let mut failure = engine::failure(error);
    let Some(cause) = &failure.cause else { return failure };
    if database_error(&failure).is_some_and(is_raised_conflict) {
        (failure.reaction, failure.message) = (Reaction::Retry, message!(raised_conflict));
        failure.problems.push(Problem::new("refused"));
        return failure;
    }
    let outage = cause.chain().find_map(|cause| {
        let is_full =
            cause.downcast_ref::<std::io::Error>().is_some_and(|e| e.kind() == std::io::ErrorKind::StorageFull);
        cause
            .downcast_ref()
            // In business code that is a mistake: a standby stops the engine's own writes first.
            .filter(|error| SqlState::of(error) != SqlState::ReadOnly)
            .and_then(database_outage)
            .or_else(|| is_full.then(|| message!(waiting_for_disk)))
    });
    if outage.is_some() {
        failure.reaction = Reaction::Outage;
    }
    failure.message = outage.unwrap_or_else(|| message!(unexpected_error));
    failure
}

/// The error of PostgreSQL that business code has passed on.
pub(crate) fn database_error(failure: &Failure) -> Option<&sqlx::Error> {
    failure.cause.as_ref()?.chain().find_map(|cause| cause.downcast_ref())
}

/// A serialization failure that a trigger or function has raised itself. It may do so for ever.
fn is_raised_conflict(error: &sqlx::Error) -> bool {
    SqlState::of(error) == SqlState::SerializationFailure && details(error).is_some_and(is_raised)
}

pub(crate) fn log_cause(failure: &Failure, item_no: Option<i64>) {
    if let Some(cause) = &failure.cause {
        tracing::warn!(item_no, "{cause:#}");
    }
}

impl ServiceError {
    /// An error of business code, where a rejection means `refusal`.
    pub(crate) fn from_processor(error: waybill_api::Error, refusal: ErrorKind) -> Self {
        let failure = classify(error);
        let (kind, message) = match failure.reaction {
            Reaction::Reject | Reaction::Abort => (refusal, failure.message),
            Reaction::Retry => (ErrorKind::Unavailable, failure.message),
            Reaction::Outage => {
                let message = lack_of_connections(&failure.message);
                (ErrorKind::Unavailable, message.unwrap_or_else(|| message!(database_or_store_down)))
            }
            _ => (ErrorKind::Internal, message!(processor_unexpected)),
        };
        failure.cause.into_iter().fold(Self::new(kind, message).told(failure.notice), Self::because)
    }
}

/// An error of a kind's `authorize`.
pub(crate) fn forbidden(error: waybill_api::Error) -> ServiceError {
    ServiceError::from_processor(error, ErrorKind::Forbidden)
}

/// An error of business code that judges a request.
pub fn refused(error: waybill_api::Error) -> ServiceError {
    ServiceError::from_processor(error, ErrorKind::Invalid)
}

impl From<Failure> for WorkError {
    fn from(failure: Failure) -> Self {
        log_cause(&failure, None);
        match failure.reaction {
            Reaction::Outage => Self::Outage(failure.message),
            _ => Self::Fault(notice(&failure).into(), failure.data),
        }
    }
}

impl From<waybill_api::Error> for WorkError {
    fn from(error: waybill_api::Error) -> Self {
        classify(error).into()
    }
}

impl From<WorkError> for waybill_api::Error {
    fn from(error: WorkError) -> Self {
        match error {
            WorkError::Yield => engine::outage(message!(task_stopped)),
            WorkError::Outage(reason) => engine::outage(reason),
            WorkError::Fault(error, _) => engine::told(Reaction::Abort, *error),
        }
    }
}

impl From<LedgerError> for WorkError {
    fn from(error: LedgerError) -> Self {
        let reason = match &error {
            LedgerError::Fenced | LedgerError::Overtaken | LedgerError::NotFound(_) => return Self::Yield,
            LedgerError::Database(cause) => match database_outage(cause) {
                Some(reason) => reason,
                // What PostgreSQL holds against the data itself, no wait will fix.
                None if SqlState::of(cause).blames_row() => {
                    tracing::error!("{error}");
                    return Self::fault(unexpected());
                }
                None => message!(waiting_for_refused_statement),
            },
            LedgerError::Store(cause) => {
                tracing::warn!("{error}");
                return match StoreTrouble::of(cause) {
                    StoreTrouble::Down => Self::Outage(message!(waiting_for_store)),
                    StoreTrouble::Setup(what) => Self::Outage(message!(waiting_for_store_setup, what)),
                    StoreTrouble::Final(what) => Self::technical("store", message!(store_trouble, what)),
                };
            }
            LedgerError::Io(_) => message!(waiting_for_disk),
            _ => return Self::technical("ledger", error.message()),
        };
        tracing::warn!("{error}");
        Self::Outage(reason)
    }
}

impl From<sqlx::Error> for WorkError {
    fn from(error: sqlx::Error) -> Self {
        LedgerError::from(error).into()
    }
}

impl From<ServiceError> for WorkError {
    fn from(error: ServiceError) -> Self {
        if let Some(cause) = std::error::Error::source(&error) {
            tracing::warn!("{error}: {cause}");
        }
        match error.kind() {
            ErrorKind::Unavailable => Self::Outage(message!(waiting_because, error = error.message())),
            _ => Self::technical("refused", error.message().clone()),
        }
    }
}

pub(crate) fn unexpected() -> Diagnostic {
    Diagnostic::new("unexpected", message!(unexpected_error))
}

pub(crate) fn file_missing() -> Diagnostic {
    Diagnostic::new("input_missing", message!(input_missing_from_store))
}

pub(crate) fn file_changed() -> Diagnostic {
    Diagnostic::new("input_changed", message!(input_changed_in_store))
}

pub(crate) fn input_changed() -> Diagnostic {
    Diagnostic::new("input_changed", message!(input_changed))
}

/// A fault that only whoever runs or programs the engine can fix, and so is told in their words.
pub(crate) fn technical(code: &'static str, cause: Message) -> Diagnostic {
    Diagnostic::new(code, message!(task_cannot_go_on, cause))
}
