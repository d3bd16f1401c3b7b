//! The servers, the kinds and the limits of one process.

use std::time::Duration;

use waybill_ledger::{Ledger, Pools, Store};

use super::file_cache::FileCache;
use super::metrics::Metrics;
use super::pacing::Pacing;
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
        self.metrics.render(self.ledger.backlog().await.ok())
    }

    /// The queue of workflows, and of the activities that need only the ledger.
    pub(crate) fn task_queue(&self) -> String {
        format!("{}.tasks", self.ledger.prefix())
    }

    /// The queue of jobs' firings, which only lasting workers poll.
    pub(crate) fn schedule_queue(&self) -> String {
        format!("{}.schedules", self.ledger.prefix())
    }

    pub(crate) fn processor_queue(&self, processor: &str) -> String {
        format!("{}.processor.{processor}", self.ledger.prefix())
    }
}

/// The operator's limits.
#[derive(Clone, Debug)]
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
    pub webhook: Option<Webhook>,
    /// `object_store`'s S3 keys, for the store and for inputs that are named by URL.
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

#[derive(Clone, Debug)]
pub struct Webhook {
    pub url: reqwest::Url,
    pub secret: String,
}
