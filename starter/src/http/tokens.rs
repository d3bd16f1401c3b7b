//! The callers of `waybill serve`: users' tokens, and JWTs that a host application signs.

use std::collections::BTreeMap;

use axum::BoxError;
use axum::http::{header::AUTHORIZATION, request::Parts};
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use serde::Deserialize;
use serde_json::Value;
use sha2::{Digest, Sha256};
use waybill_api::Owner;

use super::Authenticator;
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
    jwt_key: Option<DecodingKey>,
    /// A token that only this process knows, and its user.
    own: Option<(String, Owner)>,
}

#[derive(Deserialize)]
struct Claims {
    sub: String,
    #[serde(default)]
    roles: Vec<String>,
    #[serde(default)]
    scope: BTreeMap<String, Value>,
}

impl Tokens {
    pub fn from_env(service: &TaskService, own: Option<(String, Owner)>) -> Served<Self> {
        let key = |secret: String| {
            let key = DecodingKey::from_secret(secret.as_bytes()).ok().filter(|_| secret.len() >= SECRET_BYTES);
            key.ok_or_else(|| ServiceError::setup(format!("WAYBILL_JWT_SECRET must have {SECRET_BYTES} or more bytes")))
        };
        Ok(Self { service: service.clone(), jwt_key: variable("WAYBILL_JWT_SECRET").map(key).transpose()?, own })
    }

    fn owner_of_jwt(&self, token: &str) -> Option<Owner> {
        let mut rules = Validation::new(Algorithm::HS256);
        rules.set_audience(&["waybill"]);
        (rules.validate_nbf, rules.leeway) = (true, 5);
        let decoded = jsonwebtoken::decode::<Claims>(token, self.jwt_key.as_ref()?, &rules);
        let claims = decoded.inspect_err(|error| tracing::debug!(cause = error.to_string(), "a JWT was refused"));
        let Claims { sub, roles, scope } = claims.ok()?.claims;
        let mut owner = roles.into_iter().fold(Owner::new(sub), Owner::role);
        for (name, value) in scope {
            owner = match value {
                Value::String(text) => owner.scoped(name, text),
                // A fraction, or a whole number past 64 bits, may have been rounded to another tenant's.
                Value::Number(number) if !number.is_f64() => owner.scoped(name, number.to_string()),
                _ => return None,
            };
        }
        Some(owner)
    }
}

impl Authenticator for Tokens {
    async fn authenticate(&self, request: &Parts) -> Result<Option<Owner>, BoxError> {
        let Some(token) = bearer(request) else { return Ok(None) };
        Ok(match &self.own {
            // Hashed, so that the time a comparison takes says nothing of the token.
            Some((own, owner)) if Sha256::digest(own) == Sha256::digest(token) => Some(owner.clone()),
            _ if token.starts_with(TOKEN_PREFIX) => self.service.user_by_token(token).await?,
            _ => self.owner_of_jwt(token),
        })
    }
}

fn bearer(request: &Parts) -> Option<&str> {
    let (scheme, token) = request.headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}
