//! Waybill's Temporal workflows, and the signatures of their activities. No I/O happens here.
//!
//! The ledger holds the truth: each activity reads the task's row and answers with what comes [`Next`]. Running
//! workflows replay this code, so a change to the commands it makes needs `ctx.patched`, and the payloads may only
//! gain fields that have defaults. An internal crate of `waybill`, with no stable API.
#![allow(missing_docs, reason = "internal: an item is documented where its name is not enough")]

mod driver;
mod history;
mod lanes;
mod messages;
mod policies;
mod scheduled;
mod task;

pub use self::messages::{
    Activities, Check, Child, Firing, Labels, Next, NextStep, Progress, Round, Run, Signal, Slice, SliceEnd, Work,
    definitions, search_attribute_names,
};
pub use self::policies::WORKFLOW_TASK_TIMEOUT;
pub use self::scheduled::{FeedWorkflow, RetentionWorkflow, ScheduledJobWorkflow};
pub use self::task::TaskWorkflow;
