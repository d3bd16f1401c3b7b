//! Tells the configured URL of each ending, at least once.

use std::time::Duration;

use futures::future::join_all;
use serde_json::json;
use waybill_imports::calls::SignedUrl;
use waybill_ledger::{Announcement, Error as LedgerError};

use crate::engine::Engine;

const TIMEOUT: Duration = Duration::from_secs(10);
const POLL_EVERY: Duration = Duration::from_millis(500);
/// With waits that double from a second up to an hour, these last about three days.
const ATTEMPTS: i32 = 84;

pub(super) async fn run(engine: &Engine) {
    let Some(webhook) = &engine.policy.webhook else { return };
    loop {
        let due = engine.ledger.claim_announcements().await.unwrap_or_default();
        // An announcement whose outcome cannot be recorded comes due again.
        join_all(due.iter().map(|announcement| deliver(engine, webhook, announcement))).await;
        if due.is_empty() {
            tokio::time::sleep(POLL_EVERY).await;
        }
    }
}

async fn deliver(engine: &Engine, webhook: &SignedUrl, due: &Announcement) -> Result<(), LedgerError> {
    let Announcement { task, attempt } = due;
    let id = format!("{}.{}.{}", engine.ledger.id(), task.id, task.execution);
    let body =
        json!({ "id": id, "type": if task.is_job { "job.ended" } else { "task.ended" }, "task": task }).to_string();
    let problem = match async { webhook.post(body.into())?.timeout(TIMEOUT).send().await }.await {
        Ok(response) if response.status().is_success() => return engine.ledger.drop_announcement(task).await,
        Ok(response) => response.status().to_string(),
        Err(error) => error.without_url().to_string(),
    };
    if *attempt >= ATTEMPTS {
        tracing::error!(task = task.id, "the webhook failed for the last time: {problem}");
        return engine.ledger.drop_announcement(task).await;
    }
    tracing::warn!(task = task.id, attempt, "the webhook failed: {problem}");
    engine.ledger.postpone_announcement(task, (1 << (attempt - 1).clamp(0, 12)).min(3600)).await
}
