//! Steering a task. Repeating an action changes nothing more.

use axum::Json;
use axum::extract::{Query, Request, State};
use axum::http::StatusCode;
use waybill_activities::Revision;
use waybill_api::Task;

use super::access::{Id, Need, Owned};
use super::create::{answer, panicked};
use super::form::json_object;
use super::{Answer, Server};

/// Stop a task or a job; what was committed stays
#[utoipa::path(
    post, path = "/{id}/cancel", tag = "Control", params(Id),
    responses((status = OK, description = "The task as it now stands", body = Task)),
)]
pub(super) async fn cancel(State(server): State<Server>, Owned { task, owner }: Owned) -> Answer<Json<Task>> {
    Ok(Json(server.service.cancel(task.id, &owner).await?))
}

/// Let a task that holds with its preview go on
#[utoipa::path(
    post, path = "/{id}/confirm", tag = "Control", params(Id),
    responses((status = OK, description = "The task as it now stands", body = Task)),
)]
pub(super) async fn confirm(State(server): State<Server>, Owned { task, owner }: Owned) -> Answer<Json<Task>> {
    server.require_kind_of(&task, &owner, Need::Action).await?;
    Ok(Json(server.service.confirm(task.id, &owner).await?))
}

/// Hold a task between batches
#[utoipa::path(
    post, path = "/{id}/pause", tag = "Control", params(Id),
    responses((status = OK, description = "The task as it now stands", body = Task)),
)]
pub(super) async fn pause(State(server): State<Server>, Owned { task, owner }: Owned) -> Answer<Json<Task>> {
    Ok(Json(server.service.pause(task.id, &owner).await?))
}

/// Let a paused task go on
#[utoipa::path(
    post, path = "/{id}/resume", tag = "Control", params(Id),
    responses((status = OK, description = "The task as it now stands", body = Task)),
)]
pub(super) async fn resume(State(server): State<Server>, Owned { task, owner }: Owned) -> Answer<Json<Task>> {
    Ok(Json(server.service.resume(task.id, &owner).await?))
}

/// Go on with what a failed or cancelled task or job has left pending
#[utoipa::path(
    post, path = "/{id}/restart", tag = "Control", params(Id, Accepted),
    responses((status = OK, description = "The task as it now stands", body = Task)),
)]
pub(super) async fn restart(
    State(server): State<Server>,
    Owned { task, owner }: Owned,
    Query(Accepted { accept }): Query<Accepted>,
) -> Answer<Json<Task>> {
    server.require_kind_of(&task, &owner, Need::Action).await?;
    let codes: Vec<String> = accept.iter().flat_map(|codes| codes.split(',')).map(str::to_owned).collect();
    Ok(Json(server.service.restart_accepting(task.id, &owner, &codes).await?))
}

#[derive(serde::Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Accepted {
    /// The codes of the questions to go on past, separated by commas. A job passes them on to its steps.
    accept: Option<String>,
}

/// Try a task's failed items again, as a new task
///
/// With a body, the newest task of its chain is retried with these changes. If that awaits confirmation it is cancelled,
/// and the new task has all its rows. A job whose step has asked a question takes an answer as `reading`, and restarts.
#[utoipa::path(
    post, path = "/{id}/retry", tag = "Control", params(Id),
    request_body(content = Option<Revision>),
    responses(
        (status = CREATED, description = "The new task", body = Task),
        (status = OK, description = "The task that an earlier request made", body = Task),
    ),
)]
pub(super) async fn retry(
    State(server): State<Server>,
    Owned { task, owner }: Owned,
    request: Request,
) -> Answer<(StatusCode, Json<Task>)> {
    server.require_kind_of(&task, &owner, Need::Action).await?;
    let revision: Revision = json_object(request, message!(http_revision_keys)).await?;
    if revision.kept || !(revision.edits.is_empty() && revision.omit.is_empty() && revision.reading.is_empty()) {
        server.require_kind_of(&task, &owner, Need::Edits).await?;
    }
    // A handler is dropped when its client goes away, and would leave a held task cancelled with no successor.
    let revised = tokio::spawn(async move { server.service.requests().revise(task.id, &owner, revision).await });
    Ok(answer(revised.await.map_err(panicked)??))
}

/// Take back an import with its retries and corrections, or a job's imports
///
/// Where several tasks have written, the answer is a job with a step for each.
#[utoipa::path(
    post, path = "/{id}/undo", tag = "Control", params(Id),
    responses(
        (status = CREATED, description = "The new task", body = Task),
        (status = OK, description = "The task that an earlier request made", body = Task),
    ),
)]
pub(super) async fn undo(
    State(server): State<Server>,
    Owned { task, owner }: Owned,
) -> Answer<(StatusCode, Json<Task>)> {
    server.require_kind_of(&task, &owner, Need::Action).await?;
    Ok(answer(server.service.undo(task.id, &owner).await?))
}
