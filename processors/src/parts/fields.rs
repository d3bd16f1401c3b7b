use serde::Serialize;
use serde_json::{Map, Value};
use waybill_api::{Error, Result};

/// An item's values by name, which the writers take as its columns.
pub(super) fn fields_of(item: &impl Serialize) -> Result<Map<String, Value>> {
    match serde_json::to_value(item)? {
        Value::Object(fields) if !fields.is_empty() => Ok(fields),
        _ => Err(mistake("a writer takes a struct or a map with at least one field")),
    }
}

pub(super) fn mistake(what: &str) -> Error {
    Error::abort(format!("the processor made a mistake: {what}"))
}
