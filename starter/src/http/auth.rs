//! Who is calling.

use axum::BoxError;
use axum::extract::{Request, State};
use axum::http::header::{CACHE_CONTROL, X_CONTENT_TYPE_OPTIONS};
use axum::http::{StatusCode, request::Parts};
use axum::middleware::Next;
use axum::response::IntoResponse;
use futures::future::BoxFuture;
use sha2::{Digest, Sha256};
use waybill_api::Owner;
use waybill_messages::message;

use super::{Answer, Refusal, Server, origins, refusal};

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
        let caller = found.filter(is_valid_owner).ok_or_else(|| Refusal::new(StatusCode::UNAUTHORIZED, detail))?;
        if request.headers.get(MEANT_CALLER).is_some_and(|meant| *meant != *tag(&caller)) {
            return Err(Refusal::new(StatusCode::UNAUTHORIZED, message!(http_other_caller)));
        }
        Ok(caller)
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
    origins::refuse_forgery(&server, &head)?;
    head.extensions.insert(owner);
    let response = next.run(Request::from_parts(head, body)).await;
    Ok(([(CACHE_CONTROL, "no-store"), (X_CONTENT_TYPE_OPTIONS, "nosniff")], response))
}
