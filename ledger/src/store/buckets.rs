//! Objects that users name by their URLs, in any bucket.

use std::io;

use bytes::Bytes;
use futures::TryStreamExt;
use futures::stream::BoxStream;
use object_store::path::Path;
use url::{Position, Url};

use super::Store;
use crate::{Error, Result};

/// Its parts fit an object of up to this size.
const MOST_WRITTEN_BYTES: u64 = 160 << 30;

type Settings = [(String, String)];

impl Store {
    /// An object's size and bytes, or `None` if it is missing.
    pub async fn read_url(
        url: &Url,
        settings: &Settings,
    ) -> Result<Option<(u64, BoxStream<'static, io::Result<Bytes>>)>> {
        let (bucket, key) = Self::bucket_of(url, settings)?;
        bucket.read(key.as_ref()).await
    }

    /// The object appears whole or not at all.
    pub async fn write_url(url: &Url, settings: &Settings, bytes: BoxStream<'_, io::Result<Bytes>>) -> Result<()> {
        let (bucket, key) = Self::bucket_of(url, settings)?;
        bucket.write(key.as_ref(), bytes.map_err(Error::Upload), MOST_WRITTEN_BYTES).await
    }

    /// Asks first whether it is there, since that needs fewer rights.
    pub async fn delete_url(url: &Url, settings: &Settings) -> Result<()> {
        let (bucket, key) = Self::bucket_of(url, settings)?;
        if bucket.stamp(key.as_ref()).await?.is_some() { bucket.delete(key.as_ref()).await } else { Ok(()) }
    }

    /// The names of the objects right in a folder, each with when it was last changed.
    pub async fn list_url(folder: &Url, settings: &Settings) -> Result<Vec<(std::time::SystemTime, String)>> {
        let (bucket, key) = Self::bucket_of(folder, settings)?;
        let objects = bucket.objects.list_with_delimiter(Some(&key)).await?.objects;
        // A console marks a folder with an empty object of its name.
        let objects = objects.iter().filter(|object| object.location != key);
        Ok(objects.filter_map(|it| Some((it.last_modified.into(), it.location.filename()?.to_owned()))).collect())
    }

    fn bucket_of(url: &Url, settings: &Settings) -> Result<(Self, Path)> {
        let key = Path::from_url_path(url.path()).map_err(|_| Error::StoreUrl(url.to_string()))?;
        Ok((Self::open(&url[..Position::BeforePath], settings, &Default::default())?, key))
    }
}
