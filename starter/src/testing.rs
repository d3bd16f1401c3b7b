//! Runs a processor on a sample, through the real engine and a real PostgreSQL, with no Temporal.
//!
//! ```no_run
//! # async fn test(db: waybill::PgPool, contacts: impl waybill::Processor) -> Result<(), waybill::ServiceError> {
//! let trial = waybill::testing::Trial::new(&db, contacts).file("contacts.csv", "email\na@example.com\n");
//! let tried = trial.interrupt_every(2).run().await?;
//! assert_eq!((tried.task.succeeded, tried.task.failed), (1, 0));
//! # Ok(())
//! # }
//! ```

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use futures::future::BoxFuture;
use futures::{FutureExt, TryStreamExt};
use sqlx::{PgConnection, PgPool};
use url::Url;
use waybill_activities::{Engine, Policy, Registry, Request, Service, Temporal, Upload, Worker};
use waybill_api::engine::view::FileView;
use waybill_api::engine::{self, AnyProcessor, Findings, Implementation, Sink, Spooled};
use waybill_api::{Batch, Detail, Done, InputMode, Kind, Owner, Processor, Report, Result, Source, Task};
use waybill_ledger::{Ledger, Pools, Store};

use crate::{Served, ServiceError, Submission};

/// One run of a processor. It creates the ledger in the database if there is none, so give it a scratch database.
#[must_use]
pub struct Trial {
    db: PgPool,
    kind: Kind,
    processor: Arc<dyn AnyProcessor>,
    submission: Submission,
    owner: Owner,
    input: InputMode,
    name: String,
    content: Vec<u8>,
    interrupt_every: Option<usize>,
}

/// How a [`Trial`] ended.
#[derive(Debug)]
#[non_exhaustive]
pub struct Tried {
    /// The task, with its status and counts.
    pub task: Task,
    /// The last word on each item, in order.
    pub details: Vec<Detail>,
    /// How many batches were rolled back to interrupt the run.
    pub interruptions: usize,
}

impl Trial {
    /// A run with no input, for the owner `test`.
    pub fn new(db: &PgPool, processor: impl Processor) -> Self {
        let kind = processor.kind();
        Self {
            db: db.clone(),
            submission: Submission::new(&kind.name),
            kind,
            processor: Arc::new(processor),
            owner: Owner::new("test"),
            input: InputMode::None,
            name: String::new(),
            content: Vec::new(),
            interrupt_every: None,
        }
    }

    /// The input is a file of this name and content.
    pub fn file(mut self, name: impl Into<String>, content: impl Into<Vec<u8>>) -> Self {
        (self.input, self.name, self.content) = (InputMode::File, name.into(), content.into());
        self
    }

    /// The input is this reference.
    pub fn reference(mut self, reference: impl Into<String>) -> Self {
        (self.input, self.name) = (InputMode::Reference, reference.into());
        self
    }

    /// Sets a parameter.
    pub fn param(mut self, name: impl Into<String>, value: impl Into<serde_json::Value>) -> Self {
        self.submission = self.submission.param(name, value);
        self
    }

    /// Sets the owner.
    pub fn owner(mut self, owner: Owner) -> Self {
        self.owner = owner;
        self
    }

    /// Acts as a crash would after every so many items: their batch is rolled back just before its commit, and comes
    /// again. The precheck also runs twice. This shows effects that repeat, and keys that do not.
    pub fn interrupt_every(mut self, items: usize) -> Self {
        self.interrupt_every = Some(items.max(1));
        self
    }

