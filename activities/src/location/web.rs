//! One file on a web server.

use std::error::Error as _;
use std::io;
use std::path::Path;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use chrono::DateTime;
use futures::TryStreamExt;
use reqwest::header::{AUTHORIZATION, CONTENT_LENGTH, DATE, ETAG, HeaderName, LAST_MODIFIED};
use reqwest::redirect::{Attempt, Policy};
use reqwest::{Client, Response, StatusCode};
use url::{Host, Url};
use waybill_imports::calls::USER_AGENT;
use waybill_ledger::choose_tls_provider;

use super::connection::{Content, Entry, Server, name_of, outage};
use super::{secret_variable, variable};
use crate::error::{Result, ServiceError};
use crate::request::Upload;

const PATIENCE: Duration = Duration::from_secs(60);
const MOST_REDIRECTS: usize = 10;

pub(super) struct Web {
    client: Client,
    url: Url,
}

/// Whether nobody on the way can read or change what it sends.
pub fn is_private(url: &Url) -> bool {
    let is_loopback = match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    };
    url.scheme() == "https" || (url.scheme() == "http" && is_loopback)
}

impl Web {
    pub fn open(url: &Url) -> Result<Self> {
        choose_tls_provider();
        let follow = |next: Attempt<'_>| {
            let is_downgrade =
                next.url().scheme() == "http" && next.previous().iter().any(|url| url.scheme() == "https");
            let is_safe = is_private(next.url()) && !is_downgrade;
            if is_safe && next.previous().len() <= MOST_REDIRECTS { next.follow() } else { next.stop() }
        };
        // A referrer would show the query to the next server.
        let client = Client::builder().user_agent(USER_AGENT).redirect(Policy::custom(follow)).referer(false);
        Ok(Self {
            client: client.connect_timeout(PATIENCE).read_timeout(PATIENCE).build().map_err(unreached)?,
            url: url.clone(),
        })
    }

    /// `None` if there is no such file. A signed URL allows no other method.
    async fn get(&self) -> Result<Option<Response>> {
        let (request, name) = (self.client.get(self.url.clone()), secret_variable(&self.url));
        let request = variable(&name).into_iter().fold(request, |request, value| request.header(AUTHORIZATION, value));
        let response = request.send().await.map_err(unreached)?;
        match response.status() {
            StatusCode::OK => Ok(Some(response)),
            StatusCode::NOT_FOUND => Ok(None),
            status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => {
                Err(ServiceError::invalid(message!(web_denied, status, variable = name)))
            }
            status if status.is_server_error() || matches!(status.as_u16(), 408 | 429) => {
                Err(outage(message!(web_status, status)))
            }
            status if status.is_redirection() => Err(ServiceError::invalid(message!(web_redirect))),
            status => Err(ServiceError::invalid(message!(web_status, status))),
        }
    }
}

#[async_trait]
impl Server for Web {
    async fn list(&self, _: &Path) -> Result<Vec<Entry>> {
        Err(only_read())
    }

    async fn entry(&self, file: &Path) -> Result<Option<Entry>> {
        let Some(response) = self.get().await? else { return Ok(None) };
        let header = |name: HeaderName| response.headers().get(name)?.to_str().ok();
        let time = |name| DateTime::parse_from_rfc2822(header(name)?).ok();
        // By the server's own clock.
        let age = time(DATE).zip(time(LAST_MODIFIED)).map(|(now, then)| (now - then).to_std().unwrap_or_default());
        let modified = age.and_then(|age| SystemTime::now().checked_sub(age)).unwrap_or(SystemTime::UNIX_EPOCH);
        let version = header(ETAG).or(header(LAST_MODIFIED));
        let stamp = version.map(|version| format!("{} {version}", header(CONTENT_LENGTH).unwrap_or_default()));
        Ok(Some(Entry { name: name_of(file), modified, stamp }))
    }

    async fn read(&self, _: &Path) -> Result<Upload<'static>> {
        let missing = || ServiceError::invalid(message!(web_status, status = StatusCode::NOT_FOUND));
        let response = self.get().await?.ok_or_else(missing)?;
        let size = response.content_length();
        Ok(Upload::from_stream(response.bytes_stream().map_err(|it| io::Error::other(it.without_url()))).of_size(size))
    }

    async fn write(&self, _: &Path, _: Content) -> Result<()> {
        Err(only_read())
    }

    async fn rename(&self, _: &Path, _: &Path) -> Result<()> {
        Err(only_read())
    }

    async fn delete(&self, _: &Path) -> Result<()> {
        Err(only_read())
    }
}

fn only_read() -> ServiceError {
    ServiceError::invalid(message!(web_only_read))
}

fn unreached(error: reqwest::Error) -> ServiceError {
    let error = error.without_url();
    let cause = std::iter::successors(error.source(), |cause| (*cause).source()).last().unwrap_or(&error).to_string();
    if error.is_builder() || cause.contains("certificate") { ServiceError::invalid(cause) } else { outage(cause) }
}
