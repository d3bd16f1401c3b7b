//! Creating and restarting tasks, in the caller's transaction. A refusal leaves that transaction usable.

use async_recursion::async_recursion as boxed;
use serde::Serialize;
use serde_json::{Map, Value};
use sqlx::PgConnection;
use sqlx::types::Json;
use waybill_api::{Action, InputMode, Link, Options, Params, Scope, Status, TaskId};
use waybill_messages::Diagnostic;
use waybill_sheets::{ACCEPT, Edits, add_accepted, without_accepted};

use crate::record::select_records;
use crate::rules::{State, wrong_state};
use crate::text::jsonb;
use crate::{Effect, Error, Ledger, Record, Result, Stored, edits, fence, lineage, record};

/// The fields are columns of `sys_task`, but for `context`, `supersedes` and those that are skipped.
#[derive(Clone, Debug, Default, Serialize)]
pub struct NewTask {
    pub kind: String,
    pub processor: String,
    pub is_job: bool,
    pub is_handler: bool,
    pub restartable: bool,
    pub max_lanes: Option<u32>,
    pub source_name: String,
    pub source_key: Option<String>,
    pub input_mode: InputMode,
    pub input_fingerprint: Option<String>,
    pub input_stamp: Option<String>,
    pub created_by: String,
    pub scope: Scope,
    pub params: Params,
    pub options: Options,
    pub template: Value,
    pub target: Option<String>,
    pub instance_key: Option<String>,
    pub parent_id: Option<TaskId>,
    pub link: Option<Link>,
    pub job_id: Option<TaskId>,
    pub step: Option<String>,
    pub job_execution: Option<i32>,
    pub context: Map<String, Value>,
    /// The final task whose unwritten items this one takes over.
    pub supersedes: Option<TaskId>,
    pub starts_over: bool,
    pub origin_id: Option<TaskId>,
    /// Makes it one instance with every job of its name and scope that has this key, whoever owns that.
    pub once_key: Option<String>,
    /// Whether another owner's instance is then refused, and neither given nor restarted.
    #[serde(skip)]
    pub keeps_to_owner: bool,
    #[serde(skip)]
    pub edits: Option<Edits>,
    /// The versions of the kept edits that are among those.
    #[serde(skip)]
    pub kept_edits: Vec<i64>,
    /// Whether an instance whose result file has expired gives way to this task.
    #[serde(skip)]
    pub is_read_only: bool,
    #[serde(skip)]
    pub warning: Option<Diagnostic>,
}

impl NewTask {
    pub fn attach(&mut self, file: Stored) {
        (self.source_key, self.input_fingerprint, self.input_stamp) = (Some(file.key), Some(file.sha256), file.stamp);
    }
}

/// What a creation came to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Admission {
    Created,
    /// The instance had failed or was cancelled.
    Restarted,
    /// The instance is unfinished or complete.
    Existing,
}

