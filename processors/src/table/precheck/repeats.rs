//! What rows of one file mean for each other: keys that repeat, and parents that the file itself brings.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hash, Hasher};

use xxhash_rust::xxh3::xxh3_128_with_seed;

use super::draft::Draft;
use crate::problem::Fault;
use crate::table::plan::Plan;
use crate::table::{BATCH_ROWS, line};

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

pub(super) struct Repeats<'p> {
    plan: &'p Plan,
    claims: Vec<Claim>,
    /// The row that claimed each value, in 16 bytes an entry.
    first_rows: Vec<HashMap<Digest, u32, BuildHasherDefault<Unhashed>>>,
    scratch: String,
}

impl<'p> Repeats<'p> {
    pub fn new(plan: &'p Plan, claims: Vec<Claim>) -> Self {
        Self { plan, claims, first_rows: vec![HashMap::default(); SHARDS], scratch: String::new() }
    }

    pub fn check(&mut self, drafts: &mut [Draft]) {
        let mut digests = Vec::new();
        for batch in drafts.chunks_mut(BATCH_ROWS) {
            for draft in batch.iter_mut() {
                self.digests(draft, &mut digests);
                for (claim, digest) in &digests {
                    if let Some(first_row) = self.shard(*digest).get(digest).copied() {
                        let fault = Fault::KeyRepeated { first_row: first_row.into() };
                        draft.fail(self.plan, &self.claims[*claim].columns, fault);
                    }
                }
                for (_, digest) in digests.iter().filter(|_| draft.passes()) {
                    self.shard(*digest).insert(*digest, u32::try_from(draft.no).unwrap_or(u32::MAX));
                }
            }
            // A parent may come later in the same batch. Each row that fails may orphan others.
            while self.fail_orphans(batch, &mut digests) {}
        }
    }

    fn fail_orphans(&mut self, batch: &mut [Draft], digests: &mut Vec<(usize, Digest)>) -> bool {
        let mut any = false;
        for draft in batch.iter_mut().filter(|draft| !draft.parents.is_empty()) {
            let had_passed = draft.passes();
            self.digests(draft, digests);
            for parent in std::mem::take(&mut draft.parents) {
                let digest = draft.tokens[parent.token].as_ref().map(|token| Digest::of(token, parent.claim));
                let is_own = digests.iter().any(|(_, own)| Some(*own) == digest);
                if is_own || digest.is_some_and(|digest| self.shard(digest).contains_key(&digest)) {
                    draft.parents.push(parent);
                } else {
                    draft.fail(
                        self.plan,
                        &parent.columns,
                        Fault::ParentMissing { table: self.plan.table.name.clone() },
                    );
                }
            }
            if had_passed && !draft.passes() {
                any = true;
                for (_, digest) in digests.iter() {
                    self.shard(*digest).remove(digest);
                }
            }
        }
        any
    }

    fn digests(&mut self, draft: &Draft, digests: &mut Vec<(usize, Digest)>) {
        digests.clear();
        for (place, claim) in self.claims.iter().enumerate() {
            if !draft.knows(&claim.columns) || !(claim.matched || draft.meets_constraints(self.plan)) {
                continue;
            }
            let token = match &claim.token {
                Token::Spelt(token) => draft.tokens.get(*token).and_then(Option::as_deref),
                Token::Fields(slots) => line::filled_fields(&draft.line, slots, &mut self.scratch),
            };
            digests.extend(token.map(|token| (place, Digest::of(token, place))));
        }
    }

    fn shard(&mut self, digest: Digest) -> &mut HashMap<Digest, u32, BuildHasherDefault<Unhashed>> {
        &mut self.first_rows[digest.0[2] as usize % SHARDS]
    }
}

/// 96 bits of a value's hash. Among 50 million values, two share one in fewer than one file in 10^13.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Digest([u32; 3]);

impl Digest {
    fn of(token: &str, claim: usize) -> Self {
        let hash = xxh3_128_with_seed(token.as_bytes(), claim as u64);
        Self([hash as u32, (hash >> 32) as u32, (hash >> 64) as u32])
    }
}

impl Hash for Digest {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(u64::from(self.0[0]) << 32 | u64::from(self.0[1]));
    }
}

/// Takes a digest as the hash that it is.
#[derive(Default)]
struct Unhashed(u64);

impl Hasher for Unhashed {
    fn write(&mut self, bytes: &[u8]) {
        self.0 = bytes.iter().fold(self.0, |hash, byte| hash.rotate_left(8) ^ u64::from(*byte));
    }

    fn write_u64(&mut self, hash: u64) {
        self.0 = hash;
    }

    fn finish(&self) -> u64 {
        self.0
    }
}
