//! The engine's side of these types. Not part of the public API: it may change in any release.

mod access;
mod erased;
mod output;
mod repertoire;
mod sink;
mod spooled;
pub mod sqlstate;
mod tally;

pub use self::access::*;
pub use self::erased::{AnyHandler, AnyProcessor, Implementation, Traits, typed_params};
pub(crate) use self::output::OutputFile;
pub use self::output::{Closing, Failure, Meter, Receipt, Rejection, ResultId};
pub use self::repertoire::Repertoire;
pub use self::sink::{Cause, Findings, MAX_KEY_CHARS, Notes, Parcel, RawItem, Sink, is_fit_key};
pub use self::spooled::{OwnedSpooled, Spooled};
pub use self::sqlstate::{SqlState, Timeout};
pub use self::tally::{CountedIn, GROUPS_KEPT, Tally, judge_error_limit};
pub use crate::Reaction;
pub use crate::listener::Listeners;
