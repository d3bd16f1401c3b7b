//! The spool: the precheck's items, in protobuf segments that are named by their digests.

use bytes::Bytes;
use prost::Message;
use prost::encoding::{WireType, decode_varint, encode_varint, encoded_len_varint, int32};
use ring::digest::{SHA256, digest};
use waybill_api::TaskId;
use waybill_api::engine::{RawItem, Spooled};

use crate::{Error, Result, SegmentRef, Store};

/// Starts a digest by BLAKE3, which is several times as fast as the SHA-256 that names the segments of earlier releases.
const BLAKE3: &str = "b3-";

/// A chunk's length is padded to so many bytes, so that it can be filled in after its items.
const LENGTH_BYTES: usize = 5;

const fn field(tag: u8, wire_type: WireType) -> u8 {
    tag << 3 | wire_type as u8
}

const CHUNK: u8 = field(2, WireType::LengthDelimited);
/// A chunk has one for each of its items. One that failed the precheck is empty, unless it has kept its data.
const ITEM: u8 = field(1, WireType::LengthDelimited);
const NO: u8 = field(1, WireType::Varint);
const KEY: u8 = field(2, WireType::LengthDelimited);
/// The processor's item, as MessagePack with field names.
const PAYLOAD: u8 = field(3, WireType::LengthDelimited);
const RANK: u8 = field(4, WireType::Varint);

/// The items of consecutive chunks. A chunk is decoded only when its turn comes.
#[derive(Clone, PartialEq, Message)]
pub struct Segment {
    #[prost(int32, tag = "1")]
    first_chunk: i32,
    #[prost(bytes = "bytes", repeated, tag = "2")]
    chunks: Vec<Bytes>,
}

impl Segment {
    pub fn from_bytes(bytes: Bytes) -> Result<Self> {
        Self::decode(bytes).map_err(|_| damaged())
    }

    /// The items of a chunk by position. One that has no data has the number 0.
    ///
    /// They borrow from the segment, which a message that prost derives cannot.
    pub fn items(&self, chunk_no: i32) -> Result<Vec<Spooled<'_>>> {
        let index = chunk_no.checked_sub(self.first_chunk).and_then(|index| usize::try_from(index).ok());
        let mut chunk = &index.and_then(|index| self.chunks.get(index)).ok_or_else(damaged)?[..];
        let mut items = Vec::with_capacity(128);
        while let Some(field) = chunk.split_off_first() {
            let item = take_bytes(&mut chunk).filter(|_| *field == ITEM).and_then(decode);
            items.push(item.ok_or_else(damaged)?);
        }
        Ok(items)
    }
}

#[inline]
fn decode(mut encoded: &[u8]) -> Option<Spooled<'_>> {
    let mut item = Spooled::default();
    while let Some(field) = encoded.split_off_first() {
        match *field {
            NO => item.no = decode_varint(&mut encoded).ok()?.cast_signed(),
            KEY => item.key = str::from_utf8(take_bytes(&mut encoded)?).ok()?,
            PAYLOAD => item.payload = take_bytes(&mut encoded)?,
            RANK => item.rank = decode_varint(&mut encoded).ok()?.try_into().ok()?,
            _ => return None,
        }
    }
    Some(item)
}

#[inline]
fn take_bytes<'a>(encoded: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = decode_varint(encoded).ok()?.try_into().ok()?;
    encoded.split_off(..length)
}

/// Encodes a [`Segment`], and copies each item only once.
pub struct SegmentWriter {
    bytes: Vec<u8>,
    /// Where the items of the last chunk begin.
    chunk_start: usize,
}

impl SegmentWriter {
    pub fn new(first_chunk: i32, capacity: usize) -> Self {
        let mut bytes = Vec::with_capacity(capacity);
        int32::encode(1, &first_chunk, &mut bytes);
        Self { bytes, chunk_start: 0 }
    }

    pub fn begin_chunk(&mut self) {
        self.bytes.push(CHUNK);
        self.chunk_start = self.bytes.len() + LENGTH_BYTES;
        self.bytes.resize(self.chunk_start, 0);
    }

    /// Adds items of a parcel with these `payloads` to the chunk that has begun last.
    pub fn add(&mut self, items: &[RawItem], payloads: &[u8]) {
        for item in items {
            self.bytes.push(ITEM);
            match item.has_failed() && item.payload.is_empty() {
                true => self.bytes.push(0),
                false => encode(item, &payloads[item.payload.clone()], &mut self.bytes),
            }
        }
        let length = self.bytes.len() - self.chunk_start;
        for (place, byte) in self.bytes[self.chunk_start - LENGTH_BYTES..self.chunk_start].iter_mut().enumerate() {
            *byte = (length >> (7 * place)) as u8 & 0x7f | if place + 1 < LENGTH_BYTES { 0x80 } else { 0 };
        }
    }

    pub fn into_bytes(self) -> Bytes {
        self.bytes.into()
    }
}

#[inline]
fn encode(item: &RawItem, payload: &[u8], bytes: &mut Vec<u8>) {
    let fields = [
        (NO, item.no.cast_unsigned(), &[][..]),
        (KEY, item.key.len() as u64, item.key.as_bytes()),
        (PAYLOAD, payload.len() as u64, payload),
        (RANK, item.rank.into(), &[]),
    ];
    let fields = || fields.iter().filter(|(_, number, _)| *number != 0);
    let length: usize = fields().map(|(_, number, content)| 1 + encoded_len_varint(*number) + content.len()).sum();
    encode_varint(length as u64, bytes);
    fields().for_each(|(field, number, content)| {
        bytes.push(*field);
        encode_varint(*number, bytes);
        bytes.extend_from_slice(content);
    });
}

impl Store {
    /// Stores an encoded segment durably, and returns its digest.
    pub async fn put_segment(&self, task: TaskId, bytes: Bytes) -> Result<String> {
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

    /// [Evicts](Self::evict) a segment that is not likely to be read again.
    pub fn evict_segment(&self, task: TaskId, stored: &SegmentRef, segment: &Segment) {
        self.evict(&self.segment_key(task, &stored.digest), segment.encoded_len() as u64);
    }

    fn segment_key(&self, task: TaskId, digest: &str) -> String {
        format!("{}/spool/{digest}", self.task_folder(task))
    }
}

fn damaged() -> Error {
    Error::Damaged(message!(spool_changed))
}
