//! The kind `table`, which loads a file's rows into a table.

mod checked_row;
pub(crate) mod children;
mod destination;
pub(crate) mod drift;
pub(crate) mod family;
mod fixed;
mod guarding;
pub(crate) mod incoming;
mod key;
mod layout;
pub(crate) mod line;
pub(crate) mod lookup;
pub(crate) mod plan;
mod precheck;
mod processor;
mod rare;
pub(crate) mod receipt_key;
pub(crate) mod refusal;
mod removal;
pub(crate) mod replacement;
pub(crate) mod rules;
pub(crate) mod scope;
mod shaping;
mod slot;
mod statistics;
pub(crate) mod table_scan;
pub(crate) mod target;
mod template;
pub(crate) mod undo_record;
pub(crate) mod version;

mod write;

use waybill_sheets::values::ColumnType;

pub use self::processor::TableImport;
pub(crate) use self::processor::UNDO_KIND;
pub use self::template::{BlankCells, ChildTemplate, ColumnRules, Create, Duplicates, Only, Template};

const TEXT: ColumnType = ColumnType::Text { max: None, padded: false };
