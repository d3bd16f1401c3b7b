//! Moving a task from one phase to the next.

use std::time::Duration;

use serde_json::Value;
use sqlx::PgConnection;
use waybill_api::engine::{CountedIn, Findings, judge_error_limit};
use waybill_api::{Language, Status};
use waybill_messages::Diagnostic;

use crate::text::{NAME_CHARS, clip, jsonb};
use crate::{Attempt, Error, ExecutionId, HeaderSet, Ledger, LoadedPart, Record, Result, record};

/// What a complete precheck leaves.
pub struct PrecheckEnd<'a> {
    pub chunk_count: i32,
    pub lanes: u32,
    pub findings: &'a Findings,
    pub language: Option<Language>,
}

/// Another sync of the same rows that is writing, or has written since this one's precheck began.
const RIVAL: &str = "
    SELECT e.finished_at IS NULL FROM waybill.sys_task t JOIN waybill.sys_task e ON e.target = t.target
    WHERE t.id = $1 AND e.mode = 'sync' AND e.decided_at IS NOT NULL AND (e.scope @> t.scope OR t.scope @> e.scope)
      AND coalesce(e.origin_id, e.id) <> coalesce(t.origin_id, t.id)
      AND (e.finished_at IS NULL
           OR (e.finished_at > coalesce(t.precheck_began_at, t.created_at) AND e.inserted + e.updated + e.deleted > 0))
    ORDER BY e.finished_at DESC LIMIT 1";

/// Whether another sync has outdated this task's precheck. No other is decided before the transaction ends.
pub(crate) async fn is_overtaken(tx: &mut PgConnection, task: &Record) -> Result<bool> {
    if !is_sync(task) {
        return Ok(false);
    }
    let lock = "SELECT pg_advisory_xact_lock(hashtextextended('waybill.sync:' || target, 0)) FROM waybill.sys_task WHERE id = $1";
    sqlx::query(lock).bind(task.id).execute(&mut *tx).await?;
    Ok(rival(tx, task).await?.is_some())
}

pub(crate) fn overtaken() -> Diagnostic {
    Diagnostic::new("overtaken", message!(sync_overtaken)).advise(message!(sync_overtaken_advice))
}

impl Ledger {
    /// Marks a queued execution as running. Returns the task, and whether this call began the execution.
    pub async fn start(&self, id: ExecutionId) -> Result<(Record, bool)> {
        let start = sqlx::query(include_str!("sql/start.sql")).bind(id.task).bind(id.execution);
        if id.execution == 1 {
            let mut db = self.db().await?;
            let began = start.execute(&mut *db).await?.rows_affected() == 1;
            return Ok((record::read(&mut *db, id.task).await?, began));
        }
        // Only the call that begins a restart looks for another sync, so both commit together.
        let mut tx = self.begin().await?;
        let began = start.execute(&mut *tx).await?.rows_affected() == 1;
        let mut task = record::read(&mut *tx, id.task).await?;
        if began && task.decided_at.is_some() && is_overtaken(&mut tx, &task).await? {
            self.fault_in(&mut tx, id, &overtaken(), None).await?;
            task = record::read(&mut *tx, id.task).await?;
        }
        tx.commit().await?;
        Ok((task, began))
    }

    /// Gives a task that was queued without its processor the settings of its kind.
    pub async fn adopt(&self, attempt: &Attempt, task: &Record, restartable: bool) -> Result<()> {
        let mut tx = self.begin_fenced(attempt).await?;
        let sql =
            "UPDATE waybill.sys_task SET params = $2, options = $3, template = $4, restartable = $5 WHERE id = $1";
        let adopt =
            sqlx::query(sql).bind(attempt.id.task).bind(self.escaped(jsonb(&task.params))).bind(jsonb(&task.options));
        adopt.bind(self.escaped(task.template.clone())).bind(restartable).execute(&mut *tx).await?;
        Ok(tx.commit().await?)
    }

    /// Records the stamp of an input that has just been hashed whole.
    pub async fn set_stamp(&self, attempt: &Attempt, stamp: &str) -> Result<()> {
        let mut tx = self.begin_fenced(attempt).await?;
        let sql = "UPDATE waybill.sys_task SET input_stamp = $2 WHERE id = $1";
        sqlx::query(sql).bind(attempt.id.task).bind(self.escaped(stamp.to_owned())).execute(&mut *tx).await?;
        Ok(tx.commit().await?)
    }

