//! The services that hold objects, for the store and for the objects that users name by their URLs.

use std::io;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use futures::TryStreamExt;
use futures::stream::BoxStream;
use object_store::aws::AmazonS3Builder;
use object_store::azure::MicrosoftAzureBuilder;
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt, RetryConfig};
use url::Url;

use super::{Store, choose_tls_provider, found};
use crate::{Error, Result};

/// Its parts fit an object of up to this size.
const MOST_WRITTEN_BYTES: u64 = 160 << 30;
/// By their schemes, with how the names of their settings begin.
const SERVICES: [(&str, &str); 3] = [("s3", "aws_"), ("az", "azure_"), ("gs", "google_")];
/// The default limits a whole request to 30 s, which a large download outlasts.
const TIMEOUTS: [(&str, &str); 2] = [("timeout", "1h"), ("read_timeout", "30s")];

type Settings = [(String, String)];

/// The client of the bucket that a URL names, or `None` if its scheme is no service's.
pub(super) fn client(url: &Url, settings: &Settings) -> Result<Option<Box<dyn ObjectStore>>> {
    choose_tls_provider();
    // A longer outage is waited out by the workflow, where it shows.
    let retry = RetryConfig { max_retries: 3, retry_timeout: Duration::from_secs(10), ..Default::default() };
    let is_foreign =
        |key: &str| SERVICES.iter().any(|(scheme, start)| *scheme != url.scheme() && key.starts_with(start));
    let own = settings.iter().map(|(key, value)| (&**key, &**value)).filter(|(key, _)| !is_foreign(key));
    // The builders have the same methods, and no trait.
    macro_rules! build {
        ($builder:ty) => {{
            let mut builder = <$builder>::from_env().with_url(url.as_str()).with_retry(retry);
            for (key, value) in TIMEOUTS.into_iter().chain(own) {
                builder = builder.with_config(key.parse()?, value);
            }
            Ok(Some(Box::new(builder.build()?)))
        }};
    }
    match url.scheme() {
        "s3" => build!(AmazonS3Builder),
        "az" => build!(MicrosoftAzureBuilder),
        "gs" => build!(GoogleCloudStorageBuilder),
        _ => Ok(None),
    }
}

/// Any bucket, or any container of Azure's.
pub struct Bucket(Store);

pub struct Object {
    pub name: String,
    pub modified: SystemTime,
    /// A text that changes whenever the object is written.
    pub stamp: String,
}

impl From<ObjectMeta> for Object {
    fn from(ObjectMeta { location, last_modified, size, e_tag, .. }: ObjectMeta) -> Self {
        // A listing may give a tag without its quotes, and a time more exactly than a header does.
        let stamp = format!("{size} {} {}", last_modified.timestamp(), e_tag.unwrap_or_default().trim_matches('"'));
        Self { name: location.filename().unwrap_or_default().to_owned(), modified: last_modified.into(), stamp }
    }
}

impl Bucket {
    pub fn open(url: &str, settings: &Settings) -> Result<Self> {
        Store::open(url, settings, &Default::default()).map(Self)
    }

    /// The objects right in a folder.
    pub async fn objects(&self, folder: &str) -> Result<Vec<Object>> {
        let folder = parse(folder)?;
        let objects = self.0.objects.list_with_delimiter(Some(&folder)).await?.objects;
        // A console marks a folder with an empty object of its name.
        Ok(objects.into_iter().filter(|object| object.location != folder).map(Object::from).collect())
    }

    pub async fn object(&self, key: &str) -> Result<Option<Object>> {
        Ok(found(self.0.objects.head(&parse(key)?).await)?.map(Object::from))
    }

    /// An object's size and bytes, or `None` if it is missing.
    pub async fn get(&self, key: &str) -> Result<Option<(u64, BoxStream<'static, io::Result<Bytes>>)>> {
        self.0.read(parse(key)?.as_ref()).await
    }

    /// The object appears whole or not at all.
    pub async fn put(&self, key: &str, bytes: BoxStream<'_, io::Result<Bytes>>) -> Result<()> {
        self.0.write(parse(key)?.as_ref(), bytes.map_err(Error::Upload), MOST_WRITTEN_BYTES).await
    }

    /// A copy and a deletion. An object that is written anew meanwhile stays.
    pub async fn move_object(&self, from: &str, to: &str) -> Result<()> {
        let stamp = async || Ok::<_, Error>(self.object(from).await?.map(|object| object.stamp));
        let before = stamp().await?;
        self.0.objects.copy(&parse(from)?, &parse(to)?).await?;
        let spare = match stamp().await? {
            // Another look has moved it too, so the copy is all that is left.
            None => return Ok(()),
            after if after == before => from,
            Some(_) => to,
        };
        self.0.delete(parse(spare)?.as_ref()).await
    }

    /// Asks first whether it is there, since that needs fewer rights.
    pub async fn remove(&self, key: &str) -> Result<()> {
        if self.object(key).await?.is_some() { self.0.delete(parse(key)?.as_ref()).await } else { Ok(()) }
    }
}

fn parse(key: &str) -> Result<Path> {
    Ok(Path::parse(key).map_err(object_store::Error::from)?)
}
