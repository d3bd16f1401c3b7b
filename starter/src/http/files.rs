//! Downloads: result files and blank workbooks.

use std::fmt::Write;

use axum::Extension;
use axum::body::Body;
use axum::extract::{Path, Query, State};
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_LENGTH, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use utoipa::IntoParams;
use waybill_activities::Verdicts;
use waybill_api::{InputMode, Language, Options, Owner};

use super::access::{Id, Owned, Usable};
use super::openapi::Binary;
use super::{Answer, Refusal, Server};
use crate::{Download, ResultFile, Submission};

#[derive(Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(default)]
pub(super) struct Which {
    /// Every row with its verdict, and not the failed ones alone.
    all: bool,
    /// The failed rows, though the task has an output of its own.
    failed: bool,
    /// The failed rows, and those that the task did not come to write.
    unwritten: bool,
    /// The verdicts as CSV instead of a workbook.
    csv: bool,
}

/// Download a task's own output, or an import's failed rows with their reasons
#[utoipa::path(
    get, path = "/{id}/result", tag = "Tasks", params(Id, Which),
    responses((status = OK, description = "The file", content_type = "*/*", body = Binary)),
)]
pub(super) async fn result(
    State(server): State<Server>,
    Owned { task, owner }: Owned,
    Query(Which { all, failed, unwritten, csv }): Query<Which>,
) -> Answer<Response> {
    let which = ResultFile { all_items: all, failed_items: failed, csv };
    Ok(attachment(match unwritten && !all {
        true => server.service.requests().download(task.id, &owner, Verdicts::Unwritten, csv).await?,
        false => server.service.download(task.id, &owner, which).await?,
    }))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Hints {
    /// The language of its hints.
    language: Option<Language>,
}

/// Download a kind's blank workbook
#[utoipa::path(
    get, path = "/kinds/{kind}/template", tag = "Kinds",
    params(("kind" = String, Path, description = "The kind's name.", example = "orders"), Hints),
    responses((status = OK, description = "The workbook", content_type = "*/*", body = Binary)),
)]
pub(super) async fn template(
    State(server): State<Server>,
    Extension(owner): Extension<Owner>,
    Path(name): Path<String>,
    Query(Hints { language }): Query<Hints>,
) -> Answer<Response> {
    if !matches!(server.permitted(&name, &owner)?, Usable::Kind(_, kind) if kind.input == InputMode::File) {
        return Err(Refusal::invalid(message!(http_no_blank_workbook, name)));
    }
    let mut options = Options::default();
    options.language = language;
    Ok(attachment(server.service.blank_workbook(&Submission::new(name).options(options), &owner).await?))
}

/// A browser saves it and never shows it, whatever a handler has written.
fn attachment(Download { name, size, bytes, .. }: Download) -> Response {
    let media_type = match name.rsplit('.').next() {
        Some("xlsx") => "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
        Some("csv") => "text/csv; charset=utf-8",
        _ => "application/octet-stream",
    };
    let headers = [
        (CONTENT_TYPE, media_type.into()),
        (CONTENT_LENGTH, size.to_string()),
        (CONTENT_DISPOSITION, disposition(&name)),
    ];
    (headers, Body::from_stream(bytes)).into_response()
}

/// RFC 6266: the name in UTF-8, after a plain one for clients that read no other.
fn disposition(name: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    let mut header = format!("attachment; filename=\"{}\"; filename*=UTF-8''", name.replace(|c| !is_plain(c), "_"));
    for byte in name.bytes() {
        if is_plain(byte.into()) {
            header.push(byte.into());
        } else {
            // Writing to a string cannot fail.
            let _ = write!(header, "%{byte:02X}");
        }
    }
    header
}
