//! What the owner is told of an error in an operator's own SQL.

use sqlx::postgres::PgDatabaseError;
use waybill_api::Error;
use waybill_api::engine::sqlstate::details;
use waybill_api::engine::{Reaction, SqlState, Timeout, told};
use waybill_messages::{Diagnostic, Message};

/// PostgreSQL's own words, after `what`.
pub(crate) fn explained(what: Message, error: sqlx::Error) -> Error {
    match lasting(&error) {
        Some(refusal) => Error::reject(message!(about, subject = what, message = refusal.message())),
        None => error.into(),
    }
}

/// For a query that fails on a row. Under a scope that row may be another's, so what quotes its values is only logged.
pub(crate) fn on_a_row(error: sqlx::Error, scoped: bool) -> Error {
    match lasting(&error) {
        Some(refusal) if scoped && SqlState::of(&error).is_about_data() => {
            let (code, message) = (refusal.code(), refusal.message());
            tracing::warn!(code, message, "a query failed on a row");
            let error = Diagnostic::new("query", message!(query_failed_on_row));
            told(Reaction::Reject, error.advise(message!(sqlstate_in_log, code)))
        }
        _ => explained(message!(query_failed), error),
    }
}

/// The slot, from 0, for which PostgreSQL finds no type or two. Its message calls it `$1`.
pub(crate) fn untyped_slot(error: &sqlx::Error) -> Option<usize> {
    let message = details(error).filter(|_| SqlState::of(error) == SqlState::UntypedParameter)?.message();
    let digits = message.split_once('$')?.1.split(|c: char| !c.is_ascii_digit()).next()?;
    digits.parse::<usize>().ok()?.checked_sub(1)
}

/// None for what the engine waits out. The role's own timeouts are lifted, so a cancelled query is somebody's doing.
fn lasting(error: &sqlx::Error) -> Option<&PgDatabaseError> {
    let state = SqlState::of(error);
    details(error).filter(|_| !state.is_passing() || state == SqlState::Timeout(Timeout::Statement))
}
