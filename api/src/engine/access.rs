//! Makes and opens the types whose insides business code does not see.

use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use futures::stream::BoxStream;
use serde_json::{Map, Value};
use sqlx::PgPool;

use super::{Bilingual, Closing, Facts, Failure, Input, Listeners, Meter, OutputFile, Reaction, Repertoire};
use crate::source::Inner;
use crate::{Batch, Context, Detail, Error, Report, Result, Run, Source, Summary, Task, TaskId};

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

pub fn notice(error: &Error) -> Option<&Bilingual> {
    error.0.notice.as_ref()
}

pub fn outage(message: impl Into<String>) -> Error {
    Error::new(Reaction::Outage, message.into())
}

/// An error with a code and a translation, for the case that it fails the task.
pub fn told(reaction: Reaction, notice: Bilingual) -> Error {
    let mut error = Error::new(reaction, notice.get(None).to_string());
    error.0.notice = Some(notice);
    error
}

/// Marks an error as a transform's, which executions count apart from a write's.
pub fn in_transform(mut error: Error) -> Error {
    error.0.in_transform = true;
    error
}

pub fn source(facts: Facts, db: PgPool, input: impl Input + 'static) -> Source {
    let (plan, target, offers_undo, warnings) = (OnceLock::new(), OnceLock::new(), false.into(), Mutex::default());
    Source(Arc::new(Inner { facts, db, input: Box::new(input), plan, target, offers_undo, warnings }), None)
}

/// The source that business code gets beside this item.
pub fn with_item(source: &Source, no: i64, key: &str) -> Source {
    Source(source.0.clone(), Some((no, key.into())))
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

pub fn offers_undo(source: &Source) -> bool {
    source.0.offers_undo.load(std::sync::atomic::Ordering::Relaxed)
}

pub fn batch(
    source: Source,
    context: Map<String, Value>,
    stopping: Arc<AtomicBool>,
    listeners: Listeners,
    may_end_early: bool,
) -> Batch {
    Batch { source, context: Context { values: context, changed: false }, stopping, listeners, may_end_early }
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
