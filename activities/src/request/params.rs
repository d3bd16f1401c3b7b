//! Checks of parameters, instance keys and other short texts.

use serde_json::Value;
use sha2::{Digest, Sha256};
use waybill_api::{Param, Params};
use waybill_messages::Message;

use crate::error::{Result, ServiceError};

const MAX_BYTES: usize = 64 << 10;
const MAX_KEY_CHARS: usize = 255;

/// The given parameters in their declared types, with the defaults. Others are refused, unless the kind is `open`.
pub(crate) fn resolve(declared: &[Param], open: bool, given: &Params) -> Result<Params> {
    let mut params = given.clone();
    params.retain(|_, value| !value.is_null());
    if let Some(name) = params.keys().find(|name| !open && !declared.iter().any(|param| param.name == **name)) {
        let names: Vec<_> = declared.iter().map(|param| param.name.as_str()).collect();
        let known =
            if names.is_empty() { message!(no_parameter_taken) } else { message!(there_are, names = names.join(", ")) };
        return Err(ServiceError::invalid(message!(unknown_parameter, name, known)));
    }
    for param in declared {
        match params.get(&param.name).or(param.default.as_ref()) {
            Some(value) => drop(params.insert(param.name.clone(), param.coerce(value).map_err(ServiceError::invalid)?)),
            None if param.required => {
                return Err(ServiceError::invalid(message!(parameter_missing, param_name = param.name)));
            }
            None => {}
        }
    }
    let whole = Value::Object(params.clone());
    if whole.to_string().len() > MAX_BYTES || has_nul(&whole) {
        return Err(ServiceError::invalid(message!(parameters_too_large)));
    }
    Ok(params)
}

/// The key that was given, or else the one that the identifying parameters make.
pub(crate) fn instance_key(given: Option<&str>, declared: &[Param], params: &Params) -> Result<Option<String>> {
    if let Some(key) = given {
        return check_text(message!(instance_key), key, MAX_KEY_CHARS).map(|()| Some(key.to_owned()));
    }
    let mut identifying: Vec<_> = declared.iter().filter(|param| param.identifying).map(|param| &param.name).collect();
    identifying.sort();
    let pair = |name: &&String| format!("{name}={}", params.get(*name).unwrap_or(&Value::Null));
    let key = identifying.iter().map(pair).collect::<Vec<_>>().join(",");
    Ok(match key.chars().count() {
        0 => None,
        1..=MAX_KEY_CHARS => Some(key),
        _ => Some(hex::encode(Sha256::digest(key))),
    })
}

fn has_nul(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains('\0'),
        Value::Array(values) => values.iter().any(has_nul),
        Value::Object(fields) => fields.iter().any(|(name, value)| name.contains('\0') || has_nul(value)),
        _ => false,
    }
}

/// The stored form of a kind's name, which also names a Temporal queue.
pub(crate) fn kind_name(name: &str) -> Result<String, Message> {
    let is_allowed = |c: char| c.is_alphanumeric() || "_-.".contains(c);
    if name.is_empty() || name.chars().count() > 64 || !name.chars().all(is_allowed) {
        return Err(message!(name_malformed, name = quoted(&name)));
    }
    Ok(name.to_lowercase())
}

pub(crate) fn check_text(what: Message, text: &str, max_chars: usize) -> Result<()> {
    if text.is_empty() || text.contains('\0') || text.chars().nth(max_chars).is_some() {
        return Err(ServiceError::invalid(message!(text_length, what, max_chars)));
    }
    Ok(())
}
