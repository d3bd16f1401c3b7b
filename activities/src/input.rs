//! A stored task's input: handing it to business code, and verifying that it has not changed.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use futures::future::BoxFuture;
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt, TryStreamExt};
use sqlx::PgConnection;
use tokio::sync::OnceCell;
use waybill_api::engine::{self, Facts, Input, Reaction, UndoRecord};
use waybill_api::{InputMode, Source};
use waybill_ledger::{Attempt, Error as LedgerError, Ledger, LocalFile, Record, Store};

use crate::stop::{Stop, Worked, classify};
use crate::{Code, Engine};

/// How long one comparison of a stamp serves on a remote store.
const REMOTE_STAMP_LIFE: Duration = Duration::from_millis(250);
const DOWNLOAD_LIFE: Duration = Duration::from_secs(30);
const FILE_MISSING: &str = "the task's file is missing from the store";
const FILE_CHANGED: &str = "the task's file has changed in the store since it was uploaded";

type Download = Arc<OnceCell<LocalFile>>;

/// Files fetched from the store, kept a little while so that each slice of a task does not fetch its own.
#[derive(Default)]
pub(crate) struct Downloads(Mutex<HashMap<String, (Download, Instant)>>);

impl Downloads {
    fn get(&self, key: &str) -> Download {
        let mut downloads = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        downloads.entry(key.to_owned()).or_insert_with(|| (Download::default(), Instant::now())).0.clone()
    }

    pub(crate) fn drop_unused(&self) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).retain(|_, (download, used)| {
            if Arc::strong_count(download) > 1 {
                *used = Instant::now();
            }
            used.elapsed() < DOWNLOAD_LIFE
        });
    }
}

struct StoredFile {
    store: Store,
    key: String,
    sha256: Option<String>,
    local: Download,
}

impl Input for StoredFile {
    fn file(&self) -> BoxFuture<'_, waybill_api::Result<&Path>> {
        let fetch = || async {
            let file = self.store.fetch(&self.key).await?.ok_or_else(|| Stop::fault(FILE_MISSING))?;
            if matches!(file, LocalFile::Copy(_)) && Some(file.sha256().await?) != self.sha256 {
                return Err(Stop::fault(FILE_CHANGED));
            }
            Ok(file)
        };
        async move { Ok(self.local.get_or_try_init(fetch).await?.path()) }.boxed()
    }
}

struct Receipts {
    ledger: Ledger,
    undone: Record,
}

impl Input for Receipts {
    fn undo_records(&self) -> BoxStream<'static, waybill_api::Result<UndoRecord>> {
        self.ledger.undo_records(self.undone.id).map_err(|error| Stop::from(error).into()).boxed()
    }

    fn later_undo_records(&self) -> BoxStream<'static, waybill_api::Result<UndoRecord>> {
        self.ledger.later_undo_records(&self.undone).map_err(|error| Stop::from(error).into()).boxed()
    }
}

impl Engine {
    /// The task as business code sees it.
    pub(crate) async fn source(&self, task: &Record) -> Worked<Source> {
        let key = task.source_key.clone().unwrap_or_default();
        let mut facts = Facts {
            repertoire: self.ledger.repertoire(),
            task_id: task.id,
            kind: task.kind.clone(),
            name: task.source_name.clone(),
            owner: task.created_by.clone(),
            scope: task.scope.clone(),
            params: task.params.clone(),
            options: task.options.clone(),
            template: task.template.clone(),
            reference: (task.input_mode == InputMode::Reference).then(|| key.clone()),
            // A precheck that runs again must find what the first one found.
            plan: task.total.and(task.plan.clone()),
            is_offered: false,
        };
        let db = self.pools.business.clone();
        Ok(match task.input_mode {
            InputMode::File => {
                let local = if self.store.is_local() { Download::default() } else { self.downloads.get(&key) };
                let sha256 = task.input_fingerprint.clone();
                engine::source(facts, db, StoredFile { store: self.store.clone(), key, sha256, local })
            }
            InputMode::Receipts => {
                let undone = match self.ledger.record(key.parse().unwrap_or_default()).await {
                    Ok(undone) if undone.input_deleted_at.is_none() || task.total.is_some() => undone,
                    Ok(_) | Err(LedgerError::NotFound(_)) => {
                        return Err(Stop::fault(format!("what task {key} kept for an undo has expired")));
                    }
                    Err(error) => return Err(error.into()),
                };
                facts.plan = facts.plan.or(undone.plan.clone());
                engine::source(facts, db, Receipts { ledger: self.ledger.clone(), undone })
            }
            _ => engine::source(facts, db, ()),
        })
    }
}

