//! The engine's side of these types. Not part of the public API: it may change in any release.

mod accept;
mod access;
mod bilingual;
mod erased;
mod error_limit;
mod failure;
mod implementation;
mod input;
mod numbers;
mod output;
mod repertoire;
mod sink;
pub mod sqlstate;
mod tally;
pub mod view;

pub use self::accept::{ACCEPT, accepts, add_accepted, without_accepted};
pub use self::access::{
    batch, cause, changed, data, failure, in_transform, notice, offers_undo, outage, reader_label, repertoire, report,
    report_file, run, run_closing, source, summary, summary_closing, target, told, warnings, with_item,
};
pub use self::bilingual::Bilingual;
pub(crate) use self::erased::decode;
pub use self::erased::{AnyHandler, AnyProcessor, Spooled, typed_params};
pub use self::error_limit::{CountedIn, judge_error_limit};
pub use self::failure::{Failure, Rejection};
pub use self::implementation::Implementation;
pub use self::input::{EarlierLoad, Facts, Input, Load, UndoRecord, WrittenFile};
pub use self::numbers::Numbers;
pub(crate) use self::output::OutputFile;
pub use self::output::{Closing, Meter};
pub use self::repertoire::Repertoire;
pub use self::sink::{Cause, Findings, NOT_IN_THE_FILE, Parcel, RawItem, Sink};
pub use self::sqlstate::{SqlState, Timeout};
pub use self::tally::{GROUPS_KEPT, Tally};
pub use crate::Reaction;
pub use crate::listener::Listeners;
