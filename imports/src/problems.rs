//! Why a row fails, as its receipt holds it.

use futures::FutureExt;
use futures::future::BoxFuture;
use serde::{Deserialize, Serialize};
use serde_json::json;
use waybill_api::engine::{self, Cause};
use waybill_api::{Detail, Error, Item, Language, Problem, Reaction, Result};
use waybill_messages::{Diagnostic, Message};
use waybill_sheets::Cancelled;
use waybill_sheets::problem::{self, Reason};
use waybill_sheets::read::{ReadError, RowFault};
use waybill_sheets::write::WriteError;

#[derive(Default, Serialize, Deserialize)]
pub struct RowFailure {
    /// What is wrong with the row as the file has it.
    pub of_row: Option<(Problem, Message)>,
    pub reasons: Vec<Reason>,
}

impl From<&RowFault> for RowFailure {
    fn from(fault: &RowFault) -> Self {
        Self { of_row: Some((Problem::new(fault.code()), fault.message())), reasons: Vec::new() }
    }
}

impl From<Vec<Reason>> for RowFailure {
    fn from(reasons: Vec<Reason>) -> Self {
        Self { of_row: None, reasons }
    }
}

impl RowFailure {
    pub fn into_item<T>(self, no: i64, key: impl Into<String>, language: Language) -> Item<T> {
        let Self { of_row, reasons } = self;
        let clauses = of_row
            .iter()
            .map(|(problem, message)| problem::of_row(problem.row, message.clone()))
            .chain(reasons.iter().map(Reason::message));
        let mut item = Item::fail(no, key, Message::clauses(clauses).in_language(language));
        let notes = engine::raw(&mut item).notes_mut();
        if let Some((problem, message)) = of_row {
            notes.problems.push(problem.clone());
            notes.causes.push(Cause { problem, message: message.in_language(language), value: None });
        }
        for reason in &reasons {
            // Each stands in words of its own under the first of its columns.
            let cause =
                |problem| Cause { problem, message: reason.cause().in_language(language), value: reason.values() };
            notes.causes.extend(problems(reason).next().map(cause));
            notes.problems.extend(problems(reason));
        }
        item
    }
}

/// The error that fails an item for these reasons at the write.
pub fn rejection(reasons: &[Reason]) -> Error {
    reasons.iter().flat_map(problems).fold(Error::reject(problem::message(reasons)), Error::problem)
}

/// One for each column at fault.
fn problems(reason: &Reason) -> impl Iterator<Item = Problem> {
    reason.codes().map(|(code, column)| {
        let mut problem = column.into_iter().fold(Problem::new(waybill_messages::codes::listed(code)), Problem::field);
        problem.row = reason.row;
        problem
    })
}

/// What a record's detail says of one of its rows. A row that is not at fault has failed with the record.
pub fn detail_of_row(record: &Detail, row: i64, language: Language) -> Detail {
    let (mut detail, row_of) = (record.clone(), |problem: &Problem| problem.row.unwrap_or(record.item_no));
    (detail.item_no, detail.rows) = (row, None);
    detail.problems.retain(|problem| row_of(problem) == row);
    if let Some(first) = record.problems.first().filter(|_| detail.problems.is_empty() && record.message.is_some()) {
        detail.problems.push(Problem::new("with_record"));
        detail.message = Some(message!(fails_with_record, row = row_of(first)).in_language(language));
    }
    detail
}

/// Fails the task.
pub fn abort(diagnostic: Diagnostic) -> Error {
    engine::told(Reaction::Abort, diagnostic)
}

/// Fails the task for a cause that only whoever looks after the database can fix, and that is told in their words.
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
