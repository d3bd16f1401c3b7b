//! Waybill's engine: the registry, the creation of tasks, the activities, and the worker that runs them.
//!
//! An internal crate of `waybill`, with no stable API but for the items that crate re-exports.
#![allow(missing_docs, reason = "internal: an item is documented where its name is not enough")]

mod control;
mod create;
mod dry_run;
mod engine;
mod error;
mod inline;
mod input;
mod job;
mod losses;
mod metrics;
mod registry;
mod report;
mod standing;
mod stop;
mod temporal;
mod verbs;
mod work;
mod worker;

pub use waybill_ledger::Pools;

pub use self::create::{Created, Draft, Request, Submission, Upload};
pub use self::dry_run::{Checked, DryRun};
pub use self::engine::{Engine, Policy, Webhook};
pub use self::error::{ErrorKind, ServiceError};
pub use self::job::{Job, Step};
pub use self::registry::{Code, Offer, Registry};
pub use self::report::Download;
pub use self::temporal::Temporal;
pub use self::worker::{run_worker, when_available};

type Result<T, E = ServiceError> = std::result::Result<T, E>;
