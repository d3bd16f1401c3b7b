//! Fails a task that keeps killing its workers, and no task that only ran beside it or whose worker lost Temporal.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use chrono::TimeDelta;
use uuid::Uuid;
use waybill_api::TaskId;
use waybill_ledger::{Attempt, Record};

use super::Worker;
use crate::failure::{WorkError, WorkResult};

const CLEAR_EVERY: Duration = Duration::from_secs(2);
/// By then a worker that is alive has taken itself off the list.
const TIME_TO_CLEAR: TimeDelta = TimeDelta::seconds(6);
/// A process that stands still for so long misses its heartbeats.
const FREEZE: Duration = Duration::from_secs(5);
/// One crash says little, and must not make all its tasks take turns.
const LOSSES_OF_A_SUSPECT: usize = 2;

impl Worker {
    /// Decides whether an attempt may run business code here. `is_recovery` says that Temporal gave up an earlier one.
    pub(super) async fn check_losses(
        &self,
        task: &Record,
        attempt: &Attempt,
        is_recovery: bool,
    ) -> WorkResult<Option<Isolation<'_>>> {
        let worker = self.identity.id();
        let reread;
        let task = if is_recovery {
            self.engine.metrics.retry(&task.kind, "lost_worker");
            self.engine.ledger.note_loss(attempt, worker).await?;
            reread = self.engine.ledger.record(task.id).await?;
            &reread
        } else {
            task
        };
        let (lost, most) = (task.losses(), self.engine.policy.lost_workers as usize);
        if lost >= most {
            if task.lost_at.is_some_and(|at| task.now - at < TIME_TO_CLEAR) {
                return Err(WorkError::Outage(message!(waiting_for_last_worker)));
            }
            self.engine.ledger.blame(attempt.id).await?;
            let message = message!(workers_lost, most);
            return Err(WorkError::technical("workers_lost", message));
        }
        let is_suspect = lost > 0 && lost >= LOSSES_OF_A_SUSPECT.min(most - 1);
        let taken = || WorkError::Outage(message!(waiting_for_isolation));
        let isolation = is_suspect.then(|| self.identity.isolate(task.id).ok_or_else(taken)).transpose()?;
        self.engine.ledger.take_lane(attempt, worker).await?;
        Ok(isolation)
    }

    /// Keeps this worker off the lists of lost ones, for as long as it does not freeze.
    pub(super) async fn prove_alive(&self) {
        loop {
            let due = tokio::time::Instant::now() + CLEAR_EVERY;
            tokio::time::sleep_until(due).await;
            if due.elapsed() > FREEZE {
                self.identity.begin_anew();
            }
            // The pulse reports an outage of PostgreSQL.
            let _ = self.engine.ledger.clear_worker(self.identity.id(), false).await;
        }
    }
}

pub(super) struct Identity(Mutex<State>);

struct State {
    id: Uuid,
    /// The one suspect that runs here, and how many of its activities do.
    suspect: Option<(TaskId, u32)>,
}

/// Keeps other suspects out of this worker.
pub(super) struct Isolation<'a>(&'a Identity);

impl Identity {
    pub(super) fn new() -> Self {
        Self(Mutex::new(State { id: Uuid::new_v4(), suspect: None }))
    }

    /// After a freeze or a panic, what the worker was until now stays lost.
    pub(super) fn begin_anew(&self) {
        self.state().id = Uuid::new_v4();
    }

    pub(super) fn id(&self) -> Uuid {
        self.state().id
    }

    pub(super) fn isolate(&self, task: TaskId) -> Option<Isolation<'_>> {
        let mut state = self.state();
        let (suspect, activities) = state.suspect.get_or_insert((task, 0));
        (*suspect == task).then(|| {
            *activities += 1;
            Isolation(self)
        })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Isolation<'_> {
    fn drop(&mut self) {
        let mut state = self.0.state();
        state.suspect = state.suspect.map(|(task, activities)| (task, activities - 1)).filter(|(_, left)| *left > 0);
    }
}
