//! Waybill's file readers and writers, and its built-in kinds.

mod table;

pub use table::{BlankCells, ColumnRules, ImportMode, Template};

#[doc(hidden)]
pub mod read;
#[doc(hidden)]
pub mod problem;
#[doc(hidden)]
pub mod values;
