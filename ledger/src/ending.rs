//! Ending an execution, with counts rebuilt from the details.

use async_recursion::async_recursion as boxed;
use serde_json::{Map, Value};
use sqlx::PgConnection;
use sqlx::types::Json;
use waybill_api::engine::GROUPS_KEPT;
use waybill_api::{Done, FailureGroup, Stage, Status};
use waybill_messages::Diagnostic;

use crate::text::{NAME_CHARS, clip, jsonb};
use crate::{
    Attempt, ChunkState, Error, ExecutionId, Ledger, Marks, Place, Receipts, Record, Result, ResultFile, Span, record,
};

/// Why an execution ends. A cancel or a fault that the row already holds goes before any of these.
#[derive(Clone, Copy, Debug)]
pub enum Ending<'a> {
    /// The row holds a cancel or a fault.
    AsMarked,
    /// Every selected item has its receipt.
    Complete(Results<'a>),
    /// A handler returned. Its receipt, result and file are recorded together or not at all.
    Handled { attempt: &'a Attempt, result: &'a Value, results: Results<'a>, context: Option<&'a Map<String, Value>> },
    /// A job ran to its end, or to a step that fails it.
    Job(Status, Option<&'a Diagnostic>),
    /// Nobody confirmed in time.
    Expired,
    /// The workflow closed without ending the execution.
    Abandoned(Status, &'a Diagnostic),
}

/// What a task that has run to its end leaves besides its receipts.
#[derive(Clone, Copy, Debug, Default)]
pub struct Results<'a> {
    pub file: Option<&'a ResultFile>,
    /// Whether the file is business code's own, and not a report of failed items.
    pub is_output: bool,
    pub exit_status: Option<&'a str>,
    /// A processor's.
    pub result: Option<&'a Value>,
}

#[derive(Default, serde::Deserialize)]
struct Tally {
    items: i64,
    pending: i64,
    failed: i64,
}

fn verdict(task: &Record, tally: &Tally, ending: Ending<'_>) -> Option<(Status, Option<Diagnostic>)> {
    match ending {
        Ending::AsMarked => None,
        Ending::Job(status, message) => Some((status, message.cloned())),
        Ending::Abandoned(status, message) => Some((status, Some(message.clone()))),
        Ending::Expired => {
            let expired = task.hold_until.is_some_and(|until| until <= task.now);
            expired.then(|| (Status::Cancelled, Some(Diagnostic::new("not_confirmed", message!(not_confirmed)))))
        }
        Ending::Complete(_) | Ending::Handled { .. } if task.decided_at.is_none() => None,
        Ending::Complete(_) | Ending::Handled { .. } => match tally {
            Tally { items, .. } if task.total != Some(*items) => {
                Some((Status::Failed, Some(Diagnostic::new("ledger", message!(details_miscounted)))))
            }
            Tally { pending: 1.., .. } => None,
            Tally { failed: 0, .. } => Some((Status::Succeeded, None)),
            Tally { items, failed, .. } if failed < items => Some((Status::PartialFailed, None)),
            Tally { .. } => Some((Status::Failed, None)),
        },
    }
}

/// A handler's task has one item, which goes through the same gate as any other.
async fn write_handler_receipt(
    tx: &mut PgConnection,
    attempt: &Attempt,
    context: Option<&Map<String, Value>>,
) -> Result<()> {
    sqlx::query("SELECT set_config('application_name', $1, true)")
        .bind(attempt.label(Span::default()))
        .execute(&mut *tx)
        .await?;
    let chunk = ChunkState { chunk_no: 0, marks: vec![crate::chunks::PENDING], result_type: None };
    let (marks, place) = (Marks::from([(0, chunk)]), Place { chunk_no: 0, position: 0 });
    let item = waybill_api::engine::Spooled { no: 1, ..Default::default() };
    let receipts = Receipts::new(&marks, &[place], &[item], vec![Done::inserted()]).with_context(context);
    receipts.write(tx, attempt, Span::default(), &marks).await
}

impl Ledger {
    /// Ends the execution and returns the task. Returns `None` if it is over already, or the ending does not apply.
    #[boxed]
    pub async fn end<'a>(&'a self, id: ExecutionId, ending: Ending<'a>) -> Result<Option<Record>> {
        let mut tx = match self.begin_exclusive(id).await {
            Err(Error::Fenced) => return Ok(None),
            tx => tx?,
        };
        let task = record::lock(&mut *tx, id.task).await?;
        if task.execution != id.execution || task.status.is_final() {
            return Ok(None);
        }
        let language = task.options.language.unwrap_or_default();
        let marked = match (&task.error_message, task.status) {
            // A worker of an older release gives its faults no code.
            (Some(message), _) => {
                let uncoded = || Diagnostic::new("other", message).notice(language);
                Some((Status::Failed, Some(task.error.clone().unwrap_or_else(uncoded))))
            }
            (None, Status::CancelRequested) => Some((Status::Cancelled, None)),
            (None, _) => None,
        };
        if let (None, Ending::Handled { attempt, context, .. }) = (&marked, ending) {
            write_handler_receipt(&mut tx, attempt, context).await?;
        }
        let mut counts: Value =
            sqlx::query_scalar(include_str!("sql/recount.sql")).bind(id.task).fetch_one(&mut *tx).await?;
        let tally: Tally = serde_json::from_value(counts.clone()).map_err(|error| sqlx::Error::Decode(error.into()))?;
        let is_summed_up = marked.is_none() && matches!(ending, Ending::Handled { .. } | Ending::Job(_, None));
        let told = |(status, error): (_, Option<Diagnostic>)| (status, error.map(|error| error.notice(language)));
        let Some((status, error)) = marked.or_else(|| verdict(&task, &tally, ending).map(told)) else {
            return Ok(None);
        };
        let (message, error) = error.map(|error| self.stored_as_is(error, language)).unzip();
        let groups = self.failure_groups(&mut tx, &task, tally.failed).await?;
        if task.is_job {
            counts = self.sum_up_steps(&mut tx, &task).await?;
        }
        let (result, Results { file, is_output, exit_status, .. }) = match (&message, status, ending) {
            (Some(_), ..) | (_, Status::Cancelled, _) => Default::default(),
            (.., Ending::Complete(results)) => (results.result.cloned(), results),
            (.., Ending::Handled { result, results, .. }) => (Some(jsonb(result)).filter(|it| !it.is_null()), results),
            _ => Default::default(),
        };
        sqlx::query(include_str!("sql/end.sql"))
            .bind(id.task)
            .bind(counts)
            .bind(status.as_str())
            .bind(status.exit_code().map(i16::from))
            .bind(message)
            .bind(self.escaped(result))
            .bind(file.map(|file| &file.key))
            .bind(self.escaped(file.map(|file| clip(&file.name, NAME_CHARS))))
            .bind(is_summed_up)
            .bind(error)
            .bind(self.escaped(jsonb(&groups)))
            .bind(is_output)
            .bind(exit_status)
            .execute(&mut *tx)
            .await?;
        // A statement of its own, since the task's relatives must see it as ended.
        let announce = "INSERT INTO waybill.sys_announcement (task_id, execution, deployment, task)
            SELECT id, execution, deployment, to_jsonb(t) - 'plan' - 'template' || waybill.relatives(t)
            FROM waybill.sys_task t
            WHERE id = $1 AND EXISTS (SELECT FROM waybill.sys_worker w WHERE w.deployment = t.deployment AND w.webhook)";
        sqlx::query(announce).bind(id.task).execute(&mut *tx).await?;
        let task = record::read(&mut *tx, id.task).await?;
        tx.commit().await?;
        Ok(Some(task))
    }

    /// The precheck's groups, and those of the write as they are now.
    async fn failure_groups(&self, tx: &mut PgConnection, task: &Record, failed: i64) -> Result<Vec<FailureGroup>> {
        let mut groups = task.failure_groups.clone();
        groups.retain(|group| group.stage == Stage::Validating && task.total.is_some());
        if failed > task.rejected {
            let query =
                sqlx::query_scalar(include_str!("sql/write_failures.sql")).bind(task.id).bind(GROUPS_KEPT as i64);
            let Json(written): Json<Vec<FailureGroup>> = query.fetch_one(tx).await?;
            groups.extend(self.restored(written));
            groups.sort_by_key(|group| (std::cmp::Reverse(group.count), group.item_no));
            groups.truncate(GROUPS_KEPT);
        }
        Ok(groups)
    }
}
