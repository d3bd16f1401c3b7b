//! What a task's row says should happen next.

use std::time::Duration;

use async_recursion::async_recursion as boxed;
use sha2::{Digest, Sha256};
use waybill_api::Task;
use waybill_ledger::{Error as LedgerError, ExecutionId, POOL_IN_USE, Record, database_outage};
use waybill_workflows::{Next, NextStep, Progress, Round, Run, Work};

use super::cause::cause;
use super::state::Worker;
use crate::failure::{WorkError, WorkResult};
use crate::temporal::labels;

const OUTAGE_WAIT: Duration = Duration::from_secs(2);

pub(super) fn execution_id(run: Run) -> ExecutionId {
    ExecutionId { task: run.task, execution: run.execution }
}

impl Worker {
    /// Records how an activity's work ended, and answers the workflow. An outage is an answer, never a failure.
    pub(super) async fn conclude(&self, run: Run, worked: WorkResult) -> NextStep {
        self.answer(run, worked, false).await
    }

    /// The same, and if asked with the labels for Temporal's list.
    #[boxed]
    pub(super) async fn answer(&self, run: Run, worked: WorkResult, with_labels: bool) -> NextStep {
        let id = execution_id(run);
        let step = async {
            match worked {
                Err(outage @ WorkError::Outage(_)) => return Err(outage),
                Err(WorkError::Fault(message, data)) => self.engine.ledger.fault(id, &message, data.as_ref()).await?,
                Ok(()) | Err(WorkError::Yield) => {}
            }
            let task = match self.engine.ledger.record(run.task).await {
                Ok(task) if task.execution == run.execution => task,
                Ok(_) | Err(LedgerError::NotFound(_)) => {
                    return Ok(NextStep { next: Next::Exit, progress: None, labels: None });
                }
                Err(error) => return Err(error.into()),
            };
            let next = match self.next(&task).await {
                Err(WorkError::Fault(message, data)) => {
                    self.engine.ledger.fault(id, &message, data.as_ref()).await.map(|()| Next::End)?
                }
                next => next?,
            };
            let progress = Progress { cause: cause(&task), ..Progress::from(&task.task) };
            let labels =
                if with_labels { Some(labels(&task, self.engine.temporal.is_searchable().await)) } else { None };
            Ok(NextStep { next, progress: Some(progress), labels })
        };
        let reason = match step.await {
            Ok(step) => return step,
            // Business code's pool times out in the same way whatever the cause.
            Err(WorkError::Outage(reason)) if reason == POOL_IN_USE => {
                database_outage(&self.engine.pools.shortage().await).map_or(reason, str::to_owned)
            }
            Err(WorkError::Outage(reason)) => reason,
            Err(_) => "waiting for the ledger; the worker's log says why".to_owned(),
        };
        // Where PostgreSQL itself is down, only the workflow can show the reason.
        let _ = tokio::time::timeout(OUTAGE_WAIT, self.engine.ledger.set_waiting(id, &reason)).await;
        NextStep { next: Next::Wait { millis: OUTAGE_WAIT.as_millis() as u64, reason }, progress: None, labels: None }
    }

    async fn next(&self, task: &Record) -> WorkResult<Next> {
        let work = self.work_for(task, &task.processor);
        let left =
            |until: Option<chrono::DateTime<chrono::Utc>>| until.map(|until| (until - task.now).num_milliseconds());
        Ok(if task.status.is_final() {
            Next::Exit
        } else if task.must_end() {
            Next::End
        } else if task.hold.is_some() {
            match left(task.hold_until).map(u64::try_from) {
                Some(Err(_)) => Next::End,
                Some(Ok(millis)) => Next::Hold { seconds: millis / 1000 + 1 },
                None => Next::Hold { seconds: u32::MAX.into() },
            }
        } else if let Some(Ok(millis)) = left(task.rest_until).map(u64::try_from) {
            Next::Wait { millis: millis + 1, reason: "resting, for passing faults or a rate limit".into() }
        } else if task.is_job {
            self.next_of_job(task).await?
        } else if task.is_handler {
            Next::Handle(work)
        } else if task.total.is_none() {
            Next::Precheck(work)
        } else if task.decided_at.is_none() {
            Next::Decide
        } else {
            match self.engine.ledger.pending_span(task.id).await? {
                Some(chunks) => Next::Process(Round { work, chunks, lanes: task.lanes_now() }),
                None => Next::Summarize(work),
            }
        })
    }

    pub(super) fn work_for(&self, task: &Task, processor: &str) -> Work {
        // Temporal takes keys of at most 64 bytes.
        let fairness_key = hex::encode(&Sha256::digest(&task.created_by)[..8]);
        Work { queue: self.engine.processor_queue(processor), fairness_key }
    }
}
