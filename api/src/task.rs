use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::keywords::keywords;
use crate::{FailureGroup, Notice, Options, Params, Question, Scope};

/// The id of a task or a job.
pub type TaskId = i64;

keywords! {
    /// Whether a task is under way, and how it ended.
    #[derive(Default)]
    Status {
        /// No worker has begun it.
        #[default]
        Queued = "queued",
        /// Under way, or on hold.
        Running = "running",
        /// Asked to stop, and not yet stopped.
        CancelRequested = "cancel_requested",
        /// No item failed.
        Succeeded = "succeeded",
        /// Some items succeeded and some failed.
        PartialFailed = "partial_failed",
        /// Every item failed, or the task as a whole did.
        Failed = "failed",
        /// Stopped on request.
        Cancelled = "cancelled",
    }
}

impl Status {
    /// Whether the task has ended.
    pub fn is_final(self) -> bool {
        self.exit_code().is_some()
    }

    /// The exit code of a command that waited for this ending.
    pub fn exit_code(self) -> Option<u8> {
        match self {
            Self::Queued | Self::Running | Self::CancelRequested => None,
            Self::Succeeded => Some(0),
            Self::PartialFailed => Some(3),
            Self::Failed => Some(4),
            Self::Cancelled => Some(5),
        }
    }
}

keywords! {
    /// How far a task has come. It keeps the phase in which it ended.
    Phase {
        /// The input is being stored, or is stored and waits for a worker.
        Uploading = "uploading",
        /// The precheck.
        Validating = "validating",
        /// Applying the error limit, or waiting for confirmation.
        Deciding = "deciding",
        /// Writing items.
        Processing = "processing",
        /// Recounting, and writing the result file.
        Summarizing = "summarizing",
        /// An older phase, which can be read and is never written.
        Waiting = "waiting",
        /// An older phase, which can be read and is never written.
        Preparing = "preparing",
        /// An older phase, which can be read and is never written.
        Finished = "finished",
    }
}

keywords! {
    /// Why a running task waits for a person.
    Hold {
        /// The preview awaits `confirm`.
        Confirmation = "confirmation",
        /// It awaits `resume`.
        Paused = "paused",
    }
}

keywords! {
    /// What a task reads.
    #[derive(Default)]
    InputMode {
        /// A file that the engine stores.
        File = "file",
        /// Immutable data that business code stores.
        Reference = "reference",
        /// The receipts of the task that it undoes.
        Receipts = "receipts",
        /// Only its parameters.
        #[default]
        None = "none",
    }
}

keywords! {
    /// How a task came from its parent.
    Link {
        /// It tries the parent's failed items again.
        Retry = "retry",
        /// It reads a corrected file in place of the parent's.
        Correction = "correction",
        /// It takes the parent's writes back.
        Undo = "undo",
    }
}

keywords! {
    /// What an owner can ask of a task.
    Action {
        /// Go on from the preview.
        Confirm = "confirm",
        /// Go on from a pause.
        Resume = "resume",
        /// Hold between batches.
        Pause = "pause",
        /// Stop. What was committed stays.
        Cancel = "cancel",
        /// Go on with what is pending, in a new execution.
        Restart = "restart",
        /// Try the failed items again, as a new task.
        Retry = "retry",
        /// Take the writes back, as a new task.
        Undo = "undo",
    }
}

