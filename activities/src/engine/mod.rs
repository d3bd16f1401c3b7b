//! What the service and the worker share: the servers, and the steps in a task's life that either may take.

mod file_cache;
mod handle;
mod links;
mod metrics;
mod source;
mod submitted;

pub use self::handle::{Engine, Pacing, Policy};
pub(crate) use self::links::{child_of, correct};
pub use self::source::Verdicts;
