//! Joins `waybill_sheets`, which blocks and knows no task, to the engine. Rust imports use it too.

mod background;
mod boundary;
mod notices;
mod problems;
mod questions;
pub mod reloads;
mod result;
mod task;
pub mod view;

pub use self::background::{Background, CancelOnDrop};
pub use self::boundary::boundary;
pub(crate) use self::notices::abort_for;
pub use self::notices::{abort, bilingual};
pub use self::problems::{causes, failed_item, receipt_problems, rejection};
pub use self::questions::conclude;

pub use self::result::write_result;
pub use self::task::{input, language, value_options};
