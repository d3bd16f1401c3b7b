//! What can be done with the files of any site.

use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use async_recursion::async_recursion as boxed;
use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;
use waybill_messages::Message;

use super::{Location, Site, bucket, disk, sftp, web};
use crate::error::{ErrorKind, Result, ServiceError};
use crate::request::Upload;

pub(super) type Content = BoxStream<'static, io::Result<Bytes>>;

/// A file of a folder.
#[derive(Clone, Debug)]
pub struct Entry {
    pub name: String,
    pub modified: SystemTime,
    /// A text that changes when the file does. On a file system a rename keeps it. A web server may give none.
    pub stamp: Option<String>,
}

/// An error's message goes on from "cannot read FILE:". A missing file is an error only where the answer has no `None`.
#[async_trait]
pub(super) trait Server: Send + Sync {
    async fn list(&self, folder: &Path) -> Result<Vec<Entry>>;
    async fn entry(&self, file: &Path) -> Result<Option<Entry>>;
    async fn read(&self, file: &Path) -> Result<Upload<'static>>;
    /// The file appears whole or not at all.
    async fn write(&self, file: &Path, content: Content) -> Result<()>;
    /// Makes the last folder of `to`, if need be.
    async fn rename(&self, from: &Path, to: &Path) -> Result<()>;
    async fn delete(&self, file: &Path) -> Result<()>;
}

/// To the site of the location that made it, for any of that site's files.
pub struct Connection(Box<dyn Server>);

impl Location {
    /// `settings` are `object_store`'s keys.
    #[boxed]
    pub async fn connect<'a>(&'a self, settings: &'a [(String, String)]) -> Result<Connection> {
        let server = async {
            Ok::<Box<dyn Server>, _>(match &self.site {
                Site::Disk(_) => Box::new(disk::Disk),
                Site::Bucket(url) => Box::new(bucket::open(url, settings)?),
                Site::Sftp(url) => Box::new(sftp::Sftp::open(url).await?),
                Site::Web(url) => Box::new(web::Web::open(url)?),
            })
        };
        server.await.map(Connection).map_err(self.cannot("reach"))
    }

    /// The name and the bytes of the file that is meant. Where the name has a `*`, that is the one file which matches,
    /// or the newest of several if the caller `takes_newest`.
    #[boxed]
    pub async fn open<'a>(
        &'a self,
        settings: &'a [(String, String)],
        takes_newest: bool,
    ) -> Result<(String, Upload<'static>)> {
        let connection = self.connect(settings).await?;
        if !self.is_pattern() {
            return Ok((self.name(), connection.read(self).await?));
        }
        let mut files = connection.matching(self).await?;
        if files.iter().any(|file| file.name == self.name()) {
            files.retain(|file| file.name == self.name());
        }
        if files.len() > 1 && !takes_newest {
            let mut names: Vec<&str> = files.iter().map(|file| file.name.as_str()).collect();
            names.sort_unstable();
            let (count, first) = (names.len(), &names[..names.len().min(3)]);
            return Err(ServiceError::invalid(message!(
                location_ambiguous,
                count,
                written = self,
                first = quoted(first)
            )));
        }
        let none = || ServiceError::invalid(message!(location_unmatched, written = self));
        let (_, name) = files.into_iter().map(|file| (file.modified, file.name)).max().ok_or_else(none)?;
        let upload = connection.read(&self.folder().join(&name)).await?;
        Ok((name, upload))
    }

    fn at_site(&self) -> PathBuf {
        self.on_disk().unwrap_or_else(|| self.path.clone())
    }

    pub(crate) fn cannot(&self, verb: &'static str) -> impl FnOnce(ServiceError) -> ServiceError {
        move |error| error.about(message!(location_cannot, verb, location = self))
    }
}

impl Connection {
    /// The files right in this folder.
    pub async fn list(&self, folder: &Location) -> Result<Vec<Entry>> {
        self.0.list(&folder.at_site()).await.map_err(folder.cannot("list"))
    }

    /// The files that a location means, with or without a `*`.
    pub(crate) async fn matching(&self, files: &Location) -> Result<Vec<Entry>> {
        if !files.is_pattern() {
            let entry = self.entry(files).await?;
            return Ok(entry.into_iter().map(|entry| Entry { name: files.name(), ..entry }).collect());
        }
        let (mut entries, is_meant) = (self.list(&files.folder()).await?, files.matcher());
        entries.retain(|entry| is_meant(&entry.name));
        Ok(entries)
    }

    pub(crate) async fn entry(&self, file: &Location) -> Result<Option<Entry>> {
        self.0.entry(&file.at_site()).await.map_err(file.cannot("read"))
    }

    pub async fn read(&self, file: &Location) -> Result<Upload<'static>> {
        self.0.read(&file.at_site()).await.map_err(file.cannot("read"))
    }

    /// The file appears whole or not at all.
    pub async fn write(&self, file: &Location, content: Content) -> Result<()> {
        self.0.write(&file.at_site(), content).await.map_err(file.cannot("write"))
    }

    pub(crate) async fn rename(&self, from: &Location, to: &Location) -> Result<()> {
        self.0.rename(&from.at_site(), &to.at_site()).await.map_err(from.cannot("move"))
    }

    /// Deletes a file, if it is there.
    pub async fn delete(&self, file: &Location) -> Result<()> {
        self.0.delete(&file.at_site()).await.map_err(file.cannot("delete"))
    }
}

/// For what a later try may get past.
pub(super) fn outage(cause: impl Into<Message>) -> ServiceError {
    ServiceError::new(ErrorKind::Unavailable, cause)
}

pub(super) fn name_of(file: &Path) -> String {
    file.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// Where a file is written before it gets its name. No `*` matches that, nor any pattern with the file's ending.
pub(super) fn staged(file: &Path) -> PathBuf {
    file.with_file_name(format!(".waybill-{}.part", uuid::Uuid::new_v4().simple()))
}
