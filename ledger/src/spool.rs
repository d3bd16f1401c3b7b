//! The spool: the precheck's items, in protobuf segments that are named by their digests.

use bytes::Bytes;
use prost::Message;
use prost::encoding::{self, WireType, int64, string, uint32};
use ring::digest::{SHA256, digest};
use waybill_api::TaskId;
use waybill_api::engine::{RawItem, Spooled};

use crate::{Error, Result, SegmentRef, Store};

/// The most that an item's tags, lengths and numbers usually take.
const FRAMING_BYTES: usize = 20;

/// Starts a digest by BLAKE3, which is several times as fast as the SHA-256 that names the segments of earlier releases.
const BLAKE3: &str = "b3-";

/// The items of consecutive chunks. A chunk is decoded only when its turn comes.
#[derive(Clone, PartialEq, Message)]
pub struct Segment {
    #[prost(int32, tag = "1")]
    first_chunk: i32,
    #[prost(bytes = "bytes", repeated, tag = "2")]
    chunks: Vec<Bytes>,
}

#[derive(Clone, PartialEq, Message)]
struct Chunk {
    /// One for each item of the chunk. One that failed the precheck is empty, unless it has kept its data.
    #[prost(message, repeated, tag = "1")]
    items: Vec<Item>,
}

#[derive(Clone, PartialEq, Message)]
struct Item {
    #[prost(int64, tag = "1")]
    no: i64,
    #[prost(string, tag = "2")]
    key: String,
    /// The processor's item, as MessagePack with field names.
    #[prost(bytes = "bytes", tag = "3")]
    payload: Bytes,
    #[prost(uint32, tag = "4")]
    rank: u32,
}

impl Segment {
    pub fn new(first_chunk: i32) -> Self {
        Self { first_chunk, chunks: Vec::new() }
    }

    /// Adds items to the chunk at this place, which is its last or a new one. It frees the payloads of those that passed.
    pub fn add(&mut self, place: usize, items: &mut [RawItem]) {
        let mut chunk = self.chunks.drain(place..).next().map_or_else(Vec::new, Vec::from);
        chunk.reserve(items.iter().map(|item| item.key.len() + item.payload.len() + FRAMING_BYTES).sum());
        for item in items {
            let has_data = !item.has_failed() || !item.payload.is_empty();
            encode(Some(&*item).filter(|_| has_data), &mut chunk);
            if !item.has_failed() {
                item.payload = Bytes::new();
            }
        }
        self.chunks.push(chunk.into());
    }

    pub fn from_bytes(bytes: Bytes) -> Result<Self> {
        Self::decode(bytes).map_err(|_| damaged())
    }

    pub fn to_bytes(&self) -> Bytes {
        self.encode_to_vec().into()
    }

    /// The items of a chunk by position. One that has no data has the number 0.
    pub fn items(&self, chunk_no: i32) -> Result<Vec<Spooled>> {
        let index = chunk_no.checked_sub(self.first_chunk).and_then(|index| usize::try_from(index).ok());
        let encoded = index.and_then(|index| self.chunks.get(index)).ok_or_else(damaged)?;
        let chunk = Chunk::decode(encoded.clone()).map_err(|_| damaged())?;
        Ok(chunk.items.into_iter().map(|Item { no, key, payload, rank }| Spooled { no, key, rank, payload }).collect())
    }
}

/// Appends an [`Item`] to an encoded [`Chunk`], without the copies that making one would take.
fn encode(item: Option<&RawItem>, chunk: &mut Vec<u8>) {
    encoding::encode_key(1, WireType::LengthDelimited, chunk);
    let Some(RawItem { no, key, payload, rank, .. }) = item else { return encoding::encode_varint(0, chunk) };
    let length = int64::encoded_len(1, no)
        + string::encoded_len(2, key)
        + encoding::bytes::encoded_len(3, payload)
        + uint32::encoded_len(4, rank);
    encoding::encode_varint(length as u64, chunk);
    int64::encode(1, no, chunk);
    string::encode(2, key, chunk);
    encoding::bytes::encode(3, payload, chunk);
    uint32::encode(4, rank, chunk);
}

impl Store {
    /// Stores a segment durably, and returns its digest.
    pub async fn put_segment(&self, task: TaskId, segment: &Segment) -> Result<String> {
        let bytes = segment.to_bytes();
        let digest = format!("{BLAKE3}{}", blake3::hash(&bytes));
        self.put(&self.segment_key(task, &digest), bytes).await?;
        Ok(digest)
    }

    pub async fn get_segment(&self, task: TaskId, segment: &SegmentRef) -> Result<Segment> {
        let bytes = self.get(&self.segment_key(task, &segment.digest)).await?.ok_or_else(damaged)?;
        let is_whole = match segment.digest.strip_prefix(BLAKE3) {
            Some(expected) => blake3::hash(&bytes).to_hex() == *expected,
            None => hex::encode(digest(&SHA256, &bytes)) == segment.digest,
        };
        if is_whole { Segment::from_bytes(bytes) } else { Err(damaged()) }
    }

    fn segment_key(&self, task: TaskId, digest: &str) -> String {
        format!("{}/spool/{digest}", self.task_folder(task))
    }
}

fn damaged() -> Error {
    Error::Damaged(message!(spool_changed))
}