/// A task or a job: a row of `waybill.sys_task`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[non_exhaustive]
pub struct Task {
    /// Its id.
    #[schema(value_type = i64)]
    pub id: TaskId,
    /// Its kind, or the job's name.
    pub kind: String,
    /// Whether it is a job, whose steps are tasks.
    pub is_job: bool,
    /// The file's name, or the name given with the reference.
    pub source_name: String,
    /// The file's key in the store, or the reference.
    pub source_key: Option<String>,
    /// What it reads.
    pub input_mode: InputMode,
    /// The input's SHA-256, in hex.
    pub input_fingerprint: Option<String>,
    /// The owner's id.
    pub created_by: String,
    /// The owner's scope at creation.
    #[schema(value_type = Object)]
    pub scope: Scope,
    /// Its parameters.
    #[schema(value_type = Object)]
    pub params: Params,
    /// The table that an import or its undo writes to, as `schema.table`.
    pub target: Option<String>,
    /// What a table import's rows do there, such as `upsert`.
    pub mode: Option<String>,
    /// How it is run.
    pub options: Options,
    /// What makes a second submission the same task.
    pub instance_key: Option<String>,
    /// Whether it is under way, and how it ended.
    pub status: Status,
    /// How far it has come.
    pub phase: Phase,
    /// Why it waits for a person.
    pub hold: Option<Hold>,
    /// Why it waits for something else, such as a worker or the store.
    pub waiting: Option<String>,
    /// What its owner can do with it now. A repeat of an earlier action is accepted too, and is not listed.
    #[serde(default)]
    #[schema(required)]
    pub actions: Vec<Action>,
    /// The number of items, once the precheck has ended.
    pub total: Option<i64>,
    /// The number of items that passed the precheck, once decided.
    pub selected_count: Option<i64>,
    /// `succeeded + failed`.
    pub processed: i64,
    /// Items with a succeeded processing detail.
    pub succeeded: i64,
    /// Items that failed in the precheck or in processing.
    pub failed: i64,
    /// Succeeded items that wrote something new.
    pub inserted: i64,
    /// Succeeded items that changed something.
    pub updated: i64,
    /// Succeeded items that the target already held.
    pub unchanged: i64,
    /// Succeeded items that the processor left out.
    pub filtered: i64,
    /// Succeeded items that deleted something.
    #[serde(default)]
    #[schema(required)]
    pub deleted: i64,
    /// Items read so far by the precheck, or a handler's own measure of its progress.
    pub progress: i64,
    /// Where a handler's progress ends, if it knows.
    pub progress_total: Option<i64>,
    /// What processing would do, for a task that asks for confirmation. A SQL statement has none.
    pub preview: Option<Preview>,
    /// What the owner should know, though nothing failed for it.
    pub warnings: Vec<String>,
    /// The same with their codes, in the same order.
    #[serde(default)]
    #[schema(required)]
    pub notices: Vec<Notice>,
    /// The commonest causes of its failed items: those of the precheck once that is over, and all once the task has ended.
    #[serde(default)]
    #[schema(required)]
    pub failure_groups: Vec<FailureGroup>,
    /// `error_message` with its code.
    pub error: Option<Notice>,
    /// The task-level fault, or why the engine cancelled the task.
    pub error_message: Option<String>,
    /// What a client needs to offer a fix for that fault.
    pub error_data: Option<Value>,
    /// The exit status that its handler or processor ended it with.
    pub exit_status: Option<String>,
    /// A handler's result, or the number of `rows` that a statement touched.
    pub result: Option<Value>,
    /// The name of the stored result file.
    pub result_name: Option<String>,
    /// Whether that file is its handler's or processor's own output, and not a report of failed items.
    #[serde(default)]
    #[schema(required)]
    pub has_output: bool,
    /// The task that this one retries, corrects or undoes.
    #[schema(value_type = Option<i64>)]
    pub parent_id: Option<TaskId>,
    /// Which of these.
    pub link: Option<Link>,
    /// For a retry or a correction: what the tasks before it have done.
    pub earlier: Option<Earlier>,
    /// The task that has taken over what this one left unwritten: its retry or correction, or a job's new try at its step.
    #[schema(value_type = Option<i64>)]
    pub superseded_by: Option<TaskId>,
    /// The latest undo of this task.
    #[schema(value_type = Option<i64>)]
    pub undo_id: Option<TaskId>,
    /// How many of its writes, or of its steps', have been taken back.
    #[serde(default)]
    #[schema(required)]
    pub undone: i64,
    /// The job that this task is a step of.
    #[schema(value_type = Option<i64>)]
    pub job_id: Option<TaskId>,
    /// That step's name.
    pub step: Option<String>,
    /// For a job that has ended: what its steps came to. Its own counts are their sums, and it repeats their warnings.
    #[serde(default)]
    #[schema(required)]
    pub steps: Vec<StepSummary>,
    /// The number of the latest execution, from 1.
    pub execution: i32,
    /// The Temporal workflow of that execution, which takes signals.
    pub workflow_id: String,
    /// When it was created.
    pub created_at: DateTime<Utc>,
    /// When a worker first began it.
    pub started_at: Option<DateTime<Utc>>,
    /// When its items were selected.
    pub decided_at: Option<DateTime<Utc>>,
    /// When it ended.
    pub finished_at: Option<DateTime<Utc>>,
    /// When retention began to delete its input.
    pub input_deleted_at: Option<DateTime<Utc>>,
}

