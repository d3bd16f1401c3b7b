//! A task's file: how it is read, and the cells of its failed rows.

use axum::extract::{Query, State};
use axum::{Extension, Json};
use serde::Deserialize;
use utoipa::IntoParams;
use waybill_activities::{FileColumns, RowPage};
use waybill_api::Owner;
use waybill_messages::message;

use super::owned::{Id, Owned};
use super::{Answer, Refusal, Server};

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
        server.service.columns(task.id, &owner, &reading.filter(|_| may_edit).unwrap_or_default()).await?;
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
    let mut rows = server.service.failed_rows(task.id, &owner, page.unwrap_or(1), page_size.unwrap_or(100)).await?;
    rows.editable &= server.may_edit(&task, &caller).await?;
    Ok(Json(rows))
}
