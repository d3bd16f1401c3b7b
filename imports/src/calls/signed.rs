//! Signed requests to an application, for hooks, writers and the webhook.

use std::error::Error as _;
use std::sync::OnceLock;
use std::time::Duration;

use hmac::{Hmac, KeyInit, Mac};
use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use reqwest::redirect::Policy;
use reqwest::{Client, RequestBuilder, Response, StatusCode, Url};
use sha2::Sha256;
use waybill_ledger::choose_tls_provider;

use super::{Trouble, too_much};

/// Firewalls refuse a request that has none.
pub const USER_AGENT: &str = concat!("Waybill/", env!("CARGO_PKG_VERSION"));

/// Both parts may be secret, so neither is ever printed.
#[derive(Clone)]
pub struct SignedUrl {
    url: Url,
    secret: String,
    client: OnceLock<Client>,
}

impl SignedUrl {
    pub fn new(url: Url, secret: String) -> Self {
        Self { url, secret, client: OnceLock::new() }
    }

    /// A request with this JSON. It follows no redirect.
    pub fn post(&self, body: Vec<u8>) -> reqwest::Result<RequestBuilder> {
        let client = match self.client.get() {
            Some(client) => client,
            None => {
                choose_tls_provider();
                let client = Client::builder().user_agent(USER_AGENT).redirect(Policy::none()).build()?;
                self.client.get_or_init(|| client)
            }
        };
        let time = chrono::Utc::now().timestamp();
        let signature = format!("t={time},v1={}", self.sign(time, &body));
        let request = client.post(self.url.clone()).header(CONTENT_TYPE, "application/json");
        Ok(request.header("Waybill-Signature", signature).body(body))
    }

    /// HMAC-SHA256 over the time, a dot and the body, in hex.
    fn sign(&self, time: i64, body: &[u8]) -> String {
        // HMAC takes a key of any length.
        let Ok(mac) = Hmac::<Sha256>::new_from_slice(self.secret.as_bytes()) else { return String::new() };
        hex::encode(mac.chain_update(format!("{time}.")).chain_update(body).finalize().into_bytes())
    }

    pub(super) async fn exchange(&self, request: Vec<u8>, most: usize) -> Result<Vec<u8>, Trouble> {
        let mut response = self.post(request).map_err(unreached)?.send().await.map_err(unreached)?;
        let status = response.status();
        if status.is_server_error() || matches!(status, StatusCode::TOO_MANY_REQUESTS | StatusCode::REQUEST_TIMEOUT) {
            return Err(Trouble::Passing(message!(call_status, status), retry_after(&response)));
        } else if !status.is_success() {
            return Err(Trouble::Lasting(message!(call_status, status)));
        }
        let mut answer = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(unreached)? {
            answer.extend_from_slice(&chunk);
            if answer.len() > most {
                return Err(too_much(most));
            }
        }
        Ok(answer)
    }
}

/// A server that is being restarted refuses or drops connections.
fn unreached(error: reqwest::Error) -> Trouble {
    let error = error.without_url();
    let cause = std::iter::successors(error.source(), |cause| (*cause).source()).last();
    Trouble::Passing(message!(call_unreached, cause = cause.unwrap_or(&error)), None)
}

/// The header gives seconds or a date.
fn retry_after(response: &Response) -> Option<Duration> {
    let text = response.headers().get(RETRY_AFTER)?.to_str().ok()?;
    let until = || (chrono::DateTime::parse_from_rfc2822(text).ok()?.to_utc() - chrono::Utc::now()).to_std().ok();
    text.parse().ok().map(Duration::from_secs).or_else(until).filter(|wait| !wait.is_zero())
}
