//! Makes and opens the types whose insides business code does not see.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use compact_str::CompactString;
use futures::FutureExt;
use futures::future::BoxFuture;
use futures::stream::BoxStream;
use http::Extensions;
use serde_json::{Map, Value};
use sqlx::PgPool;
use waybill_messages::{Diagnostic, Message};

use super::{Closing, Failure, Findings, Listeners, Meter, OutputFile, RawItem, Reaction, Receipt, Repertoire, Traits};
use crate::source::Inner;
use crate::{
    Batch, Context, Detail, Done, Error, Item, Items, Kind, Language, Options, Params, Report, Result, Run, Scope,
    Source, Summary, Task, TaskId,
};

pub fn failure(error: Error) -> Failure {
    *error.0
}

/// The error that business code has passed on with `?`.
pub fn cause(error: &Error) -> Option<&anyhow::Error> {
    error.0.cause.as_ref()
}

pub fn data(error: &Error) -> Option<&Value> {
    error.0.data.as_ref()
}

pub fn notice(error: &Error) -> Option<&Diagnostic> {
    error.0.notice.as_ref()
}

pub fn outage(reason: Message) -> Error {
    Error::new(Reaction::Outage, reason)
}

/// An error with a code and a translation, for the case that it fails the task.
pub fn told(reaction: Reaction, notice: Diagnostic) -> Error {
    let mut error = Error::new(reaction, notice.sentence());
    error.0.notice = Some(notice);
    error
}

/// Marks an error as a transform's, which executions count apart from a write's.
pub fn in_transform(mut error: Error) -> Error {
    error.0.in_transform = true;
    error
}

pub fn source(facts: Facts, db: PgPool, input: impl Input + 'static) -> Source {
    Source(Arc::new(Inner { facts, db, input: Box::new(input), plan: Default::default() }), None)
}

pub fn facts(source: &Source) -> &Facts {
    &source.0.facts
}

/// The source that business code gets beside this item.
pub fn with_item(source: &Source, no: i64, key: &str) -> Source {
    Source(source.0.clone(), Some((no, key.into())))
}

/// The `application_name` of the transactions in which a task reads, by which the engine sees what they wait for.
pub fn reader_label(task: TaskId) -> String {
    format!("waybill:{task}:read")
}

pub fn traits(kind: &Kind) -> &Traits {
    &kind.traits
}

pub fn traits_mut(kind: &mut Kind) -> &mut Traits {
    &mut kind.traits
}

/// [`Item::pass`] for a key that is no `String`, and so may need no allocation.
#[inline]
pub fn passed<T>(no: i64, key: CompactString, data: T) -> Item<T> {
    Item { raw: RawItem::new(no, key, None), data: Some(data) }
}

#[inline]
pub fn raw<T>(item: &mut Item<T>) -> &mut RawItem {
    &mut item.raw
}

/// Gives an item that has failed its data, for listeners and for a retry.
pub fn with_data<T>(item: Item<T>, data: Option<T>) -> Item<T> {
    Item { data, ..item }
}

pub fn findings<T>(items: &mut Items<T>) -> &mut Findings {
    &mut items.sink.findings
}

/// Sets [`Parcel::bytes_read`](super::Parcel::bytes_read).
pub fn note_read<T>(items: &mut Items<T>, bytes: u64) {
    items.sink.bytes_read = bytes;
}

/// Adds a warning with a code of its own.
pub fn tell<T>(items: &mut Items<T>, warning: Diagnostic) {
    items.sink.warn(warning);
}

#[inline]
pub fn receipt(done: &mut Done) -> &mut Receipt {
    &mut done.receipt
}

/// [`Done::failed`], with the message and the problems of a rejection.
pub fn rejected(error: &Error, language: Language) -> Done {
    let receipt = Receipt { rejection: Some(Box::new(error.0.rejection(language))), ..Receipt::default() };
    Done { receipt, ..Done::filtered() }
}

/// Gives the task a `result`, which is shown in place of its counts.
pub fn set_result(summary: &mut Summary, result: Value) {
    summary.result = Some(result);
}

pub fn batch(
    source: Source,
    context: Map<String, Value>,
    stopping: Arc<AtomicBool>,
    listeners: Listeners,
    may_end_early: bool,
) -> Batch {
    Batch {
        source,
        context: Context { values: context, changed: false },
        stopping,
        listeners,
        may_end_early,
        takes_savepoints: true,
        has_shared_ranks: false,
    }
}

/// Asks a built-in kind to set no savepoint. If the batch fails, the engine takes back the whole transaction.
pub fn spare_savepoints(batch: &mut Batch) {
    batch.takes_savepoints = false;
}

pub fn takes_savepoints(batch: &Batch) -> bool {
    batch.takes_savepoints
}

/// Whether the task or its worker is about to stop.
pub fn is_stopping(batch: &Batch) -> bool {
    batch.is_stopping()
}

/// Whether some of the items share a rank, and so must be written together.
pub fn has_shared_ranks(batch: &Batch) -> bool {
    batch.has_shared_ranks
}

/// The context's values, if any was set.
pub fn changed(context: &Context) -> Option<&Map<String, Value>> {
    context.changed.then_some(&context.values)
}

pub fn run(source: Source, context: Map<String, Value>, meter: Arc<Meter>, path: PathBuf) -> Run {
    let (context, output) = (Context { values: context, changed: false }, OutputFile { path, name: None });
    Run { source, context, meter, output, exit_status: None }
}

pub fn run_closing(run: &Run) -> Closing {
    Closing { file_name: run.output.name.clone(), exit_status: run.exit_status.clone(), result: None }
}

pub fn summary(source: Source, task: Task, context: Map<String, Value>, path: PathBuf) -> Summary {
    let (context, output) = (Context { values: context, changed: false }, OutputFile { path, name: None });
    Summary { source, task, context, output, exit_status: None, result: None }
}

pub fn summary_closing(summary: Summary) -> Closing {
    Closing { file_name: summary.output.name, exit_status: summary.exit_status, result: summary.result }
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

/// What a source tells.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    pub repertoire: Repertoire,
    pub task_id: TaskId,
    /// For a retry: the first task of its chain.
    pub origin_id: Option<TaskId>,
    /// The id that the ledger had when that first task was created.
    pub ledger_id: String,
    pub kind: String,
    pub name: String,
    pub owner: String,
    pub scope: Scope,
    pub params: Params,
    /// The names of the parameters that the kind declares for its own ends.
    pub own_params: Vec<String>,
    pub options: Options,
    pub template: Value,
    pub reference: Option<String>,
    pub plan: Option<String>,
    /// Whether it has been held, paused or restarted, so that what its precheck saw may be old.
    pub has_waited: bool,
    /// What other crates tell the built-in kinds.
    pub extensions: Extensions,
}

/// Where a source gets its file.
pub trait Input: Send + Sync {
    fn file(&self) -> BoxFuture<'_, Result<&Path>> {
        async { Err(Error::abort(message!(input_not_a_file))) }.boxed()
    }
}

impl<T: Input> Input for Arc<T> {
    fn file(&self) -> BoxFuture<'_, Result<&Path>> {
        (**self).file()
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
