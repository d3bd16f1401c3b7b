//! Rows that repeat a key and do not fail for it.

use waybill_sheets::rows::{Digest, FirstRows};

use super::draft::Draft;
use crate::import::Duplicates;
use crate::import::checked_row::Role;

pub(super) struct Merger {
    policy: Duplicates,
    /// With `merge`, the first row of each line. With `last`, the last row of each key.
    rows: FirstRows,
}

impl Merger {
    pub fn new(policy: Duplicates) -> Self {
        Self { policy, rows: FirstRows::default() }
    }

    /// Whether a later row takes an earlier one's place.
    pub fn takes_last(&self) -> bool {
        self.policy == Duplicates::Last
    }

    pub fn survey(&mut self, draft: &Draft, key: Digest) {
        if draft.is_sound() {
            self.rows.claim(key, draft.row());
        }
    }

    /// Why the row is not written, if another stands for it.
    pub fn role(&self, draft: &Draft, key: Option<Digest>) -> Option<Role> {
        match self.policy {
            Duplicates::Fail => None,
            _ if !draft.is_sound() => None,
            Duplicates::Merge => key.and(self.rows.get(Digest::of(&draft.line, 0))).map(|_| Role::Repeat),
            Duplicates::Last => self.rows.get(key?).filter(|last| *last > draft.row()).map(|_| Role::Superseded),
        }
    }

    /// Notes a row that has its key, in the file or already in the table.
    pub fn note(&mut self, draft: &Draft) {
        if self.policy == Duplicates::Merge {
            self.rows.claim(Digest::of(&draft.line, 0), draft.row());
        }
    }
}
