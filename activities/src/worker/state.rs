//! What the activities of one process share.

use std::sync::Arc;

use super::identity::Identity;
use super::slots::Slots;
use crate::engine::Engine;

pub struct Worker {
    pub(super) engine: Arc<Engine>,
    pub(super) identity: Identity,
    pub(super) slots: Slots,
}

impl Worker {
    pub fn new(engine: Arc<Engine>) -> Self {
        Self { engine, identity: Identity::new(), slots: Slots::default() }
    }
}
