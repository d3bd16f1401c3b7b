//! Finding and deleting files that nothing needs.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, future};
use waybill_api::TaskId;

use super::{Store, path};
use crate::Result;

impl Store {
    /// Deletes a task's spool, and every result file but the one to `keep`.
    pub(crate) async fn delete_task_files(&self, task: TaskId, keep: Option<&str>) -> Result<()> {
        let (folder, kept) = (self.task_folder(task), keep.map(path));
        let files = self.objects.list(Some(&path(&folder))).map_ok(|file| file.location);
        let unwanted = files.try_filter(move |file| future::ready(Some(file) != kept.as_ref()));
        self.objects.delete_stream(unwanted.boxed()).try_for_each(|_| future::ok(())).await?;
        if let Some(root) = &self.root {
            // Listing hides the half-written files that a crash leaves in a folder.
            let unwanted = if keep.is_some() { root.join(folder).join("spool") } else { root.join(folder) };
            absent_is_fine(tokio::fs::remove_dir_all(unwanted).await)?;
        }
        Ok(())
    }

    /// The keys of this ledger's complete uploads that are older than `age`.
    pub(crate) async fn uploads_older_than(&self, age: Duration) -> Result<Vec<String>> {
        let ours = format!("{}-", self.ledger.id);
        let old_and_ours = |file: object_store::ObjectMeta| {
            let is_old = (chrono::Utc::now() - file.last_modified).to_std().is_ok_and(|found| found >= age);
            let is_ours = file.location.filename().is_some_and(|name| name.starts_with(&ours));
            future::ok((is_old && is_ours).then(|| file.location.to_string()))
        };
        Ok(self.objects.list(Some(&path("batch"))).try_filter_map(old_and_ours).try_collect().await?)
    }

    /// Deletes the half-written uploads and scratch files of a local store. S3 has lifecycle rules for its own.
    pub(crate) async fn sweep_unfinished(&self, age: Duration) -> Result<u64> {
        let Some(root) = self.root.clone() else { return Ok(0) };
        let sweep = move || -> io::Result<u64> {
            let mut files = entries(&root.join("scratch"))?;
            for month in entries(&root.join("batch"))?.iter().filter(|month| month.is_dir()) {
                // `object_store` stages a file under its name, `#` and a number.
                let is_staged =
                    |file: &PathBuf| file.file_name().is_some_and(|name| name.to_string_lossy().contains('#'));
                files.extend(entries(month)?.into_iter().filter(is_staged));
            }
            files.retain(|file| {
                file.metadata()
                    .and_then(|meta| meta.modified())
                    .is_ok_and(|at| at.elapsed().is_ok_and(|found| found >= age))
            });
            files.iter().try_for_each(|file| absent_is_fine(std::fs::remove_file(file)))?;
            Ok(files.len() as u64)
        };
        Ok(tokio::task::spawn_blocking(sweep).await.map_err(io::Error::from)??)
    }
}

fn entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    absent_is_fine(folder.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect()))
}

fn absent_is_fine<T: Default>(result: io::Result<T>) -> io::Result<T> {
    result.or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(T::default()) } else { Err(error) })
}
