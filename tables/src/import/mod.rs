//! The kind `table`, which loads a file's rows into a table.

mod drift;
mod guard;
mod guarding;
mod incoming;
pub(crate) mod line;
mod lookup;
pub(crate) mod plan;
mod precheck;
mod processor;
pub(crate) mod refusal;
mod rules;
mod schema;
pub(crate) mod scope;
mod target;
mod template;
pub(crate) mod undo_record;
mod workbooks;
mod write;

pub use self::processor::TableImport;
pub(crate) use self::processor::UNDO_KIND;
pub use self::template::{BlankCells, ColumnRules, ImportMode, Template};
