//! Ready parts of a processor: a base for imports, and readers and writers for a
//! [`Pipeline`](waybill_api::Pipeline).

mod fields;
mod file_writer;
mod import;
mod query_reader;
mod rows;
mod table_writer;

pub use self::file_writer::FileWriter;
pub use self::import::Import;
pub use self::query_reader::QueryReader;
pub use self::rows::FileReader;
pub use self::table_writer::TableWriter;
pub use waybill_sheets::read::Limits;
