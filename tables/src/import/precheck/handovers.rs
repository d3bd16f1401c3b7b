//! Unique values that a row takes from a stored row, which an earlier row of the file changes.
//!
//! If that one keeps the value, it claims it, and the later row fails as a repeat.

use waybill_api::Outcome;
use waybill_sheets::problem::Fault;
use waybill_sheets::rows::FirstRows;

use super::draft::Draft;
use crate::import::plan::Plan;

#[derive(Default)]
pub(super) struct Handovers {
    /// The row that changes each stored row.
    changers: FirstRows,
    /// Whether there is any, so that the rows must be written in their order.
    pub has_any: bool,
}

impl Handovers {
    /// Fails the values whose holders stay as they are, and returns the rows that change the others.
    pub fn givers(&mut self, plan: &Plan, draft: &mut Draft) -> Vec<u32> {
        let mut givers = Vec::new();
        for (columns, holder) in std::mem::take(&mut draft.holders) {
            match self.changers.get(holder.into()) {
                Some(row) => givers.push(row),
                None => draft.breaks(plan, &columns, Fault::KeyExists),
            }
        }
        self.has_any |= !givers.is_empty();
        givers
    }

    /// Notes a row that loads.
    pub fn note(&mut self, draft: &Draft) {
        if let Some(stored) = draft.stored.filter(|_| draft.outcome == Outcome::Updated) {
            self.changers.claim(stored.into(), draft.row());
        }
    }
}
