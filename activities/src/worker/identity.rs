//! This worker, as the lists of lost workers know it.

use std::sync::{Mutex, MutexGuard, PoisonError};

use uuid::Uuid;
use waybill_api::TaskId;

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
