//! An identity provider's public keys, which are kept for a while and fetched again when it has rotated them.

use std::sync::{PoisonError, RwLock};
use std::time::{Duration, Instant};

use axum::BoxError;
use jsonwebtoken::jwk::{AlgorithmParameters, Jwk, PublicKeyUse};
use jsonwebtoken::{Algorithm, DecodingKey};
use reqwest::Client;
use reqwest::redirect::Policy;
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::Mutex;
use url::Url;

use crate::{Served, ServiceError};

/// How long a key that the provider has withdrawn is still taken.
const FRESH_FOR: Duration = Duration::from_secs(300);
/// The same while the provider does not answer.
const KEPT_FOR: Duration = Duration::from_secs(24 * 3600);
/// Tokens with made-up key ids must not become a flood of requests.
const FETCH_EVERY: Duration = Duration::from_secs(2);
const MAX_BYTES: usize = 1 << 20;

pub(super) struct KeySet {
    url: Url,
    client: Client,
    /// With the time at which they were fetched.
    keys: RwLock<Option<(Vec<Jwk>, Instant)>>,
    last_try: Mutex<Option<Instant>>,
}

#[derive(Deserialize)]
struct Document {
    /// Not yet as keys, since one of an unknown type must not spoil the others.
    keys: Vec<Value>,
}

impl KeySet {
    pub fn new(url: Url) -> Served<Self> {
        waybill_ledger::choose_tls_provider();
        let client = Client::builder().redirect(Policy::none()).timeout(Duration::from_secs(5));
        // Plain HTTP is for loopback alone, which no proxy may stand in for.
        let client = if url.scheme() == "http" { client.no_proxy() } else { client }.build();
        let client = client.map_err(|error| ServiceError::setup(format!("cannot fetch `jwks_url`: {error}")))?;
        Ok(Self { url, client, keys: RwLock::default(), last_try: Mutex::default() })
    }

    /// An error means that the keys are not known, so nothing can be said of the token.
    pub async fn find(&self, kid: Option<&str>, algorithm: Algorithm) -> Result<Vec<DecodingKey>, BoxError> {
        let known = |age| self.kept(kid, algorithm, age);
        if let Some(keys) = known(FRESH_FOR).filter(|keys| !keys.is_empty()) {
            return Ok(keys);
        }
        let mut last_try = match (self.last_try.try_lock(), known(KEPT_FOR)) {
            (Ok(last_try), _) => last_try,
            // Another request is fetching, which may take a while.
            (Err(_), Some(keys)) if !keys.is_empty() => return Ok(keys),
            (Err(_), _) => self.last_try.lock().await,
        };
        if last_try.is_none_or(|at| at.elapsed() >= FETCH_EVERY) {
            match self.fetch().await {
                Ok(keys) => *self.keys.write().unwrap_or_else(PoisonError::into_inner) = Some((keys, Instant::now())),
                Err(error) => tracing::warn!(cause = error.source(), "cannot fetch the keys at {}: {error}", self.url),
            }
            *last_try = Some(Instant::now());
        }
        Ok(known(KEPT_FOR).ok_or("the identity provider's keys are not known")?)
    }

    /// `None` if there are no keys of at most this age.
    fn kept(&self, kid: Option<&str>, algorithm: Algorithm, age: Duration) -> Option<Vec<DecodingKey>> {
        let kept = self.keys.read().unwrap_or_else(PoisonError::into_inner);
        let (keys, _) = kept.as_ref().filter(|(_, at)| at.elapsed() < age)?;
        let fits = |key: &&Jwk| {
            let is_its_type = matches!(
                (algorithm, &key.algorithm),
                (Algorithm::RS256, AlgorithmParameters::RSA(_))
                    | (Algorithm::ES256, AlgorithmParameters::EllipticCurve(_))
            );
            let signs = key.common.public_key_use.as_ref().is_none_or(|purpose| *purpose == PublicKeyUse::Signature);
            is_its_type && signs && kid.zip(key.common.key_id.as_deref()).is_none_or(|(wanted, own)| wanted == own)
        };
        Some(keys.iter().filter(fits).filter_map(|key| DecodingKey::from_jwk(key).ok()).collect())
    }

    async fn fetch(&self) -> Result<Vec<Jwk>, BoxError> {
        let (mut answer, mut body) = (self.client.get(self.url.clone()).send().await?.error_for_status()?, Vec::new());
        while let Some(bytes) = answer.chunk().await? {
            body.extend(bytes);
            if body.len() > MAX_BYTES {
                return Err("the answer is larger than 1 MiB".into());
            }
        }
        let Document { keys } = serde_json::from_slice(&body)?;
        Ok(keys.into_iter().filter_map(|key| serde_json::from_value(key).ok()).collect())
    }
}
