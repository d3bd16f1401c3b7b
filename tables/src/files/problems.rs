//! A row's problems as its receipt holds them.

use waybill_api::{Error, Item};
use waybill_sheets::Language;
use waybill_sheets::problem::{Problem, message};

/// One entry for each column at fault.
pub fn receipt_problems(problems: &[Problem]) -> impl Iterator<Item = waybill_api::Problem> {
    let entry = |(code, column): (_, Option<&str>)| {
        column.into_iter().fold(waybill_api::Problem::new(code), |problem, column| problem.field(column))
    };
    problems.iter().flat_map(Problem::codes).map(entry)
}

/// An item that fails the precheck with these problems.
pub fn failed_item<T>(no: i64, key: impl Into<String>, problems: &[Problem], language: Language) -> Item<T> {
    receipt_problems(problems).fold(Item::fail(no, key, message(problems, language)), Item::problem)
}

/// The error that fails an item with these problems at the write.
pub fn rejection(problems: &[Problem], language: Language) -> Error {
    receipt_problems(problems).fold(Error::reject(message(problems, language)), Error::problem)
}
