//! The built-in kinds `table` and `table_undo`.

mod catalog;
mod drift;
mod equality;
mod guard;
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

use std::time::Duration;

use waybill_api::RetryPolicy;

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

/// The only passing fault of a row is a trigger that asks for another try. That is no outage, so no breaker rests the task.
fn retry_policy() -> RetryPolicy {
    RetryPolicy::new(4, Duration::from_millis(50)).breaker(u32::MAX, Duration::ZERO)
}
