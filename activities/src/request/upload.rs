//! The bytes of a file that is to be stored.

use std::io;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use async_recursion::async_recursion as boxed;
use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{Stream, StreamExt, stream};
use tokio::io::AsyncRead;
use tokio_util::io::ReaderStream;
use waybill_ledger::{Error as LedgerError, Store, Stored};
use waybill_messages::{Message, message};

use super::location::{Location, refusal};
use crate::error::{Result, ServiceError};

pub struct Upload<'a> {
    /// Where it is known, a file over the limit is refused unread.
    size: Option<u64>,
    pub bytes: BoxStream<'a, io::Result<Bytes>>,
}

impl<'a> Upload<'a> {
    pub fn from_stream(bytes: impl Stream<Item = io::Result<Bytes>> + Send + 'a) -> Self {
        Self { size: None, bytes: bytes.boxed() }
    }

    pub fn from_reader(reader: impl AsyncRead + Send + 'a) -> Self {
        Self::from_stream(ReaderStream::with_capacity(reader, 256 << 10))
    }

    /// Refuses a pipe that ends with no bytes, which is all that shows of a program that failed before it.
    pub async fn from_pipe(pipe: impl AsyncRead + Send + 'a, name: &str) -> Result<Self> {
        let mut bytes = Self::from_reader(pipe).bytes;
        let empty = || ServiceError::invalid(message!(upload_empty, name));
        let first = bytes.next().await.ok_or_else(empty)?;
        Ok(Self::from_stream(stream::iter([first]).chain(bytes)))
    }

    /// Opens a path, or a `file://` or `s3://` URL. A relative path starts at `base`.
    #[boxed]
    pub async fn open(location: &Path, base: &Path, store_settings: &[(String, String)]) -> Result<Upload<'static>> {
        let unreadable =
            |cause: Message| ServiceError::invalid(message!(location_unreadable, location = location.display(), cause));
        let path = match Location::of(location, base)? {
            Location::Object(url) => {
                let found =
                    Store::read_url(&url, store_settings).await.map_err(|error| refusal("read", location, error))?;
                let (size, bytes) = found.ok_or_else(|| unreadable(message!(no_such_object)))?;
                return Ok(Upload { size: Some(size), bytes });
            }
            Location::File(path) => path,
        };
        let file = tokio::fs::File::open(path).await.map_err(|error| unreadable(error.to_string().into()))?;
        let metadata = file.metadata().await?;
        if metadata.is_dir() {
            return Err(unreadable(message!(is_a_folder)));
        } else if metadata.file_type().is_fifo() {
            return Upload::from_pipe(file, &location.to_string_lossy()).await;
        }
        Ok(Upload { size: metadata.is_file().then_some(metadata.len()), ..Upload::from_reader(file) })
    }

    pub(crate) async fn store(self, store: &Store, max_bytes: u64) -> Result<Stored> {
        if self.size.is_some_and(|size| size > max_bytes) {
            return Err(LedgerError::TooLarge(max_bytes).into());
        }
        Ok(store.upload(self.bytes, max_bytes).await?)
    }
}
