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
use waybill_messages::Message;

use crate::{ErrorKind, ServiceError};

pub(super) const MEDIA_TYPE: &str = "application/problem+json";

const DETAIL_CHARS: usize = 2048;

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
    /// The language of `detail`. It is the first of `Accept-Language` where the refusal is translated.
    language: Language,
    /// The field of the form or the option that is at fault, if it is one.
    field: Option<String>,
    #[serde(skip)]
    message: Box<Message>,
}

impl Refusal {
    pub fn new(status: StatusCode, detail: impl Into<Message>) -> Self {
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
        let (title, message) = (status.canonical_reason().unwrap_or_default(), Box::<Message>::new(detail.into()));
        let (detail, language) = (clip(&message.english(), DETAIL_CHARS).into(), Language::English);
        Self { r#type: "about:blank", title, status: status.as_u16(), code, detail, language, field: None, message }
    }

    #[must_use]
    pub fn of_field(self, field: &str) -> Self {
        Self { field: Some(field.to_owned()), ..self }
    }

    pub fn invalid(detail: impl Into<Message>) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, detail)
    }

    pub fn forbidden(detail: impl Into<Message>) -> Self {
        Self::new(StatusCode::FORBIDDEN, detail)
    }
}

impl From<ServiceError> for Refusal {
    fn from(error: ServiceError) -> Self {
        let status = match error.kind() {
            // Its own message lists every kind, also those that the caller may not know of.
            ErrorKind::UnknownKind => return Self::forbidden(message!(http_kind_not_offered)),
            ErrorKind::TooManyTasks => {
                return Self { code: "too_many_tasks", ..Self::new(StatusCode::CONFLICT, error.message().clone()) };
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
        let refusal = Self::new(status, error.message().clone());
        match error.notice() {
            // A translation is for the page, where the advice would be of no use.
            Some(it) => Self { field: it.option.map(str::to_owned), message: it.message.clone().into(), ..refusal },
            None => refusal,
        }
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
    Refusal::new(StatusCode::NOT_FOUND, message!(http_no_route))
}

/// Puts a refusal in the caller's language, and gives the same form to those that axum writes itself, in plain text.
pub(super) async fn as_problem(request: Request, next: Next) -> Response {
    let tags = request.headers().get(ACCEPT_LANGUAGE).map_or(&[][..], HeaderValue::as_bytes);
    let wanted = Language::all().find(|it| *it != Language::English && tags.starts_with(it.as_str().as_bytes()));
    let mut response = next.run(request).await;
    match response.extensions_mut().remove::<Refusal>() {
        Some(refusal) if let Some(language) = wanted.filter(|wanted| refusal.message.is_translated(*wanted)) => {
            let detail = clip(&refusal.message.in_language(language), DETAIL_CHARS).into();
            response.headers_mut().remove(CONTENT_LENGTH);
            let body = Refusal { detail, language, ..refusal }.into_response().into_body();
            return response.map(|_| body);
        }
        None if response.status().as_u16() >= 400 => {}
        _ => return response,
    }
    let (mut head, body) = response.into_parts();
    let text = to_bytes(body, usize::MAX).await.unwrap_or_default();
    let refusal = match head.status {
        StatusCode::METHOD_NOT_ALLOWED => Refusal::new(head.status, message!(http_method)),
        status => Refusal::new(status, String::from_utf8_lossy(&text)),
    };
    head.headers.remove(CONTENT_LENGTH);
    head.headers.insert(CONTENT_TYPE, HeaderValue::from_static(MEDIA_TYPE));
    Response::<Body>::from_parts(head, refusal.into_response().into_body())
}
