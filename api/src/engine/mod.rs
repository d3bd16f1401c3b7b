//! The engine's side of these types. Not part of the public API: it may change in any release.

mod erased;
mod error_limit;
mod repertoire;
mod sink;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use futures::future::BoxFuture;
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt};
use serde_json::{Map, Value};
use sqlx::PgPool;

pub use self::erased::{AnyHandler, AnyProcessor, Spooled};
pub use self::error_limit::{CountedIn, judge_error_limit};
pub use self::repertoire::Repertoire;
pub use self::sink::{Findings, Parcel, RawItem, Sink};
use crate::source::Inner;
use crate::{
    Batch, Context, Detail, Error, Event, Listener, Options, Params, Problem, Report, Result, Run, Scope, Source,
    TaskId,
};

/// What the engine does about an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reaction {
    Reject,
    Retry,
    Abort,
    /// Something that the engine depends on is down. The message says what.
    Outage,
    Unexpected,
}

/// The inside of an [`Error`].
#[derive(Debug)]
pub struct Failure {
    pub reaction: Reaction,
    pub message: String,
    pub problems: Vec<Problem>,
    pub data: Option<Value>,
    pub cause: Option<anyhow::Error>,
    pub in_transform: bool,
}

pub fn failure(error: Error) -> Failure {
    *error.0
}

pub fn reaction(error: &Error) -> Reaction {
    error.0.reaction
}

pub fn outage(message: impl Into<String>) -> Error {
    Error::new(Reaction::Outage, message.into())
}

/// Marks an error as a transform's, which executions count apart from a write's.
pub fn in_transform(mut error: Error) -> Error {
    error.0.in_transform = true;
    error
}

/// What a [`Source`] tells.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    pub repertoire: Repertoire,
    pub task_id: TaskId,
    pub kind: String,
    pub name: String,
    pub owner: String,
    pub scope: Scope,
    pub params: Params,
    pub options: Options,
    pub template: Value,
    pub reference: Option<String>,
    pub plan: Option<String>,
    /// Whether callers over HTTP may use the kind. Known only while templates are checked.
    pub is_offered: bool,
}

/// What a processor kept with an item's receipt, to undo it.
#[derive(Clone, Debug)]
pub struct UndoRecord {
    pub item_no: i64,
    pub key: String,
    pub record: Vec<u8>,
}

/// Where a [`Source`] gets its data.
pub trait Input: Send + Sync {
    fn file(&self) -> BoxFuture<'_, Result<&Path>> {
        async { Err(Error::abort("this task's input is not a file")) }.boxed()
    }

    fn undo_records(&self) -> BoxStream<'static, Result<UndoRecord>> {
        futures::stream::once(async { Err(Error::abort("this task is not an undo")) }).boxed()
    }

    fn later_undo_records(&self) -> BoxStream<'static, Result<UndoRecord>> {
        futures::stream::empty().boxed()
    }
}

/// No input.
impl Input for () {}

/// A local file.
impl Input for PathBuf {
    fn file(&self) -> BoxFuture<'_, Result<&Path>> {
        async { Ok(self.as_path()) }.boxed()
    }
}

pub fn source(facts: Facts, db: PgPool, input: impl Input + 'static) -> Source {
    let (plan, target, warnings) = (OnceLock::new(), OnceLock::new(), Mutex::default());
    Source(Arc::new(Inner { facts, db, input: Box::new(input), plan, target, warnings }))
}

/// What `validate` has said with [`Source::warn`].
pub fn warnings(source: &Source) -> Vec<String> {
    source.0.warnings.lock().unwrap_or_else(PoisonError::into_inner).clone()
}

/// The `application_name` of the transactions in which a task reads, by which the engine sees what they wait for.
pub fn reader_label(task: TaskId) -> String {
    format!("waybill:{task}:read")
}

/// The characters that the source's database can store.
pub fn repertoire(source: &Source) -> Repertoire {
    source.0.facts.repertoire
}

pub fn target(source: &Source) -> Option<&str> {
    source.0.target.get().map(String::as_str)
}

pub fn batch(source: Source, context: Map<String, Value>, stopping: Arc<AtomicBool>, listeners: Listeners) -> Batch {
    Batch { source, context: Context { values: context, changed: false }, stopping, listeners }
}

/// The context's values, if any was set.
pub fn changed(context: &Context) -> Option<&Map<String, Value>> {
    context.changed.then_some(&context.values)
}

pub fn run(source: Source, context: Map<String, Value>, meter: Arc<Meter>, path: PathBuf) -> Run {
    Run { source, context: Context { values: context, changed: false }, meter, output: OutputFile { path, name: None } }
}

pub fn run_file(run: &Run) -> Option<&str> {
    run.output.name.as_deref()
}

pub fn report(
    verdicts: BoxStream<'static, Result<Detail>>,
    count: u64,
    all_items: bool,
    csv: bool,
    path: PathBuf,
) -> Report {
    Report { verdicts, count, all_items, csv, output: OutputFile { path, name: None } }
}

pub fn report_file(report: &Report) -> Option<&str> {
    report.output.name.as_deref()
}

pub(crate) struct OutputFile {
    path: PathBuf,
    name: Option<String>,
}

impl OutputFile {
    pub(crate) fn create(&mut self, name: String) -> PathBuf {
        self.name = Some(name);
        self.path.clone()
    }
}

/// A handler's progress.
#[derive(Debug, Default)]
pub struct Meter {
    done: AtomicI64,
    total: AtomicI64,
}

impl Meter {
    pub(crate) fn set(&self, done: u64, total: Option<u64>) {
        let signed = |count: u64| i64::try_from(count).unwrap_or(i64::MAX);
        self.done.store(signed(done), Ordering::Relaxed);
        self.total.store(total.map_or(0, signed), Ordering::Relaxed);
    }

    pub fn read(&self) -> (i64, Option<i64>) {
        (self.done.load(Ordering::Relaxed), Some(self.total.load(Ordering::Relaxed)).filter(|total| *total > 0))
    }
}

/// The registered listeners.
#[derive(Clone, Default)]
pub struct Listeners(Arc<Vec<Arc<dyn Listener>>>);

impl Listeners {
    pub fn add(&mut self, listener: impl Listener) {
        Arc::make_mut(&mut self.0).push(Arc::new(listener));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn emit(&self, event: &Event<'_>) {
        for listener in self.0.iter() {
            // The panic hook has already logged it.
            let _ = catch_unwind(AssertUnwindSafe(|| listener.on(event)));
        }
    }
}
