//! Steering a task. Repeating an action changes nothing more.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use waybill_api::Task;

use super::create::answer;
use super::owned::{Id, Owned};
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
    server.require_kind_of(&task, &owner).await?;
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
    post, path = "/{id}/restart", tag = "Control", params(Id),
    responses((status = OK, description = "The task as it now stands", body = Task)),
)]
pub(super) async fn restart(State(server): State<Server>, Owned { task, owner }: Owned) -> Answer<Json<Task>> {
    server.require_kind_of(&task, &owner).await?;
    Ok(Json(server.service.restart(task.id, &owner).await?))
}

/// Try a task's failed items again, as a new task
#[utoipa::path(
    post, path = "/{id}/retry", tag = "Control", params(Id),
    responses(
        (status = CREATED, description = "The new task", body = Task),
        (status = OK, description = "The task that an earlier request made", body = Task),
    ),
)]
pub(super) async fn retry(
    State(server): State<Server>,
    Owned { task, owner }: Owned,
) -> Answer<(StatusCode, Json<Task>)> {
    server.require_kind_of(&task, &owner).await?;
    Ok(answer(server.service.retry(task.id, &owner).await?))
}

/// Take back an undoable import, as a new task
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
    server.require_kind_of(&task, &owner).await?;
    Ok(answer(server.service.undo(task.id, &owner).await?))
}
