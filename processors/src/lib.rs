//! Waybill's file readers and writers, and its built-in kinds.

#[cfg(feature = "demo-processors")]
pub mod demo;
pub mod export;
pub mod parts;
mod table;

pub use table::{BlankCells, ColumnRules, ImportMode, Template};

#[doc(hidden)]
pub mod read;
#[doc(hidden)]
pub mod problem;
#[doc(hidden)]
pub mod values;
#[doc(hidden)]
pub mod write;
