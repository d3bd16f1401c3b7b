//! A task's file: how it is read, the cells of its failed rows, and the edits that are kept for them.

use axum::extract::{Query, Request, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use serde::Deserialize;
use utoipa::IntoParams;
use waybill_activities::{EditChanges, FileColumns, KeptEdits, RowPage, Versions};
use waybill_api::Owner;

use super::access::{Id, Need, Owned};
use super::form::json_object;
use super::{Answer, Refusal, Server};

/// Each page has the file read up to its last row, so large pages are the cheap ones.
const MAX_ROWS: u32 = 10_000;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Trying {
    /// Reading options to try, as a JSON object. The task stays as it is. They count only for one who may edit it.
    #[param(example = "{}")]
    reading: Option<String>,
}

/// See how a task's file is read
#[utoipa::path(get, path = "/{id}/columns", tag = "Tasks", params(Id, Trying), responses((status = OK, description = "Its headers, and its first rows", body = FileColumns)))]
pub(super) async fn columns(
    State(server): State<Server>,
    Extension(caller): Extension<Owner>,
    Owned { task, owner }: Owned,
    Query(Trying { reading }): Query<Trying>,
) -> Answer<Json<FileColumns>> {
    let reading = reading.as_deref().map(serde_json::from_str).transpose();
    let reading = reading.map_err(|error| Refusal::invalid(message!(http_reading_malformed, error)))?;
    // Another header row, separator or mapping would show a reader the values that are masked.
    let may_edit = server.may_edit(&task, &caller).await?;
    let mut columns =
        server.service.requests().columns(task.id, &owner, &reading.filter(|_| may_edit).unwrap_or_default()).await?;
    columns.options.retain(|_| may_edit);
    Ok(Json(columns))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Paging {
    /// The page's number.
    #[param(minimum = 1, default = 1)]
    page: Option<u64>,
    /// Rows a page.
    #[param(minimum = 1, maximum = 10000, default = 100)]
    page_size: Option<u32>,
}

/// Read a page of a task's failed rows, with their cells and problems
#[utoipa::path(get, path = "/{id}/rows", tag = "Tasks", params(Id, Paging), responses((status = OK, description = "The page", body = RowPage)))]
pub(super) async fn rows(
    State(server): State<Server>,
    Extension(caller): Extension<Owner>,
    Owned { task, owner }: Owned,
    Query(Paging { page, page_size }): Query<Paging>,
) -> Answer<Json<RowPage>> {
    let (page, page_size) = (page.unwrap_or(1), page_size.unwrap_or(100));
    crate::service::check_page(page, page_size, MAX_ROWS, "rows")?;
    let mut rows = server.service.requests().failed_rows(task.id, &owner, page, page_size).await?;
    rows.editable &= server.may_edit(&task, &caller).await?;
    Ok(Json(rows))
}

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
    Ok(match server.service.requests().kept_edits(task.id, &owner, unless.as_deref()).await? {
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
    Ok(Json(server.service.requests().keep_edits(task.id, &owner, changes).await?))
}
