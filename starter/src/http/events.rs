//! A task's progress as server-sent events.

use std::time::Duration;

use axum::Extension;
use axum::extract::State;
use axum::http::request::Parts;
use axum::response::IntoResponse;
use axum::response::sse::{Event, KeepAlive, Sse};
use futures::{StreamExt, stream};
use tokio::time::{Instant, sleep};
use waybill_api::{Owner, Task};

use super::access::{Id, Owned};
use super::{Answer, Server};

const POLL_EVERY: Duration = Duration::from_millis(200);
const POLL_ON_HOLD: Duration = Duration::from_secs(1);
/// How long a stream can outlast its token.
const TRUST_FOR: Duration = Duration::from_secs(3);

/// Follow a task
///
/// Each event is named `task`, and its data is the task's JSON: one at once, then one for each change that is seen. The
/// stream ends after the final status. If it ends sooner, as when the server stops, open it again.
#[utoipa::path(
    get, path = "/{id}/events", tag = "Tasks", params(Id),
    responses((status = OK, description = "Server-sent events", content_type = "text/event-stream")),
)]
pub(super) async fn events(
    State(server): State<Server>,
    Extension(owner): Extension<Owner>,
    Owned { task, .. }: Owned,
    request: Parts,
) -> Answer<impl IntoResponse> {
    let stopping = server.stopping.clone();
    let first = stream::iter([task.clone()]);
    let changes = stream::unfold(Watch { server, owner, request, task, trusted_at: Instant::now() }, Watch::change);
    let events = first.chain(changes).map(|task| Event::default().event("task").json_data(task));
    let events = Sse::new(events.take_until(stopping.cancelled_owned())).keep_alive(KeepAlive::default());
    // Without this header, nginx holds events back.
    Ok(([("x-accel-buffering", "no")], events))
}

struct Watch {
    server: Server,
    owner: Owner,
    request: Parts,
    task: Task,
    trusted_at: Instant,
}

impl Watch {
    async fn change(mut self) -> Option<(Task, Self)> {
        while !self.task.status.is_final() {
            sleep(if self.task.hold.is_some() { POLL_ON_HOLD } else { POLL_EVERY }).await;
            if self.trusted_at.elapsed() > TRUST_FOR {
                (self.owner, self.trusted_at) = (self.server.caller(&self.request).await.ok()?, Instant::now());
            }
            let task = self.server.task(self.task.id, &self.owner).await.ok()?;
            if task != self.task {
                self.task = task.clone();
                return Some((task, self));
            }
        }
        None
    }
}
