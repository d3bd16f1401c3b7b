//! The activities, and what goes through Temporal's history: ids, ranges and counts, never rows or error texts.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use temporalio_common::search_attributes::{SearchAttributeKey, SearchAttributeUpdate};
use temporalio_common::{MemoValue, MemoValues};
use temporalio_macros::activity_definitions;
use temporalio_sdk::WorkflowContext;
use temporalio_sdk::activities::ActivityError;
use waybill_api::{Hold, Phase, Status, Task, TaskId};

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
    pub queue: Option<String>,
}

/// The activities' names and signatures. The macro turns each into a constant, and drops its body.
pub struct Activities;

#[activity_definitions]
impl Activities {
    #[activity(name = "check")]
    pub fn check(check: Check) -> Result<NextStep, ActivityError> {
        unimplemented!()
    }

    #[activity(name = "precheck")]
    pub fn precheck(run: Run) -> Result<NextStep, ActivityError> {
        unimplemented!()
    }

    #[activity(name = "decide")]
    pub fn decide(run: Run) -> Result<NextStep, ActivityError> {
        unimplemented!()
    }

    #[activity(name = "process")]
    pub fn process(slice: Slice) -> Result<SliceEnd, ActivityError> {
        unimplemented!()
    }

    #[activity(name = "summarize")]
    pub fn summarize(run: Run) -> Result<NextStep, ActivityError> {
        unimplemented!()
    }

    #[activity(name = "handle")]
    pub fn handle(run: Run) -> Result<NextStep, ActivityError> {
        unimplemented!()
    }

    #[activity(name = "prepare_step")]
    pub fn prepare_step(run: Run) -> Result<NextStep, ActivityError> {
        unimplemented!()
    }

    #[activity(name = "end")]
    pub fn end(run: Run) -> Result<NextStep, ActivityError> {
        unimplemented!()
    }

    #[activity(name = "create_scheduled_job")]
    pub fn create_scheduled_job(job: String) -> Result<Firing, ActivityError> {
        unimplemented!()
    }

    #[activity(name = "has_ended")]
    pub fn has_ended(run: Run) -> Result<bool, ActivityError> {
        unimplemented!()
    }

    #[activity(name = "look_at_feed")]
    pub fn look_at_feed(feed: String) -> Result<usize, ActivityError> {
        unimplemented!()
    }

    #[activity(name = "apply_retention")]
    pub fn apply_retention() -> Result<u64, ActivityError> {
        unimplemented!()
    }
}

/// The types that the macro makes, for the implementations to name.
pub mod definitions {
    pub use super::activities::*;
}

const KIND: SearchAttributeKey<String> = SearchAttributeKey::keyword("WaybillKind");
const OWNER: SearchAttributeKey<String> = SearchAttributeKey::keyword("WaybillOwner");
const OUTCOME: SearchAttributeKey<String> = SearchAttributeKey::keyword("WaybillOutcome");

/// All are keywords.
pub fn search_attribute_names() -> [&'static str; 3] {
    [KIND.name(), OWNER.name(), OUTCOME.name()]
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Labels {
    pub kind: String,
    pub owner: String,
    /// Whether the namespace has the search attributes. To set one that it lacks would stall the workflow.
    pub is_searchable: bool,
}

impl Labels {
    pub fn memo(&self) -> MemoValues {
        let mut memo = MemoValues::new();
        memo.insert("kind", self.kind.clone()).insert("owner", self.owner.clone());
        memo
    }

    /// The outcome is among them from the start, since a namespace that lacks it must refuse them now, and not at the end.
    pub fn search_attributes(&self) -> [SearchAttributeUpdate; 3] {
        let outcome = OUTCOME.value_set(Status::Running.to_string());
        [KIND.value_set(self.kind.clone()), OWNER.value_set(self.owner.clone()), outcome]
    }

    /// Labels a workflow that was started without, as a child is.
    pub(crate) fn add_to<W>(&self, ctx: &WorkflowContext<W>) {
        if ctx.memo().contains_key("kind") || !ctx.patched("labels") {
            return;
        }
        // Text always converts.
        let _ = ctx.upsert_memo(self.memo().iter().map(|(name, value)| (name, Some(value.clone()))));
        if self.is_searchable {
            ctx.upsert_search_attributes(self.search_attributes());
        }
    }
}

/// Adds the task's final status to the labels that its workflow has.
pub(crate) fn add_outcome<W>(ctx: &WorkflowContext<W>, status: Status) {
    if ctx.memo().contains_key("kind") {
        let _ = ctx.upsert_memo([("outcome", Some(MemoValue::new(status.to_string())))]);
    }
    if ctx.search_attributes().contains_key(&KIND) {
        ctx.upsert_search_attributes([OUTCOME.value_set(status.to_string())]);
    }
}
