//! Turns files, as people really save them, into typed rows, and writes rows to files. Everything here blocks, and
//! nothing knows a database.
//!
//! [`read`] finds the cells in a file, [`values`] gives a cell the meaning that its column's type asks for, and
//! [`rows`] does both for a list of columns. It is internal to Waybill, and may change in any release.

#![allow(missing_docs)]

#[macro_use]
extern crate waybill_messages;

mod acceptable;
pub mod infer;

#[cfg(test)]
mod model;

mod numbers;
mod options;
pub mod problem;

pub mod read;
pub mod rows;
pub mod values;
pub mod write;

pub use self::acceptable::{
    ACCEPT, ACCEPTABLE, UNKNOWN_COLUMNS, acceptable_code, accepts, add_accepted, with_acceptance, without_accepted,
};
pub use self::numbers::Numbers;
pub use self::options::{Absent, Escape, List, Quote, ReadOptions};
pub use self::read::{Cancellation, Cancelled, Edits, Hint};
