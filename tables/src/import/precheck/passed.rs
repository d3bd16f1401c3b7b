//! The values that have passed a test of the probe, which need not be asked about again.
//!
//! A column under a check or a foreign key tends to have few distinct values, so most rows then need no query.

use waybill_sheets::problem::Fault;
use waybill_sheets::rows::{Digest, DigestMap};

use super::constraints::Constraints;
use crate::import::line;
use crate::import::plan::Plan;

const MOST_VALUES: usize = 400_000;

pub(super) struct Passed {
    /// For each test, the fields of a line that decide it.
    slots: Vec<Vec<usize>>,
    values: DigestMap<()>,
    scratch: String,
}

impl Passed {
    /// `None` where each row must be asked about anyway, for its key.
    pub fn new(plan: &Plan, constraints: &Constraints<'_>) -> Option<Self> {
        let tests = constraints.tests.iter();
        let is_by_row = constraints.matches || !constraints.tokens.is_empty();
        if is_by_row || tests.clone().any(|test| test.fault == Fault::KeyExists) {
            return None;
        }
        let slots = tests.map(|test| test.columns.iter().filter_map(|column| plan.slot(*column)).collect());
        Some(Self { slots: slots.collect(), values: DigestMap::default(), scratch: String::new() })
    }

    pub fn covers(&mut self, line: &str) -> bool {
        (0..self.slots.len()).all(|test| {
            let digest = self.digest(test, line);
            self.values.contains_key(&digest)
        })
    }

    /// Notes a line that has passed every test.
    pub fn add(&mut self, line: &str) {
        for test in 0..self.slots.len() {
            if self.values.len() < MOST_VALUES {
                let digest = self.digest(test, line);
                self.values.insert(digest, ());
            }
        }
    }

    fn digest(&mut self, test: usize, line: &str) -> Digest {
        self.scratch.clear();
        for slot in &self.slots[test] {
            self.scratch.extend([line::fields(line).nth(*slot).unwrap_or_default(), "\t"]);
        }
        Digest::of(&self.scratch, test)
    }
}
