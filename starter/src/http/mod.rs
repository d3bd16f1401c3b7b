//! The HTTP API and the workbench, for a host that serves them itself and knows its own users.
//!
//! ```no_run
//! use waybill::http::axum::{BoxError, Router, http::request::Parts};
//! use waybill::http::{Authenticator, router};
//! use waybill::{Owner, TaskService};
//!
//! /// What the host's own middleware has put in the request.
//! #[derive(Clone)]
//! struct SignedIn {
//!     name: String,
//!     tenant: String,
//! }
//!
//! struct Sessions;
//!
//! impl Authenticator for Sessions {
//!     async fn authenticate(&self, request: &Parts) -> Result<Option<Owner>, BoxError> {
//!         let user = request.extensions.get::<SignedIn>();
//!         Ok(user.map(|user| Owner::new(&user.name).scoped("tenant_id", &user.tenant)))
//!     }
//! }
//!
//! fn app(service: TaskService) -> Router {
//!     Router::new().nest("/imports", router(service, Sessions))
//! }
//! ```

mod access;
mod actions;
mod auth;
mod cells;
mod create;
mod events;
mod feeds;
mod files;
mod form;
mod health;
mod kinds;
mod openapi;
mod pages;
mod refusal;
mod tasks;
mod tokens;

use std::sync::Arc;

pub use axum;
use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::middleware::{from_fn, from_fn_with_state};
use axum::routing::get;
use tokio_util::sync::CancellationToken;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use self::auth::AnyAuthenticator;
pub use self::auth::Authenticator;
pub(crate) use self::auth::is_valid_owner;
pub(crate) use self::health::worker_router;
use self::refusal::Refusal;
pub(crate) use self::tokens::{Tokens, new_token};
use crate::TaskService;

const PREFIX: &str = "/api-backend/system/batchJob";

type Answer<T> = Result<T, Refusal>;

#[derive(Clone)]
struct Server {
    service: TaskService,
    authenticator: Arc<dyn AnyAuthenticator>,
    /// Ends the event streams, which would otherwise hold a shutdown up.
    stopping: CancellationToken,
}

/// All that `waybill serve` offers, with the callers that `authenticator` names. It runs no worker.
///
/// It has `/` and a fallback of its own, so [`nest`](Router::nest) it under a path.
pub fn router(service: TaskService, authenticator: impl Authenticator) -> Router {
    if let Err(error) = service.require_only() {
        tracing::error!("{error}; until then nobody may use them");
    }
    router_until(service, Arc::new(authenticator), CancellationToken::new())
}

/// Not generic, so that the handlers are compiled once, and not again in a host's program.
pub(crate) fn router_until(
    service: TaskService,
    authenticator: Arc<dyn AnyAuthenticator>,
    stopping: CancellationToken,
) -> Router {
    let server = Server { service, authenticator, stopping };
    let api = OpenApiRouter::new()
        .routes(routes!(create::create, tasks::list))
        .routes(routes!(kinds::kinds))
        .routes(routes!(files::template))
        .routes(routes!(kinds::me))
        .routes(routes!(feeds::feeds))
        .routes(routes!(feeds::look))
        .routes(routes!(feeds::skip))
        .routes(routes!(tasks::get))
        .routes(routes!(tasks::details))
        .routes(routes!(cells::columns))
        .routes(routes!(cells::rows))
        .routes(routes!(cells::get, cells::change))
        .routes(routes!(tasks::steps))
        .routes(routes!(tasks::flow))
        .routes(routes!(tasks::executions))
        .routes(routes!(events::events))
        .routes(routes!(files::result))
        .routes(routes!(actions::cancel))
        .routes(routes!(actions::confirm))
        .routes(routes!(actions::pause))
        .routes(routes!(actions::resume))
        .routes(routes!(actions::restart))
        .routes(routes!(actions::retry))
        .routes(routes!(actions::undo));
    let (api, document) = OpenApiRouter::with_openapi(openapi::outline()).nest(PREFIX, api).split_for_parts();
    api.route("/metrics", get(health::guarded_metrics))
        // Everything above has a caller.
        .route_layer(from_fn_with_state(server.clone(), auth::require_caller))
        .route("/openapi.json", get(axum::Json(Arc::new(openapi::complete(document)))))
        .route("/healthz", get(health::live))
        .route("/readyz", get(health::server_ready))
        .merge(pages::router())
        .fallback(refusal::no_route)
        // A form is measured as it is read, against its kind's limit.
        .layer(DefaultBodyLimit::disable())
        .layer(from_fn(refusal::as_problem))
        .layer(from_fn_with_state(server.clone(), auth::admit))
        .with_state(server)
}