/// Compares the input with what the task was created from.
pub(crate) struct Verifier<'a> {
    engine: &'a Engine,
    task: &'a Record,
    code: &'a Code,
    attempt: Attempt,
    stamp: Option<String>,
    compared: Option<Instant>,
}

impl<'a> Verifier<'a> {
    pub(crate) fn new(engine: &'a Engine, task: &'a Record, code: &'a Code, attempt: Attempt) -> Self {
        Self { engine, task, code, attempt, stamp: task.input_stamp.clone(), compared: None }
    }

    /// Makes the next check hash the whole input.
    pub(crate) fn distrust(&mut self) {
        (self.stamp, self.compared) = (None, None);
    }

    /// Makes the next check ask even a remote store.
    pub(crate) fn expire(&mut self) {
        self.compared = None;
    }

    /// [`check`](Self::check), for a caller that holds no connection.
    pub(crate) async fn check_alone(&mut self) -> Worked {
        match self.task.input_mode {
            InputMode::Reference => self.check_reference(&mut *self.engine.pools.lane().await?).await,
            InputMode::File => self.check_file().await,
            _ => Ok(()),
        }
    }

    /// Compares the stamp, and hashes the whole input only if that has changed.
    pub(crate) async fn check(&mut self, db: &mut PgConnection) -> Worked {
        match self.task.input_mode {
            InputMode::Reference => self.check_reference(db).await,
            InputMode::File => self.check_file().await,
            _ => Ok(()),
        }
    }

    async fn check_file(&mut self) -> Worked {
        let (store, key) = (&self.engine.store, self.task.source_key.as_deref().unwrap_or_default());
        if !store.is_local() && self.compared.is_some_and(|at| at.elapsed() < REMOTE_STAMP_LIFE) {
            return Ok(());
        }
        self.compared = Some(Instant::now());
        let stamp = store.stamp(key).await?.ok_or_else(|| Stop::fault(FILE_MISSING))?;
        if self.stamp.as_ref() == Some(&stamp) {
            return Ok(());
        }
        let sha256 = store.sha256(key).await?.ok_or_else(|| Stop::fault(FILE_MISSING))?;
        self.accept(stamp, &sha256, FILE_CHANGED).await
    }

    async fn check_reference(&mut self, db: &mut PgConnection) -> Worked {
        let Some(processor) = self.code.as_processor() else { return Ok(()) };
        let reference = self.task.source_key.as_deref().unwrap_or_default();
        let stamp = processor.stamp(db, reference).await.map_err(unverifiable)?;
        if self.stamp.as_ref() == Some(&stamp) {
            return Ok(());
        }
        let fingerprint = processor.fingerprint(db, reference).await.map_err(unverifiable)?;
        self.accept(stamp, &fingerprint, "the task's input has changed since the task was created").await
    }

    async fn accept(&mut self, stamp: String, fingerprint: &str, changed: &str) -> Worked {
        if !self.task.input_fingerprint.as_ref().is_some_and(|stored| stored.eq_ignore_ascii_case(fingerprint)) {
            return Err(Stop::fault(changed));
        }
        if self.task.input_stamp.as_ref() != Some(&stamp) {
            self.engine.ledger.set_stamp(&self.attempt, &stamp).await?;
        }
        self.stamp = Some(stamp);
        Ok(())
    }
}

fn unverifiable(error: waybill_api::Error) -> Stop {
    let mut failure = classify(error);
    match failure.reaction {
        Reaction::Retry => return Stop::Outage("waiting for the task's input, which cannot be read now".into()),
        Reaction::Unexpected => failure.message = "the task's input is missing or cannot be read".into(),
        _ => {}
    }
    failure.into()
}
