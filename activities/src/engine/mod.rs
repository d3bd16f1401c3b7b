//! What the service and the worker share: the servers, and the steps in a task's life that either may take.

mod file_cache;
mod handle;
mod lifecycle;
mod links;
mod metrics;
mod pacing;
mod report;
mod source;

pub use self::handle::{Engine, Policy, Webhook};
pub(crate) use self::links::{child_of, correct};
pub use self::pacing::Pacing;
pub use self::report::Verdicts;