    /// Runs the task to its end, or to a hold.
    pub async fn run(self) -> Served<Tried> {
        let state = Mutex::new(Interruptions::default());
        let interrupter = Arc::new(Interrupter { inner: self.processor, every: self.interrupt_every, state });
        let mut registry = Registry::default();
        registry.add_implementation(Implementation::erased(self.kind, interrupter.clone()))?;
        let pools = Pools::new(&self.db.connect_options(), 4);
        waybill_ledger::migrate(&pools.ledger).await?;
        // No worker has this deployment, so none takes the task.
        let ledger = Ledger::open(&pools, "waybill-trial").await?;
        let folder = tempfile::tempdir()?;
        let url = Url::from_directory_path(folder.path())
            .map_err(|()| ServiceError::setup("the temporary folder has a relative path"))?;
        let store = Store::open(url.as_str(), &[], ledger.id())?;
        let policy = Policy { task_limit: u32::MAX, ..Policy::default() };
        let engine = Arc::new(Engine::new(ledger, store, registry, Temporal::none(), policy, pools));
        let service = Service::new(engine.clone());

        let request = Request { submission: &self.submission, owner: &self.owner, input: self.input, name: &self.name };
        let created = match self.input {
            InputMode::File => {
                service.create_from(service.draft(request).await?, Upload::from_reader(&*self.content)).await?
            }
            InputMode::Reference => {
                let mut tx = engine.ledger.begin().await?;
                let created = service.create_reference(&mut tx, request, &self.name, None).await?;
                tx.commit().await?;
                created
            }
            _ => service.create(service.draft(request).await?).await?,
        };
        Worker::new(engine.clone()).drive(&created.task).await;
        let record = engine.ledger.record(created.task.id).await?;
        let details = engine.ledger.verdicts(&record, true).try_collect().await?;
        engine.pools.close().await;
        let interruptions = interrupter.state().batches;
        Ok(Tried { task: record.task, details, interruptions })
    }
}

struct Interrupter {
    inner: Arc<dyn AnyProcessor>,
    every: Option<usize>,
    state: Mutex<Interruptions>,
}

#[derive(Default)]
struct Interruptions {
    precheck: bool,
    batches: usize,
    /// Items met for the first time since the last interruption, and the last of them.
    items: usize,
    last_item: i64,
}

type Call<'a, T> = BoxFuture<'a, Result<T>>;

impl Interrupter {
    fn state(&self) -> std::sync::MutexGuard<'_, Interruptions> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn after_batch(&self, items: &[Spooled]) -> Result<()> {
        let mut state = self.state();
        state.items += items.iter().filter(|item| item.no > state.last_item).count();
        state.last_item = items.iter().fold(state.last_item, |last, item| last.max(item.no));
        if self.every.is_none_or(|every| state.items < every) {
            return Ok(());
        }
        (state.items, state.batches) = (0, state.batches + 1);
        Err(interrupted())
    }
}

fn interrupted() -> waybill_api::Error {
    engine::outage("interrupted by the trial")
}

impl AnyProcessor for Interrupter {
    fn precheck<'a>(&'a self, source: &'a Source, sink: Sink) -> Call<'a, Findings> {
        let interrupt = |findings| {
            let is_first = !std::mem::replace(&mut self.state().precheck, true);
            if is_first && self.every.is_some() { Err(interrupted()) } else { Ok(findings) }
        };
        self.inner.precheck(source, sink).map(move |findings| findings.and_then(interrupt)).boxed()
    }

    fn process<'a>(
        &'a self,
        tx: &'a mut PgConnection,
        items: &'a [Spooled],
        batch: &'a mut Batch,
    ) -> Call<'a, Vec<Done>> {
        let interrupt = |results| self.after_batch(items).map(|()| results);
        self.inner.process(tx, items, batch).map(move |results| results.and_then(interrupt)).boxed()
    }

    fn authorize<'a>(&'a self, owner: &'a Owner) -> Call<'a, ()> {
        self.inner.authorize(owner)
    }

    fn validate<'a>(&'a self, source: &'a Source) -> Call<'a, ()> {
        self.inner.validate(source)
    }

    fn fingerprint<'a>(&'a self, db: &'a mut PgConnection, reference: &'a str) -> Call<'a, String> {
        self.inner.fingerprint(db, reference)
    }

    fn stamp<'a>(&'a self, db: &'a mut PgConnection, reference: &'a str) -> Call<'a, String> {
        self.inner.stamp(db, reference)
    }

    fn report<'a>(&'a self, source: &'a Source, report: &'a mut Report) -> Call<'a, ()> {
        self.inner.report(source, report)
    }

    fn blank<'a>(&'a self, source: &'a Source, path: &'a Path) -> Call<'a, ()> {
        self.inner.blank(source, path)
    }

    fn file_view(&self) -> Option<&dyn FileView> {
        self.inner.file_view()
    }
}