impl Ledger {
    /// Creates a task, or finds its instance. Unless `will_start`, a reconciler starts its workflow after the commit.
    #[boxed]
    pub async fn create(
        &self,
        tx: &mut PgConnection,
        new: &NewTask,
        task_limit: u32,
        will_start: bool,
    ) -> Result<(Record, Admission)> {
        if let Some(instance) = lock_once(self, tx, new).await? {
            if new.keeps_to_owner && instance.created_by != new.created_by {
                return Err(Error::WrongState(message!(
                    job_started_by_other,
                    kind = new.kind,
                    instance_id = instance.id,
                    status = instance.status
                )));
            } else if instance.is_failed_or_cancelled() {
                return self.restart_chain(tx, instance, new.params.get(ACCEPT), task_limit, will_start).await;
            }
            return Ok((instance, Admission::Existing));
        }
        if new.job_id.is_none() {
            lock_owner(tx, &self.escaped(new.created_by.clone())).await?;
            if let Some(instance) = find_instance(self, tx, new).await? {
                let inputs = instance.input_fingerprint.as_ref().zip(new.input_fingerprint.as_ref());
                let is_stopped = instance.is_failed_or_cancelled();
                if inputs.is_some_and(|(old, new)| old != new)
                    || (is_stopped && without_accepted(&instance.params) != without_accepted(&new.params))
                {
                    let (id, status) = (instance.id, instance.status);
                    let advice = if is_stopped { message!(restart_or_new_key) } else { message!(use_new_key) };
                    return Err(Error::WrongState(message!(instance_key_taken, id, status, advice)));
                } else if !is_stopped {
                    return Ok((instance, Admission::Existing));
                }
                return self.restart_chain(tx, instance, new.params.get(ACCEPT), task_limit, will_start).await;
            }
            check_limit(tx, &self.escaped(new.created_by.clone()), task_limit).await?;
        }
        if let Some(job) = new.job_id {
            // Of two attempts to start a step, the second waits here and then finds the first one's task.
            record::lock(&mut *tx, job).await?;
            let sql = "SELECT EXISTS (SELECT FROM waybill.sys_task WHERE (job_id, step, job_execution) = ($1, $2, $3))";
            if sqlx::query_scalar(sql)
                .bind(job)
                .bind(self.escaped(new.step.clone()))
                .bind(new.job_execution)
                .fetch_one(&mut *tx)
                .await?
            {
                return Err(Error::Overtaken);
            }
        }
        // The lock keeps retention and a restart away until the new task is visible.
        let parent = if let Some(id) = new.parent_id { Some(record::lock(&mut *tx, id).await?) } else { None };
        if let Some(parent) = &parent
            && (!parent.status.is_final() || parent.input_deleted_at.is_some())
        {
            return Err(Error::WrongState(message!(parent_changed, parent_id = parent.id)));
        }
        let superseded = match new.supersedes {
            Some(task) => lineage::lock_superseded(tx, task).await?,
            None => Vec::new(),
        };
        // Retries and undos are created under the owner's lock, so neither can slip in after the other is permitted.
        match (&parent, new.link) {
            (Some(parent), Some(Link::Retry)) if new.starts_over && parent.succeeded > 0 => {
                return Err(Error::Overtaken);
            }
            (Some(parent), Some(Link::Retry)) => drop(parent.permit(Action::Retry)?),
            (Some(parent), Some(Link::Correction)) => parent.permit_correction()?,
            (Some(parent), Some(Link::Undo)) if new.job_id.is_none() => drop(parent.permit(Action::Undo)?),
            _ => {}
        }
        let (warning, notice): (Vec<String>, Vec<Value>) =
            new.warning.iter().map(|warning| self.stored(warning, new.options.language)).unzip();
        let id = sqlx::query_scalar(include_str!("sql/create.sql"))
            .bind(self.escaped(jsonb(new)))
            .bind(&self.deployment)
            .bind(self.prefix())
            .bind(will_start)
            .bind(warning)
            .bind(Value::from(notice))
            .fetch_one(&mut *tx)
            .await?;
        if let Some(edits) = &new.edits {
            edits::insert(tx, id, edits).await?;
        }
        if let Some(file) = new.origin_id.filter(|_| !new.kept_edits.is_empty()) {
            edits::consume(tx, file, &new.kept_edits).await?;
        }
        if !superseded.is_empty() {
            lineage::supersede(tx, &superseded, id).await?;
        }
        Ok((record::read(tx, id).await?, Admission::Created))
    }

    /// Restarts a failed or cancelled task. If it was retried, the newest task of its chain stands for it.
    ///
    /// `accepted` are codes that it accepts from now on.
    pub async fn restart_chain(
        &self,
        tx: &mut PgConnection,
        task: Record,
        accepted: Option<&Value>,
        task_limit: u32,
        will_start: bool,
    ) -> Result<(Record, Admission)> {
        task.permit(Action::Restart)?;
        // A retry is created under this lock too, so the chain cannot grow meanwhile.
        lock_owner(tx, &self.escaped(task.created_by.clone())).await?;
        let current = record::read(&mut *tx, task.id).await?;
        let newest = lineage::newest(tx, current).await?;
        if !newest.is_failed_or_cancelled() {
            return Ok((newest, Admission::Existing));
        }
        let mut restarted = self.restart(tx, &newest, task_limit, None, will_start).await?;
        if let Some(codes) = accepted {
            add_accepted(&mut restarted.task.params, codes);
            let update = sqlx::query("UPDATE waybill.sys_task SET params = $2 WHERE id = $1").bind(restarted.id);
            update.bind(self.escaped(jsonb(&restarted.params))).execute(tx).await?;
        }
        Ok((restarted, Admission::Restarted))
    }

