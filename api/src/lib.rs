//! What business code implements and reads to run batches on Waybill.
//!
//! A [`Processor`] turns an input into items and writes each of them inside the engine's transaction.
//! A [`Handler`] is one function with a JSON or file result. Neither sees Temporal.

#[macro_use]
extern crate waybill_messages;

mod batch;
mod detail;
#[doc(hidden)]
pub mod engine;
mod error;
mod item;
mod kind;
mod listener;

mod options;
mod parts;
mod processor;

mod keywords;
mod source;
mod summary;
mod task;

pub use batch::{Batch, Context, Done, Selected};
pub use detail::{Detail, DetailStatus, Execution, FailureGroup, Outcome, Problem, Stage};
pub use error::{Error, Reaction, Result};
pub use item::{Item, Items};
pub use kind::{Kind, Param, ParamType, Params, RetryPolicy};
pub use listener::{Event, FailedItem, Listener};
pub use options::{ErrorLimit, Options};
pub use parts::{Pipeline, Reader, Transform, Writer};
pub use processor::{Handler, Processor, Run};
pub use source::{Owner, Scope, Source};
pub use sqlx::{self, PgConnection, PgPool};
pub use summary::{Report, Summary};
pub use task::{
    Action, Change, ChildPreview, Earlier, Hold, InputMode, Link, Phase, Preview, Status, StepSummary, Task, TaskId,
};
pub use waybill_messages::{Answer, CitedCell, Language, Message, Notice, Question};