    pub async fn set_progress(&self, id: ExecutionId, done: i64, total: Option<i64>) -> Result<()> {
        let sql = "UPDATE waybill.sys_task SET progress = $3, progress_total = $4, waiting = NULL
                   WHERE id = $1 AND execution = $2 AND status = 'running'
                     AND (progress, progress_total) IS DISTINCT FROM ($3, $4)";
        sqlx::query(sql)
            .bind(id.task)
            .bind(id.execution)
            .bind(done)
            .bind(total)
            .execute(&mut *self.db().await?)
            .await?;
        Ok(())
    }

    /// Drops the verdicts of a precheck that has not ended, so that it begins again.
    pub async fn forget_precheck(&self, attempt: &Attempt) -> Result<()> {
        let mut tx = self.begin_fenced(attempt).await?;
        let task = record::lock(&mut *tx, attempt.id.task).await?;
        if task.total.is_none() {
            self.drop_verdicts(&mut tx, &task).await?;
        }
        Ok(tx.commit().await?)
    }

    pub(crate) async fn drop_verdicts(&self, tx: &mut PgConnection, task: &Record) -> Result<()> {
        let forget = sqlx::query(include_str!("sql/forget_precheck.sql")).bind(task.id);
        forget.execute(tx).await?;
        Ok(())
    }

    /// Stores `total`, and the preview of a task that asks for confirmation.
    pub async fn end_precheck(&self, attempt: &Attempt, end: PrecheckEnd<'_>) -> Result<()> {
        let short = |text: &mut String| *text = clip(text, NAME_CHARS).into_owned();
        let mut changes = end.findings.changes.clone();
        for change in &mut changes {
            change.old.iter_mut().chain(&mut change.new).chain([&mut change.item_name]).for_each(short);
        }
        let (warnings, notices): (Vec<String>, Vec<Value>) =
            end.findings.warnings.iter().map(|warning| self.stored(warning, end.language)).unzip();
        let (header_set, loaded) =
            (end.findings.extensions.get::<HeaderSet>(), end.findings.extensions.get::<LoadedPart>());
        let mut tx = self.begin_fenced(attempt).await?;
        let ended = sqlx::query(include_str!("sql/end_precheck.sql"))
            .bind(attempt.id.task)
            .bind(end.chunk_count)
            .bind(end.lanes as i32)
            .bind(warnings)
            .bind(self.escaped(jsonb(&changes)))
            .bind(Value::from(notices))
            .bind(self.escaped(jsonb(&end.findings.failure_groups)))
            .bind(end.findings.created)
            .bind(header_set.map(|it| &it.0))
            .bind(end.findings.missing.0)
            .bind(self.escaped(end.findings.missing.1.clone()))
            .bind(loaded.map(|it| &it.part))
            .bind(loaded.and_then(|it| it.known_loads.as_ref()))
            .bind(end.findings.filtered)
            .bind(end.findings.is_unforeseeable)
            .bind(self.escaped(jsonb(&end.findings.children)))
            .execute(&mut *tx)
            .await?;
        if ended.rows_affected() != 1 {
            return Err(Error::Overtaken);
        }
        Ok(tx.commit().await?)
    }