    /// Adds an execution to a failed or cancelled task. A step is restarted only by an execution of its job.
    ///
    /// A task that has not decided, or was rolled back whole, loses its verdicts and checks its input afresh.
    #[boxed]
    pub async fn restart(
        &self,
        tx: &mut PgConnection,
        task: &Record,
        task_limit: u32,
        job_execution: Option<i32>,
        will_start: bool,
    ) -> Result<Record> {
        // Checked before the locks too: a running task's fence must not be waited for.
        check_restartable(task, job_execution)?;
        lock_owner(tx, &self.escaped(task.created_by.clone())).await?;
        check_restartable(&record::read(&mut *tx, task.id).await?, job_execution)?;
        fence::close(tx, task.id).await?;
        let task = record::lock(&mut *tx, task.id).await?;
        check_restartable(&task, job_execution)?;
        if task.is_job {
            refuse_while_undoing(tx, task.id).await?;
        }
        if job_execution.is_none() {
            check_limit(tx, &self.escaped(task.created_by.clone()), task_limit).await?;
        }
        if (task.decided_at.is_none() || task.is_rolled_back()) && !task.is_job {
            if let Some(retry) = lineage::successors(tx, &[task.id]).await?.pop() {
                let (id, retry) = (task.id, retry.id);
                return Err(Error::WrongState(message!(retry_has_part, retry, id)));
            }
            self.drop_verdicts(tx, &task).await?;
        }
        let restart = sqlx::query(include_str!("sql/restart.sql")).bind(task.id).bind(job_execution);
        restart.bind(will_start && task.deployment == self.deployment).execute(&mut *tx).await?;
        if task.is_job {
            self.note_passed_over(tx, &task).await?;
        }
        record::read(tx, task.id).await
    }

    /// Says in a job that has just been restarted which of its steps are complete, and do not run again.
    async fn note_passed_over(&self, tx: &mut PgConnection, job: &Record) -> Result<()> {
        let query = sqlx::query_scalar(include_str!("sql/completed_steps.sql")).bind(job.id);
        let steps = self.restored::<Vec<String>>(query.fetch_all(&mut *tx).await?).join(", ");
        let notice = Diagnostic::new("steps_passed_over", message!(steps_passed_over, steps));
        let language = job.options.language.unwrap_or_default();
        // What an undo leaves is said only as it is created. The notices of steps are added again when a job ends.
        let lasting = job.notices.iter().filter(|notice| notice.code == "steps_stay").cloned();
        let notices = lasting.chain((!steps.is_empty()).then(|| notice.notice(language)));
        let (lines, notices): (Vec<String>, Vec<Value>) = notices.map(|it| self.stored_as_is(it, language)).unzip();
        let sql = "UPDATE waybill.sys_task SET warnings = $2, notices = $3 WHERE id = $1";
        sqlx::query(sql).bind(job.id).bind(lines).bind(Value::from(notices)).execute(tx).await?;
        Ok(())
    }

    /// Gives a job that has ended other steps, for its next execution.
    pub async fn amend_job(&self, job: &Record, template: Value) -> Result<()> {
        let sql =
            "UPDATE waybill.sys_task SET template = $3 WHERE id = $1 AND execution = $2 AND finished_at IS NOT NULL";
        let update = sqlx::query(sql).bind(job.id).bind(job.execution).bind(self.escaped(template));
        update.execute(&mut *self.db().await?).await?;
        Ok(())
    }

    /// Notes that a step's file has reached its `output`.
    pub async fn note_delivery(&self, step: TaskId) -> Result<()> {
        let sql = "UPDATE waybill.sys_task SET is_delivered = true WHERE id = $1";
        sqlx::query(sql).bind(step).execute(&mut *self.db().await?).await?;
        Ok(())
    }

    /// Refuses early, before an upload is read, what [`create`](Self::create) would refuse for the limit.
    #[boxed]
    pub async fn check_limit(&self, owner: &str, task_limit: u32) -> Result<()> {
        check_limit(&mut *self.db().await?, &self.escaped(owner.to_owned()), task_limit).await
    }
}

