//! The files that a command reads and writes.

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use futures::TryStreamExt;
use tokio::io::{AsyncWrite, AsyncWriteExt};
use waybill_activities::{Download, Location, Upload};
use waybill_sheets::write::Ending;

use super::show;

/// Where a result is to go. It is checked before the work starts, and appears whole or not at all.
pub(super) struct Output(PathBuf);

impl Output {
    pub fn new(path: &Path, input: Option<&Path>) -> Result<Self> {
        let location = locate(path)?;
        ensure!(!location.is_web(), "cannot write {location}: a web address can only be read");
        // A file on a server has no inode to go by.
        ensure!(is_standard(path) || input != Some(path), "{location} is the input; write the result to another file");
        let Some(path) = &location.on_disk() else { return Ok(Self(path.to_owned())) };
        let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
        if input.and_then(identity).is_some_and(|input| identity(path) == Some(input)) {
            bail!("{} is the input; write the result to another file", path.display());
        } else if path.is_dir() {
            bail!("cannot write {}: it is a folder", path.display());
        }
        let output = Self(path.to_owned());
        if !output.is_stream() {
            output.stage()?;
        }
        Ok(output)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn is_stdout(&self) -> bool {
        is_standard(&self.0)
    }

    pub fn wants_csv(&self) -> bool {
        extension(&self.0) == "csv"
    }

    /// For an upload, whose name says nothing sure of its format.
    pub async fn save_as_named(&self, mut download: Download) -> Result<()> {
        download.name.clear();
        self.save(download).await
    }

    pub async fn save(&self, download: Download) -> Result<()> {
        if self.is_stdout() {
            return copy(download, tokio::io::stdout()).await;
        } else if self.is_stream() {
            return copy(download, tokio::fs::File::create(&self.0).await?).await;
        }
        // A name must not promise a format that the content lacks, as when rows are too many for a workbook.
        let (asked, made) = (Ending::of_name(&self.0.to_string_lossy()), Ending::of_name(&download.name));
        let mislabelled = made.filter(|made| asked.is_some_and(|asked| asked != *made));
        let path = mislabelled.map_or_else(|| self.0.clone(), |made| self.0.with_added_extension(made.to_string()));
        let is_mislabelled = mislabelled.is_some();
        let location = locate(&path)?;
        if location.on_disk().is_none() {
            location.connect(&[]).await?.write(&location, download.bytes).await?;
        } else {
            let staged = self.stage()?;
            let written = async {
                copy(download, tokio::fs::File::from_std(staged.reopen()?)).await?;
                anyhow::Ok(staged.persist(&path)?)
            };
            written.await.with_context(|| format!("cannot write {}", path.display()))?;
        }
        show::note(format_args!(
            "Wrote {}{}",
            path.display(),
            if is_mislabelled { ", named for the format it has" } else { "" }
        ));
        Ok(())
    }

    /// For a run with no failed rows: removes those of an earlier run, which would pass for its own.
    pub async fn discard(&self) -> Result<()> {
        let location = locate(&self.0)?;
        if !self.is_stream() {
            location.connect(&[]).await?.delete(&location).await?;
        }
        Ok(())
    }

    /// A pipe, a device or any link, as `/dev/stdout` is, is written in place, and never replaced or removed.
    fn is_stream(&self) -> bool {
        self.is_stdout() || self.0.symlink_metadata().is_ok_and(|file| !file.is_file())
    }

    fn stage(&self) -> Result<tempfile::NamedTempFile> {
        let folder = self.0.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let mode = self.0.metadata().map_or(0o666, |file| file.mode() & 0o777);
        let staged = tempfile::Builder::new()
            .prefix(".waybill-")
            .permissions(PermissionsExt::from_mode(mode))
            .tempfile_in(folder);
        staged.map_err(|error| anyhow::anyhow!("cannot write {}: {} (its folder)", self.0.display(), error.kind()))
    }
}

async fn copy(mut download: Download, mut to: impl AsyncWrite + Unpin) -> Result<()> {
    while let Some(bytes) = download.bytes.try_next().await? {
        if !show::has_reader(to.write_all(&bytes).await)? {
            return Ok(());
        }
    }
    show::has_reader(to.flush().await)?;
    Ok(())
}

pub(super) fn is_standard(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// A file's name for the task, and its bytes.
pub(super) async fn open(location: &Path, takes_newest: bool) -> Result<(String, Upload<'static>)> {
    if is_standard(location) {
        let name = "standard input";
        return Ok((name.into(), Upload::from_pipe(tokio::io::stdin(), name).await?));
    }
    Ok(locate(location)?.open(&[], takes_newest).await?)
}

pub(super) fn locate(written: &Path) -> Result<Location> {
    Ok(Location::of(written, Path::new(""))?)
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
