//! Streams the rows of a table, a query or Rust code to a file.

mod columns;
mod file;
mod handlers;
mod of_import;
mod rows;
mod statement;
mod stream;
mod template;

pub use waybill_sheets::write::FileFormat;

pub use self::handlers::{FORMAT_PARAMS, QueryExport, TableExport};
pub use self::rows::{Export, Rows};
pub use self::stream::{Exported, lift_timeouts};
pub use self::template::ExportTemplate;
