//! Stands for a key's value in the tables that span a whole file.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hash, Hasher};

use xxhash_rust::xxh3::xxh3_128_with_seed;

pub(super) type DigestMap<T> = HashMap<Digest, T, BuildHasherDefault<Unhashed>>;

/// 96 bits of a value's hash. Among 50 million values, two share one in fewer than one file in 10^13.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Digest([u32; 3]);

impl Digest {
    pub fn of(token: &str, claim: usize) -> Self {
        let hash = xxh3_128_with_seed(token.as_bytes(), claim as u64);
        Self([hash as u32, (hash >> 32) as u32, (hash >> 64) as u32])
    }

    /// One of so many groups, chosen by bits that the maps do not use.
    pub fn group(self, groups: usize) -> usize {
        self.0[2] as usize % groups
    }
}

impl Hash for Digest {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(u64::from(self.0[0]) << 32 | u64::from(self.0[1]));
    }
}

/// Takes a digest as the hash that it is.
#[derive(Default)]
pub(super) struct Unhashed(u64);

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
