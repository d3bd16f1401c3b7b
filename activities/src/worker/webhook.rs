//! Tells the configured URL of each ending, at least once.

use std::time::Duration;

use futures::future::join_all;
use hmac::{Hmac, KeyInit, Mac};
use reqwest::Client;
use reqwest::redirect::Policy;
use serde_json::json;
use sha2::Sha256;
use waybill_ledger::{Announcement, Error as LedgerError, choose_tls_provider};

use crate::engine::{Engine, Webhook};

/// Firewalls refuse a request that has none.
const USER_AGENT: &str = concat!("Waybill/", env!("CARGO_PKG_VERSION"));
const POLL_EVERY: Duration = Duration::from_millis(500);
/// With waits that double from a second up to an hour, these last about three days.
const ATTEMPTS: i32 = 84;

pub(super) async fn run(engine: &Engine) {
    let Some(webhook) = &engine.policy.webhook else { return };
    choose_tls_provider();
    let client = match Client::builder()
        .user_agent(USER_AGENT)
        .redirect(Policy::none())
        .timeout(Duration::from_secs(10))
        .build()
    {
        Ok(client) => client,
        Err(error) => return tracing::error!("the webhook cannot be called: {error}"),
    };
    loop {
        let due = engine.ledger.claim_announcements().await.unwrap_or_default();
        // An announcement whose outcome cannot be recorded comes due again.
        join_all(due.iter().map(|announcement| deliver(engine, &client, webhook, announcement))).await;
        if due.is_empty() {
            tokio::time::sleep(POLL_EVERY).await;
        }
    }
}

async fn deliver(engine: &Engine, client: &Client, webhook: &Webhook, due: &Announcement) -> Result<(), LedgerError> {
    let Announcement { task, attempt } = due;
    let id = format!("{}.{}.{}", engine.ledger.id(), task.id, task.execution);
    let body =
        json!({ "id": id, "type": if task.is_job { "job.ended" } else { "task.ended" }, "task": task }).to_string();
    let time = chrono::Utc::now().timestamp();
    let request = client
        .post(webhook.url.clone())
        .header("Content-Type", "application/json")
        .header("Waybill-Signature", format!("t={time},v1={}", sign(&webhook.secret, time, &body)));
    let problem = match request.body(body).send().await {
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

/// HMAC-SHA256 over the time, a dot and the body, in hex.
fn sign(secret: &str, time: i64, body: &str) -> String {
    // HMAC takes a key of any length.
    let Ok(mac) = Hmac::<Sha256>::new_from_slice(secret.as_bytes()) else { return String::new() };
    hex::encode(mac.chain_update(format!("{time}.{body}")).finalize().into_bytes())
}
