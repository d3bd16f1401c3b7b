//! Uploads, spools and result files, in a folder or a bucket.
//!
//! Keys are `batch/YYYYMM/LEDGER-UUID` for uploads and `task/LEDGER/TASK/…` for the rest, so ledgers can share a store.

mod buckets;
mod folder;
mod sweep;
mod transfer;
mod trouble;

use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::PathBuf;
use std::sync::Arc;

use async_recursion::async_recursion as boxed;
use bytes::Bytes;
use futures::TryStreamExt;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use object_store::{ObjectStore, ObjectStoreExt};
use url::Url;
use uuid::Uuid;
use waybill_api::TaskId;
use waybill_messages::Message;

pub use self::buckets::{Bucket, Object};
use self::folder::{close_folders, pieces};
pub use self::transfer::{LocalFile, ResultFile, Stored};
pub use self::trouble::StoreTrouble;
use crate::{Error, Identity, Result};

#[derive(Clone, Debug)]
pub struct Store {
    objects: Arc<dyn ObjectStore>,
    /// The folder, if the store is one.
    root: Option<PathBuf>,
    is_s3: bool,
    ledger: Identity,
}

/// HTTP clients need rustls' provider to be chosen first. One that the host application has chosen stays.
pub fn choose_tls_provider() {
    #[allow(deprecated, reason = "Temporal's client needs this provider, and a second one would need a C toolchain")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

fn path(key: &str) -> Path {
    Path::parse(key).unwrap_or_else(|_| Path::from(key))
}

fn found<T>(result: object_store::Result<T>) -> Result<Option<T>> {
    match result {
        Err(object_store::Error::NotFound { .. }) => Ok(None),
        result => Ok(Some(result?)),
    }
}

impl Store {
    /// `settings` are `object_store`'s keys, such as `aws_endpoint`, and go before the variables of those names.
    pub fn open(url: &str, settings: &[(String, String)], ledger: &Identity) -> Result<Self> {
        // A query or a password is left out of the message.
        let shown = url.split('?').next().and_then(|url| url.rsplit('@').next()).unwrap_or_default();
        let not_a_store = || Error::StoreUrl(shown.to_owned());
        let is_plain = |url: &Url| url.query().or(url.fragment()).or(url.password()).is_none();
        let parsed = Url::parse(url).ok().filter(is_plain).ok_or_else(not_a_store)?;
        let (objects, root): (Arc<dyn ObjectStore>, _) = match parsed.scheme() {
            "file" => {
                let root = parsed.to_file_path().map_err(|()| not_a_store())?;
                std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&root)?;
                close_folders(&root)?;
                (Arc::new(LocalFileSystem::new_with_prefix(&root)?.with_fsync(true)), Some(root))
            }
            _ => {
                let bucket = buckets::client(&parsed, settings)?.ok_or_else(not_a_store)?;
                let prefix = Path::from_url_path(parsed.path()).map_err(|_| not_a_store())?;
                (Arc::new(PrefixStore::new(bucket, prefix)), None)
            }
        };
        Ok(Self { objects, root, is_s3: parsed.scheme() == "s3", ledger: ledger.clone() })
    }

    pub fn is_local(&self) -> bool {
        self.root.is_some()
    }

    /// A text that changes when the file does, or `None` if it is missing.
    pub async fn stamp(&self, key: &str) -> Result<Option<String>> {
        // Each batch asks, and the trip to a blocking thread costs many times what the system call does.
        if let Some(Ok(file)) = self.root.as_ref().map(|root| root.join(key).metadata()) {
            // Unlike the time of modification, that of the last change cannot be set back.
            return Ok(Some(format!("{} {} {}.{}", file.size(), file.ino(), file.ctime(), file.ctime_nsec())));
        }
        let meta = found(self.objects.head(&path(key)).await)?;
        Ok(meta.map(|meta| format!("{} {}", meta.size, meta.e_tag.unwrap_or_default())))
    }

    /// Copies an upload, for a task that must keep it for a time of its own.
    pub async fn copy_upload(&self, key: &str) -> Result<Option<String>> {
        let copy = self.upload_key();
        Ok(found(self.objects.copy(&path(key), &path(&copy)).await)?.map(|()| copy))
    }

    #[boxed]
    pub async fn delete(&self, key: &str) -> Result<()> {
        found(self.objects.delete(&path(key)).await).map(drop)
    }

    pub(crate) async fn put(&self, key: &str, bytes: Bytes) -> Result<()> {
        self.objects.put(&path(key), pieces(&bytes).collect()).await?;
        Ok(())
    }

    pub(crate) async fn get(&self, key: &str) -> Result<Option<Bytes>> {
        let Some(object) = found(self.objects.get(&path(key)).await)? else { return Ok(None) };
        Ok(Some(object.bytes().await?))
    }

    pub(crate) fn task_folder(&self, task: TaskId) -> String {
        format!("task/{}/{task}", self.ledger.of_task(task))
    }

    fn upload_key(&self) -> String {
        format!("batch/{}/{}-{}", chrono::Utc::now().format("%Y%m"), self.ledger.id, Uuid::new_v4())
    }

    /// Writes, reads, lists and deletes a small file, and asks for one that is not there.
    #[boxed]
    pub async fn probe(&self) -> Result<()> {
        let key = self.upload_key();
        self.needs(message!(probe_write), "s3:PutObject", self.put(&key, Bytes::from_static(b"probe")).await)?;
        let read = async {
            let lost = || Error::Damaged(message!(probe_lost_file));
            self.needs(message!(probe_read), "s3:GetObject", self.get(&key).await)?.ok_or_else(lost)?;
            let listed = self.objects.list(Some(&path(&self.task_folder(0)))).try_next().await;
            self.needs(message!(probe_list), "s3:ListBucket", listed.map_err(Error::from))?;
            // A right to list that is tied to a prefix passes the test above, and fails this one.
            let missing = self.stamp(&self.upload_key()).await;
            self.needs(message!(probe_missing), message!(probe_whole_bucket), missing)
        };
        let (read, deleted) = (read.await, self.delete(&key).await);
        read.and(self.needs(message!(probe_delete), "s3:DeleteObject", deleted))
    }

    fn needs<T>(&self, action: Message, right: impl Into<Message>, tried: Result<T>) -> Result<T> {
        match &tried {
            Err(Error::Store(cause)) if !self.is_local() && StoreTrouble::of(cause) != StoreTrouble::Down => {
                Err(Error::Damaged(match self.is_s3 {
                    true => message!(probe_lacks_right, action, right = right.into(), cause),
                    false => message!(probe_failed, action, cause),
                }))
            }
            _ => tried,
        }
    }
}
