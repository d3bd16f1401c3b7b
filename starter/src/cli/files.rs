//! The files that a command reads.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use futures::TryStreamExt;
use tokio::io::AsyncWriteExt;
use waybill_activities::{Location, Upload};

pub(super) fn is_standard(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// A file's name for the task, and its bytes.
pub(super) async fn open(location: &Path, takes_newest: bool) -> Result<(String, Upload<'static>)> {
    if is_standard(location) {
        let name = "standard input";
        return Ok((name.into(), Upload::from_pipe(tokio::io::stdin(), name).await?));
    }
    let (location, name) = Location::matching(location, Path::new(""), &[], takes_newest).await?;
    Ok((name, Upload::open(&location, Path::new(""), &[]).await?))
}

/// An input at a path of this machine, since some commands read it more than once.
pub(super) struct LocalFile {
    pub name: String,
    location: PathBuf,
    /// Of a stream or an object.
    copy: Option<tempfile::TempPath>,
}

impl LocalFile {
    pub async fn open(location: &Path, takes_newest: bool, max_bytes: u64) -> Result<Self> {
        let (name, upload) = open(location, takes_newest).await?;
        Self::keep(location, name, upload, max_bytes).await
    }

    pub async fn keep(location: &Path, name: String, mut upload: Upload<'_>, max_bytes: u64) -> Result<Self> {
        let mut local = Self { name, location: location.to_owned(), copy: None };
        if !location.is_file() {
            let path = local.copy.insert(tempfile::NamedTempFile::new()?.into_temp_path());
            let (mut file, mut size) = (tokio::fs::File::create(&path).await?, 0);
            while size <= max_bytes
                && let Some(bytes) = upload.bytes.try_next().await?
            {
                size += bytes.len() as u64;
                file.write_all(&bytes).await?;
            }
            file.flush().await?;
        }
        ensure!(local.path().metadata()?.len() <= max_bytes, "the file is larger than the limit of {max_bytes} bytes");
        Ok(local)
    }

    pub fn path(&self) -> &Path {
        self.copy.as_deref().unwrap_or(&self.location)
    }
}

pub(super) fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}