    /// Applies the error limit, holds the task for confirmation, or selects the items that passed. Once only.
    pub async fn decide(&self, id: ExecutionId, confirm_within: Duration) -> Result<()> {
        let mut tx = self.begin_exclusive(id).await?;
        let task = record::lock(&mut *tx, id.task).await?;
        let is_open = task.status == Status::Running && task.hold.is_none() && task.error_message.is_none();
        let Some(total) = task.total.filter(|_| is_open && task.decided_at.is_none()) else { return Ok(()) };

        if let Some(message) = judge_error_limit(&task.options, CountedIn::Precheck, task.rejected, total) {
            self.fault_in(&mut tx, id, &message, None).await?;
        } else if task.options.confirm && task.confirmed_at.is_none() && task.rejected < total {
            let sql = "UPDATE waybill.sys_task SET hold = 'confirmation', hold_until = now() + $2 * interval '1 second'
                       WHERE id = $1";
            sqlx::query(sql).bind(id.task).bind(confirm_within.as_secs_f64()).execute(&mut *tx).await?;
        } else if is_overtaken(&mut tx, &task).await? {
            // What its owner has confirmed is no longer what it would do.
            match task.confirmed_at {
                Some(_) => self.fault_in(&mut tx, id, &overtaken(), None).await?,
                None => self.drop_verdicts(&mut tx, &task).await?,
            }
        } else if crate::loads::is_overtaken(&mut tx, &task).await? {
            // The precheck runs again, and then asks about that load.
            self.drop_verdicts(&mut tx, &task).await?;
        } else {
            let sql = "UPDATE waybill.sys_task
                       SET decided_at = now(), decided_in = execution, selected_count = total - rejected, phase = 'processing'
                       WHERE id = $1";
            sqlx::query(sql).bind(id.task).execute(&mut *tx).await?;
        }
        Ok(tx.commit().await?)
    }

    pub async fn begin_summary(&self, attempt: &Attempt) -> Result<()> {
        let mut tx = self.begin_fenced(attempt).await?;
        let sql = "UPDATE waybill.sys_task SET phase = 'summarizing' WHERE id = $1 AND decided_at IS NOT NULL";
        sqlx::query(sql).bind(attempt.id.task).execute(&mut *tx).await?;
        Ok(tx.commit().await?)
    }

    pub async fn warn(&self, attempt: &Attempt, warning: &Diagnostic, language: Option<Language>) -> Result<()> {
        let mut tx = self.begin_fenced(attempt).await?;
        let sql = "UPDATE waybill.sys_task SET warnings = warnings || $2::text, notices = notices || $3::jsonb
                   WHERE id = $1 AND $2 <> ALL (warnings)";
        let (line, notice) = self.stored(warning, language);
        sqlx::query(sql).bind(attempt.id.task).bind(line).bind(notice).execute(&mut *tx).await?;
        Ok(tx.commit().await?)
    }

    /// Records a task-level fault, which closes the fence. The first fault stands, and a cancel goes before it.
    pub async fn fault(&self, id: ExecutionId, error: &Diagnostic, data: Option<&Value>) -> Result<()> {
        self.fault_in(&mut *self.db().await?, id, error, data).await
    }

    async fn fault_in(
        &self,
        db: &mut PgConnection,
        id: ExecutionId,
        error: &Diagnostic,
        data: Option<&Value>,
    ) -> Result<()> {
        let sql = "UPDATE waybill.sys_task
                   SET error_data = $3, error_message = waybill.in_language($4, options) ->> 0,
                       error = waybill.in_language($4, options) -> 1
                   WHERE id = $1 AND execution = $2 AND status IN ('queued', 'running') AND error_message IS NULL";
        let stored = |language: Language| (language.as_str(), serde_json::json!(self.stored(error, Some(language))));
        let query = sqlx::query(sql).bind(id.task).bind(id.execution).bind(self.escaped(data.map(jsonb)));
        query.bind(Value::from_iter(Language::all().map(stored))).execute(db).await?;
        Ok(())
    }

    /// Notes when a sync's precheck begins. It may not while another one is writing.
    pub async fn begin_precheck(&self, task: &Record) -> Result<bool> {
        if !is_sync(task) {
            return Ok(true);
        }
        let mut db = self.db().await?;
        let begin =
            "UPDATE waybill.sys_task SET precheck_began_at = now() WHERE id = $1 AND total IS NULL AND chunk_count = 0";
        sqlx::query(begin).bind(task.id).execute(&mut *db).await?;
        Ok(rival(&mut db, task).await? != Some(true))
    }
}

fn is_sync(task: &Record) -> bool {
    task.mode.as_deref() == Some("sync")
}

/// If there is one, whether it is still writing.
async fn rival(db: &mut PgConnection, task: &Record) -> Result<Option<bool>> {
    Ok(sqlx::query_scalar(RIVAL).bind(task.id).fetch_optional(db).await?)
}
