//! The built-in kinds `table` and `table_undo`.

mod name;
mod template;

pub(crate) use name::split as split_name;
pub use template::{BlankCells, ColumnRules, ImportMode, Template};
