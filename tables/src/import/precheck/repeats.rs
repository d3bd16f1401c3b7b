//! The values by which a file's rows compete for the table's unique indexes.

use waybill_api::Outcome;
use waybill_sheets::read::composed;
use waybill_sheets::rows::{Digest, FirstRows};

use super::draft::Draft;
use crate::import::line;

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
}

pub(super) struct Repeats {
    pub claims: Vec<Claim>,
    /// The row that claimed each value.
    pub first_rows: FirstRows,
    /// Whether a new row claims its key with composed accents too, so that no key that looks the same gets a row.
    composes: bool,
    scratch: String,
}

impl Repeats {
    pub fn new(claims: Vec<Claim>, composes: bool) -> Self {
        Self { claims, composes, first_rows: FirstRows::default(), scratch: String::new() }
    }

    /// The value of the key among a row's digests.
    pub fn key_among(&self, digests: &[(usize, Digest)]) -> Option<Digest> {
        digests.iter().find(|(claim, _)| self.claims[*claim].is_key).map(|(_, digest)| *digest)
    }

    /// The row's values in the unique indexes, each with the place of its claim.
    pub fn digests(&mut self, draft: &Draft, digests: &mut Vec<(usize, Digest)>) {
        digests.clear();
        for (place, claim) in self.claims.iter().enumerate() {
            if !draft.has_read(&claim.columns) || !(claim.matched || draft.is_written()) {
                continue;
            }
            let token = match &claim.token {
                // Until the row is created, its name stands for its key.
                _ if !draft.uncreated.is_empty() && !draft.knows(&claim.columns) => {
                    let fields =
                        claim.slots.iter().map(|slot| line::field(&draft.line, *slot).filter(|it| *it != "\\N"));
                    fields.collect::<Option<Vec<_>>>().map(|fields| {
                        self.scratch = fields.join("\t");
                        self.scratch.as_str()
                    })
                }
                Token::Spelt(token) => draft.tokens.get(*token).and_then(Option::as_deref),
                Token::Fields(slots) => line::filled_fields(&draft.line, slots, &mut self.scratch),
            };
            digests.extend(token.map(|token| (place, Digest::of(token, place))));
            let is_new_key = self.composes && claim.is_key && draft.outcome == Outcome::Inserted;
            digests.extend(
                token.filter(|_| is_new_key).and_then(composed).map(|token| (place, Digest::of(&token, place))),
            );
        }
    }
}
