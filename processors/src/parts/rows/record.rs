//! A row with the verdict on it.

use waybill_api::engine::{self, Cause, Reaction};
use waybill_api::{Item, Result};
use waybill_sheets::Language;
use waybill_sheets::problem::{self, Problem};
use waybill_tables::files::{causes, receipt_problems};

pub(in crate::parts) struct Record<T> {
    pub(super) no: i64,
    pub(super) key: String,
    /// What its receipt calls it, where that is not its key.
    pub(super) name: Option<String>,
    /// Its values, masked.
    pub(super) display: String,
    pub data: Result<T, Refusal>,
    /// The data of a row that has failed after it was read.
    pub(super) refused_data: Option<T>,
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
            Err(error) if error.reaction() == Reaction::Reject => {
                let failure = engine::failure(error);
                self.refuse(Refusal::new(failure.message, failure.problems));
                Ok(())
            }
            other => other,
        }
    }

    pub(super) fn refuse(&mut self, refusal: Refusal) {
        self.refused_data = std::mem::replace(&mut self.data, Err(refusal)).ok();
    }

    pub fn into_item(self) -> Item<T> {
        let item = match self.data {
            Ok(data) => Item::pass(self.no, self.key, data),
            Err(Refusal { message, problems, causes }) => {
                let item = problems.into_iter().fold(Item::fail(self.no, self.key, message), Item::problem);
                self.refused_data.into_iter().fold(causes.into_iter().fold(item, Item::cause), Item::keep)
            }
        };
        let item = self.name.into_iter().fold(item, Item::name);
        if self.display.is_empty() { item } else { item.display(self.display) }
    }
}
