use serde::{Deserialize, Serialize};

use crate::TaskId;
use crate::keywords::keywords;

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
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Problem {
    /// A stable code, such as `not_a_date`.
    pub code: String,
    /// The column or field at fault, if it is one.
    pub field: Option<String>,
}

impl Problem {
    /// A problem with the item as a whole.
    pub fn new(code: impl Into<String>) -> Self {
        Self { code: code.into(), field: None }
    }

    /// Names the column or field at fault.
    #[must_use]
    pub fn field(mut self, field: impl Into<String>) -> Self {
        self.field = Some(field.into());
        self
    }
}

/// An item's receipt for one stage: a row of `waybill.sys_task_detail`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Detail {
    /// The task.
    #[cfg_attr(feature = "openapi", schema(value_type = i64))]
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

/// The items that have failed for one cause in one column.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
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
