//! The spool: the precheck's items, in protobuf segments that are named by their SHA-256.

use bytes::Bytes;
use prost::Message;
use ring::digest::{SHA256, digest};
use waybill_api::TaskId;
use waybill_api::engine::{RawItem, Spooled};

use crate::{Error, Result, SegmentRef, Store};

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

/// The same on the wire as [`Chunk`] and [`Item`], for writing: it costs an allocation to make `Bytes` of a `Vec`.
#[derive(Clone, PartialEq, Message)]
struct NewChunk {
    #[prost(message, repeated, tag = "1")]
    items: Vec<NewItem>,
}

#[derive(Clone, PartialEq, Message)]
struct NewItem {
    #[prost(int64, tag = "1")]
    no: i64,
    #[prost(string, tag = "2")]
    key: String,
    #[prost(bytes = "vec", tag = "3")]
    payload: Vec<u8>,
    #[prost(uint32, tag = "4")]
    rank: u32,
}

impl Segment {
    /// Takes the payloads of the items that passed, and leaves all else as it is.
    pub fn new(first_chunk: i32, chunks: &mut [Vec<RawItem>]) -> Self {
        let encode = |items: &mut Vec<RawItem>| {
            let lend = |item: &mut RawItem| match item.message.is_some() && item.payload.is_empty() {
                true => NewItem::default(),
                false => NewItem {
                    no: item.no,
                    rank: item.rank,
                    key: std::mem::take(&mut item.key),
                    payload: std::mem::take(&mut item.payload),
                },
            };
            let chunk = NewChunk { items: items.iter_mut().map(lend).collect() };
            let encoded = chunk.encode_to_vec().into();
            for (item, lent) in items.iter_mut().zip(chunk.items).filter(|(_, lent)| lent.no > 0) {
                item.key = lent.key;
                if item.message.is_some() {
                    item.payload = lent.payload;
                }
            }
            encoded
        };
        Self { first_chunk, chunks: chunks.iter_mut().map(encode).collect() }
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

impl Store {
    /// Stores a segment durably, and returns its SHA-256.
    pub async fn put_segment(&self, task: TaskId, segment: &Segment) -> Result<String> {
        let bytes = segment.to_bytes();
        let sha256 = hex::encode(digest(&SHA256, &bytes));
        self.put(&self.segment_key(task, &sha256), bytes).await?;
        Ok(sha256)
    }

    pub async fn get_segment(&self, task: TaskId, segment: &SegmentRef) -> Result<Segment> {
        let bytes = self.get(&self.segment_key(task, &segment.sha256)).await?.ok_or_else(damaged)?;
        if hex::encode(digest(&SHA256, &bytes)) != segment.sha256 {
            return Err(damaged());
        }
        Segment::from_bytes(bytes)
    }

    fn segment_key(&self, task: TaskId, sha256: &str) -> String {
        format!("{}/spool/{sha256}", self.task_folder(task))
    }
}

fn damaged() -> Error {
    Error::Damaged(message!(spool_changed))
}
