//! Finds the keys that repeat within a file.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hash, Hasher};

use xxhash_rust::xxh3::xxh3_128_with_seed;

/// Many small maps grow one at a time, where a single one would briefly need half as much memory again.
const SHARDS: usize = 64;
/// No file has so many rows.
const UNCLAIMED: u32 = u32::MAX - 2;

/// The row that first had each key, in 16 bytes an entry.
pub struct FirstRows(Vec<DigestMap<u32>>);

impl Default for FirstRows {
    fn default() -> Self {
        Self(vec![DigestMap::default(); SHARDS])
    }
}

impl FirstRows {
    #[inline]
    pub fn get(&self, digest: Digest) -> Option<u32> {
        self.0[digest.shard()].get(&digest).copied().filter(|row| *row != UNCLAIMED)
    }

    /// Makes room for keys that are about to be claimed. Like [`warm`](Self::warm), it waits for many places at once.
    pub fn reserve(&mut self, digests: impl Iterator<Item = Digest>) {
        digests.for_each(|digest| _ = self.0[digest.shard()].entry(digest).or_insert(UNCLAIMED));
    }

    /// Brings these keys' places into the processor's cache. In a loop so tight, it waits for many at once.
    pub fn warm(&self, digests: impl Iterator<Item = Digest>) {
        std::hint::black_box(digests.filter(|digest| self.get(*digest).is_some()).count());
    }

    #[inline]
    pub fn claim(&mut self, digest: Digest, row: u32) {
        self.0[digest.shard()].insert(digest, row);
    }

    pub fn release(&mut self, digest: Digest) {
        self.0[digest.shard()].remove(&digest);
    }
}

pub type DigestMap<T> = HashMap<Digest, T, BuildHasherDefault<Unhashed>>;

/// 96 bits of a value's hash. Among 50 million values, two share one in fewer than one file in 10^13.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Digest([u32; 3]);

impl Digest {
    /// `key` tells a table's keys apart.
    #[inline]
    pub fn of(token: &str, key: usize) -> Self {
        xxh3_128_with_seed(token.as_bytes(), key as u64).into()
    }

    /// 32 of its bits.
    pub fn short(self) -> u32 {
        self.0[0]
    }

    /// Chosen by bits that the maps do not use.
    fn shard(self) -> usize {
        self.0[2] as usize % SHARDS
    }
}

impl From<u128> for Digest {
    fn from(hash: u128) -> Self {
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
pub struct Unhashed(u64);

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
