use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::Status;

/// One run of a task or job. A restart adds another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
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
    #[serde(default)]
    pub exit_status: Option<String>,
    /// The context as it last committed it. A job's is that of its latest step.
    #[serde(default)]
    #[cfg_attr(feature = "openapi", schema(value_type = Object, required))]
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
