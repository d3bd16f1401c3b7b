//! The servers, the kinds and the limits of one process.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use async_recursion::async_recursion as boxed;
use waybill_api::{Event, InputMode, Task};
use waybill_imports::calls::SignedUrl;
use waybill_ledger::{Admission, Ending, Error as LedgerError, ExecutionId, Ledger, NewTask, Pools, Record, Store};

use super::file_cache::FileCache;
use super::metrics::Metrics;
use crate::error::{Result, ServiceError};
use crate::feed::Feed;
use crate::registry::Registry;
use crate::temporal::Temporal;

pub struct Engine {
    pub ledger: Ledger,
    pub store: Store,
    pub registry: Registry,
    pub temporal: Temporal,
    pub policy: Policy,
    pub pools: Pools,
    pub pacing: Pacing,
    pub(crate) metrics: Metrics,
    pub(crate) file_cache: FileCache,
}

/// The operator's limits.
#[derive(Clone)]
pub struct Policy {
    /// Unfinished tasks of one owner.
    pub task_limit: u32,
    /// Activities that a worker runs at once for each processor.
    pub slots: u32,
    /// Workers lost in a row, with no progress between, at which a task fails.
    pub lost_workers: u32,
    pub confirm_within: Duration,
    pub keep_inputs: Duration,
    pub keep_results: Duration,
    /// How often retention runs.
    pub sweep_every: Duration,
    pub webhook: Option<SignedUrl>,
    /// `object_store`'s keys, for the store and for inputs that are named by URL.
    pub store_settings: Vec<(String, String)>,
}

impl Default for Policy {
    fn default() -> Self {
        const DAY: Duration = Duration::from_secs(24 * 3600);
        Self {
            task_limit: 20,
            slots: 8,
            lost_workers: 5,
            confirm_within: 7 * DAY,
            keep_inputs: 7 * DAY,
            keep_results: 30 * DAY,
            sweep_every: Duration::from_secs(3600),
            webhook: None,
            store_settings: Vec::new(),
        }
    }
}

/// Whether the waits that a kind's policies ask for really pass. A trial only adds them up.
#[derive(Default)]
pub struct Pacing {
    skipped: Option<Mutex<Duration>>,
}

impl Pacing {
    pub fn skipping() -> Self {
        Self { skipped: Some(Mutex::default()) }
    }

    /// The time that this wait really takes.
    pub(crate) fn of(&self, wait: Duration) -> Duration {
        let Some(skipped) = &self.skipped else { return wait };
        let mut skipped = skipped.lock().unwrap_or_else(PoisonError::into_inner);
        *skipped = skipped.saturating_add(wait);
        Duration::ZERO
    }

    pub fn skipped(&self) -> Duration {
        self.skipped.as_ref().map_or(Duration::ZERO, |skipped| *skipped.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl Engine {
    pub fn new(
        ledger: Ledger,
        store: Store,
        registry: Registry,
        temporal: Temporal,
        policy: Policy,
        pools: Pools,
    ) -> Self {
        Self {
            ledger,
            store,
            registry,
            temporal,
            policy,
            pools,
            pacing: Pacing::default(),
            metrics: Metrics::default(),
            file_cache: FileCache::default(),
        }
    }

    /// The metrics in the OpenMetrics text format.
    pub async fn metrics(&self) -> String {
        let (backlog, mut feeds) = (self.ledger.backlog().await.ok(), Vec::new());
        for feed in self.registry.feeds().filter(|_| backlog.is_some()) {
            feeds.extend(self.feed_status(feed).await);
        }
        self.metrics.render(backlog, &feeds)
    }

    /// The queue of workflows, and of the activities that need only the ledger.
    pub(crate) fn task_queue(&self) -> String {
        format!("{}.tasks", self.ledger.prefix())
    }

    /// The queue of the firings of jobs and feeds, which only lasting workers poll.
    pub(crate) fn schedule_queue(&self) -> String {
        format!("{}.schedules", self.ledger.prefix())
    }

    pub(crate) fn processor_queue(&self, processor: &str) -> String {
        format!("{}.processor.{processor}", self.ledger.prefix())
    }

    /// Commits the task's row, whose workflow the caller starts. A file that does not become its input is deleted.
    #[boxed]
    pub(crate) async fn commit(&self, new: &NewTask) -> Result<(Record, Admission)> {
        let insert = async {
            let mut tx = self.ledger.begin().await?;
            let admitted = self.ledger.create(&mut tx, new, self.policy.task_limit, true).await?;
            Ok::<_, ServiceError>((tx, admitted))
        };
        let inserted = insert.await;
        let is_unused = !matches!(inserted, Ok((_, (_, Admission::Created))));
        let committed = match inserted {
            // If the commit's result is unknown the file stays, and retention removes it unless a task has it.
            Ok((tx, admitted)) => tx.commit().await.map(|()| admitted).map_err(ServiceError::from),
            Err(error) => Err(error),
        };
        if let Some(key) = new.source_key.as_ref().filter(|_| is_unused && new.input_mode == InputMode::File)
            && let Err(error) = self.store.delete(key).await
        {
            tracing::warn!("an unused upload stays until retention removes it: {error}");
        }
        committed
    }

    /// Starts the workflow of a committed task. If that fails, a reconciler does it.
    pub(crate) async fn launch(&self, task: &Record) {
        if task.deployment == self.ledger.deployment()
            && self.temporal.namespace().is_some()
            && let Err(error) = self.temporal.start_workflow(task, self.task_queue()).await
        {
            tracing::warn!(task = task.id, "{error}; a worker will start the task once it is");
        }
    }

    pub(crate) fn feed_schedule(&self, feed: &str) -> String {
        format!("{}.feed.{feed}", self.ledger.prefix())
    }

    /// Has a worker look at the feed now. If that fails, its next look comes in its time.
    pub async fn prompt_look(&self, feed: &Feed) {
        if let Err(error) = self.temporal.trigger(&self.feed_schedule(&feed.name)).await {
            tracing::debug!(feed = feed.name, "{error}");
        }
    }

    pub(crate) async fn wake(&self, task: &Task) {
        if let Err(error) = self.temporal.wake(&task.workflow_id).await {
            tracing::debug!(task = task.id, "{error}; a worker will pass the change on");
        }
    }

    /// Ends the execution, and tells those who listen. Returns the task if this call ended it.
    #[boxed]
    pub(crate) async fn finish<'a>(
        &'a self,
        id: ExecutionId,
        ending: Ending<'a>,
    ) -> Result<Option<Record>, LedgerError> {
        let ended = self.ledger.end(id, ending).await?;
        if let Some(task) = &ended {
            let (status, succeeded, failed) = (task.status.as_str(), task.succeeded, task.failed);
            tracing::info!(task = task.id, kind = task.kind, status, succeeded, failed, "ended");
            self.metrics.task_ended(&task.kind, status);
            self.registry.listeners.emit(&if task.is_job { Event::JobEnded(task) } else { Event::TaskEnded(task) });
        }
        Ok(ended)
    }
}
