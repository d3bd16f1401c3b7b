//! `{name}` and `{context.name}` in a step's file and parameters. `{{` and `}}` stand for braces.

use serde_json::{Map, Value};
use waybill_api::{Param, ParamType};
use waybill_messages::{Message, message};

pub(super) const CONTEXT: &str = "context.";

/// Replaces each placeholder with what `value_of` gives for its name.
pub(super) fn replace(
    text: &str,
    mut value_of: impl FnMut(&str) -> Result<String, Message>,
) -> Result<String, Message> {
    let (mut filled, mut rest) = (String::new(), text);
    while let Some(at) = rest.find(['{', '}']) {
        filled.push_str(&rest[..at]);
        rest = &rest[at..];
        if rest.starts_with("{{") || rest.starts_with("}}") {
            filled.push_str(&rest[..1]);
            rest = &rest[2..];
        } else {
            let unpaired = || message!(unpaired_brace, text = quoted(&text));
            let (name, after) = rest.strip_prefix('{').and_then(|rest| rest.split_once('}')).ok_or_else(unpaired)?;
            filled.push_str(&value_of(name)?);
            rest = after;
        }
    }
    Ok(filled + rest)
}

pub(super) fn names(text: &str) -> Result<Vec<String>, Message> {
    let mut names = Vec::new();
    replace(text, |name| {
        names.push(name.to_owned());
        Ok(String::new())
    })?;
    Ok(names)
}

pub(super) fn fill(text: &str, params: &Map<String, Value>, context: &Map<String, Value>) -> Result<String, Message> {
    replace(text, |name| match name.strip_prefix(CONTEXT).map_or_else(|| params.get(name), |key| context.get(key)) {
        Some(Value::String(text)) => Ok(text.clone()),
        Some(value) => Ok(value.to_string()),
        None => Err(message!(placeholder_without_value, name)),
    })
}

/// For a date whose default is `{today}` or `{yesterday}`: how long before the job's own day that is.
pub fn days_ago(param: &Param) -> Option<i64> {
    match param.default.as_ref().filter(|_| param.value_type == ParamType::Date)?.as_str()? {
        "{today}" => Some(0),
        "{yesterday}" => Some(1),
        _ => None,
    }
}
