//! The files of this machine.

use std::fs::Metadata;
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;
use std::time::SystemTime;

use async_trait::async_trait;
use tokio::fs;
use tokio_util::io::StreamReader;

use super::connection::{Content, Entry, Server, name_of, outage, staged};
use crate::error::{Result, ServiceError};
use crate::request::Upload;

pub(super) struct Disk;

#[async_trait]
impl Server for Disk {
    async fn list(&self, folder: &Path) -> Result<Vec<Entry>> {
        let folder = Path::new(".").join(folder);
        let list = move || {
            let paths = folder.read_dir()?.map(|found| Ok(found?.path())).collect::<io::Result<Vec<_>>>()?;
            Ok(paths.iter().filter_map(|path| entry(path, &path.metadata().ok()?)).collect())
        };
        tokio::task::spawn_blocking(list).await.map_err(io::Error::from)?.map_err(refusal)
    }

    async fn entry(&self, file: &Path) -> Result<Option<Entry>> {
        Ok(found(fs::metadata(file).await)?.and_then(|metadata| entry(file, &metadata)))
    }

    async fn read(&self, path: &Path) -> Result<Upload<'static>> {
        let file = fs::File::open(path).await.map_err(refusal)?;
        let metadata = file.metadata().await?;
        if metadata.is_dir() {
            return Err(ServiceError::invalid(message!(is_a_folder)));
        } else if metadata.file_type().is_fifo() {
            return Upload::from_pipe(file, "it").await;
        }
        Ok(Upload::from_reader(file).of_size(metadata.is_file().then_some(metadata.len())))
    }

    async fn write(&self, path: &Path, content: Content) -> Result<()> {
        let written = async {
            let staged = tempfile::TempPath::try_from_path(staged(path))?;
            let mut file = fs::File::create_new(&staged).await?;
            tokio::io::copy_buf(&mut StreamReader::new(content), &mut file).await?;
            file.sync_all().await?;
            Ok(staged.persist(path)?)
        };
        written.await.map_err(refusal)
    }

    async fn rename(&self, from: &Path, to: &Path) -> Result<()> {
        fs::create_dir_all(to.parent().unwrap_or(to)).await.map_err(refusal)?;
        fs::rename(from, to).await.map_err(refusal)
    }

    async fn delete(&self, file: &Path) -> Result<()> {
        found(fs::remove_file(file).await).map(drop)
    }
}

fn entry(path: &Path, file: &Metadata) -> Option<Entry> {
    let stamp = Some(format!("{} {}.{}", file.size(), file.mtime(), file.mtime_nsec()));
    file.is_file().then(|| Entry { name: name_of(path), modified: file.modified().unwrap_or(SystemTime::now()), stamp })
}

fn found<T>(result: io::Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some).map_err(refusal),
    }
}

fn refusal(error: io::Error) -> ServiceError {
    match error.kind() {
        ErrorKind::StorageFull => outage(error.to_string()),
        _ => ServiceError::invalid(error.to_string()),
    }
}
