//! The activities that need only the ledger: applying signals, deciding and ending.

use waybill_api::{Action, Event, Status};
use waybill_ledger::{Ending, Error as LedgerError, ExecutionId, Record};
use waybill_workflows::{Check, Signal};

use crate::Engine;
use crate::standing::execution_id;
use crate::stop::{Stop, Worked};

impl Engine {
    pub(crate) async fn apply_signals(&self, check: &Check) -> Worked {
        self.ledger.clear_wake(execution_id(check.run)).await?;
        for signal in &check.signals {
            let action = match signal {
                Signal::Cancel => Action::Cancel,
                Signal::Confirm => Action::Confirm,
                Signal::Pause => Action::Pause,
                Signal::Resume => Action::Resume,
                Signal::Wake => continue,
            };
            match self.ledger.apply(check.run.task, Some(check.run.execution), action).await {
                // A signal has no way to answer its sender.
                Err(LedgerError::WrongState(refusal)) => tracing::warn!("a signal was ignored: {refusal}"),
                applied => drop(applied?),
            }
        }
        Ok(())
    }

    /// Marks the execution as running. Yields unless it is open for work.
    pub(crate) async fn start(&self, id: ExecutionId) -> Worked<Record> {
        let (task, began) = self.ledger.start(id).await?;
        if began {
            tracing::info!(kind = task.kind, "started");
            self.registry.listeners.emit(&if task.is_job {
                Event::JobStarted(&task)
            } else {
                Event::TaskStarted(&task)
            });
        }
        let is_open = task.status == Status::Running && task.hold.is_none() && task.error_message.is_none();
        if task.execution == id.execution && is_open { Ok(task) } else { Err(Stop::Yield) }
    }

    pub(crate) async fn decide(&self, id: ExecutionId) -> Worked {
        self.start(id).await?;
        Ok(self.ledger.decide(id, self.policy.confirm_within).await?)
    }

    /// Ends an execution that is cancelled, has a fault, was not confirmed in time, or is a job past its last step.
    pub(crate) async fn end(&self, id: ExecutionId) -> Worked {
        let task = self.ledger.record(id.task).await?;
        if task.is_job {
            return self.end_job(&task, id).await;
        }
        self.finish(id, Ending::Expired).await?;
        Ok(())
    }

    /// Ends the execution, and tells those who listen. Returns whether this call ended it.
    pub(crate) async fn finish(&self, id: ExecutionId, ending: Ending<'_>) -> Result<Option<Record>, LedgerError> {
        let ended = self.ledger.end(id, ending).await?;
        if let Some(task) = &ended {
            let (status, succeeded, failed) = (task.status.as_str(), task.succeeded, task.failed);
            tracing::info!(task = task.id, kind = task.kind, status, succeeded, failed, "ended");
            self.metrics.task_ended(&task.kind, status);
            self.registry.listeners.emit(&if task.is_job { Event::JobEnded(task) } else { Event::TaskEnded(task) });
        }
        Ok(ended)
    }
}
