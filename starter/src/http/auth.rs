//! Who is calling, and from which site.

use axum::BoxError;
use axum::extract::{Request, State};
use axum::http::header::{
    ACCESS_CONTROL_ALLOW_CREDENTIALS, ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_METHODS,
    ACCESS_CONTROL_ALLOW_ORIGIN, ACCESS_CONTROL_EXPOSE_HEADERS, ACCESS_CONTROL_MAX_AGE, AUTHORIZATION, CACHE_CONTROL,
    ORIGIN, VARY, X_CONTENT_TYPE_OPTIONS,
};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{AppendHeaders, IntoResponse, Response};
use futures::future::BoxFuture;
use sha2::{Digest, Sha256};
use waybill_api::Owner;

use super::{Answer, Refusal, Server, refusal};

const MEANT_CALLER: &str = "waybill-caller";

/// Names the caller of a request.
pub trait Authenticator: Send + Sync + 'static {
    /// The caller, whose roles and scope are trusted as they are. `None` is answered with 401. An error goes to the
    /// log, and is answered with 503.
    ///
    /// It is asked again every few seconds while an event stream is open.
    fn authenticate(&self, request: &Parts) -> impl Future<Output = Result<Option<Owner>, BoxError>> + Send;
}

pub(crate) trait AnyAuthenticator: Send + Sync {
    fn authenticate<'a>(&'a self, request: &'a Parts) -> BoxFuture<'a, Result<Option<Owner>, BoxError>>;
}

impl<A: Authenticator> AnyAuthenticator for A {
    fn authenticate<'a>(&'a self, request: &'a Parts) -> BoxFuture<'a, Result<Option<Owner>, BoxError>> {
        Box::pin(Authenticator::authenticate(self, request))
    }
}

impl Server {
    pub(super) async fn caller(&self, request: &Parts) -> Answer<Owner> {
        let found = self.authenticator.authenticate(request).await.map_err(|error| {
            refusal::log(&*error);
            Refusal::new(StatusCode::SERVICE_UNAVAILABLE, message!(http_cannot_check_callers))
        })?;
        let detail = message!(http_unauthorized);
        let caller = found.filter(|caller| is_valid_owner(caller) && self.owned_feed(caller).is_none());
        let caller = caller.ok_or_else(|| Refusal::new(StatusCode::UNAUTHORIZED, detail))?;
        if request.headers.get(MEANT_CALLER).is_some_and(|meant| *meant != *tag(&caller)) {
            return Err(Refusal::new(StatusCode::UNAUTHORIZED, message!(http_other_caller)));
        }
        self.acting_owner(caller, &request.headers)
    }
}

/// What tells one caller and scope from another. A page sends it back, since its token or cookie may change under it.
pub(super) fn tag(caller: &Owner) -> String {
    hex::encode(&Sha256::digest(serde_json::json!([caller.id, caller.scope]).to_string())[..16])
}

/// Whether the ledger can hold this owner.
pub(crate) fn is_valid_owner(owner: &Owner) -> bool {
    let fits = |text: &String, most: usize| (1..=most).contains(&text.chars().count()) && !text.contains('\0');
    fits(&owner.id, 255)
        && owner.roles.iter().all(|role| fits(role, 255))
        && owner.scope.iter().all(|(name, value)| fits(name, 255) && fits(value, 1024))
}

/// Puts the [`Owner`] in the request.
pub(super) async fn require_caller(
    State(server): State<Server>,
    request: Request,
    next: Next,
) -> Answer<impl IntoResponse> {
    let (mut head, body) = request.into_parts();
    let owner = server.caller(&head).await?;
    refuse_forgery(&server, &head)?;
    head.extensions.insert(owner);
    let response = next.run(Request::from_parts(head, body)).await;
    Ok(([(CACHE_CONTROL, "no-store"), (X_CONTENT_TYPE_OPTIONS, "nosniff")], response))
}

/// CORS, for the `origins` of `[http]`.
pub(super) async fn admit(State(server): State<Server>, request: Request, next: Next) -> Response {
    let origin = trusted_origin(&server, request.headers()).cloned();
    let response = if origin.is_some() && request.method() == Method::OPTIONS {
        let allowed = [
            (ACCESS_CONTROL_ALLOW_METHODS, "GET, POST"),
            (
                ACCESS_CONTROL_ALLOW_HEADERS,
                "authorization, content-type, idempotency-key, waybill-caller, waybill-feed",
            ),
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
