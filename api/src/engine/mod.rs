//! The engine's side of these types. Not part of the public API: it may change in any release.

mod access;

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
pub use self::access::*;

pub use self::erased::{AnyHandler, AnyProcessor, Spooled, decode, typed_params};
pub use self::error_limit::{CountedIn, judge_error_limit};
pub use self::failure::{Failure, Receipt, Rejection};
pub use self::implementation::{Implementation, Traits};
pub use self::input::{Facts, Input};
pub(crate) use self::output::OutputFile;
pub use self::output::{Closing, Meter};
pub use self::repertoire::Repertoire;
pub use self::sink::{Cause, Findings, Parcel, RawItem, Sink};
pub use self::sqlstate::{SqlState, Timeout};
pub use self::tally::{GROUPS_KEPT, Tally};
pub use crate::Reaction;
pub use crate::listener::Listeners;
