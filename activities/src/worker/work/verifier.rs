//! Verifies that a task's input has not changed.

use std::time::{Duration, Instant};

use async_recursion::async_recursion as boxed;
use sqlx::PgConnection;
use waybill_api::InputMode;
use waybill_api::engine::{Implementation, Reaction};
use waybill_ledger::{Attempt, Record};
use waybill_messages::Diagnostic;

use crate::engine::Engine;
use crate::failure;
use crate::failure::{WorkError, WorkResult, classify};

/// How long one comparison of a stamp serves on a remote store.
const REMOTE_STAMP_LIFE: Duration = Duration::from_millis(250);
const FRESH_SECONDS: i64 = 60;

/// Compares the input with what the task was created from.
pub(super) struct Verifier<'a> {
    engine: &'a Engine,
    task: &'a Record,
    code: &'a Implementation,
    attempt: Attempt,
    stamp: Option<String>,
    compared: Option<Instant>,
}

impl<'a> Verifier<'a> {
    pub(super) fn new(engine: &'a Engine, task: &'a Record, code: &'a Implementation, attempt: Attempt) -> Self {
        Self { engine, task, code, attempt, stamp: task.input_stamp.clone(), compared: None }
    }

    /// Makes the next check hash the whole input.
    pub(super) fn distrust(&mut self) {
        (self.stamp, self.compared) = (None, None);
    }

    /// The same, except for a file that has been hashed on its way into the store a moment ago.
    pub(super) fn distrust_unless_just_stored(&mut self) {
        if self.task.input_mode != InputMode::File
            || (self.task.now - self.task.created_at).num_seconds() > FRESH_SECONDS
        {
            self.distrust();
        }
    }

    /// Makes the next check ask even a remote store.
    pub(super) fn expire(&mut self) {
        self.compared = None;
    }

    /// [`check`](Self::check), for a caller that holds no connection.
    #[boxed]
    pub(super) async fn check_alone(&mut self) -> WorkResult {
        match self.task.input_mode {
            InputMode::Reference => self.check_reference(&mut *self.engine.pools.lane().await?).await,
            InputMode::File => self.check_file().await,
            _ => Ok(()),
        }
    }

    /// Compares the stamp, and hashes the whole input only if that has changed.
    pub(super) async fn check(&mut self, db: &mut PgConnection) -> WorkResult {
        match self.task.input_mode {
            InputMode::Reference => self.check_reference(db).await,
            InputMode::File => self.check_file().await,
            _ => Ok(()),
        }
    }

    async fn check_file(&mut self) -> WorkResult {
        let (store, key) = (&self.engine.store, self.task.source_key.as_deref().unwrap_or_default());
        if !store.is_local() && self.compared.is_some_and(|at| at.elapsed() < REMOTE_STAMP_LIFE) {
            return Ok(());
        }
        self.compared = Some(Instant::now());
        let stamp = store.stamp(key).await?.ok_or_else(|| WorkError::fault(failure::file_missing()))?;
        if self.stamp.as_ref() == Some(&stamp) {
            return Ok(());
        }
        let sha256 = store.sha256(key).await?.ok_or_else(|| WorkError::fault(failure::file_missing()))?;
        self.accept(stamp, &sha256, failure::file_changed()).await
    }

    async fn check_reference(&mut self, db: &mut PgConnection) -> WorkResult {
        let Some(processor) = self.code.as_processor() else { return Ok(()) };
        let reference = self.task.source_key.as_deref().unwrap_or_default();
        let stamp = processor.stamp(db, reference).await.map_err(unverifiable)?;
        if self.stamp.as_ref() == Some(&stamp) {
            return Ok(());
        }
        let fingerprint = processor.fingerprint(db, reference).await.map_err(unverifiable)?;
        self.accept(stamp, &fingerprint, failure::input_changed()).await
    }

    async fn accept(&mut self, stamp: String, fingerprint: &str, changed: Diagnostic) -> WorkResult {
        if !self.task.input_fingerprint.as_ref().is_some_and(|stored| stored.eq_ignore_ascii_case(fingerprint)) {
            return Err(WorkError::fault(changed));
        }
        if self.task.input_stamp.as_ref() != Some(&stamp) {
            self.engine.ledger.set_stamp(&self.attempt, &stamp).await?;
        }
        self.stamp = Some(stamp);
        Ok(())
    }
}

fn unverifiable(error: waybill_api::Error) -> WorkError {
    let mut failure = classify(error);
    match failure.reaction {
        Reaction::Retry => return WorkError::Outage(message!(waiting_for_input)),
        Reaction::Unexpected => (failure.reaction, failure.message) = (Reaction::Abort, message!(input_unreadable)),
        _ => {}
    }
    failure.into()
}
