//! Fails a task that keeps killing its workers, and no task that only ran beside it or whose worker lost Temporal.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use chrono::TimeDelta;
use uuid::Uuid;
use waybill_api::TaskId;
use waybill_ledger::{Attempt, Record};

use crate::Engine;
use crate::stop::{Stop, Worked};

const CLEAR_EVERY: Duration = Duration::from_secs(2);
/// By then a worker that is alive has taken itself off the list.
const TIME_TO_CLEAR: TimeDelta = TimeDelta::seconds(6);
/// A process that stands still for so long misses its heartbeats.
const FREEZE: Duration = Duration::from_secs(5);
/// One crash says little, and must not make all its tasks take turns.
const LOSSES_OF_A_SUSPECT: usize = 2;

/// This worker, as the lists of lost workers know it.
pub(crate) struct Life(Mutex<State>);

struct State {
    id: Uuid,
    /// The one suspect that runs here, and how many of its activities do.
    suspect: Option<(TaskId, u32)>,
}

/// Keeps other suspects out of this worker.
pub(crate) struct Isolation<'a>(&'a Life);

impl Life {
    pub(crate) fn new() -> Self {
        Self(Mutex::new(State { id: Uuid::new_v4(), suspect: None }))
    }

    /// After a freeze or a panic, what the worker was until now stays lost.
    pub(crate) fn begin_anew(&self) {
        self.state().id = Uuid::new_v4();
    }

    pub(crate) fn id(&self) -> Uuid {
        self.state().id
    }

    fn isolate(&self, task: TaskId) -> Option<Isolation<'_>> {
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

impl Engine {
    /// Decides whether an attempt may run business code here. `is_recovery` says that Temporal gave up an earlier one.
    pub(crate) async fn weigh_losses(
        &self,
        task: &Record,
        attempt: &Attempt,
        is_recovery: bool,
    ) -> Worked<Option<Isolation<'_>>> {
        let worker = self.life.id();
        let reread;
        let task = if is_recovery {
            self.metrics.retry(&task.kind, "lost_worker");
            self.ledger.note_loss(attempt, worker).await?;
            reread = self.ledger.record(task.id).await?;
            &reread
        } else {
            task
        };
        let (lost, most) = (task.losses(), self.policy.lost_workers as usize);
        if lost >= most {
            if task.lost_at.is_some_and(|at| task.now - at < TIME_TO_CLEAR) {
                return Err(Stop::Outage("waiting to see whether the task's last worker is still alive".into()));
            }
            self.ledger.blame(attempt.id).await?;
            let message = format!("{most} workers in a row died or froze on this task while it made no progress");
            return Err(Stop::fault(message));
        }
        let is_suspect = lost > 0 && lost >= LOSSES_OF_A_SUSPECT.min(most - 1);
        let taken = || Stop::Outage("waiting for a worker that runs no other task on which workers were lost".into());
        let isolation = is_suspect.then(|| self.life.isolate(task.id).ok_or_else(taken)).transpose()?;
        self.ledger.take_lane(attempt, worker).await?;
        Ok(isolation)
    }

    /// Keeps this worker off the lists of lost ones, for as long as it does not freeze.
    pub(crate) async fn prove_alive(&self) {
        loop {
            let due = tokio::time::Instant::now() + CLEAR_EVERY;
            tokio::time::sleep_until(due).await;
            if due.elapsed() > FREEZE {
                self.life.begin_anew();
            }
            // The pulse reports an outage of PostgreSQL.
            let _ = self.ledger.clear_worker(self.life.id(), false).await;
        }
    }
}
