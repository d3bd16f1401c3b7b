//! The built-in kinds `table` and `table_undo`.

mod catalog;
mod headers;
mod import;
mod incoming;
mod line;
mod lookup;
mod name;
mod plan;
mod precheck;
mod refusal;
mod rules;
mod scope;
mod settings;
mod sql;
mod target;
mod template;
mod undo;
mod workbooks;
mod write;
mod zone;

pub use self::import::TableImport;
pub(crate) use self::name::locate;
pub use self::template::{BlankCells, ColumnRules, ImportMode, Template};
pub use self::undo::TableUndo;
pub(crate) use self::zone::setting as set_time_zone;

/// The rows of one transaction.
const BATCH_ROWS: usize = 100;
/// The rows that a precheck asks the database about at once, unless they pass `CHUNK_BYTES` first.
const CHUNK_ROWS: usize = 20 * BATCH_ROWS;
const CHUNK_BYTES: usize = 4 << 20;
