//! What the owner of an export is told when PostgreSQL refuses it.

use waybill_api::Error;

/// The states and classes of an outage or a conflict, which the engine waits out.
const PASSING: [&str; 9] = ["08", "25P03", "40", "53100", "53200", "53300", "55P03", "57P", "58"];

/// PostgreSQL's own words, after `what`.
pub(super) fn explained(what: &str, error: sqlx::Error) -> Error {
    match lasting(&error) {
        Some((_, message)) => Error::reject(format!("{what}: {message}")),
        None => error.into(),
    }
}

/// For a query that fails on a row. Under a scope that row may be another's, so what quotes its values is only logged.
pub(super) fn on_a_row(error: sqlx::Error, scoped: bool) -> Error {
    match lasting(&error) {
        Some((code, message)) if scoped && (code.starts_with("22") || code.starts_with("P0")) => {
            tracing::warn!(code, message, "an export's query failed on a row");
            Error::reject(format!("the query failed on a row with SQLSTATE {code}; the worker's log has the cause"))
        }
        _ => explained("the query failed", error),
    }
}

/// The slot, from 0, for which PostgreSQL finds no type or two. Its message calls it `$1`.
pub(super) fn untyped_slot(error: &sqlx::Error) -> Option<usize> {
    let (_, message) = lasting(error).filter(|(code, _)| matches!(code.as_str(), "42P18" | "42P08"))?;
    let digits = message.split_once('$')?.1.split(|c: char| !c.is_ascii_digit()).next()?;
    digits.parse::<usize>().ok()?.checked_sub(1)
}

fn lasting(error: &sqlx::Error) -> Option<(String, &str)> {
    let error = error.as_database_error()?;
    let code = error.code()?.into_owned();
    (!PASSING.iter().any(|passing| code.starts_with(passing))).then(|| (code, error.message()))
}
