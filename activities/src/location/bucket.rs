//! The objects of S3, Azure Blob Storage and Google Cloud Storage.

use std::path::Path;

use async_trait::async_trait;
use url::{Position, Url};
use waybill_ledger::{Bucket, Error as LedgerError, Object, StoreTrouble};

use super::connection::{Content, Entry, Server};
use crate::error::{Result, ServiceError};
use crate::request::Upload;

pub(super) fn open(url: &Url, settings: &[(String, String)]) -> Result<Bucket> {
    Bucket::open(&url[..Position::BeforePath], settings).map_err(refusal)
}

#[async_trait]
impl Server for Bucket {
    async fn list(&self, folder: &Path) -> Result<Vec<Entry>> {
        Ok(self.objects(&folder.to_string_lossy()).await.map_err(refusal)?.into_iter().map(entry).collect())
    }

    async fn entry(&self, file: &Path) -> Result<Option<Entry>> {
        Ok(self.object(&file.to_string_lossy()).await.map_err(refusal)?.map(entry))
    }

    async fn read(&self, file: &Path) -> Result<Upload<'static>> {
        let found = self.get(&file.to_string_lossy()).await.map_err(refusal)?;
        let (size, bytes) = found.ok_or_else(|| ServiceError::invalid(message!(no_such_object)))?;
        Ok(Upload::from_stream(bytes).of_size(Some(size)))
    }

    async fn write(&self, file: &Path, content: Content) -> Result<()> {
        self.put(&file.to_string_lossy(), content).await.map_err(refusal)
    }

    async fn rename(&self, from: &Path, to: &Path) -> Result<()> {
        self.move_object(&from.to_string_lossy(), &to.to_string_lossy()).await.map_err(refusal)
    }

    async fn delete(&self, file: &Path) -> Result<()> {
        self.remove(&file.to_string_lossy()).await.map_err(refusal)
    }
}

fn entry(Object { name, modified, stamp }: Object) -> Entry {
    Entry { name, modified, stamp: Some(stamp) }
}

/// It is the caller who named this object, so a refusal is their answer, and no outage.
fn refusal(error: LedgerError) -> ServiceError {
    match &error {
        LedgerError::Store(cause)
            if let StoreTrouble::Setup(what) | StoreTrouble::Final(what) = StoreTrouble::of(cause) =>
        {
            ServiceError::invalid(message!(store_trouble, what))
        }
        _ => error.into(),
    }
}
