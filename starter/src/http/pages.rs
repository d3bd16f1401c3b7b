//! The workbench and the API's reference, served from the binary.

use axum::Router;
use axum::extract::{OriginalUri, Path};
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use rust_embed::Embed;

use super::{Answer, Server, refusal};

const POLICY: &str = "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'self'";
const PAGE: &str = include_str!("../../workbench/src/page.html");

#[derive(Embed)]
#[folder = "workbench/src"]
struct Assets;

pub(super) fn router() -> Router<Server> {
    Router::new()
        .route("/", get(async |OriginalUri(uri)| page(&folder(uri.path()), "page.js")))
        .route("/docs", get(async || page("./", "reference.js")))
        .route("/workbench/{*name}", get(asset))
}

async fn asset(Path(name): Path<String>) -> Answer<Response> {
    let media_type = match name.rsplit('.').next() {
        Some("css") => Some("text/css; charset=utf-8"),
        Some("svg") => Some("image/svg+xml"),
        Some("js") => Some("text/javascript; charset=utf-8"),
        _ => None,
    };
    match media_type.zip(Assets::get(&name)) {
        Some((media_type, file)) => Ok(serve(media_type, file.data)),
        None => Err(refusal::no_route().await),
    }
}

/// A page at `/imports` has its files in `imports/`. Links are relative, since a proxy may add a prefix of its own.
fn folder(path: &str) -> String {
    let name = path.rsplit('/').next().unwrap_or_default().replace('&', "%26").replace('"', "%22");
    if name.is_empty() { "./".into() } else { format!("./{name}/") }
}

fn page(folder: &str, script: &str) -> Response {
    serve("text/html; charset=utf-8", PAGE.replace("{script}", script).replace("{folder}", folder))
}

fn serve(media_type: &'static str, body: impl IntoResponse) -> Response {
    let headers = [
        (CONTENT_TYPE, media_type),
        (CACHE_CONTROL, "no-cache"),
        (CONTENT_SECURITY_POLICY, POLICY),
        (REFERRER_POLICY, "same-origin"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    (headers, body).into_response()
}
