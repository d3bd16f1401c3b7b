//! Treats the task rows as an outbox: each unfinished execution has a running workflow, or is ended.

use std::time::Duration;

use futures::{StreamExt, stream};
use temporalio_client::WorkflowExecutionStatus as Workflow;
use waybill_api::Status;
use waybill_ledger::{DueTask, Ending};
use waybill_messages::Diagnostic;

use crate::engine::Engine;
use crate::error::Result;

const POLL_EVERY: Duration = Duration::from_millis(500);

pub(super) async fn run(engine: &Engine) {
    loop {
        // The pulse reports an outage of PostgreSQL.
        let claimed = engine.ledger.claim_due().await.unwrap_or_default();
        let reconcile = |due: DueTask| async move {
            if let Err(error) = reconcile(engine, &due).await {
                tracing::warn!(task = due.task.id, "{error}");
            }
        };
        stream::iter(claimed).for_each_concurrent(8, reconcile).await;
        tokio::time::sleep(POLL_EVERY).await;
    }
}

async fn reconcile(engine: &Engine, DueTask { task, unstarted, wake }: &DueTask) -> Result<()> {
    let workflow = if *unstarted { None } else { engine.temporal.status(&task.workflow_id).await? };
    let (status, error) = match workflow {
        None | Some(Workflow::Completed) => {
            // The execution may have ended since it was claimed.
            let now = engine.ledger.record(task.id).await?;
            return if now.status.is_final() {
                Ok(())
            } else {
                engine.temporal.start_workflow(&now, engine.task_queue()).await
            };
        }
        Some(Workflow::Terminated | Workflow::Canceled) => {
            (Status::Cancelled, Diagnostic::new("terminated", message!(workflow_terminated)))
        }
        Some(Workflow::Failed | Workflow::TimedOut) => {
            (Status::Failed, Diagnostic::new("workflow_failed", message!(workflow_failed)))
        }
        // A workflow whose attempt to end the task met an outage goes back to waiting for its work, which may hang.
        Some(_) if *wake || task.must_end() => return engine.temporal.wake(&task.workflow_id).await,
        Some(_) => return Ok(()),
    };
    engine.finish(task.execution_id(), Ending::Abandoned(status, &error)).await?;
    Ok(())
}
