//! How many activities of each processor run in this process.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

#[derive(Default)]
pub(super) struct Slots(Mutex<HashMap<String, u32>>);

pub(super) struct Slot<'a> {
    slots: &'a Slots,
    processor: String,
}

impl Slots {
    pub(super) fn take(&self, processor: &str) -> Slot<'_> {
        *self.counts().entry(processor.to_owned()).or_default() += 1;
        Slot { slots: self, processor: processor.to_owned() }
    }

    fn counts(&self) -> MutexGuard<'_, HashMap<String, u32>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Slot<'_> {
    pub(super) fn taken(&self) -> u32 {
        self.slots.counts().get(&self.processor).copied().unwrap_or_default()
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        self.slots.counts().entry(std::mem::take(&mut self.processor)).and_modify(|taken| *taken -= 1);
    }
}
