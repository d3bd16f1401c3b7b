//! Reading tasks and their executions.

use std::collections::BTreeMap;
use std::ops::Deref;

use async_recursion::async_recursion as boxed;
use chrono::{DateTime, Utc};
use serde::Deserialize;
use serde_json::{Map, Value};
use sqlx::types::Json;
use sqlx::{PgConnection, PgExecutor};
use waybill_api::{Action, Earlier, Execution, Owner, Scope, Task, TaskId};

use crate::rules::{Parts, State};
use crate::text::unescaped;
use crate::{Deferred, Effect, Error, ExecutionId, Ledger, Result};

/// A task with the columns that only the engine reads.
#[derive(Clone, Debug, Deserialize)]
#[serde(remote = "Self")]
pub struct Record {
    #[serde(flatten)]
    pub task: Task,
    pub deployment: String,
    pub processor: String,
    pub is_handler: bool,
    pub restartable: bool,
    pub template: Value,
    pub origin_id: Option<TaskId>,
    pub input_stamp: Option<String>,
    pub plan: Option<String>,
    pub lanes: u32,
    pub max_lanes: Option<u32>,
    pub max_batch: Option<usize>,
    pub ranked: bool,
    pub starts_over: bool,
    pub was_paused: bool,
    pub is_delivered: bool,
    pub(crate) known_loads: Option<Vec<TaskId>>,
    /// The latest undo of the tasks or the job whose work it goes on with.
    pub earlier_undo: Option<TaskId>,
    pub(crate) parts: Option<Parts>,
    pub chunk_count: i32,
    /// Items that failed the precheck.
    pub rejected: i64,
    pub job_execution: Option<i32>,
    pub confirmed_at: Option<DateTime<Utc>>,
    pub hold_until: Option<DateTime<Utc>>,
    pub rest_until: Option<DateTime<Utc>>,
    pub rests: u32,
    /// The attempts spent on the items that tripped the breaker, by item number.
    #[serde(rename = "strain")]
    pub item_attempts: BTreeMap<String, u32>,
    pub deferred: Option<Deferred>,
    pub result_key: Option<String>,
    /// The database's clock, against which the times above are judged.
    pub now: DateTime<Utc>,
    pub(crate) lost_workers: Vec<String>,
    /// When the last of them was listed, and the progress that the task had made then.
    pub lost_at: Option<DateTime<Utc>>,
    pub(crate) stall_mark: i64,
    #[serde(default)]
    is_escaped: bool,
    #[serde(default)]
    relatives: Relatives,
}

/// As `waybill.relatives` gives them.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Relatives {
    undo_id: Option<TaskId>,
    undone: i64,
    earlier: Option<Earlier>,
    earlier_undo: Option<TaskId>,
    parts: Option<Parts>,
}

impl<'de> Deserialize<'de> for Record {
    fn deserialize<D: serde::Deserializer<'de>>(row: D) -> Result<Self, D::Error> {
        let mut record = Self::deserialize(row)?;
        let Relatives { undo_id, undone, earlier, earlier_undo, parts } = std::mem::take(&mut record.relatives);
        (record.task.undo_id, record.task.undone, record.task.earlier) = (undo_id, undone, earlier);
        (record.earlier_undo, record.parts) = (earlier_undo, parts);
        if record.is_escaped {
            (record.task, record.template, record.plan, record.input_stamp) =
                unescaped((record.task, record.template, record.plan, record.input_stamp));
        }
        record.task.actions = record.state().actions(&record);
        Ok(record)
    }
}

impl Deref for Record {
    type Target = Task;

    fn deref(&self) -> &Task {
        &self.task
    }
}

impl Record {
    /// Whether it has been cancelled or has a fault. It may have ended already.
    pub fn must_end(&self) -> bool {
        self.status == waybill_api::Status::CancelRequested || self.error_message.is_some()
    }

    pub fn execution_id(&self) -> ExecutionId {
        ExecutionId { task: self.id, execution: self.execution }
    }

    /// Refuses an action that the task does not allow as it stands.
    pub fn permit(&self, action: Action) -> Result<Effect> {
        self.state().permit(self, action)
    }

    /// Refuses edits, or other reading options, that the task does not allow as it stands.
    pub fn permit_edits(&self) -> Result<()> {
        self.state().permit_edits(self)
    }

    /// Refuses a corrected file for a task that cannot take one as it stands.
    pub fn permit_correction(&self) -> Result<()> {
        self.state().permit_correction(self)
    }

