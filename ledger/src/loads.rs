//! Which files have been loaded before.

use serde_json::json;
use sqlx::PgConnection;
use sqlx::types::Json;
use waybill_api::TaskId;
use waybill_api::engine::{Facts, SqlState};

use crate::text::escaped;
use crate::{Ledger, NewTask, Record, Result};

/// What a precheck loads, and where to.
#[derive(Clone, Debug)]
pub struct Load {
    /// The table. With none, the task's kind stands for it.
    pub target: Option<String>,
    /// A digest of what tells the tables of one file apart, such as the sheet.
    pub part: String,
}

/// Among a precheck's findings.
#[derive(Clone)]
pub struct LoadedPart {
    pub part: String,
    /// Set if another load of that part would write rows twice: the earlier loads that the precheck has seen. It runs
    /// again if any other has begun by the time of the decision.
    pub known_loads: Option<Vec<TaskId>>,
}

/// A task of the same scope and target whose rows still stand, or are being written.
#[derive(Clone, Debug, serde::Deserialize)]
pub struct EarlierLoad {
    pub id: TaskId,
    /// Whether it has the same owner, who alone may be told its id.
    pub is_own: bool,
    pub day: String,
    /// Whether it has the same bytes. Otherwise its file had the same name, and has lately loaded in part.
    pub is_same_file: bool,
    pub is_running: bool,
}

/// The tasks that a load of the file with this SHA-256 may repeat. A database that has no ledger yet, or a role that
/// may not read it, knows of none: a check can run there, and a task cannot.
pub async fn earlier_loads(
    db: &mut PgConnection,
    facts: &Facts,
    sha256: &str,
    load: &Load,
) -> Result<Vec<EarlierLoad>> {
    let task = json!({
        "id": facts.task_id,
        "origin_id": facts.origin_id,
        "kind": facts.kind,
        "created_by": facts.owner,
        "scope": facts.scope,
        "source_name": facts.name,
        "input_fingerprint": sha256,
        "input_part": load.part,
        "target": load.target,
    });
    let query = sqlx::query_scalar(include_str!("sql/earlier_loads.sql")).bind(escaped(facts.repertoire, task));
    match query.fetch_all(db).await {
        Err(error) if facts.task_id == 0 && SqlState::of(&error).is_lasting() => Ok(Vec::new()),
        loads => Ok(loads?.into_iter().map(|load: Json<EarlierLoad>| load.0).collect()),
    }
}

/// Whether a load of the same file has been decided that the task's precheck did not see. No other that would be
/// doubled by this one is decided before the transaction ends.
pub(crate) async fn is_overtaken(tx: &mut PgConnection, task: &Record) -> Result<bool> {
    if task.known_loads.is_none() {
        return Ok(false);
    }
    let lock = "SELECT pg_advisory_xact_lock(hashtextextended('waybill.load:' || $1, 0))";
    sqlx::query(lock).bind(&task.input_fingerprint).execute(&mut *tx).await?;
    let sql = "SELECT EXISTS (SELECT FROM waybill.sys_task t, waybill.earlier_loads(t) e
                              WHERE t.id = $1 AND e.input_fingerprint = t.input_fingerprint AND e.id <> ALL (t.known_loads))";
    Ok(sqlx::query_scalar(sql).bind(task.id).fetch_one(tx).await?)
}

impl Ledger {
    /// See [`earlier_loads`].
    pub async fn earlier_loads(&self, facts: &Facts, sha256: &str, load: &Load) -> Result<Vec<EarlierLoad>> {
        earlier_loads(&mut *self.db().await?, facts, sha256, load).await
    }
    /// The run of the same job whose step has loaded this step's file, under the same name, unless that was undone.
    pub async fn run_that_loaded(&self, job: &Record, step: &NewTask) -> Result<Option<TaskId>> {
        let sql = "SELECT job.id FROM waybill.sys_task e JOIN waybill.sys_task job ON job.id = e.job_id
                   WHERE e.input_mode = 'file' AND (e.input_fingerprint, e.source_name, e.step) = ($1, $2, $3)
                     AND job.kind = $4 AND job.scope = $5 AND job.id <> $6
                     AND (e.status = 'succeeded' OR e.succeeded > 0 OR e.finished_at IS NULL)
                     AND waybill.undone(e.id) = 0
                   ORDER BY job.id DESC LIMIT 1";
        let (name, step_name, scope) = self.escaped((step.source_name.clone(), step.step.clone(), job.scope.clone()));
        let query = sqlx::query_scalar(sql).bind(&step.input_fingerprint).bind(name).bind(step_name);
        Ok(query.bind(&job.kind).bind(Json(scope)).bind(job.id).fetch_optional(&mut *self.db().await?).await?)
    }
}
