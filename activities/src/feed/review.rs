//! Noticing that a file is late or that the feed is stuck, and saying so once.

use chrono::{DateTime, TimeDelta, Utc};
use serde_json::{Value, json};
use uuid::Uuid;
use waybill_ledger::FeedState;

use super::look::Visit;
use crate::error::Result;

/// A server that is out of reach for less is no reason to wake anybody.
const OUTAGE_GRACE: TimeDelta = TimeDelta::minutes(30);

impl Visit<'_> {
    /// Only a look that `is_over` can tell that the last one's trouble has passed.
    pub async fn review(&mut self, is_over: bool) -> Result<()> {
        let (engine, feed) = (self.engine, self.feed);
        self.refresh().await?;
        let mut status = engine.status_but_for_trouble(feed, &self.state).await?;
        let mut lock = engine.ledger.lock_feed(&feed.name, self.state.turn).await?;
        let arrival = lock.first_arrival().await?;
        let state = &mut lock.state;
        let deadline = feed.expect.as_ref().and_then(|expect| expect.last_between(state.checked_at, state.now));
        let missed = judge_deadline(state, deadline, arrival);
        match self.trouble() {
            Some((obstacle, may_pass)) => {
                let from = if may_pass { state.now + OUTAGE_GRACE } else { state.now };
                (state.trouble, state.troubled_from) =
                    (Some(json!(obstacle)), Some(state.troubled_from.unwrap_or(from).min(from)));
            }
            None if is_over => (state.trouble, state.troubled_from) = (None, None),
            None => {}
        }
        status.complete(state);

        let alert = |kind: &str, detail: (&str, Value)| {
            tracing::warn!(target: "waybill::alert", feed = feed.name, "{kind}: {}", detail.1.get("message").unwrap_or(&detail.1));
            let id = format!("{}.feed.{}", engine.ledger.id(), Uuid::new_v4().simple());
            json!({ "id": id, "type": kind, detail.0: detail.1, "feed": status })
        };
        let fresh = status.obstacles.iter().filter(|obstacle| !state.alerted.contains(&obstacle.key));
        let mut alerts: Vec<_> = missed.into_iter().map(|due| alert("feed.late", ("due_at", json!(due)))).collect();
        alerts.extend(fresh.map(|obstacle| alert("feed.stuck", ("obstacle", json!(obstacle)))));
        alerts.retain(|_| engine.policy.webhook.is_some());
        state.alerted = status.obstacles.iter().map(|obstacle| obstacle.key.clone()).collect();
        Ok(lock.commit_review(alerts).await?)
    }
}

/// Returns the deadline if it was missed. A file counts for one deadline, and meets it if the first look after that sees it.
fn judge_deadline(
    state: &mut FeedState,
    deadline: Option<DateTime<Utc>>,
    arrival: Option<DateTime<Utc>>,
) -> Option<DateTime<Utc>> {
    let missed = deadline.filter(|_| arrival.is_none());
    state.late_since = state.late_since.or(missed).filter(|_| arrival.is_none());
    if let Some(deadline) = deadline {
        state.due_from = arrival.map_or(deadline, |came| deadline.max(came + TimeDelta::microseconds(1)));
    }
    state.checked_at = state.now;
    missed
}
