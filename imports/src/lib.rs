//! The one importer. It reads a task's file into a [`Destination`], which is a table's columns or a struct's fields, and
//! takes the rows through that destination's [`Checks`]. It joins `waybill_sheets`, which blocks and knows no task, to
//! the engine.
//!
//! An internal crate of `waybill`, with no stable API.
#![allow(missing_docs, reason = "internal: an item is documented where its name is not enough")]

#[macro_use]
extern crate waybill_messages;

mod background;
pub mod calls;
mod earlier;
mod mode;
mod precheck;
mod problems;
mod reloads;
mod result;
mod scan;
mod validation;
pub mod view;
mod written;

pub use self::background::{Background, CancelOnDrop};
pub use self::earlier::{EarlierTasks, SpooledItems, WrittenFile, earlier, earlier_items};
pub use self::mode::{Absent, Found, ImportMode};
pub use self::precheck::{Checks, precheck};
pub use self::problems::{RowFailure, abort, abort_for, boundary, detail_of_row, rejection};
pub use self::reloads::{Overlap, Reloads};
pub use self::result::write_result;
pub use self::scan::{
    BLOCK_BYTES, BLOCK_ROWS, Columns, Destination, Origin, Parser, Row, Scan, input, open, value_options,
};
pub use self::validation::{Subject, Validation};
pub use self::written::{Claimant, Written};
