//! What goes through Temporal's history: ids, ranges and counts, never rows or error texts.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use waybill_api::{Hold, Phase, Status, Task, TaskId};

use crate::Labels;

/// One execution of a task or job.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Run {
    pub task: TaskId,
    pub execution: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Signal {
    Cancel,
    Confirm,
    Pause,
    Resume,
    /// The row has changed.
    Wake,
}

/// Marks the row with the signals received, in order, and reads it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Check {
    pub run: Run,
    pub signals: Vec<Signal>,
}

/// An activity's answer: what comes next, and how far the task is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NextStep {
    pub next: Next,
    /// Missing while the ledger cannot be read.
    pub progress: Option<Progress>,
    /// Given only by a check.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub labels: Option<Labels>,
}

/// The answer to the query `progress`, and the workflow's result.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Progress {
    pub status: Status,
    pub phase: Phase,
    pub hold: Option<Hold>,
    pub total: Option<i64>,
    pub processed: i64,
    pub succeeded: i64,
    pub failed: i64,
    /// Why the task failed, in fixed words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
}

impl From<&Task> for Progress {
    fn from(task: &Task) -> Self {
        let Task { status, phase, hold, total, processed, succeeded, failed, .. } = *task;
        Self { status, phase, hold, total, processed, succeeded, failed, cause: None }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Next {
    Precheck(Work),
    Decide,
    Process(Round),
    Summarize(Work),
    Handle(Work),
    /// Create or restart the task of a job's next step.
    PrepareStep(Work),
    RunStep(Child),
    /// Wait for a person, and at most so long.
    Hold {
        seconds: u64,
    },
    /// Wait out an outage or the breaker's rest.
    Wait {
        millis: u64,
        reason: String,
    },
    /// The row holds a cancel or a fault, or a job has run its steps.
    End,
    /// The execution is over, or superseded.
    Exit,
}

/// Where work that needs a processor runs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Work {
    pub queue: String,
    /// Owners take turns on a busy queue.
    pub fairness_key: String,
}

/// The chunks that still have pending items.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Round {
    pub work: Work,
    pub chunks: Range<i32>,
    pub lanes: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Slice {
    pub run: Run,
    pub lane: i32,
    /// How many lanes its round has, or 0 if an older workflow does not say.
    #[serde(default)]
    pub lanes: u32,
    pub chunks: Range<i32>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SliceEnd {
    /// The first chunk of the slice that is not done.
    pub resume_at: i32,
    /// What comes instead of more slices, if anything does.
    pub next: Option<Next>,
    pub progress: Option<Progress>,
}

/// A task workflow to start as a child.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Child {
    pub run: Run,
    pub workflow_id: String,
    pub summary: String,
    pub details: String,
}

/// The job that a schedule's firing stands for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Firing {
    #[serde(flatten)]
    pub job: Child,
    /// Where the job's workflow runs, if not on the firing's own queue.
    #[serde(default)]
    pub queue: Option<String>,
}
