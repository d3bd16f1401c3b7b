//! Which other sites' pages may call the API.

use axum::extract::{Request, State};
use axum::http::header::{
    ACCESS_CONTROL_ALLOW_CREDENTIALS, ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_METHODS,
    ACCESS_CONTROL_ALLOW_ORIGIN, ACCESS_CONTROL_EXPOSE_HEADERS, ACCESS_CONTROL_MAX_AGE, AUTHORIZATION, ORIGIN, VARY,
};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, request::Parts};
use axum::middleware::Next;
use axum::response::{AppendHeaders, IntoResponse, Response};
use waybill_messages::message;

use super::{Answer, Refusal, Server};

/// CORS, for the `origins` of `[http]`.
pub(super) async fn admit(State(server): State<Server>, request: Request, next: Next) -> Response {
    let origin = trusted_origin(&server, request.headers()).cloned();
    let response = if origin.is_some() && request.method() == Method::OPTIONS {
        let allowed = [
            (ACCESS_CONTROL_ALLOW_METHODS, "GET, POST"),
            (ACCESS_CONTROL_ALLOW_HEADERS, "authorization, content-type, idempotency-key, waybill-caller"),
            (ACCESS_CONTROL_MAX_AGE, "3600"),
        ];
        (StatusCode::NO_CONTENT, allowed).into_response()
    } else {
        next.run(request).await
    };
    let granted = origin.map(|origin| {
        [
            (ACCESS_CONTROL_ALLOW_ORIGIN, origin),
            (ACCESS_CONTROL_ALLOW_CREDENTIALS, HeaderValue::from_static("true")),
            (ACCESS_CONTROL_EXPOSE_HEADERS, HeaderValue::from_static("content-disposition, location")),
        ]
    });
    (granted, AppendHeaders([(VARY, "origin")]), response).into_response()
}

/// A host may know its users by a cookie, which a browser also sends with a form that another site posts.
pub(super) fn refuse_forgery(server: &Server, request: &Parts) -> Answer<()> {
    let headers = &request.headers;
    let is_foreign = headers.get("sec-fetch-site").is_some_and(|site| site != "same-origin" && site != "none");
    let has_token = headers.get(AUTHORIZATION).is_some_and(|given| given.as_bytes().starts_with(b"Bearer "));
    if is_foreign && !has_token && !request.method.is_safe() && trusted_origin(server, headers).is_none() {
        return Err(Refusal::forbidden(message!(http_other_site)));
    }
    Ok(())
}

fn trusted_origin<'a>(server: &Server, headers: &'a HeaderMap) -> Option<&'a HeaderValue> {
    headers.get(ORIGIN).filter(|origin| server.service.http_settings().trusts(origin.as_bytes()))
}
