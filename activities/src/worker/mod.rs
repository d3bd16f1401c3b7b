//! What runs tasks: Temporal's pollers, the activities, and the chores that keep the ledger and Temporal in step.

mod bindings;
mod control;
mod drive;
mod jobs;
mod losses;
mod pollers;
mod reconciler;
mod retention;
mod run;
mod schedules;
mod webhook;
mod work;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use self::losses::Identity;
pub use self::pollers::when_available;
use self::work::KeptSizings;
use crate::engine::Engine;

pub struct Worker {
    engine: Arc<Engine>,
    identity: Identity,
    slots: Slots,
    sizings: KeptSizings,
}

impl Worker {
    pub fn new(engine: Arc<Engine>) -> Self {
        Self { engine, identity: Identity::new(), slots: Slots::default(), sizings: KeptSizings::default() }
    }
}

#[derive(Default)]
struct Slots(Mutex<HashMap<String, u32>>);

struct Slot<'a> {
    slots: &'a Slots,
    processor: String,
}

impl Slots {
    fn take(&self, processor: &str) -> Slot<'_> {
        *self.counts().entry(processor.to_owned()).or_default() += 1;
        Slot { slots: self, processor: processor.to_owned() }
    }

    fn counts(&self) -> MutexGuard<'_, HashMap<String, u32>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Slot<'_> {
    fn taken(&self) -> u32 {
        self.slots.counts().get(&self.processor).copied().unwrap_or_default()
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        self.slots.counts().entry(std::mem::take(&mut self.processor)).and_modify(|taken| *taken -= 1);
    }
}
