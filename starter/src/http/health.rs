//! Liveness, readiness and metrics, of a server and of a worker.

use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::middleware::from_fn;
use axum::response::IntoResponse;
use axum::routing::get;
use axum::{Extension, Router};
use waybill_api::Owner;

use super::{Answer, Refusal, Server, refusal};
use crate::{ServiceError, TaskService};

const OK: &str = "ok\n";
/// The metrics name every kind, and count all owners' tasks.
const METRICS_ROLE: &str = "metrics";

/// A worker has no users, so its address is for the operator's network alone.
pub(crate) fn worker_router(service: TaskService) -> Router {
    Router::new()
        .route("/healthz", get(live))
        .route("/readyz", get(worker_ready))
        .route("/metrics", get(metrics))
        .fallback(async || Refusal::new(StatusCode::NOT_FOUND, message!(http_worker_routes)))
        .layer(from_fn(refusal::as_problem))
        .with_state(service)
}

pub(super) async fn live() -> &'static str {
    OK
}

/// A server does its work while Temporal is down.
pub(super) async fn server_ready(State(server): State<Server>) -> Answer<&'static str> {
    server.service.engine.ledger.check().await.map(|()| OK).map_err(not_ready)
}

async fn worker_ready(State(service): State<TaskService>) -> Answer<&'static str> {
    service.engine.ledger.check().await.map_err(not_ready)?;
    service.engine.temporal.probe().await.map(|()| OK).map_err(not_ready)
}

fn not_ready(error: impl Into<ServiceError>) -> Refusal {
    Refusal::new(StatusCode::SERVICE_UNAVAILABLE, error.into().to_string())
}

async fn metrics(State(service): State<TaskService>) -> impl IntoResponse {
    ([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], service.engine.metrics().await)
}

pub(super) async fn guarded_metrics(
    State(server): State<Server>,
    Extension(owner): Extension<Owner>,
) -> Answer<impl IntoResponse> {
    if !owner.roles.iter().any(|role| role == METRICS_ROLE) {
        return Err(Refusal::forbidden(message!(http_metrics_role, metrics_role = METRICS_ROLE)));
    }
    Ok(metrics(State(server.service)).await)
}
