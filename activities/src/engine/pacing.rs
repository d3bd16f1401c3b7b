//! Whether the waits that a kind's policies ask for really pass. A trial only adds them up.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

#[derive(Default)]
pub struct Pacing {
    skipped: Option<Mutex<Duration>>,
}

impl Pacing {
    pub fn skipping() -> Self {
        Self { skipped: Some(Mutex::default()) }
    }

    /// The time that this wait really takes.
    pub(crate) fn of(&self, wait: Duration) -> Duration {
        let Some(skipped) = &self.skipped else { return wait };
        let mut skipped = skipped.lock().unwrap_or_else(PoisonError::into_inner);
        *skipped = skipped.saturating_add(wait);
        Duration::ZERO
    }

    pub fn skipped(&self) -> Duration {
        self.skipped.as_ref().map_or(Duration::ZERO, |skipped| *skipped.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
