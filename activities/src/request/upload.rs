//! The file that a request brings.

use std::io;

use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{Stream, StreamExt, stream};
use tokio::io::AsyncRead;
use tokio_util::io::ReaderStream;
use waybill_ledger::{Error as LedgerError, Store, Stored};

use crate::error::{Result, ServiceError};

pub struct Upload<'a> {
    size: Option<u64>,
    pub bytes: BoxStream<'a, io::Result<Bytes>>,
}

impl<'a> Upload<'a> {
    pub fn from_stream(bytes: impl Stream<Item = io::Result<Bytes>> + Send + 'a) -> Self {
        Self { size: None, bytes: bytes.boxed() }
    }

    pub fn from_reader(reader: impl AsyncRead + Send + 'a) -> Self {
        Self::from_stream(ReaderStream::with_capacity(reader, 1 << 20))
    }

    /// Refuses a pipe that ends with no bytes, which is all that shows of a program that failed before it.
    pub async fn from_pipe(pipe: impl AsyncRead + Send + 'a, name: &str) -> Result<Self> {
        Self::from_reader(pipe).unless_empty(name).await
    }

    pub(crate) async fn unless_empty(mut self, name: &str) -> Result<Self> {
        let empty = || ServiceError::invalid(message!(upload_empty, name));
        let first = self.bytes.next().await.ok_or_else(empty)?;
        Ok(Self::from_stream(stream::iter([first]).chain(self.bytes)).of_size(self.size))
    }

    /// Where the size is known, a file over the limit is refused unread.
    pub(crate) fn of_size(self, size: Option<u64>) -> Self {
        Self { size, ..self }
    }

    pub(crate) async fn store(self, store: &Store, max_bytes: u64) -> Result<Stored> {
        if self.size.is_some_and(|size| size > max_bytes) {
            return Err(LedgerError::TooLarge(max_bytes).into());
        }
        Ok(store.upload(self.bytes, max_bytes).await?)
    }
}
