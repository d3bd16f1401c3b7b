//! Ending an execution, with counts rebuilt from the details.

use async_recursion::async_recursion as boxed;
use serde_json::{Map, Value};
use sqlx::PgConnection;
use waybill_api::{Done, Status};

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
    Complete(Option<&'a ResultFile>),
    /// A handler returned. Its receipt, result and file are recorded together or not at all.
    Handled {
        attempt: &'a Attempt,
        result: &'a Value,
        file: Option<&'a ResultFile>,
        context: Option<&'a Map<String, Value>>,
    },
    /// A job ran to its end, or to a step that fails it.
    Job(Status, Option<&'a str>),
    /// Nobody confirmed in time.
    Expired,
    /// The workflow closed without ending the execution.
    Abandoned(Status, &'a str),
}

#[derive(Default, serde::Deserialize)]
struct Tally {
    items: i64,
    pending: i64,
    failed: i64,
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
        let marked = match (&task.error_message, task.status) {
            (Some(message), _) => Some((Status::Failed, Some(message.as_str()))),
            (None, Status::CancelRequested) => Some((Status::Cancelled, None)),
            (None, _) => None,
        };
        if let (None, Ending::Handled { attempt, context, .. }) = (marked, ending) {
            write_handler_receipt(&mut tx, attempt, context).await?;
        }
        let counts: Value =
            sqlx::query_scalar(include_str!("sql/recount.sql")).bind(id.task).fetch_one(&mut *tx).await?;
        let tally: Tally = serde_json::from_value(counts.clone()).map_err(|error| sqlx::Error::Decode(error.into()))?;
        let Some((status, message)) = marked.or_else(|| verdict(&task, &tally, ending)) else { return Ok(None) };

        let (result, file) = match (message, status, ending) {
            (Some(_), ..) | (_, Status::Cancelled, _) => (None, None),
            (.., Ending::Complete(file)) => (None, file),
            (.., Ending::Handled { result, file, .. }) => (Some(jsonb(result)).filter(|value| !value.is_null()), file),
            _ => (None, None),
        };
        sqlx::query(include_str!("sql/end.sql"))
            .bind(id.task)
            .bind(counts)
            .bind(status.as_str())
            .bind(status.exit_code().map(i16::from))
            .bind(self.escaped(message.map(str::to_owned)))
            .bind(self.escaped(result))
            .bind(file.map(|file| &file.key))
            .bind(self.escaped(file.map(|file| clip(&file.name, NAME_CHARS))))
            .bind(marked.is_none() && matches!(ending, Ending::Handled { .. } | Ending::Job(_, None)))
            .execute(&mut *tx)
            .await?;
        let task = record::read(&mut *tx, id.task).await?;
        tx.commit().await?;
        Ok(Some(task))
    }
}

fn verdict<'a>(task: &Record, tally: &Tally, ending: Ending<'a>) -> Option<(Status, Option<&'a str>)> {
    match ending {
        Ending::AsMarked => None,
        Ending::Job(status, message) => Some((status, message)),
        Ending::Abandoned(status, message) => Some((status, Some(message))),
        Ending::Expired => {
            let expired = task.hold_until.is_some_and(|until| until <= task.now);
            expired.then_some((Status::Cancelled, Some("nobody confirmed the task in time")))
        }
        Ending::Complete(_) | Ending::Handled { .. } if task.decided_at.is_none() => None,
        Ending::Complete(_) | Ending::Handled { .. } => match tally {
            Tally { items, .. } if task.total != Some(*items) => {
                Some((Status::Failed, Some("the ledger is damaged: the number of details is not the task's total")))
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
    let item = waybill_api::engine::Spooled { no: 1, key: String::new(), rank: 0, payload: bytes::Bytes::new() };
    let receipts = Receipts::new(&marks, &[place], &[item], vec![Done::inserted()]).with_context(context);
    receipts.write(tx, attempt, Span::default(), &marks).await
}
