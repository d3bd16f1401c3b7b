//! The activities that need only the ledger: applying signals, deciding, ending, and saying what happens next.

use std::time::Duration;

use async_recursion::async_recursion as boxed;
use sha2::{Digest, Sha256};
use waybill_api::{Action, Event, Status, Task};
use waybill_ledger::{Ending, Error as LedgerError, ExecutionId, LOCAL_DEPLOYMENT, Record, database_outage};
use waybill_messages::Diagnostic;
use waybill_workflows::{Check, Next, NextStep, Progress, Round, Run, Signal, Work};

use super::Worker;
use crate::error::ErrorKind;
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
            Err(WorkError::Outage(reason)) if reason == message!(waiting_for_pool) => {
                database_outage(&self.engine.pools.shortage().await).unwrap_or(reason)
            }
            Err(WorkError::Outage(reason)) => reason,
            Err(_) => message!(waiting_for_ledger),
        };
        // Where PostgreSQL itself is down, only the workflow can show the reason.
        let _ = tokio::time::timeout(OUTAGE_WAIT, self.engine.ledger.set_waiting(id, &reason)).await;
        NextStep {
            next: Next::Wait { millis: OUTAGE_WAIT.as_millis() as u64, reason: reason.english() },
            progress: None,
            labels: None,
        }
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
            Next::Wait { millis: millis + 1, reason: message!(resting).english() }
        } else if task.is_unchecked() {
            match self.engine.check_submitted(task).await {
                // Another worker of the deployment may have it.
                Err(error) if error.kind() == ErrorKind::UnknownKind => {
                    return Err(WorkError::Outage(message!(waiting_for_kind, kind = task.kind)));
                }
                Err(error) if error.kind() != ErrorKind::Unavailable => {
                    return Err(WorkError::fault(Diagnostic::new("refused", error.message().clone())));
                }
                checked => checked?,
            }
            Box::pin(self.next(&self.engine.ledger.record(task.id).await?)).await?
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

/// Why a task failed, for Temporal's history. Its message may quote a row, so the words come from its code alone.
fn cause(task: &Task) -> Option<String> {
    let (failed, total) = (task.failed, task.total.unwrap_or_default());
    let Some(error) = &task.error else {
        return (task.status == Status::Failed).then(|| message!(cause_all_failed, failed, total).english());
    };
    let words = match error.code.as_str() {
        "error_limit" => message!(cause_error_limit),
        "format" | "password" | "limit" | "encoding" | "sheet" | "entry" | "separator" | "record" => {
            message!(cause_unreadable)
        }
        "headers" | "header_row" | "columns" | "identity" => message!(cause_headers),
        "date_order" | "date_format" | "decimal" | "time_zone" => message!(cause_ambiguous),
        "settings" | "table" | "table_changed" | "cannot_undo" | "query" => message!(cause_table),
        "permission" => message!(cause_permission),
        "hook" | "writer" => message!(cause_call),
        "min_rows" => message!(cause_min_rows),
        "max_missing" => message!(cause_max_missing),
        "input_missing" | "input_changed" | "undo_expired" => message!(cause_input),
        "step_failed" => message!(cause_step),
        "workers_lost" => message!(cause_workers_lost),
        "store" | "ledger" => message!(cause_storage),
        "refused" | "no_new_file" => message!(cause_cannot_start),
        "unexpected" => message!(cause_unexpected),
        // Any other code may be business code's own text.
        _ => return (task.status == Status::Failed).then(|| message!(cause_processor).english()),
    };
    Some(message!(with_names, what = words, names = error.code).english())
}

impl Worker {
    pub(super) async fn apply_signals(&self, check: &Check) -> WorkResult {
        self.engine.ledger.clear_wake(execution_id(check.run)).await?;
        for signal in &check.signals {
            let action = match signal {
                Signal::Cancel => Action::Cancel,
                // Every user of the machine can reach the local Temporal, and these two let a task write.
                Signal::Confirm | Signal::Resume if self.engine.ledger.deployment().starts_with(LOCAL_DEPLOYMENT) => {
                    tracing::warn!("a signal was ignored: local servers take confirm and resume only from the ledger");
                    continue;
                }
                Signal::Confirm => Action::Confirm,
                Signal::Pause => Action::Pause,
                Signal::Resume => Action::Resume,
                Signal::Wake => continue,
            };
            match self.engine.ledger.apply(check.run.task, Some(check.run.execution), action).await {
                // A signal has no way to answer its sender.
                Err(LedgerError::WrongState(refusal)) => tracing::warn!("a signal was ignored: {}", refusal.english()),
                applied => drop(applied?),
            }
        }
        Ok(())
    }

    /// Marks the execution as running. Yields unless it is open for work.
    #[boxed]
    pub(super) async fn start(&self, id: ExecutionId) -> WorkResult<Record> {
        let (task, began) = self.engine.ledger.start(id).await?;
        if began {
            tracing::info!(kind = task.kind, "started");
            self.engine.registry.listeners.emit(&if task.is_job {
                Event::JobStarted(&task)
            } else {
                Event::TaskStarted(&task)
            });
        }
        let is_open = task.status == Status::Running && task.hold.is_none() && task.error_message.is_none();
        if task.execution == id.execution && is_open { Ok(task) } else { Err(WorkError::Yield) }
    }

    pub(super) async fn decide(&self, id: ExecutionId) -> WorkResult {
        self.start(id).await?;
        Ok(self.engine.ledger.decide(id, self.engine.policy.confirm_within).await?)
    }

    /// Ends an execution that is cancelled, has a fault, was not confirmed in time, or is a job past its last step.
    pub(super) async fn end(&self, id: ExecutionId) -> WorkResult {
        let task = self.engine.ledger.record(id.task).await?;
        if task.is_job {
            return self.end_job(&task, id).await;
        }
        self.engine.finish(id, Ending::Expired).await?;
        Ok(())
    }
}
