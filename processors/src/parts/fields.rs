use serde::Serialize;
use serde_json::{Map, Value};
use waybill_api::{Error, Result};
use waybill_messages::{Message, message};

/// An item's values by name, which the writers take as its columns.
pub(super) fn fields_of(item: &impl Serialize) -> Result<Map<String, Value>> {
    match serde_json::to_value(item)? {
        Value::Object(fields) if !fields.is_empty() => Ok(fields),
        _ => Err(mistake(message!(writer_needs_fields))),
    }
}

pub(super) fn mistake(mistake: Message) -> Error {
    Error::abort(message!(processor_mistake, mistake))
}
