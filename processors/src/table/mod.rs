//! The built-in kinds `table` and `table_undo`.

mod name;
mod template;

pub use template::{BlankCells, ColumnRules, ImportMode, Template};
