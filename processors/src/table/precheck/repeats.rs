//! Finds the keys that repeat within a file.

use super::digest::{Digest, DigestMap};
use super::draft::Draft;
use crate::table::line;

/// Many small maps grow one at a time, where a single one would briefly need half as much memory again.
const SHARDS: usize = 64;

/// A unique index, whose values the first row that passes claims.
#[derive(Clone)]
pub(super) struct Claim {
    /// Its place among the table's.
    pub unique: usize,
    pub columns: Vec<usize>,
    pub token: Token,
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
    /// The row that claimed each value, in 16 bytes an entry.
    first_rows: Vec<DigestMap<u32>>,
    scratch: String,
}

impl Repeats {
    pub fn new(claims: Vec<Claim>) -> Self {
        Self { claims, first_rows: vec![DigestMap::default(); SHARDS], scratch: String::new() }
    }

    /// The number of the row that has claimed this value.
    pub fn first_row(&mut self, digest: Digest) -> Option<u32> {
        self.shard(digest).get(&digest).copied()
    }

    pub fn claim(&mut self, digest: Digest, row: u32) {
        self.shard(digest).insert(digest, row);
    }

    pub fn release(&mut self, digest: Digest) {
        self.shard(digest).remove(&digest);
    }

    /// The row's values in the unique indexes, each with the place of its claim.
    pub fn digests(&mut self, draft: &Draft, digests: &mut Vec<(usize, Digest)>) {
        digests.clear();
        for (place, claim) in self.claims.iter().enumerate() {
            if !draft.knows(&claim.columns) || !(claim.matched || draft.is_written()) {
                continue;
            }
            let token = match &claim.token {
                Token::Spelt(token) => draft.tokens.get(*token).and_then(Option::as_deref),
                Token::Fields(slots) => line::filled_fields(&draft.line, slots, &mut self.scratch),
            };
            digests.extend(token.map(|token| (place, Digest::of(token, place))));
        }
    }

    fn shard(&mut self, digest: Digest) -> &mut DigestMap<u32> {
        &mut self.first_rows[digest.group(SHARDS)]
    }
}
