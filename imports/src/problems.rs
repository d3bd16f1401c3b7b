//! Why a row fails, as its receipt holds it.

use serde::{Deserialize, Serialize};
use waybill_api::engine::{self, Cause};
use waybill_api::{Error, Item, Language, Problem};
use waybill_messages::Message;
use waybill_sheets::problem::{Reason, message};
use waybill_sheets::read::RowFault;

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
        let clauses = of_row.iter().map(|(_, message)| message.clone()).chain(reasons.iter().map(Reason::message));
        let mut item = Item::fail(no, key, Message::clauses(clauses).in_language(language));
        let raw = engine::raw(&mut item);
        if let Some((problem, message)) = of_row {
            raw.problems.push(problem.clone());
            raw.causes.push(Cause { problem, message: message.in_language(language), value: None });
        }
        for reason in &reasons {
            // Each stands in words of its own under the first of its columns.
            let cause =
                |problem| Cause { problem, message: reason.cause().in_language(language), value: reason.values() };
            raw.causes.extend(problems(reason).next().map(cause));
            raw.problems.extend(problems(reason));
        }
        item
    }
}

/// The error that fails an item for these reasons at the write.
pub fn rejection(reasons: &[Reason]) -> Error {
    reasons.iter().flat_map(problems).fold(Error::reject(message(reasons)), Error::problem)
}

/// One for each column at fault.
fn problems(reason: &Reason) -> impl Iterator<Item = Problem> {
    reason.codes().map(|(code, column)| column.into_iter().fold(Problem::new(code), Problem::field))
}