    /// The undo that a repeated request for one means.
    pub fn latest_undo(&self) -> Option<TaskId> {
        self.undo_id.or(self.parts?.latest_undo)
    }

    pub(crate) fn state(&self) -> State {
        let Self { is_handler, restartable, confirmed_at, earlier_undo, parts, .. } = *self;
        State { is_handler, restartable, confirmed_at, earlier_undo, parts, job_asks: false }
    }
}

macro_rules! select_records {
    ($rest:literal) => {
        concat!(
            "SELECT to_json(t) FROM (SELECT *, clock_timestamp() AS now, waybill.relatives(sys_task) AS relatives, ",
            "getdatabaseencoding() NOT IN ('UTF8', 'SQL_ASCII') AS is_escaped FROM waybill.sys_task ",
            $rest,
            ") t"
        )
    };
}
pub(crate) use select_records;

pub(crate) async fn read(db: impl PgExecutor<'_>, id: TaskId) -> Result<Record> {
    one(select_records!("WHERE id = $1"), db, id).await
}

pub(crate) async fn lock(db: impl PgExecutor<'_>, id: TaskId) -> Result<Record> {
    one(select_records!("WHERE id = $1 FOR NO KEY UPDATE"), db, id).await
}

pub(crate) async fn steps(db: &mut PgConnection, job: TaskId) -> Result<Vec<Record>> {
    let sql = select_records!("WHERE job_id = $1 ORDER BY id");
    let steps: Vec<Json<Record>> = sqlx::query_scalar(sql).bind(job).fetch_all(db).await?;
    Ok(steps.into_iter().map(|step| step.0).collect())
}

async fn one(sql: &'static str, db: impl PgExecutor<'_>, id: TaskId) -> Result<Record> {
    let record: Option<Json<Record>> = sqlx::query_scalar(sql).bind(id).fetch_optional(db).await?;
    record.map(|record| record.0).ok_or(Error::NotFound(id))
}

impl Ledger {
    /// Any task, whoever owns it.
    #[boxed]
    pub async fn record(&self, id: TaskId) -> Result<Record> {
        read(&mut *self.db().await?, id).await
    }

    /// The steps that a job has started, oldest first.
    pub async fn steps(&self, job: TaskId) -> Result<Vec<Record>> {
        steps(&mut *self.db().await?, job).await
    }

    /// The owner's task of this kind that has this instance key.
    pub async fn instance(&self, owner: &Owner, kind: &str, key: &str) -> Result<Option<Record>> {
        self.instance_in(&mut *self.db().await?, &owner.id, &owner.scope, kind, key).await
    }

    pub(crate) async fn instance_in(
        &self,
        db: &mut PgConnection,
        owner: &str,
        scope: &Scope,
        kind: &str,
        key: &str,
    ) -> Result<Option<Record>> {
        let sql = select_records!(
            "WHERE created_by = $1 AND kind = $2 AND md5(scope::text) = md5($3::jsonb::text) AND instance_key = $4"
        );
        let (owner, scope, key) = self.escaped((owner.to_owned(), scope.clone(), key.to_owned()));
        let query = sqlx::query_scalar(sql).bind(owner).bind(kind).bind(Json(scope)).bind(key);
        Ok(query.fetch_optional(db).await?.map(|found: Json<Record>| found.0))
    }

    #[boxed]
    pub async fn executions(&self, task: TaskId) -> Result<Vec<Execution>> {
        let sql = include_str!("sql/executions.sql");
        let executions: Vec<Json<Execution>> =
            sqlx::query_scalar(sql).bind(task).fetch_all(&mut *self.db().await?).await?;
        let mut executions: Vec<Execution> =
            executions.into_iter().map(|execution| self.restored(execution.0)).collect();
        // The supplied parts keep their own state under such names.
        executions.iter_mut().for_each(|execution| execution.context.retain(|key, _| !key.starts_with("waybill.")));
        Ok(executions)
    }

    /// The context as last committed.
    pub async fn context(&self, task: TaskId) -> Result<Map<String, Value>> {
        let sql = "SELECT data FROM waybill.sys_context WHERE task_id = $1";
        let data: Option<Json<_>> = sqlx::query_scalar(sql).bind(task).fetch_optional(&mut *self.db().await?).await?;
        Ok(data.map(|data| self.restored(data.0)).unwrap_or_default())
    }
}
