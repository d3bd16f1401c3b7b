use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::keywords::keywords;
use crate::{Status, TaskId};

keywords! {
    /// Which step a detail speaks of.
    Stage {
        /// The precheck.
        Validating = "validating",
        /// The write.
        Processing = "processing",
    }
}

keywords! {
    /// How an item fared in a stage.
    DetailStatus {
        /// Selected, and not yet written.
        Pending = "pending",
        /// It passed, or was written.
        Succeeded = "succeeded",
        /// It failed; the message says why.
        Failed = "failed",
    }
}

keywords! {
    /// What a succeeded item did to the target.
    Outcome {
        /// Something new was written.
        Inserted = "inserted",
        /// Something that existed was changed.
        Updated = "updated",
        /// The target already held this.
        Unchanged = "unchanged",
        /// The processor left the item out.
        Filtered = "filtered",
        /// Something that existed was deleted.
        Deleted = "deleted",
    }
}

/// A reason for a failure that programs can rely on. The detail's message says it in words.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[non_exhaustive]
pub struct Problem {
    /// A stable code, such as `not_a_date`.
    pub code: String,
    /// The column or field at fault, if it is one.
    pub field: Option<String>,
    /// In a record of several rows, the row at fault. With none, it is the first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub row: Option<i64>,
}

impl Problem {
    /// A problem with the item as a whole.
    pub fn new(code: impl Into<String>) -> Self {
        Self { code: code.into(), field: None, row: None }
    }

    /// Names the column or field at fault.
    #[must_use]
    pub fn field(mut self, field: impl Into<String>) -> Self {
        self.field = Some(field.into());
        self
    }
}

/// An item's receipt for one stage: a row of `waybill.sys_task_detail`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[non_exhaustive]
pub struct Detail {
    /// The task.
    #[schema(value_type = i64)]
    pub task_id: TaskId,
    /// The stage.
    pub stage: Stage,
    /// The item's number. For a table import, the row number in the spreadsheet.
    pub item_no: i64,
    /// The item's display name.
    pub item_name: String,
    /// How it fared.
    pub status: DetailStatus,
    /// What it did to the target, once written.
    pub outcome: Option<Outcome>,
    /// Where it is in the input.
    pub source_location: String,
    /// For a record of several rows: the first and the last of each run of them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Vec<Vec<i64>>>)]
    pub rows: Option<Vec<[i64; 2]>>,
    /// Its idempotency key.
    pub idempotency_key: String,
    /// Why it failed.
    pub message: Option<String>,
    /// Masked data to show beside it.
    pub display_data: Option<String>,
    /// The type of what was written.
    pub result_type: Option<String>,
    /// The id of what was written.
    pub result_id: Option<String>,
    /// Why it failed, for programs.
    pub problems: Vec<Problem>,
}

impl Detail {
    /// The numbers of its rows, ascending.
    pub fn row_numbers(&self) -> impl Iterator<Item = i64> + use<'_> {
        let own = self.rows.is_none().then_some(self.item_no);
        self.rows.iter().flatten().flat_map(|[first, last]| *first..=*last).chain(own)
    }
}

/// The items that have failed for one cause in one column.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[non_exhaustive]
pub struct FailureGroup {
    /// Where they failed.
    pub stage: Stage,
    /// The code of their [`Problem`], if they have one.
    pub code: Option<String>,
    /// The column or field at fault.
    pub field: Option<String>,
    /// How many they are. An item with several problems counts in each of their groups.
    pub count: i64,
    /// The number of the first of them.
    pub item_no: i64,
    /// Why that one failed.
    pub message: String,
    /// Its value, as it may be shown, unless the message has it.
    pub value: Option<String>,
}

/// One run of a task or job. A restart adds another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[non_exhaustive]
pub struct Execution {
    /// Its number, from 1.
    pub execution: i32,
    /// Whether it is under way, and how it ended.
    pub status: Status,
    /// The exit code of its ending.
    pub exit_code: Option<u8>,
    /// The task-level fault that ended it.
    pub exit_message: Option<String>,
    /// The exit status that business code ended it with.
    pub exit_status: Option<String>,
    /// The context as it last committed it. A job's is that of its latest step.
    #[serde(default)]
    #[schema(value_type = Object, required)]
    pub context: Map<String, Value>,
    /// The last 20 things that went wrong in it, lost workers and outages included.
    pub failures: Vec<String>,
    /// When it was created.
    pub created_at: DateTime<Utc>,
    /// When a worker began it.
    pub started_at: Option<DateTime<Utc>>,
    /// When it ended.
    pub finished_at: Option<DateTime<Utc>>,
    /// When it last did something.
    pub updated_at: DateTime<Utc>,
    /// Items that its precheck stored.
    pub read: i64,
    /// Items that succeeded and were not filtered.
    pub written: i64,
    /// Items that the processor left out.
    pub filtered: i64,
    /// Batches committed.
    pub commits: i64,
    /// Batches rolled back, as far as a live worker saw it.
    pub rollbacks: i64,
    /// Items that failed the precheck.
    pub read_skips: i64,
    /// Items that failed in a transform.
    pub process_skips: i64,
    /// Items that failed in the write.
    pub write_skips: i64,
}
