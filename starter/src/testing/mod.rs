//! Runs a processor, a handler or a job on a sample, through the real engine and a real PostgreSQL, with no Temporal.
//!
//! ```no_run
//! # async fn test(db: waybill::PgPool, contacts: impl waybill::Processor) -> Result<(), waybill::ServiceError> {
//! let trial = waybill::testing::Trial::new(&db, contacts).file("contacts.csv", "email\na@example.com\n");
//! let tried = trial.interrupt_every(2).run().await?;
//! assert_eq!((tried.task.succeeded, tried.task.failed), (1, 0));
//! # Ok(())
//! # }
//! ```

mod interrupter;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures::TryStreamExt;
use sqlx::PgPool;
use url::Url;
use waybill_activities::{Created, Engine, Pacing, Policy, Request, Service, Temporal, Upload, Worker};
use waybill_api::{Detail, Error, Handler, InputMode, Owner, Processor, Reaction, Task};
use waybill_ledger::{Ledger, Pools, Store};

use self::interrupter::SharedLog;
use crate::config::Config;
use crate::{Served, ServiceError, Submission, Waybill};

/// One run of a task or a job. It creates the ledger in the database if there is none, so give it a scratch database.
///
/// It does not really wait for a back-off, a breaker, a rate or [`Error::retry_after`]. An item's timeout does pass.
#[must_use]
pub struct Trial {
    db: PgPool,
    app: Waybill,
    is_job: bool,
    config: Option<PathBuf>,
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
    /// The task or the job, with its status and counts.
    pub task: Task,
    /// The last word on each item, in order.
    pub details: Vec<Detail>,
    /// Its result file, if it has one: its own output, or else its failed rows. Its name is the task's `result_name`.
    pub file: Option<Vec<u8>>,
    /// For a job: the steps that it ran, in order.
    pub steps: Vec<Tried>,
    /// How many batches were rolled back, and handlers run again, to interrupt the run.
    pub interruptions: usize,
    /// The waits that it passed over, in all.
    pub waited: Duration,
    /// The errors that its precheck, its batches, its summary or its handler returned, in order. A job has those of its steps.
    pub errors: Vec<TriedError>,
}

/// An [`Error`] that business code returned in a [`Trial`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TriedError {
    /// What it asked of the engine.
    pub reaction: Reaction,
    /// Its message, or the cause that no receipt shows.
    pub message: String,
    /// The wait that it asked for.
    pub wait: Option<Duration>,
}

impl From<&Error> for TriedError {
    fn from(error: &Error) -> Self {
        Self { reaction: error.reaction(), message: error.to_string(), wait: error.wait() }
    }
}

impl Trial {
    /// A run of a processor, with no input, for the owner `test`.
    pub fn new(db: &PgPool, processor: impl Processor) -> Self {
        Self::of(db, processor.kind().name, Waybill::new().processor(processor))
    }

    /// The same for a handler.
    pub fn handler(db: &PgPool, handler: impl Handler) -> Self {
        Self::of(db, handler.kind().name, Waybill::new().handler(handler))
    }

    /// The same for one of a program's jobs. A [`file`](Self::file) is then its `{upload}`.
    pub fn job(db: &PgPool, app: Waybill, name: impl Into<String>) -> Self {
        Self { is_job: true, ..Self::of(db, name.into(), app) }
    }

    fn of(db: &PgPool, name: String, app: Waybill) -> Self {
        Self {
            db: db.clone(),
            app,
            is_job: false,
            config: None,
            submission: Submission::new(name),
            owner: Owner::new("test"),
            input: InputMode::None,
            name: String::new(),
            content: Vec::new(),
            interrupt_every: None,
        }
    }

    /// Adds the kinds and jobs of this `waybill.toml`.
    pub fn config(mut self, path: impl Into<PathBuf>) -> Self {
        self.config = Some(path.into());
        self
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
    /// again. The precheck, and a handler, also run twice. This shows effects that repeat, and keys that do not.
    pub fn interrupt_every(mut self, items: usize) -> Self {
        self.interrupt_every = Some(items.max(1));
        self
    }

    /// Runs the task to its end, or to a hold.
    pub async fn run(self) -> Served<Tried> {
        let (log, folder) = (SharedLog::default(), tempfile::tempdir()?);
        log.get().every = self.interrupt_every;
        let config = self.config.as_deref().map(Config::read).transpose()?.unwrap_or_default();
        let registry = self.app.clone().map_code(|code| log.wrap(code)).registry(&config)?;
        let pools = Pools::new(&self.db.connect_options(), 4)?;
        waybill_ledger::migrate(&pools.ledger).await?;
        // No worker has this deployment, so none takes the task.
        let ledger = Ledger::open(&pools, "waybill-trial").await?;
        let url = Url::from_directory_path(folder.path())
            .map_err(|()| ServiceError::setup("the temporary folder has a relative path"))?;
        let store = Store::open(url.as_str(), &[], ledger.identity())?;
        let policy = Policy { task_limit: u32::MAX, ..Policy::default() };
        let mut engine = Engine::new(ledger, store, registry, Temporal::none(), policy, pools);
        engine.pacing = Pacing::skipping();
        let engine = Arc::new(engine);

        let task = self.create(&engine).await?.task;
        Worker::new(engine.clone()).drive(&task).await;
        let mut tried = Tried::read(&engine, &task).await?;
        for step in engine.ledger.steps(task.id).await? {
            tried.steps.push(Tried::read(&engine, &step).await?);
        }
        engine.pools.close().await;
        let log = std::mem::take(&mut *log.get());
        Ok(Tried { interruptions: log.interruptions, errors: log.errors, waited: engine.pacing.skipped(), ..tried })
    }

    async fn create(&self, engine: &Arc<Engine>) -> Served<Created> {
        let (service, upload) = (Service::new(engine.clone()), Upload::from_reader(&*self.content));
        let request = Request { submission: &self.submission, owner: &self.owner, input: self.input, name: &self.name };
        match self.input {
            _ if self.is_job => {
                let name = (self.input == InputMode::File).then_some(self.name.as_str());
                let mut draft = service.draft_job(&self.submission, &self.owner, name).await?;
                if name.is_some() {
                    draft.attach(&service.store_for(&draft, upload).await?);
                }
                service.create_job(draft).await
            }
            InputMode::File => service.create_from(service.draft(request).await?, upload).await,
            InputMode::Reference => {
                let mut tx = engine.ledger.begin().await?;
                let created = service.create_reference(&mut tx, request, &self.name, None).await?;
                tx.commit().await?;
                Ok(created)
            }
            _ => service.create(service.draft(request).await?).await,
        }
    }
}

impl Tried {
    async fn read(engine: &Engine, task: &Task) -> Served<Self> {
        let record = engine.ledger.record(task.id).await?;
        let details = engine.ledger.verdicts(&record, true).try_collect().await?;
        let mut file = None;
        if let Some(key) = &record.result_key
            && let Some((_, bytes)) = engine.store.read(key).await?
        {
            file = Some(bytes.map_ok(Vec::from).try_concat().await?);
        }
        let (steps, errors) = (Vec::new(), Vec::new());
        Ok(Self { task: record.task, details, file, steps, interruptions: 0, waited: Duration::ZERO, errors })
    }
}