impl Task {
    /// What it has stopped to ask, or for a job, what its step has.
    pub fn questions(&self) -> Vec<Question> {
        Question::all_in(self.error_data.as_ref())
    }
}

/// The sums of the tasks that a task goes on with. Its own counts and these are those of the whole import.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[non_exhaustive]
pub struct Earlier {
    /// The first of them, whose undo takes the whole import back.
    #[schema(value_type = i64)]
    pub first_id: TaskId,
    /// The sum of the five outcomes.
    pub succeeded: i64,
    /// Items that wrote something new.
    pub inserted: i64,
    /// Items that changed something.
    pub updated: i64,
    /// Items that the target already held.
    pub unchanged: i64,
    /// Items that were left out.
    pub filtered: i64,
    /// Items that deleted something.
    pub deleted: i64,
    /// How many of their writes have been taken back.
    pub undone: i64,
    /// The latest undo of any of them.
    #[schema(value_type = Option<i64>)]
    pub undo_id: Option<TaskId>,
}

/// What a job's step came to, with its retries.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[non_exhaustive]
pub struct StepSummary {
    /// Its name.
    pub step: String,
    /// Its newest task.
    #[schema(value_type = i64)]
    pub task_id: TaskId,
    /// How that ended.
    pub status: Status,
    /// The number of its items, if a precheck has ended.
    pub total: Option<i64>,
    /// Items that wrote something new.
    pub inserted: i64,
    /// Items that changed something.
    pub updated: i64,
    /// Items that the target already held.
    pub unchanged: i64,
    /// Items that the processor left out.
    pub filtered: i64,
    /// Items that deleted something.
    pub deleted: i64,
    /// Items that have failed.
    pub failed: i64,
    /// The result of a handler or a statement, which has no items to count.
    pub result: Option<Value>,
    /// Its warnings.
    pub notices: Vec<Notice>,
    /// Why it failed as a whole.
    pub error: Option<Notice>,
}

/// What processing would do, as far as the precheck can tell.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[non_exhaustive]
pub struct Preview {
    /// Items that it would insert.
    pub insert: i64,
    /// Items that it would update.
    pub update: i64,
    /// Items that it would leave as they are.
    pub unchanged: i64,
    /// Items that it would leave out.
    #[serde(default)]
    #[schema(required)]
    pub filter: i64,
    /// Items that it would delete.
    #[serde(default)]
    #[schema(required)]
    pub delete: i64,
    /// Rows that its lookups would create in other tables. They are no items.
    #[serde(default)]
    #[schema(required)]
    pub create: i64,
    /// Stored rows that a sync would remove, since its file lacks them. They count as deleted, or as updated if it marks them.
    #[serde(default)]
    #[schema(required)]
    pub missing: i64,
    /// The keys of the first of those.
    #[serde(default)]
    #[schema(required)]
    pub missing_keys: Vec<String>,
    /// Items that failed the precheck.
    pub fail: i64,
    /// A sample of the updates.
    pub changes: Vec<Change>,
    /// For records: what would happen to the rows of each child table.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub children: Vec<ChildPreview>,
}

/// What an import would do to one child table.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[non_exhaustive]
pub struct ChildPreview {
    /// The child's name in the template.
    pub name: String,
    /// Its table.
    pub table: String,
    /// The rows that would be inserted.
    pub insert: i64,
    /// The rows that would be changed.
    pub update: i64,
    /// The rows that would be deleted.
    pub delete: i64,
    /// The rows that are stored as the file has them.
    pub unchanged: i64,
}

/// One value that an update would change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[non_exhaustive]
pub struct Change {
    /// The item's number.
    pub item_no: i64,
    /// The item's name.
    pub item_name: String,
    /// The column or field.
    pub field: String,
    /// The value now.
    pub old: Option<String>,
    /// The value afterwards.
    pub new: Option<String>,
}

impl Change {
    /// A change of `field` from `old` to `new`. Mask what is sensitive.
    pub fn new(
        item_no: i64,
        item_name: impl Into<String>,
        field: impl Into<String>,
        old: Option<String>,
        new: Option<String>,
    ) -> Self {
        Self { item_no, item_name: item_name.into(), field: field.into(), old, new }
    }
}
