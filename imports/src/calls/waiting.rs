//! Asks a hook about many rows, in several calls at once, and waits its troubles out.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use tokio::time::{Instant, sleep};
use waybill_api::{Result, Source, engine};
use waybill_messages::Message;

use super::{Answer, Endpoint, SentRow, Trouble};

const FIRST_WAIT: Duration = Duration::from_millis(200);
const LONGEST_WAIT: Duration = Duration::from_secs(10);
/// A precheck that has no answer to lose gives its worker back after this time.
const PATIENCE: Duration = Duration::from_secs(3);

/// Shows a task's owner how its precheck stands. The engine puts one among the source's extensions.
pub trait TaskProgress: Send + Sync {
    fn show_rows(&self, rows: i64) -> BoxFuture<'_, ()>;

    /// It is shown until the task next makes progress.
    fn show_waiting(&self, reason: Message) -> BoxFuture<'_, ()>;
}

/// One precheck's calls.
pub struct Asking<'a> {
    hook: &'a Endpoint,
    source: &'a Source,
    /// `None` for a check, which has no task.
    progress: Option<&'a dyn TaskProgress>,
    began: Instant,
    has_answers: AtomicBool,
}

impl<'a> Asking<'a> {
    pub fn new(hook: &'a Endpoint, source: &'a Source) -> Self {
        let progress = engine::facts(source).extensions.get::<Arc<dyn TaskProgress>>().map(|progress| &**progress);
        Self { hook, source, progress, began: Instant::now(), has_answers: AtomicBool::new(false) }
    }

    /// An answer for each row, in their order.
    pub async fn ask(&self, rows: &[SentRow]) -> Result<Vec<Answer>> {
        let mut rest = rows;
        let next_call = move || {
            let batch = self.hook.first_batch(rest);
            rest = &rest[batch.len()..];
            (!batch.is_empty()).then(|| self.insist(batch).boxed())
        };
        stream::iter(std::iter::from_fn(next_call)).buffered(self.hook.concurrency).try_concat().await
    }

    /// For a precheck that has no verdicts to show yet.
    pub async fn show_rows(&self, rows: i64) {
        if let Some(progress) = self.progress {
            progress.show_rows(rows).await;
        }
    }

    async fn insist(&self, rows: &[SentRow]) -> Result<Vec<Answer>> {
        let (mut answers, mut backoff) = (Vec::with_capacity(rows.len()), FIRST_WAIT);
        while answers.len() < rows.len() {
            let batch = self.hook.first_batch(&rows[answers.len()..]);
            let (cause, asked) = match self.hook.call(self.source, batch).await {
                Ok(more) => {
                    self.has_answers.store(true, Ordering::Relaxed);
                    answers.extend(more);
                    continue;
                }
                Err(Trouble::Passing(cause, asked)) => (cause, asked),
                Err(lasting) => return Err(self.hook.error(lasting)),
            };
            let (wait, has_answers) = (asked.unwrap_or(backoff), self.has_answers.load(Ordering::Relaxed));
            let is_overdue = self.began.elapsed().saturating_add(wait) > PATIENCE;
            match self.progress {
                Some(_) if is_overdue && !has_answers => return Err(self.hook.error(Trouble::Passing(cause, asked))),
                Some(progress) => progress.show_waiting(self.hook.role.awaited(cause)).await,
                // Fewer rows may be in time.
                None if self.hook.first_batch(batch).len() < batch.len() => {
                    tracing::warn!("{}", self.hook.role.awaited(cause).english());
                    continue;
                }
                None if is_overdue && (!has_answers || wait >= LONGEST_WAIT) => {
                    return Err(self.hook.role.failure(cause));
                }
                None => {}
            }
            sleep(wait).await;
            backoff = LONGEST_WAIT.min(2 * backoff);
        }
        Ok(answers)
    }
}
