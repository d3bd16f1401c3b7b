//! A row's problems as its receipt holds them.

use waybill_api::engine::Cause;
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

/// Each problem in words of its own, under the first of its columns.
pub fn causes(problems: &[Problem], language: Language) -> impl Iterator<Item = Cause> {
    problems.iter().filter_map(move |problem| {
        let first = receipt_problems(std::slice::from_ref(problem)).next()?;
        Some(Cause { problem: first, message: problem.cause(language), value: problem.values() })
    })
}

/// An item that fails the precheck with these problems.
pub fn failed_item<T>(no: i64, key: impl Into<String>, problems: &[Problem], language: Language) -> Item<T> {
    let item = receipt_problems(problems).fold(Item::fail(no, key, message(problems, language)), Item::problem);
    causes(problems, language).fold(item, Item::cause)
}

/// The error that fails an item with these problems at the write.
pub fn rejection(problems: &[Problem], language: Language) -> Error {
    receipt_problems(problems).fold(Error::reject(message(problems, language)), Error::problem)
}
