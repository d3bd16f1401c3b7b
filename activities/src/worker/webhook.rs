//! Tells the configured URL of each ending and each alert, at least once.

use std::time::Duration;

use futures::future::join_all;
use serde_json::json;
use waybill_imports::calls::SignedUrl;
use waybill_ledger::{Announcement, Error as LedgerError, News};

use super::Worker;
use crate::engine::Engine;

const TIMEOUT: Duration = Duration::from_secs(10);
const POLL_EVERY: Duration = Duration::from_millis(500);
/// With waits that double from a second up to an hour, these last about three days.
const ATTEMPTS: i32 = 84;

pub(super) async fn run(engine: &Engine) {
    while engine.policy.webhook.is_some() {
        deliver_due(engine).await;
        tokio::time::sleep(POLL_EVERY).await;
    }
}

impl Worker {
    /// For a command that is about to end: tries once to tell the webhook what is due.
    pub async fn announce(&self) {
        deliver_due(&self.engine).await;
    }
}

async fn deliver_due(engine: &Engine) {
    let Some(webhook) = &engine.policy.webhook else { return };
    loop {
        let due = engine.ledger.claim_announcements().await.unwrap_or_default();
        // An announcement whose outcome cannot be recorded comes due again.
        let outcomes = join_all(due.iter().map(|announcement| deliver(engine, webhook, announcement))).await;
        if !outcomes.iter().any(|outcome| matches!(outcome, Ok(true))) {
            return;
        }
    }
}

/// Returns whether it was heard.
async fn deliver(engine: &Engine, webhook: &SignedUrl, due: &Announcement) -> Result<bool, LedgerError> {
    let Announcement { id, news, attempt } = due;
    let (task, body) = match news {
        News::Ending(task) => {
            let id = format!("{}.{}.{}", engine.ledger.id(), task.id, task.execution);
            (
                Some(task.id),
                json!({ "id": id, "type": if task.is_job { "job.ended" } else { "task.ended" }, "task": task })
                    .to_string(),
            )
        }
        News::Alert(alert) => (None, alert.to_string()),
    };
    let problem = match async { webhook.post(body.into())?.timeout(TIMEOUT).send().await }.await {
        Ok(response) if response.status().is_success() => {
            return engine.ledger.drop_announcement(*id).await.map(|()| true);
        }
        Ok(response) => response.status().to_string(),
        Err(error) => error.without_url().to_string(),
    };
    if *attempt >= ATTEMPTS {
        tracing::error!(task, "the webhook failed for the last time: {problem}");
        return engine.ledger.drop_announcement(*id).await.map(|()| false);
    }
    tracing::warn!(task, attempt, "the webhook failed: {problem}");
    engine.ledger.postpone_announcement(*id, (1 << (attempt - 1).clamp(0, 12)).min(3600)).await.map(|()| false)
}
