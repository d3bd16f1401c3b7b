//! The callers of `waybill serve`: users' tokens, and JWTs that a host application or an identity provider signs.

mod key_set;

use axum::BoxError;
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};
use waybill_api::Owner;

use self::key_set::KeySet;
use super::{Authenticator, is_valid_owner};
use crate::config::JwtTable;
use crate::settings::variable;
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
                verified(token, secret, &rules).and_then(|claims| owner(&claims, None))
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
                    check_audience(&claims, &provider.audience)?;
                    owner(&claims, Some(provider))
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
                self.service.engine.ledger.user_by_token(token).await?.ok_or_else(|| "no user has it".to_owned())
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

type Claims = Map<String, Value>;

/// The error says which claim is at fault.
fn owner(claims: &Claims, provider: Option<&JwtTable>) -> Result<Owner, String> {
    let owner_claim = provider.and_then(|provider| provider.owner_claim.as_deref()).unwrap_or("sub");
    let roles_claim = provider.and_then(|provider| provider.roles_claim.as_deref()).unwrap_or("roles");
    let id = find(claims, owner_claim).and_then(identifier);
    let mut owner =
        Owner::new(id.ok_or_else(|| format!("it has no text or whole number in the claim `{owner_claim}`"))?);
    // Anybody can type another's address into a profile. Some providers send the flag as text.
    if find(claims, &format!("{owner_claim}_verified")).is_some_and(|verified| verified != true && verified != "true") {
        return Err(format!("its `{owner_claim}` is not verified"));
    }
    owner.roles = match find(claims, roles_claim) {
        None | Some(Value::Null) => Vec::new(),
        Some(Value::String(roles)) if provider.is_some() => roles.split_whitespace().map(str::to_owned).collect(),
        Some(roles) => {
            serde_json::from_value(roles.clone()).or(Err(format!("its claim `{roles_claim}` is no list of texts")))?
        }
    };
    let named = provider.map(|provider| &provider.scope_claims).filter(|named| !named.is_empty());
    let scope: Vec<(&String, &str, Option<&Value>)> = match (named, claims.get("scope")) {
        (Some(named), _) => named.iter().map(|(name, claim)| (name, claim.as_str(), find(claims, claim))).collect(),
        (None, Some(Value::Object(values))) => {
            values.iter().map(|(name, value)| (name, "scope", Some(value))).collect()
        }
        // OAuth's own `scope` lists permissions, and says nothing of tenants.
        (None, None | Some(Value::String(_))) => Vec::new(),
        (None, Some(Value::Array(_))) if provider.is_some() => Vec::new(),
        (None, Some(_)) => return Err("its claim `scope` is neither an object nor a text".into()),
    };
    for (name, claim, value) in scope {
        let unfit = || format!("its claim `{claim}` gives no text or whole number for the scope");
        owner = owner.scoped(name, value.and_then(identifier).ok_or_else(unfit)?);
    }
    Some(owner).filter(is_valid_owner).ok_or_else(|| "its owner, a role or its scope is empty or too long".into())
}

/// The claim of this name, or else at this path of names separated by dots.
fn find<'a>(claims: &'a Claims, name: &str) -> Option<&'a Value> {
    claims.get(name).or_else(|| {
        let inner = |(dot, _)| find(claims.get(&name[..dot])?.as_object()?, &name[dot + 1..]);
        name.match_indices('.').find_map(inner)
    })
}

fn identifier(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        // A fraction, or a whole number past 64 bits, may have been rounded to another's.
        Value::Number(number) if !number.is_f64() => Some(number.to_string()),
        _ => None,
    }
}

/// A token with no `aud`, as Cognito, Clerk and Keycloak send them, must have been issued to the audience instead.
fn check_audience(claims: &Claims, audience: &str) -> Result<(), String> {
    let is_it =
        |value: &Value| value == audience || value.as_array().is_some_and(|all| all.iter().any(|it| it == audience));
    match ["aud", "client_id", "azp"].iter().find_map(|name| claims.get(*name).filter(|value| !value.is_null())) {
        Some(named) if is_it(named) => Ok(()),
        Some(_) => Err("it is for another audience".into()),
        None => Err("it has none of the claims `aud`, `client_id` and `azp`".into()),
    }
}
