//! What only a store in a local folder does.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::Path;
use std::pin::pin;
use std::sync::Arc;

use bytes::Bytes;
use futures::{Stream, TryStreamExt};
use object_store::ObjectStoreExt;
use tempfile::TempPath;
use tokio::task::{JoinHandle, spawn_blocking};

use super::{Store, path};
use crate::{Error, Result};

/// The disk takes so much of an upload while more arrives, so that little is left to wait for at its end.
const FLUSH_BYTES: usize = 8 << 20;
const LEAST_EVICTED_BYTES: u64 = 1 << 20;
/// The name that `object_store` gives a folder in its errors.
pub(super) const FOLDER: &str = "LocalFileSystem";

/// Keeps other users out of the folders that hold all files, whoever made the store's own. If that one lets its group
/// write, the group shares the store on purpose.
pub(super) fn close_folders(root: &Path) -> io::Result<()> {
    let own = root.metadata()?.mode();
    let mode = if own & 0o022 == 0o020 { own & 0o2770 } else { 0o700 };
    for folder in ["batch", "task", "scratch"].map(|name| root.join(name)) {
        let closed = std::fs::DirBuilder::new().recursive(true).mode(mode).create(&folder).and_then(|()| {
            let is_open = folder.metadata()?.mode() & 0o077 & !mode != 0;
            if is_open { std::fs::set_permissions(&folder, PermissionsExt::from_mode(mode)) } else { Ok(()) }
        });
        // A store that this user cannot change is reported by whatever needs it.
        if let Err(error) = closed {
            tracing::warn!("cannot close {} to other users: {error}", folder.display());
        }
    }
    Ok(())
}

/// A folder gets each piece in one system call. Linux caches a larger one in one run of pages, which can take ten times as long to get.
pub(super) fn pieces(bytes: &Bytes) -> impl Iterator<Item = Bytes> {
    bytes.chunks(64 << 10).map(|piece| bytes.slice_ref(piece))
}

impl Store {
    pub(super) async fn write_in_folder(&self, key: &str, body: impl Stream<Item = Result<Bytes>>) -> Result<()> {
        let (file, scratch) = self.open_scratch_file().map_err(trouble)?.into_parts();
        let file = Arc::new(file);
        let (mut body, mut writing, mut flushing, mut unflushed) = (pin!(body), None, None, 0);
        while let Some(bytes) = body.try_next().await? {
            finish(writing).await?;
            unflushed += bytes.len();
            let to = file.clone();
            writing = Some(spawn_blocking(move || pieces(&bytes).try_for_each(|piece| (&*to).write_all(&piece))));
            if unflushed >= FLUSH_BYTES && flushing.as_ref().is_none_or(JoinHandle::is_finished) {
                finish(flushing).await?;
                let to = file.clone();
                (flushing, unflushed) = (Some(spawn_blocking(move || to.sync_data())), 0);
            }
        }
        finish(writing).await?;
        finish(flushing).await?;
        self.publish(scratch, key).await
    }

    /// Makes a scratch file durable under this key.
    pub(super) async fn publish(&self, scratch: TempPath, key: &str) -> Result<()> {
        let written = scratch.to_path_buf();
        finish(Some(spawn_blocking(move || File::open(written)?.sync_all()))).await?;
        let name = scratch.file_name().unwrap_or_default().to_string_lossy();
        Ok(self.objects.rename(&path(&format!("scratch/{name}")), &path(key)).await?)
    }

    /// Tells the system that it need not cache a file's first bytes any longer. Their memory then serves the next writes.
    pub fn evict(&self, key: &str, bytes: u64) {
        let Some(root) = self.root.as_ref().filter(|_| bytes >= LEAST_EVICTED_BYTES) else { return };
        let file = root.join(key);
        // It is only advice, so nothing waits for it, and a failure costs nothing.
        spawn_blocking(move || drop_from_cache(&File::open(file)?, bytes));
    }
}

#[cfg(target_os = "linux")]
fn drop_from_cache(file: &File, bytes: u64) -> io::Result<()> {
    use nix::fcntl::{PosixFadviseAdvice, posix_fadvise};
    Ok(posix_fadvise(file, 0, bytes.try_into().map_err(io::Error::other)?, PosixFadviseAdvice::POSIX_FADV_DONTNEED)?)
}

#[cfg(not(target_os = "linux"))]
fn drop_from_cache(_: &File, _: u64) -> io::Result<()> {
    Ok(())
}

async fn finish(work: Option<JoinHandle<io::Result<()>>>) -> Result<()> {
    let Some(work) = work else { return Ok(()) };
    work.await.map_err(io::Error::from).flatten().map_err(trouble)
}

/// A full or forbidden folder is the store's trouble, whoever has written to it.
fn trouble(error: io::Error) -> Error {
    Error::Store(object_store::Error::Generic { store: FOLDER, source: error.into() })
}
