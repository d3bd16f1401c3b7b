//! The activities that need only the ledger: applying signals, deciding and ending.

use async_recursion::async_recursion as boxed;
use waybill_api::{Action, Event, Status};
use waybill_ledger::LOCAL_DEPLOYMENT;
use waybill_ledger::{Ending, Error as LedgerError, ExecutionId, Record};
use waybill_workflows::{Check, Signal};

use super::next_step::execution_id;
use super::state::Worker;
use crate::failure::{WorkError, WorkResult};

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
