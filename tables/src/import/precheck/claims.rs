//! The values by which a file's rows compete for the table's unique indexes.

use waybill_api::Outcome;
use waybill_sheets::problem::Fault;
use waybill_sheets::read::composed;
use waybill_sheets::rows::{Digest, FirstRows};

use super::rise::Rise;
use super::row::Row;
use crate::import::checked_row::Role;
use crate::import::plan::Plan;
use crate::import::{Duplicates, line};

/// A unique index, whose values the first row that passes claims.
#[derive(Clone)]
pub(super) struct Claim {
    /// Its place among the table's.
    pub unique: usize,
    pub columns: Vec<usize>,
    /// The fields of a line for those.
    pub slots: Vec<usize>,
    pub token: Token,
    pub is_key: bool,
    /// Whether stored rows are found by it. A row then claims its value even if it is not written.
    pub matched: bool,
}

/// Where a row's value for an index is.
#[derive(Clone)]
pub(super) enum Token {
    /// In these fields of its line.
    Fields(Vec<usize>),
    /// Among its tokens.
    Spelt(usize),
    /// It is the row's number.
    Number,
}

impl Claim {
    /// That of no index, by which a row that loads can be another's parent.
    pub fn of_number() -> Self {
        let (columns, slots) = Default::default();
        Self { unique: usize::MAX, columns, slots, token: Token::Number, is_key: false, matched: false }
    }
}

pub(super) struct Claims {
    pub indexes: Vec<Claim>,
    /// The row that claimed each value.
    pub first_rows: FirstRows,
    /// Whether a new row claims its key with composed accents too, so that no key that looks the same gets a row.
    composes: bool,
    scratch: String,
}

impl Claims {
    pub fn new(indexes: Vec<Claim>, composes: bool) -> Self {
        Self { indexes, composes, first_rows: FirstRows::default(), scratch: String::new() }
    }

    /// The value of the key among a row's digests.
    pub fn key_among(&self, digests: &[(usize, Digest)]) -> Option<Digest> {
        digests.iter().find(|(claim, _)| self.indexes[*claim].is_key).map(|(_, digest)| *digest)
    }

    /// The row's values in the unique indexes, each with the place of its claim.
    pub fn digests(&mut self, row: &Row, digests: &mut Vec<(usize, Digest)>) {
        self.digests_noting(row, digests, &mut []);
    }

    /// The same for the file's next row, whose values are noted in the `rises` of their claims.
    pub fn digests_noting(&mut self, row: &Row, digests: &mut Vec<(usize, Digest)>, rises: &mut [Rise]) {
        digests.clear();
        for (place, claim) in self.indexes.iter().enumerate() {
            if !row.has_read(&claim.columns) || !(claim.matched || row.is_written()) {
                continue;
            }
            let token = match &claim.token {
                // Until the row is created, its name stands for its key.
                _ if !row.cells.uncreated.is_empty() && !row.knows(&claim.columns) => {
                    let fields = claim.slots.iter().map(|slot| line::field(&row.line, *slot).filter(|it| *it != "\\N"));
                    fields.collect::<Option<Vec<_>>>().map(|fields| {
                        self.scratch = fields.join("\t");
                        self.scratch.as_str()
                    })
                }
                Token::Number => {
                    self.scratch = row.number().to_string();
                    Some(self.scratch.as_str())
                }
                Token::Spelt(token) => row.probed.tokens.get(*token).and_then(Option::as_deref),
                Token::Fields(slots) => line::filled_fields(&row.line, slots, &mut self.scratch),
            };
            let Some(token) = token else { continue };
            let is_new_key = self.composes && claim.is_key && row.outcome == Outcome::Inserted;
            let composed = is_new_key.then(|| composed(token)).flatten();
            digests.push((place, Digest::of(token, place)));
            digests.extend(composed.as_ref().map(|token| (place, Digest::of(token, place))));
            match rises.get_mut(place) {
                Some(rise) if composed.is_some() => rise.end(),
                Some(rise) => rise.note(token),
                None => {}
            }
        }
    }
}

/// Rows that repeat a key and do not fail for it.
pub(super) struct Merges {
    policy: Duplicates,
    /// With `merge`, the first row of each line. With `last`, the last row of each key.
    numbers: FirstRows,
}

impl Merges {
    pub fn new(policy: Duplicates) -> Self {
        Self { policy, numbers: FirstRows::default() }
    }

    pub fn fails_repeats(&self) -> bool {
        self.policy == Duplicates::Fail
    }

    /// Whether a later row takes an earlier one's place.
    pub fn takes_last(&self) -> bool {
        self.policy == Duplicates::Last
    }

    pub fn survey(&mut self, row: &Row, key: Digest) {
        if row.is_sound() {
            self.numbers.claim(key, row.number());
        }
    }

    /// Why the row is not written, if another stands for it.
    pub fn role(&self, row: &Row, key: Option<Digest>) -> Option<Role> {
        match self.policy {
            Duplicates::Fail => None,
            _ if !row.is_sound() => None,
            Duplicates::Merge => key.and(self.numbers.get(Digest::of(&row.line, 0))).map(|_| Role::Repeat),
            Duplicates::Last => self.numbers.get(key?).filter(|last| *last > row.number()).map(|_| Role::Superseded),
        }
    }

    /// Notes a row that has its key, in the file or already in the table.
    pub fn note(&mut self, row: &Row) {
        if self.policy == Duplicates::Merge {
            self.numbers.claim(Digest::of(&row.line, 0), row.number());
        }
    }
}

/// Unique values that a row takes from a stored row, which an earlier row of the file changes. If that one keeps the
/// value, it claims it, and the later row fails as a repeat.
#[derive(Default)]
pub(super) struct Handovers {
    /// The row that changes each stored row.
    changers: FirstRows,
    /// Whether there is any, so that the rows must be written in their order.
    pub has_any: bool,
}

impl Handovers {
    /// Fails the values whose holders stay as they are, and returns the rows that change the others.
    pub fn givers(&mut self, plan: &Plan, row: &mut Row) -> Vec<u32> {
        let mut givers = Vec::new();
        if row.probed.conflicts.is_empty() {
            return givers;
        }
        for (columns, holder) in std::mem::take(&mut row.probed.conflicts) {
            match self.changers.get(holder.into()) {
                Some(earlier) => givers.push(earlier),
                None => row.breaks(plan, &columns, Fault::KeyExists),
            }
        }
        self.has_any |= !givers.is_empty();
        givers
    }

    /// Notes a row that loads.
    pub fn note(&mut self, row: &Row) {
        if let Some(stored) = row.probed.stored.filter(|_| row.outcome == Outcome::Updated) {
            self.changers.claim(stored.into(), row.number());
        }
    }
}
