//! Streams the rows of a table, a query or Rust code to a file.

mod columns;
mod file;
mod handlers;
mod ledger;
mod of_import;
mod parquet;
mod records;
pub(crate) mod refusal;
mod request;
mod rows;
mod statement;
mod stream;
mod template;
mod timeouts;

pub use self::handlers::{FORMAT_PARAMS, QueryExport, TableExport};
pub use self::rows::{Export, Rows};
pub use self::stream::Exported;
pub use self::template::ExportTemplate;
pub use self::timeouts::lift_timeouts;
pub use waybill_sheets::write::FileFormat;
