//! Errors as RFC 9457 problem details.

use std::error::Error;

use axum::Extension;
use axum::body::{Body, to_bytes};
use axum::extract::Request;
use axum::http::header::{ACCEPT_LANGUAGE, CONTENT_LENGTH, CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;
use waybill_api::Language;
use waybill_ledger::clip;

use crate::{ErrorKind, ServiceError};

pub(super) const MEDIA_TYPE: &str = "application/problem+json";

/// Why a request was refused, as RFC 9457 has it.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[schema(as = ProblemDetails)]
pub(super) struct Refusal {
    /// Always `about:blank`; `code` tells problems apart.
    r#type: &'static str,
    /// The name of the status.
    title: &'static str,
    /// The HTTP status.
    status: u16,
    /// A stable word for programs, such as `too_many_tasks`.
    code: &'static str,
    /// The cause and the fix, for people.
    detail: String,
    /// The language of `detail`. Some refusals are in Chinese if `Accept-Language` begins with that.
    language: Language,
    /// The field of the form or the option that is at fault, if it is one.
    field: Option<String>,
    #[serde(skip)]
    in_chinese: Option<String>,
}

impl Refusal {
    pub fn new(status: StatusCode, detail: impl AsRef<str>) -> Self {
        let code = match status.as_u16() {
            401 => "unauthorized",
            403 => "forbidden",
            404 => "not_found",
            405 => "method_not_allowed",
            409 => "wrong_state",
            413 => "too_large",
            422 => "invalid",
            503 => "unavailable",
            500.. => "internal",
            _ => "malformed",
        };
        let (title, detail) = (status.canonical_reason().unwrap_or_default(), clip(detail.as_ref(), 2048).into());
        Self {
            r#type: "about:blank",
            title,
            status: status.as_u16(),
            code,
            detail,
            language: Language::English,
            field: None,
            in_chinese: None,
        }
    }

    #[must_use]
    pub fn of_field(self, field: &str) -> Self {
        Self { field: Some(field.to_owned()), ..self }
    }

    pub fn invalid(detail: impl AsRef<str>) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, detail)
    }

    pub fn forbidden(detail: impl AsRef<str>) -> Self {
        Self::new(StatusCode::FORBIDDEN, detail)
    }
}

impl From<ServiceError> for Refusal {
    fn from(error: ServiceError) -> Self {
        let status = match error.kind() {
            // Its own message lists every kind, also those that the caller may not know of.
            ErrorKind::UnknownKind => return Self::forbidden("this server does not offer the task's kind"),
            ErrorKind::TooManyTasks => {
                return Self { code: "too_many_tasks", ..Self::new(StatusCode::CONFLICT, error.to_string()) };
            }
            ErrorKind::NotFound => StatusCode::NOT_FOUND,
            ErrorKind::Forbidden => StatusCode::FORBIDDEN,
            ErrorKind::Invalid => StatusCode::UNPROCESSABLE_ENTITY,
            ErrorKind::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            ErrorKind::WrongState => StatusCode::CONFLICT,
            ErrorKind::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        if status.is_server_error() {
            log(&error);
        }
        let notice = error.notice().map(|notice| notice.get(Some(Language::Chinese)));
        let (field, in_chinese) = (notice.and_then(|it| it.option.clone()), notice.map(|it| it.message.clone()));
        Self { field, in_chinese, ..Self::new(status, error.to_string()) }
    }
}

impl From<waybill_ledger::Error> for Refusal {
    fn from(error: waybill_ledger::Error) -> Self {
        ServiceError::from(error).into()
    }
}

/// The causes go in a field, where a line break in users' text is escaped.
pub(super) fn log(error: &(dyn Error + 'static)) {
    let causes = std::iter::successors(Some(error), |cause| (*cause).source()).map(ToString::to_string);
    tracing::error!(cause = causes.collect::<Vec<_>>().join(": "), "a request failed");
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let advice = match status {
            StatusCode::UNAUTHORIZED => Some([(WWW_AUTHENTICATE, "Bearer")]),
            StatusCode::SERVICE_UNAVAILABLE => Some([(RETRY_AFTER, "5")]),
            _ => None,
        };
        (status, advice, [(CONTENT_TYPE, MEDIA_TYPE)], Extension(self.clone()), axum::Json(self)).into_response()
    }
}

pub(super) async fn no_route() -> Refusal {
    Refusal::new(StatusCode::NOT_FOUND, "there is no such route; /openapi.json lists them")
}

/// Puts a refusal in the caller's language, and gives the same form to those that axum writes itself, in plain text.
pub(super) async fn as_problem(request: Request, next: Next) -> Response {
    let wants_chinese = request.headers().get(ACCEPT_LANGUAGE).is_some_and(|tags| tags.as_bytes().starts_with(b"zh"));
    let mut response = next.run(request).await;
    match response.extensions_mut().remove::<Refusal>() {
        Some(refusal) if wants_chinese && let Some(detail) = refusal.in_chinese.clone() => {
            response.headers_mut().remove(CONTENT_LENGTH);
            let body = Refusal { detail, language: Language::Chinese, ..refusal }.into_response().into_body();
            return response.map(|_| body);
        }
        None if response.status().as_u16() >= 400 => {}
        _ => return response,
    }
    let (mut head, body) = response.into_parts();
    let text = to_bytes(body, usize::MAX).await.unwrap_or_default();
    let refusal = match head.status {
        StatusCode::METHOD_NOT_ALLOWED => Refusal::new(head.status, "this route takes only the methods in `Allow`"),
        status => Refusal::new(status, String::from_utf8_lossy(&text)),
    };
    head.headers.remove(CONTENT_LENGTH);
    head.headers.insert(CONTENT_TYPE, HeaderValue::from_static(MEDIA_TYPE));
    Response::<Body>::from_parts(head, refusal.into_response().into_body())
}
