//! Stands between the engine and business code in a trial: it acts as crashes would, and notes the errors.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures::FutureExt;
use futures::future::BoxFuture;
use serde_json::Value;
use sqlx::PgConnection;
use waybill_api::engine::{self, AnyHandler, AnyProcessor, Findings, Implementation, Sink, Spooled};
use waybill_api::{Batch, Done, Error, Owner, Report, Result, Run, Source, Summary, TaskId};

use super::TriedError;

/// What all kinds of one trial share.
#[derive(Default)]
pub(super) struct Log {
    pub every: Option<usize>,
    pub interruptions: usize,
    pub errors: Vec<TriedError>,
    /// The tasks whose precheck or handler has been interrupted.
    repeated: HashSet<TaskId>,
    /// Items met for the first time since the last interruption, and each task's last.
    items: usize,
    last_items: HashMap<TaskId, i64>,
}

#[derive(Clone, Default)]
pub(super) struct SharedLog(Arc<Mutex<Log>>);

struct Interrupter<T: ?Sized> {
    inner: Arc<T>,
    log: SharedLog,
}

type Call<'a, T> = BoxFuture<'a, Result<T>>;

impl SharedLog {
    pub fn get(&self) -> MutexGuard<'_, Log> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn wrap(&self, code: &Implementation) -> Implementation {
        let (kind, log) = (code.kind.clone(), self.clone());
        match (code.as_processor().cloned(), code.as_handler().cloned()) {
            (Some(inner), _) => Implementation::erased(kind, Arc::new(Interrupter { inner, log })),
            (_, Some(inner)) => Implementation::erased_handler(kind, Arc::new(Interrupter { inner, log })),
            _ => code.clone(),
        }
    }

    /// Notes the error of a call, and lets `then` interrupt one that went well.
    fn watch<'a, T: 'a>(&'a self, call: Call<'a, T>, then: impl FnOnce(&mut Log) -> bool + Send + 'a) -> Call<'a, T> {
        let judge = move |result: Result<T>| match result {
            Ok(_) if then(&mut self.get()) => Err(engine::outage("interrupted by the trial".into())),
            result => result.inspect_err(|error: &Error| self.get().errors.push(error.into())),
        };
        call.map(judge).boxed()
    }
}

impl Log {
    fn repeats(&mut self, task: TaskId) -> bool {
        self.every.is_some() && self.repeated.insert(task)
    }

    fn interrupts(&mut self, task: TaskId, items: &[Spooled<'_>]) -> bool {
        let last = self.last_items.entry(task).or_default();
        self.items += items.iter().filter(|item| item.no > *last).count();
        *last = items.iter().fold(*last, |last, item| last.max(item.no));
        let is_due = self.every.is_some_and(|every| self.items >= every);
        if is_due {
            (self.items, self.interruptions) = (0, self.interruptions + 1);
        }
        is_due
    }
}

impl AnyHandler for Interrupter<dyn AnyHandler> {
    fn run<'a>(&'a self, run: &'a mut Run) -> Call<'a, Value> {
        let task = run.source().task_id();
        self.log.watch(self.inner.run(run), move |log| {
            let repeats = log.repeats(task);
            log.interruptions += usize::from(repeats);
            repeats
        })
    }

    fn authorize<'a>(&'a self, owner: &'a Owner) -> Call<'a, ()> {
        self.inner.authorize(owner)
    }

    fn validate<'a>(&'a self, source: &'a Source) -> Call<'a, ()> {
        self.inner.validate(source)
    }
}

impl AnyProcessor for Interrupter<dyn AnyProcessor> {
    fn precheck<'a>(&'a self, source: &'a Source, sink: Sink) -> Call<'a, Findings> {
        self.log.watch(self.inner.precheck(source, sink), |log| log.repeats(source.task_id()))
    }

    fn process<'a>(
        &'a self,
        tx: &'a mut PgConnection,
        items: &'a [Spooled<'a>],
        batch: &'a mut Batch,
    ) -> Call<'a, Vec<Done>> {
        let task = batch.source().task_id();
        self.log.watch(self.inner.process(tx, items, batch), move |log| log.interrupts(task, items))
    }

    fn summarize<'a>(&'a self, summary: &'a mut Summary) -> Call<'a, ()> {
        self.log.watch(self.inner.summarize(summary), |_| false)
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
}
