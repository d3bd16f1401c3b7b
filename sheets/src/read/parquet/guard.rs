//! What stands between a Parquet file and the library, which trusts it.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::ParquetError;
use parquet::file::metadata::ParquetMetaDataReader;
use parquet::schema::types::{SchemaDescPtr, Type};
use waybill_messages::Message;

use crate::read::rules::Rules;
use crate::read::{ReadError, Result};

const MOST_FOOTER_BYTES: u32 = 32 << 20;
/// The library reads a schema by recursion, and a stack overflow cannot be caught.
const MOST_FIELDS: u64 = 8192;
const STACK_BYTES: usize = 64 << 20;

pub(super) fn damaged(how: Message) -> ReadError {
    ReadError::unreadable(message!(parquet_damaged, how))
}

/// Calls the library, which panics on some damage.
pub(super) fn contained<T>(call: impl FnOnce() -> parquet::errors::Result<T>) -> Result<T> {
    match catch_unwind(AssertUnwindSafe(call)) {
        Ok(Err(ParquetError::NYI(what))) => Err(ReadError::unreadable(message!(parquet_unsupported, what))),
        Ok(result) => result.map_err(|error| ReadError::damaged("Parquet file", &error)),
        Err(_) => Err(damaged(message!(undecodable))),
    }
}

/// The file's schema, if it is within the limits.
pub(super) fn schema(file: &mut File, rules: &Rules) -> Result<SchemaDescPtr> {
    let footer = footer(file)?;
    if fields(&footer).ok_or_else(|| damaged(message!(parquet_no_schema)))? > MOST_FIELDS {
        return Err(ReadError::limit("columns", message!(parquet_too_many_fields, most_fields = MOST_FIELDS)));
    }
    let decode = || {
        let schema = contained(|| ParquetMetaDataReader::decode_schema(&footer))?;
        rules.check_depth(depth(schema.root_schema())).map(|()| schema)
    };
    std::thread::scope(|threads| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(threads, decode);
        thread.map_err(ReadError::Io)?.join().unwrap_or_else(|_| Err(damaged(message!(undecodable))))
    })
}

fn footer(file: &mut File) -> Result<Vec<u8>> {
    let (size, mut end) = (file.metadata().map_err(ReadError::Io)?.len(), [0; 8]);
    if size >= 12 {
        file.seek(SeekFrom::End(-8)).and_then(|_| file.read_exact(&mut end)).map_err(ReadError::Io)?;
    }
    let [a, b, c, d, b'P', b'A', b'R', b'1'] = end else { return Err(damaged(message!(parquet_end_missing))) };
    let length = u32::from_le_bytes([a, b, c, d]);
    if u64::from(length) + 12 > size {
        return Err(damaged(message!(parquet_footer_too_long)));
    } else if length > MOST_FOOTER_BYTES {
        return Err(ReadError::unreadable(message!(parquet_footer_too_large)));
    }
    let mut footer = vec![0; length as usize];
    file.seek(SeekFrom::End(-8 - i64::from(length)))
        .and_then(|_| file.read_exact(&mut footer))
        .map_err(ReadError::Io)?;
    Ok(footer)
}

/// The length of the schema's list, which follows the version in Thrift's compact form.
fn fields(footer: &[u8]) -> Option<u64> {
    match footer {
        [0x15, 0..0x80, 0x19, 0xfc, rest @ ..] => {
            let end = rest.iter().take(5).position(|byte| *byte < 0x80)?;
            Some(rest[..=end].iter().rev().fold(0, |count, byte| count << 7 | u64::from(byte & 0x7f)))
        }
        [0x15, 0..0x80, 0x19, list, ..] if list & 0xf == 0xc => Some(u64::from(list >> 4)),
        _ => None,
    }
}

fn depth(node: &Type) -> usize {
    if node.is_group() { 1 + node.get_fields().iter().map(|field| depth(field)).max().unwrap_or(0) } else { 0 }
}

/// A column's pages, which end in an error once they and those of the other columns have used up a budget of bytes.
pub(super) struct Budgeted {
    pub pages: Box<dyn PageReader>,
    pub left: Arc<AtomicU64>,
    /// What each value is decoded to, where one record may have any number of them.
    pub value_bytes: u64,
}

impl PageReader for Budgeted {
    fn get_next_page(&mut self) -> parquet::errors::Result<Option<Page>> {
        let Some(page) = self.pages.get_next_page()? else { return Ok(None) };
        let value_bytes = if page.is_dictionary_page() { 32 } else { self.value_bytes };
        let bytes = page.buffer().len() as u64 + u64::from(page.num_values()) * value_bytes;
        let left = self.left.load(Ordering::Relaxed).saturating_sub(bytes);
        self.left.store(left, Ordering::Relaxed);
        if left == 0 { Err(ParquetError::General("over the budget".into())) } else { Ok(Some(page)) }
    }

    fn peek_next_page(&mut self) -> parquet::errors::Result<Option<PageMetadata>> {
        self.pages.peek_next_page()
    }

    fn skip_next_page(&mut self) -> parquet::errors::Result<()> {
        self.pages.skip_next_page()
    }
}

impl Iterator for Budgeted {
    type Item = parquet::errors::Result<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}
