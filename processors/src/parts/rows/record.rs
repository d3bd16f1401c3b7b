//! A row with the verdict on it.

use waybill_api::engine::{self, Cause, Reaction};
use waybill_api::{Item, Result};
use waybill_sheets::Language;
use waybill_sheets::problem::{self, Problem};
use waybill_tables::files::{causes, receipt_problems};

pub(in crate::parts) struct Record<T> {
    pub(super) no: i64,
    pub(super) key: String,
    pub data: Result<T, Refusal>,
}

/// Why a row fails.
pub(in crate::parts) struct Refusal {
    message: String,
    problems: Vec<waybill_api::Problem>,
    causes: Vec<Cause>,
}

impl Refusal {
    pub(super) fn new(message: String, problems: Vec<waybill_api::Problem>) -> Self {
        Self { message, problems, causes: Vec::new() }
    }

    pub(super) fn of(problems: &[Problem], language: Language) -> Self {
        let message = problem::message(problems, language);
        Self { message, problems: receipt_problems(problems).collect(), causes: causes(problems, language).collect() }
    }
}

impl<T> Record<T> {
    /// Fails the row if a check has rejected it. Any other error is not about the row, and is passed on.
    pub fn apply(&mut self, checked: Result<()>) -> Result<()> {
        match checked {
            Err(error) if engine::reaction(&error) == Reaction::Reject => {
                let failure = engine::failure(error);
                self.data = Err(Refusal::new(failure.message, failure.problems));
                Ok(())
            }
            other => other,
        }
    }

    pub fn into_item(self) -> Item<T> {
        match self.data {
            Ok(data) => Item::pass(self.no, self.key, data),
            Err(Refusal { message, problems, causes }) => {
                let item = problems.into_iter().fold(Item::fail(self.no, self.key, message), Item::problem);
                causes.into_iter().fold(item, Item::cause)
            }
        }
    }
}
