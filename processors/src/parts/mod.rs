//! Ready parts of a processor: a base for imports, and readers and writers for a
//! [`Pipeline`](waybill_api::Pipeline).

mod file_writer;
mod import;
mod query_reader;
mod rows;
mod table_writer;

use serde::Serialize;
use serde_json::{Map, Value};
use waybill_api::{Error, Result};
use waybill_messages::Message;
pub use waybill_sheets::read::Limits;

pub use self::file_writer::FileWriter;
pub use self::import::Import;
pub use self::query_reader::QueryReader;
pub use self::rows::FileReader;
pub use self::table_writer::TableWriter;

/// An item's values by name, which the writers take as its columns.
fn fields_of(item: &impl Serialize) -> Result<Map<String, Value>> {
    match serde_json::to_value(item)? {
        Value::Object(fields) if !fields.is_empty() => Ok(fields),
        _ => Err(mistake(message!(writer_needs_fields))),
    }
}

fn mistake(mistake: Message) -> Error {
    Error::abort(message!(processor_mistake, mistake))
}
