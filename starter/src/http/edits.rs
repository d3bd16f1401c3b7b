//! The edits that are kept for a task's file until a retry takes them.

use axum::extract::{Query, Request, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use serde::Deserialize;
use utoipa::IntoParams;
use waybill_activities::{EditChanges, KeptEdits, Versions};
use waybill_api::Owner;
use waybill_messages::message;

use super::access::Need;
use super::body::json_object;
use super::owned::{Id, Owned};
use super::{Answer, Refusal, Server};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Known {
    /// The version that the caller has already.
    unless: Option<String>,
}

/// Read the edits that are kept for a task's file
///
/// Only its owner may, since they hold values as they were typed.
#[utoipa::path(
    get, path = "/{id}/edits", operation_id = "edits", tag = "Tasks", params(Id, Known),
    responses(
        (status = OK, description = "What is kept", body = KeptEdits),
        (status = NO_CONTENT, description = "It still has that version"),
    ),
)]
pub(super) async fn get(
    State(server): State<Server>,
    Extension(caller): Extension<Owner>,
    Owned { task, owner }: Owned,
    Query(Known { unless }): Query<Known>,
) -> Answer<Response> {
    if owner.id != caller.id {
        return Err(Refusal::forbidden(message!(http_others_edits, task_id = task.id)));
    }
    Ok(match server.service.kept_edits(task.id, &owner, unless.as_deref()).await? {
        Some(kept) => Json(kept).into_response(),
        None => StatusCode::NO_CONTENT.into_response(),
    })
}

/// Keep edits for a task's file, or take some away
///
/// Nothing is checked or written until a retry takes them with `kept`.
#[utoipa::path(
    post, path = "/{id}/edits", operation_id = "keep_edits", tag = "Control", params(Id),
    request_body(content = EditChanges),
    responses((status = OK, description = "The change is kept", body = Versions)),
)]
pub(super) async fn change(
    State(server): State<Server>,
    Owned { task, owner }: Owned,
    request: Request,
) -> Answer<Json<Versions>> {
    server.require_kind_of(&task, &owner, Need::Edits).await?;
    let changes = json_object(request, message!(http_edit_keys)).await?;
    Ok(Json(server.service.keep_edits(task.id, &owner, changes).await?))
}
