//! Turns the errors of reading and writing files into the engine's.

use futures::FutureExt;
use futures::future::BoxFuture;
use serde_json::json;
use waybill_api::{Error, Reaction, Result, engine};
use waybill_messages::{Diagnostic, Message, message};
use waybill_sheets::Cancelled;
use waybill_sheets::read::ReadError;
use waybill_sheets::write::WriteError;

/// Fails the task.
pub fn abort(diagnostic: Diagnostic) -> Error {
    engine::told(Reaction::Abort, diagnostic)
}

/// Fails the task for a cause that only whoever looks after the database can mend, and that is told in their words.
pub fn abort_for(code: &'static str, message: Message, cause: impl Into<Message>) -> Error {
    abort(Diagnostic::new(code, message).advise(cause))
}

/// Runs a processor's method, within which a bare `?` passes a file's error on with its message and its hint.
///
/// The box also keeps the method's code in its own crate, where every program would otherwise compile it again.
pub fn boundary<'a, T: 'a>(work: impl Future<Output = Result<T>> + Send + 'a) -> BoxFuture<'a, Result<T>> {
    work.map(|result| result.map_err(|error| explained(&error).unwrap_or(error))).boxed()
}

fn explained(error: &Error) -> Option<Error> {
    let cause = engine::cause(error)?;
    Some(match cause.downcast_ref() {
        Some(WriteError::Input(error)) => unreadable(error),
        Some(WriteError::Io(cause)) => {
            tracing::warn!(%cause, "cannot write a result file");
            Error::retry(message!(cannot_write_file, kind = cause.kind()))
        }
        Some(error) => Error::abort(error.to_string()),
        None if cause.is::<Cancelled>() => Error::abort(Cancelled.to_string()),
        None => unreadable(cause.downcast_ref()?),
    })
}

fn unreadable(error: &ReadError) -> Error {
    match error {
        ReadError::Io(cause) => {
            tracing::warn!(%cause, "cannot read the input file");
            Error::retry(message!(cannot_read_copy, kind = cause.kind()))
        }
        ReadError::Refused(refusal) => abort(refusal.notice.clone()).data(json!(refusal.hint)),
        ReadError::Cancelled(_) => Error::abort(error.to_string()),
    }
}
