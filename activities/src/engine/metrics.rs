//! Prometheus metrics. Counters are this process's; the gauges come from the ledger and cover the deployment.

use std::sync::atomic::AtomicU64;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use waybill_ledger::Backlog;

use crate::feed::FeedStatus;

type Labels = Vec<(&'static str, String)>;

#[derive(Default)]
pub(crate) struct Metrics {
    tasks: Family<Labels, Counter>,
    items: Family<Labels, Counter>,
    retries: Family<Labels, Counter>,
}

impl Metrics {
    pub(crate) fn task_ended(&self, kind: &str, status: &str) {
        self.tasks.get_or_create(&labels(kind, "status", status)).inc();
    }

    /// `result` is `read`, `succeeded` or `failed`.
    pub(crate) fn items(&self, kind: &str, result: &str, count: usize) {
        self.items.get_or_create(&labels(kind, "result", result)).inc_by(count as u64);
    }

    pub(crate) fn retry(&self, kind: &str, cause: &str) {
        self.retries.get_or_create(&labels(kind, "cause", cause)).inc();
    }

    /// The metrics in the OpenMetrics text format. `backlog` is `None` if the ledger did not answer.
    pub(crate) fn render(&self, backlog: Option<Vec<Backlog>>, feeds: &[FeedStatus]) -> String {
        let (unfinished, queue_age) =
            (Family::<Labels, Gauge>::default(), Family::<Labels, Gauge<f64, AtomicU64>>::default());
        let ledger_up: Gauge = Gauge::default();
        ledger_up.set(backlog.is_some().into());
        for row in backlog.unwrap_or_default() {
            unfinished.get_or_create(&labels(&row.kind, "status", &row.status)).set(row.tasks);
            if row.status == "queued" {
                queue_age.get_or_create(&vec![("kind", row.kind)]).set(row.oldest_seconds);
            }
        }
        let mut registry = Registry::with_prefix("waybill");
        registry.register("tasks_ended", "Executions that this process ended", self.tasks.clone());
        registry.register("items", "Items that this process read, wrote or failed", self.items.clone());
        registry.register("retries", "Work that this process had to try again", self.retries.clone());
        registry.register("tasks_unfinished", "Unfinished tasks of the deployment", unfinished);
        registry.register("queue_age_seconds", "How long the oldest queued task has waited", queue_age);
        registry.register("ledger_up", "Whether PostgreSQL answered this scrape", ledger_up);
        let mut of_feeds = |name: &str, help: &str, value: fn(&FeedStatus) -> i64| {
            let gauges = Family::<Labels, Gauge>::default();
            for feed in feeds {
                gauges.get_or_create(&vec![("feed", feed.name.clone())]).set(value(feed));
            }
            registry.register(name, help, gauges);
        };
        of_feeds("feed_late", "Whether an expected file has not come", |feed| feed.late_since.is_some().into());
        of_feeds("feed_stuck", "How many obstacles need a person", |feed| feed.obstacles.len() as i64);
        of_feeds("feed_waiting_files", "Files that wait for their turn", |feed| feed.waiting_count);
        of_feeds("feed_look_timestamp_seconds", "When the folder was last listed", |feed| {
            feed.looked_at.unwrap_or_default().timestamp()
        });
        let mut text = String::new();
        // Writing to a string cannot fail.
        let _ = prometheus_client::encoding::text::encode(&mut text, &registry);
        text
    }
}

fn labels(kind: &str, name: &'static str, value: &str) -> Labels {
    vec![("kind", kind.to_owned()), (name, value.to_owned())]
}
