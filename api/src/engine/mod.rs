//! The engine's side of these types. Not part of the public API: it may change in any release.

mod access;
mod bilingual;
mod erased;
mod error_limit;
mod failure;
mod implementation;
mod input;
mod output;
mod repertoire;
mod sink;
pub mod sqlstate;
mod tally;
pub mod view;

pub use self::access::{
    batch, cause, changed, data, failure, in_transform, notice, outage, reaction, reader_label, repertoire, report,
    report_file, run, run_file, source, target, told, warnings,
};
pub use self::bilingual::Bilingual;
pub(crate) use self::erased::decode;
pub use self::erased::{AnyHandler, AnyProcessor, Spooled};
pub use self::error_limit::{CountedIn, judge_error_limit};
pub use self::failure::{Failure, Reaction, Rejection};
pub use self::implementation::Implementation;
pub use self::input::{Facts, Input, UndoRecord};
pub use self::output::Meter;
pub(crate) use self::output::OutputFile;
pub use self::repertoire::Repertoire;
pub use self::sink::{Cause, Findings, Parcel, RawItem, Sink};
pub use self::sqlstate::{SqlState, Timeout};
pub use self::tally::{GROUPS_KEPT, Tally};
pub use crate::listener::Listeners;
