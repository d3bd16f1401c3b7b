//! The callers of `waybill serve`: users' tokens, and JWTs that a host application or an identity provider signs.

mod claims;
mod key_set;

use axum::BoxError;
use axum::http::{header::AUTHORIZATION, request::Parts};
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};
use waybill_api::Owner;

use self::key_set::KeySet;
use super::Authenticator;
use crate::config::JwtTable;
use crate::environment::variable;
use crate::{Served, ServiceError, TaskService};

const TOKEN_PREFIX: &str = "wb_";
/// RFC 7518 asks for a key as long as the hash.
const SECRET_BYTES: usize = 32;

pub(crate) fn new_token() -> String {
    format!("{TOKEN_PREFIX}{}", hex::encode(rand::random::<[u8; 32]>()))
}

pub(crate) struct Tokens {
    service: TaskService,
    secret: Option<DecodingKey>,
    provider: Option<(JwtTable, KeySet)>,
    /// A token that only this process knows, and its user.
    own: Option<(String, Owner)>,
}

impl Tokens {
    pub fn from_env(service: &TaskService, own: Option<(String, Owner)>) -> Served<Self> {
        service.require_only()?;
        let key = |secret: String| {
            let key = DecodingKey::from_secret(secret.as_bytes()).ok().filter(|_| secret.len() >= SECRET_BYTES);
            key.ok_or_else(|| ServiceError::setup(format!("WAYBILL_JWT_SECRET must have {SECRET_BYTES} or more bytes")))
        };
        let with_keys = |jwt: JwtTable| KeySet::new(jwt.jwks_url.0.clone()).map(|keys| (jwt, keys));
        let provider = service.http_settings().jwt.clone().map(with_keys).transpose()?;
        Ok(Self {
            service: service.clone(),
            secret: variable("WAYBILL_JWT_SECRET").map(key).transpose()?,
            provider,
            own,
        })
    }

    /// The inner error says why the token is refused, and quotes nothing of it.
    async fn owner_of_jwt(&self, token: &str) -> Result<Result<Owner, String>, BoxError> {
        let Ok(header) = jsonwebtoken::decode_header(token) else { return Ok(Err("it is no JWT".into())) };
        let mut rules = Validation::new(header.alg);
        (rules.validate_nbf, rules.leeway) = (true, 5);
        // The algorithm chooses between the two, so a public key never serves as a shared secret.
        Ok(match (header.alg, &self.secret, &self.provider) {
            (Algorithm::HS256, Some(secret), _) => {
                rules.set_audience(&["waybill"]);
                verified(token, secret, &rules).and_then(|claims| claims::owner(&claims, None))
            }
            (Algorithm::RS256 | Algorithm::ES256, _, Some((provider, keys))) => {
                rules.validate_aud = false;
                rules.set_issuer(&[&provider.issuer]);
                rules.set_required_spec_claims(&["exp", "iss"]);
                // With no `kid`, any of the issuer's keys may have signed it.
                let mut claims = Err("the issuer's key set has no key with its `kid`".to_owned());
                for key in keys.find(header.kid.as_deref(), header.alg).await? {
                    claims = claims.or_else(|_| verified(token, &key, &rules));
                }
                claims.and_then(|claims| {
                    claims::check_audience(&claims, &provider.audience)?;
                    claims::owner(&claims, Some(provider))
                })
            }
            (algorithm, ..) => Err(format!("this server takes no token that is signed with {algorithm:?}")),
        })
    }
}

fn verified(token: &str, key: &DecodingKey, rules: &Validation) -> Result<Map<String, Value>, String> {
    jsonwebtoken::decode(token, key, rules).map(|token| token.claims).map_err(|error| match error.kind() {
        ErrorKind::ExpiredSignature => "it has expired".into(),
        ErrorKind::ImmatureSignature => "it is not valid yet".into(),
        ErrorKind::InvalidSignature => "its signature is wrong".into(),
        ErrorKind::InvalidIssuer => "it is from another issuer".into(),
        ErrorKind::InvalidAudience => "it is for another audience".into(),
        ErrorKind::MissingRequiredClaim(claim) => format!("it lacks the claim `{claim}`"),
        _ => "it is malformed".into(),
    })
}

impl Authenticator for Tokens {
    async fn authenticate(&self, request: &Parts) -> Result<Option<Owner>, BoxError> {
        let Some(token) = bearer(request) else { return Ok(None) };
        let caller = match &self.own {
            // Hashed, so that the time a comparison takes says nothing of the token.
            Some((own, owner)) if Sha256::digest(own) == Sha256::digest(token) => Ok(owner.clone()),
            _ if token.starts_with(TOKEN_PREFIX) => {
                self.service.user_by_token(token).await?.ok_or_else(|| "no user has it".to_owned())
            }
            _ => self.owner_of_jwt(token).await?,
        };
        Ok(caller.inspect_err(|cause| tracing::info!("a token was refused: {cause}")).ok())
    }
}

fn bearer(request: &Parts) -> Option<&str> {
    let (scheme, token) = request.headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}
