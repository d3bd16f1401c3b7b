//! The caller that a JWT's claims name.

use serde_json::{Map, Value};
use waybill_api::Owner;

use crate::config::JwtTable;
use crate::http::is_valid_owner;

type Claims = Map<String, Value>;

/// The error says which claim is at fault.
pub(super) fn owner(claims: &Claims, provider: Option<&JwtTable>) -> Result<Owner, String> {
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

/// The claim of this name, or else at this path of names parted by dots.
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
pub(super) fn check_audience(claims: &Claims, audience: &str) -> Result<(), String> {
    let is_it =
        |value: &Value| value == audience || value.as_array().is_some_and(|all| all.iter().any(|it| it == audience));
    match ["aud", "client_id", "azp"].iter().find_map(|name| claims.get(*name).filter(|value| !value.is_null())) {
        Some(named) if is_it(named) => Ok(()),
        Some(_) => Err("it is for another audience".into()),
        None => Err("it has none of the claims `aud`, `client_id` and `azp`".into()),
    }
}
