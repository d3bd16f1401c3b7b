//! Waybill's engine: the [`Service`] that creates tasks and acts on them, and the [`Worker`] that runs them. Neither
//! uses the other, and the remaining modules use neither.
//!
//! An internal crate of `waybill`, with no stable API but for the items that crate re-exports.
//!
//! What `waybill` calls, and what is large and has several callers, is `#[boxed]`. A plain `async fn` would be
//! compiled again in each crate, and each codegen unit, that awaits it.
#![allow(missing_docs, reason = "internal: an item is documented where its name is not enough")]

#[macro_use]
extern crate waybill_messages;

mod engine;
mod error;
mod failure;
mod feed;
mod job;
mod location;
mod registry;
mod request;
mod service;
mod temporal;
mod worker;

pub use waybill_workflows::search_attribute_names;

pub use self::engine::{Engine, Pacing, Policy, Verdicts};
pub use self::error::{ErrorKind, ServiceError};
pub use self::failure::refused;
pub use self::feed::{Feed, FeedStatus, Look, Obstacle};
pub use self::job::{Job, JobDraft, LoadStep, Step, days_ago};
pub use self::location::{Location, is_private};
pub use self::registry::{KindConfig, Registry};
pub use self::request::{Draft, Request, Submission, Upload};
pub use self::service::{
    Checked, Created, Download, DryRun, Edit, EditChanges, FailedRow, FileColumns, KeptEdits, Mapping, Revision,
    RowPage, RowProblem, Service, StepTries, Versions,
};
pub use self::temporal::Temporal;
pub use self::worker::{Worker, when_available};
