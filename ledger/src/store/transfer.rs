//! Moving whole files in and out of the store, in bounded memory.

use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::pin::pin;

use async_recursion::async_recursion as boxed;
use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{Stream, StreamExt, TryStreamExt};
use object_store::buffered::BufWriter;
use object_store::{GetResultPayload, ObjectStoreExt};
use ring::digest::{Context, SHA256};
use tempfile::{NamedTempFile, TempPath};
use tokio::io::AsyncWriteExt;
use tokio_util::io::ReaderStream;
use uuid::Uuid;
use waybill_api::TaskId;

use super::{Store, found, path};
use crate::{Error, Result};

/// S3 wants parts of at least 5 MiB, and takes 10,000 of them.
const LEAST_PART_BYTES: u64 = 5 << 20;
const MOST_PARTS: u64 = 10_000;
/// An upload's size is not known ahead, so its parts fit its limit. They are held in memory, hence this bound on S3.
const MOST_UPLOAD_BYTES: u64 = MOST_PARTS * (64 << 20);
const READ_BYTES: usize = 256 << 10;

/// A complete upload.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Stored {
    pub key: String,
    pub sha256: String,
    #[serde(skip)]
    pub size: u64,
    /// As it was when the file had just been written.
    #[serde(skip)]
    pub stamp: Option<String>,
}

/// A result file that is in the store and not yet published.
#[derive(Clone, Debug)]
pub struct ResultFile {
    pub key: String,
    pub name: String,
}

/// A stored file at a local path.
#[derive(Debug)]
pub enum LocalFile {
    InPlace(PathBuf),
    /// A download, which is deleted on drop.
    Copy(TempPath),
}

impl LocalFile {
    pub fn path(&self) -> &Path {
        match self {
            Self::InPlace(path) => path,
            Self::Copy(path) => path,
        }
    }

    /// The file's SHA-256, in hex.
    pub async fn sha256(&self) -> Result<String> {
        let file = tokio::fs::File::open(self.path()).await?;
        sha256(ReaderStream::with_capacity(file, READ_BYTES).boxed()).await
    }
}

impl Store {
    /// Stores an upload while hashing it. On any error nothing stays behind.
    #[boxed]
    pub async fn upload<'a>(&'a self, body: BoxStream<'a, io::Result<Bytes>>, max_bytes: u64) -> Result<Stored> {
        let max_bytes = if self.is_local() { max_bytes } else { max_bytes.min(MOST_UPLOAD_BYTES) };
        let (key, mut hasher, mut size) = (self.upload_key(), Context::new(&SHA256), 0);
        let measured = body.map(|bytes| {
            let bytes = bytes.map_err(Error::Upload)?;
            size += bytes.len() as u64;
            if size > max_bytes {
                return Err(Error::TooLarge(max_bytes));
            }
            hasher.update(&bytes);
            Ok(bytes)
        });
        self.write(&key, measured, max_bytes).await?;
        Ok(Stored { stamp: self.stamp(&key).await?, key, size, sha256: hex::encode(hasher.finish()) })
    }

    /// A file's size and bytes, or `None` if it is missing.
    pub async fn read(&self, key: &str) -> Result<Option<(u64, BoxStream<'static, io::Result<Bytes>>)>> {
        let Some(object) = found(self.objects.get(&path(key)).await)? else { return Ok(None) };
        let bytes = match object.payload {
            // The library reads local files 8 KiB at a time, with a thread hop for each.
            GetResultPayload::File(file, _) => {
                ReaderStream::with_capacity(tokio::fs::File::from(file), READ_BYTES).boxed()
            }
            GetResultPayload::Stream(bytes) => bytes.map_err(io::Error::from).boxed(),
        };
        Ok(Some((object.meta.size, bytes)))
    }

    /// A file's SHA-256 in hex, or `None` if it is missing.
    pub async fn sha256(&self, key: &str) -> Result<Option<String>> {
        let Some((_, bytes)) = self.read(key).await? else { return Ok(None) };
        sha256(bytes).await.map(Some)
    }

    /// Makes a file readable at a local path, or returns `None` if it is missing.
    pub async fn fetch(&self, key: &str) -> Result<Option<LocalFile>> {
        let Some((_, mut bytes)) = self.read(key).await? else { return Ok(None) };
        if let Some(root) = &self.root {
            return Ok(Some(LocalFile::InPlace(root.join(key))));
        }
        let copy = self.scratch_file()?;
        let mut file = tokio::io::BufWriter::with_capacity(READ_BYTES, tokio::fs::File::create(&copy).await?);
        while let Some(bytes) = bytes.try_next().await? {
            file.write_all(&bytes).await?;
        }
        file.flush().await?;
        Ok(Some(LocalFile::Copy(copy)))
    }

    /// An empty local file, deleted on drop. In a local store it is on the store's disk, so publishing it is a rename.
    pub fn scratch_file(&self) -> Result<TempPath> {
        Ok(self.open_scratch_file()?.into_temp_path())
    }

    pub(super) fn open_scratch_file(&self) -> io::Result<NamedTempFile> {
        // A store's folders keep others out, and a group that shares it must be able to read what is published.
        let (folder, mode) =
            self.root.as_ref().map_or((std::env::temp_dir(), 0o600), |root| (root.join("scratch"), 0o666));
        std::fs::create_dir_all(&folder)?;
        tempfile::Builder::new().prefix("waybill-").permissions(PermissionsExt::from_mode(mode)).tempfile_in(folder)
    }

    /// Stores a scratch file under a key of its own, so that no other attempt can overwrite it.
    pub async fn put_result(&self, task: TaskId, file: TempPath, name: &str) -> Result<ResultFile> {
        let key = format!("{}/result/{}", self.task_folder(task), Uuid::new_v4());
        if self.is_local() {
            self.publish(file, &key).await?;
        } else {
            let content = tokio::fs::File::open(&file).await?;
            let size = content.metadata().await?.len();
            self.write(&key, ReaderStream::with_capacity(content, READ_BYTES).err_into(), size).await?;
        }
        Ok(ResultFile { key, name: name.to_owned() })
    }

    pub(super) async fn write(&self, key: &str, body: impl Stream<Item = Result<Bytes>>, max_bytes: u64) -> Result<()> {
        if self.is_local() {
            return self.write_in_folder(key, body).await;
        }
        let part_bytes = max_bytes.div_ceil(MOST_PARTS).max(LEAST_PART_BYTES) as usize;
        let mut writer = BufWriter::with_capacity(self.objects.clone(), path(key), part_bytes).with_max_concurrency(3);
        let mut body = pin!(body);
        let written = async {
            while let Some(bytes) = body.try_next().await? {
                writer.put(bytes).await?;
            }
            Ok(())
        };
        if let Err(error) = written.await {
            // The first error is the one to report; retention removes what a failed abort leaves.
            let _ = writer.abort().await;
            return Err(error);
        }
        Ok(writer.shutdown().await?)
    }
}

/// `ring` is about twice as fast as `sha2` on a processor that has no SHA instructions.
async fn sha256(mut bytes: BoxStream<'_, io::Result<Bytes>>) -> Result<String> {
    let mut hasher = Context::new(&SHA256);
    while let Some(bytes) = bytes.try_next().await? {
        hasher.update(&bytes);
    }
    Ok(hex::encode(hasher.finish()))
}
