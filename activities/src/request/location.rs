//! The files that requests name or bring.

use std::io;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use async_recursion::async_recursion as boxed;
use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{Stream, StreamExt, stream};
use tokio::io::AsyncRead;
use tokio_util::io::ReaderStream;
use url::Url;
use waybill_ledger::{Error as LedgerError, Store, StoreTrouble, Stored};
use waybill_messages::Message;

use crate::error::{Result, ServiceError};

pub enum Location {
    File(PathBuf),
    Object(Url),
}

impl Location {
    /// A relative path starts at `base`.
    pub fn of(written: &Path, base: &Path) -> Result<Self> {
        let no_path = |()| ServiceError::invalid(message!(location_without_path, written = written.display()));
        Ok(match url_of(written) {
            // A URL's parser would drop them, and so reach another object.
            Some(url)
                if url.scheme() == "s3" && written.to_string_lossy().split('/').any(|it| matches!(it, "." | "..")) =>
            {
                return Err(ServiceError::invalid(message!(location_with_dots, written = written.display())));
            }
            Some(url) if url.scheme() == "s3" => Self::Object(url),
            Some(url) if url.scheme() == "file" => Self::File(url.to_file_path().map_err(no_path)?),
            _ => Self::File(base.join(written)),
        })
    }

    /// The names of the files right in this folder, each with when it was last changed.
    #[boxed]
    pub async fn list(folder: &Path, base: &Path, settings: &[(String, String)]) -> Result<Vec<(SystemTime, String)>> {
        let path = match Self::of(folder, base)? {
            Self::Object(url) => {
                return Store::list_url(&url, settings).await.map_err(|it| refusal("list", folder, it));
            }
            Self::File(path) => Path::new(".").join(path),
        };
        let list = async {
            let (mut entries, mut files) = (tokio::fs::read_dir(path).await?, Vec::new());
            while let Some(entry) = entries.next_entry().await? {
                if let Ok(file) = tokio::fs::metadata(entry.path()).await
                    && file.is_file()
                {
                    files.push((file.modified()?, entry.file_name().to_string_lossy().into_owned()));
                }
            }
            std::io::Result::Ok(files)
        };
        list.await
            .map_err(|error| ServiceError::invalid(message!(location_unlistable, folder = folder.display(), error)))
    }

    /// Writes an object, which appears whole or not at all.
    #[boxed]
    pub async fn write(url: &Url, bytes: BoxStream<'static, std::io::Result<Bytes>>) -> Result<()> {
        Store::write_url(url, &[], bytes).await.map_err(|error| refusal("write", Path::new(url.as_str()), error))
    }

    /// Deletes an object, if it is there.
    #[boxed]
    pub async fn delete(url: &Url) -> Result<()> {
        Store::delete_url(url, &[]).await.map_err(|error| refusal("delete", Path::new(url.as_str()), error))
    }

    /// The file of this name in a folder, written as the folder is.
    pub fn join(folder: &Path, name: &str) -> PathBuf {
        let Some(mut url) = url_of(folder).filter(|url| matches!(url.scheme(), "s3" | "file")) else {
            return folder.join(name);
        };
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().push(name);
        }
        url.as_str().into()
    }

    /// The file that is meant, with its name. Where the name has a `*`, that is the one file which matches, or the
    /// newest of several if the caller `takes_newest`.
    #[boxed]
    pub async fn matching(
        written: &Path,
        base: &Path,
        settings: &[(String, String)],
        takes_newest: bool,
    ) -> Result<(PathBuf, String)> {
        let pattern = written.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let Some(folder) = written.parent().filter(|_| pattern.contains('*')) else {
            return Ok((written.into(), pattern));
        };
        let mut files = Self::list(folder, base, settings).await?;
        files.retain(|(_, name)| matches(&pattern, name));
        let literal = files.iter().find(|(_, name)| *name == pattern).cloned();
        if files.len() > 1 && literal.is_none() && !takes_newest {
            let mut names: Vec<&str> = files.iter().map(|(_, name)| name.as_str()).collect();
            names.sort_unstable();
            return Err(ServiceError::invalid(message!(
                location_ambiguous,
                count = names.len(),
                written = written.display(),
                first = quoted(&names[..names.len().min(3)])
            )));
        }
        let none = || ServiceError::invalid(message!(location_unmatched, written = written.display()));
        let (_, name) = literal.or(files.into_iter().max()).ok_or_else(none)?;
        Ok((Self::join(folder, &name), name))
    }
}

/// In a key or a path, `#` and `?` are letters like any other.
fn url_of(written: &Path) -> Option<Url> {
    Url::parse(&written.to_str()?.replace('#', "%23").replace('?', "%3F")).ok()
}

/// As in a shell, `*` matches no leading dot, with which uploads under way tend to be hidden.
fn matches(pattern: &str, name: &str) -> bool {
    let mut pieces = pattern.split('*');
    let (first, last) = (pieces.next().unwrap_or_default(), pieces.next_back().unwrap_or_default());
    let middle = name.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    let found = middle.and_then(|middle| pieces.try_fold(middle, |rest, piece| Some(rest.split_once(piece)?.1)));
    found.is_some() && (first.starts_with('.') || !name.starts_with('.'))
}

/// It is the caller who named this object, so a refusal is their answer, and no outage.
pub(super) fn refusal(verb: &str, location: &Path, error: LedgerError) -> ServiceError {
    match &error {
        LedgerError::Store(cause)
            if let StoreTrouble::Setup(what) | StoreTrouble::Final(what) = StoreTrouble::of(cause) =>
        {
            ServiceError::invalid(message!(location_store_trouble, verb, location = location.display(), what))
        }
        _ => error.into(),
    }
}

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
