//! What business code implements and reads to run batches on Waybill.
//!
//! A [`Processor`] turns an input into items and writes each of them inside the engine's transaction.
//! A [`Handler`] is one function with a JSON or file result. Neither sees Temporal.

mod batch;
mod context;
mod detail;
#[doc(hidden)]
pub mod engine;
mod error;
mod execution;
mod handler;
mod item;
mod kind;
mod listener;

mod options;
mod owner;
mod param;
mod parts;
mod processor;

mod keywords;
mod report;
mod source;
mod summary;
mod task;

pub use batch::{Batch, Done, Selected};
pub use context::Context;
pub use detail::{Detail, DetailStatus, FailureGroup, Outcome, Problem, Stage};
pub use error::{Error, Reaction, Result};
pub use execution::Execution;
pub use handler::{Handler, Run};
pub use item::{Item, Items};
pub use kind::{Kind, RetryPolicy};
pub use listener::{Event, FailedItem, Listener};
pub use options::{ErrorLimit, Options};
pub use owner::{Owner, Scope};
pub use param::{Param, ParamType, Params};
pub use parts::{Pipeline, Reader, Transform, Writer};
pub use processor::Processor;
pub use report::Report;
pub use source::Source;
pub use sqlx::{self, PgConnection, PgPool};
pub use summary::Summary;
pub use task::{Action, Change, Earlier, Hold, InputMode, Link, Phase, Preview, Status, StepSummary, Task, TaskId};
pub use waybill_messages::{Answer, CitedCell, Language, Message, Notice, Question};