fn check_restartable(task: &Record, job_execution: Option<i32>) -> Result<()> {
    if task.superseded_by.is_some() || (job_execution.is_some() && task.job_execution == job_execution) {
        return Err(Error::Overtaken);
    }
    match (State { job_asks: job_execution.is_some(), ..task.state() }).permit(task, Action::Restart)? {
        Effect::New => Ok(()),
        Effect::Repeat => Err(wrong_state(task, Action::Restart)),
    }
}

/// The job would run a step again whose rows are still being taken back.
async fn refuse_while_undoing(tx: &mut PgConnection, job: TaskId) -> Result<()> {
    let sql = "SELECT u.id FROM waybill.parts($1) p JOIN waybill.sys_task u ON u.parent_id = p.id
               WHERE u.link = 'undo' AND u.finished_at IS NULL";
    let undo: Option<TaskId> = sqlx::query_scalar(sql).bind(job).fetch_optional(tx).await?;
    undo.map_or(Ok(()), |undo| Err(Error::WrongState(message!(step_undo_under_way, undo, job))))
}

/// An update, not a bare lock: a caller at REPEATABLE READ then gets a serialization failure, not a stale count.
pub(crate) async fn lock_owner(tx: &mut PgConnection, owner: &str) -> Result<()> {
    let sql = "INSERT INTO waybill.sys_owner VALUES ($1) ON CONFLICT (id) DO UPDATE SET id = excluded.id";
    sqlx::query(sql).bind(owner).execute(tx).await?;
    Ok(())
}

async fn check_limit(db: &mut PgConnection, owner: &str, limit: u32) -> Result<()> {
    let sql = "SELECT count(*) FROM waybill.sys_task WHERE created_by = $1 AND finished_at IS NULL AND job_id IS NULL";
    let unfinished: i64 = sqlx::query_scalar(sql).bind(owner).fetch_one(db).await?;
    if unfinished >= i64::from(limit) {
        return Err(Error::TooManyTasks { owner: owner.to_owned(), limit });
    }
    Ok(())
}

pub(crate) async fn find_instance(ledger: &Ledger, tx: &mut PgConnection, new: &NewTask) -> Result<Option<Record>> {
    let Some(key) = &new.instance_key else { return Ok(None) };
    let found = ledger.instance_in(tx, &new.created_by, &new.scope, &new.kind, key).await?;
    match found {
        Some(instance) if new.is_read_only && instance.has_output && instance.result_key.is_none() => {
            release(tx, instance).await
        }
        found => Ok(found),
    }
}

/// Frees the keys of an instance of which nothing is left.
async fn release(tx: &mut PgConnection, instance: Record) -> Result<Option<Record>> {
    let sql = "UPDATE waybill.sys_task SET instance_key = NULL, once_key = NULL WHERE id = $1";
    sqlx::query(sql).bind(instance.id).execute(tx).await?;
    Ok(None)
}

/// Waits for other creations of the same instance, and finds it. This lock comes before the owner's, who may be another.
pub(crate) async fn lock_once(ledger: &Ledger, tx: &mut PgConnection, new: &NewTask) -> Result<Option<Record>> {
    let Some(key) = &new.once_key else { return Ok(None) };
    let lock = "SELECT pg_advisory_xact_lock(hashtextextended('waybill.once:' || $1 || $2, 0))";
    sqlx::query(lock).bind(&new.kind).bind(key).execute(&mut *tx).await?;
    let sql = select_records!("WHERE kind = $1 AND md5(scope::text) = md5($2::jsonb::text) AND once_key = $3");
    let query = sqlx::query_scalar(sql).bind(&new.kind).bind(Json(ledger.escaped(new.scope.clone()))).bind(key);
    let found = query.fetch_optional(&mut *tx).await?.map(|found: Json<Record>| found.0);
    let Some(undo) = found.as_ref().and_then(|instance| instance.undo_id) else { return Ok(found) };
    let undo = record::read(&mut *tx, undo).await?;
    match found {
        Some(instance) if lineage::newest(tx, undo).await?.status == Status::Succeeded => release(tx, instance).await,
        found => Ok(found),
    }
}
