//! The task row as an outbox for Temporal, and which workers are alive.

use async_recursion::async_recursion as boxed;
use sqlx::types::{Json, Uuid};
use waybill_api::{Action, Hold, Status, TaskId};

use crate::{Effect, ExecutionId, Ledger, Record, Result, record, rules};

/// An unfinished task whose workflow is due for a look.
#[derive(Debug, serde::Deserialize)]
pub struct DueTask {
    #[serde(flatten)]
    pub task: Record,
    /// Nobody has tried to start its workflow.
    pub unstarted: bool,
    /// Its workflow has yet to see an action.
    pub wake: bool,
}

/// The unfinished tasks of one kind and status.
#[derive(Debug)]
pub struct Backlog {
    pub kind: String,
    pub status: String,
    pub tasks: i64,
    /// The age of the oldest one's execution.
    pub oldest_seconds: f64,
}

impl Ledger {
    /// Takes some of the tasks that are due, so that workers share the looking.
    pub async fn claim_due(&self) -> Result<Vec<DueTask>> {
        let claim = sqlx::query_scalar(include_str!("sql/claim_due.sql")).bind(&self.deployment);
        let tasks: Vec<Json<DueTask>> = claim.fetch_all(&mut *self.db().await?).await?;
        Ok(tasks.into_iter().map(|task| task.0).collect())
    }

    /// Called by the workflow before it reads the row, so that a later action sets the flag again.
    pub async fn clear_wake(&self, id: ExecutionId) -> Result<()> {
        let sql = "UPDATE waybill.sys_task SET wake = false WHERE id = $1 AND execution = $2 AND wake";
        sqlx::query(sql).bind(id.task).bind(id.execution).execute(&mut *self.db().await?).await?;
        Ok(())
    }

    /// Says that this worker is alive for the next 15 seconds.
    pub async fn worker_alive(&self, worker: Uuid, processors: &[String], webhook: bool) -> Result<()> {
        let sql = "INSERT INTO waybill.sys_worker VALUES ($1, $2, $3, $4, now() + interval '15 seconds')
                   ON CONFLICT (id) DO UPDATE SET seen_until = excluded.seen_until";
        sqlx::query(sql)
            .bind(worker)
            .bind(&self.deployment)
            .bind(processors)
            .bind(webhook)
            .execute(&mut *self.db().await?)
            .await?;
        Ok(())
    }

    /// The row stays for a week, so that a task which ends while no worker runs still reaches the webhook.
    pub async fn worker_gone(&self, worker: Uuid) -> Result<()> {
        let sql = "WITH old AS (DELETE FROM waybill.sys_worker WHERE id <> $1
                                AND seen_until < now() - CASE WHEN webhook THEN interval '7 days' ELSE '1 hour' END)
                   UPDATE waybill.sys_worker SET seen_until = now() WHERE id = $1";
        sqlx::query(sql).bind(worker).execute(&mut *self.db().await?).await?;
        Ok(())
    }

    /// The processors that some live worker has.
    #[boxed]
    pub async fn staffed_processors(&self) -> Result<Vec<String>> {
        let sql =
            "SELECT DISTINCT unnest(processors) FROM waybill.sys_worker WHERE deployment = $1 AND seen_until > now()";
        Ok(sqlx::query_scalar(sql).bind(&self.deployment).fetch_all(&mut *self.db().await?).await?)
    }

    /// Whether a worker with these processors has anything to do that does not wait for a person.
    #[boxed]
    pub async fn has_work(&self, processors: &[String]) -> Result<bool> {
        let sql = "SELECT EXISTS (
                   SELECT FROM waybill.sys_task t
                   WHERE deployment = $1 AND finished_at IS NULL AND hold IS NULL
                     AND (is_job OR processor = '' OR processor = ANY ($2))
                     AND NOT EXISTS (SELECT FROM waybill.sys_task WHERE job_id = t.id AND hold IS NOT NULL))";
        Ok(sqlx::query_scalar(sql).bind(&self.deployment).bind(processors).fetch_one(&mut *self.db().await?).await?)
    }

    #[boxed]
    pub async fn backlog(&self) -> Result<Vec<Backlog>> {
        let sql = "SELECT t.kind, t.status, count(*), extract(epoch FROM now() - min(e.created_at))::float8
                   FROM waybill.sys_task t JOIN waybill.sys_execution e ON (e.task_id, e.execution) = (t.id, t.execution)
                   WHERE t.deployment = $1 AND t.finished_at IS NULL GROUP BY 1, 2";
        let rows: Vec<(String, String, i64, f64)> =
            sqlx::query_as(sql).bind(&self.deployment).fetch_all(&mut *self.db().await?).await?;
        let backlog = |(kind, status, tasks, oldest_seconds)| Backlog { kind, status, tasks, oldest_seconds };
        Ok(rows.into_iter().map(backlog).collect())
    }

    /// Cancels, confirms, pauses or resumes, and returns the task as it was before. A repeat changes nothing.
    ///
    /// With an `execution`, the action is meant for that one alone.
    #[boxed]
    pub async fn apply(&self, id: TaskId, execution: Option<i32>, action: Action) -> Result<Record> {
        self.apply_if(id, action, |task| execution.is_none_or(|execution| execution == task.execution)).await
    }

    /// Cancels the task unless it has left its hold meanwhile, and returns it as it was before.
    #[boxed]
    pub async fn cancel_unconfirmed(&self, id: TaskId) -> Result<Record> {
        self.apply_if(id, Action::Cancel, |task| task.hold == Some(Hold::Confirmation)).await
    }

    async fn apply_if(&self, id: TaskId, action: Action, is_meant: impl Fn(&Record) -> bool) -> Result<Record> {
        let mut tx = self.begin().await?;
        let task = record::lock(&mut *tx, id).await?;
        if !is_meant(&task) {
            return Ok(task);
        }
        let (status, hold) = match action {
            Action::Cancel => (Status::CancelRequested, None),
            Action::Pause => (Status::Running, Some(Hold::Paused)),
            Action::Confirm | Action::Resume => (Status::Running, None),
            _ => return Err(rules::wrong_state(&task, action)),
        };
        if task.permit(action)? == Effect::New {
            let sql = "UPDATE waybill.sys_task
                   SET status = $2, hold = $3, hold_until = NULL, wake = true, was_paused = was_paused OR $3 IS NOT NULL,
                       confirmed_at = CASE WHEN $4 THEN now() ELSE confirmed_at END
                   WHERE id = $1";
            let update = sqlx::query(sql).bind(id).bind(status.as_str()).bind(hold.map(Hold::as_str));
            update.bind(action == Action::Confirm).execute(&mut *tx).await?;
        }
        tx.commit().await?;
        Ok(task)
    }
}
