//! The workbench and the API's reference, served from the binary.

use axum::Router;
use axum::extract::OriginalUri;
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use axum::response::{IntoResponse, Response};
use axum::routing::get;

use super::Server;

const POLICY: &str = "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'self'";
const PAGE: &str = include_str!("../../workbench/src/page.html");

macro_rules! assets {
    ($($name:literal),+ $(,)?) => {
        [$((concat!("/workbench/", $name), include_str!(concat!("../../workbench/src/", $name)))),+]
    };
}

const ASSETS: &[(&str, &str)] = &assets![
    "api.js",
    "dom.js",
    "draft.js",
    "element.js",
    "icon.svg",
    "page.js",
    "reference.js",
    "store.js",
    "styles.js",
    "styles/base.css",
    "styles/page.css",
    "styles/start.css",
    "styles/task.css",
    "styles/workbench.css",
    "text/en.js",
    "text/text.js",
    "text/zh.js",
    "views/actions.js",
    "views/fields.js",
    "views/fix.js",
    "views/icons.js",
    "views/outcome.js",
    "views/parts.js",
    "views/progress.js",
    "views/recent.js",
    "views/rows.js",
    "views/start.js",
    "views/task.js",
    "views/workbench.js",
    "watch.js",
];

pub(super) fn router() -> Router<Server> {
    let pages = Router::new()
        .route("/", get(async |OriginalUri(uri)| page(&folder(uri.path()), "page.js")))
        .route("/docs", get(async || page("./", "reference.js")));
    ASSETS.iter().fold(pages, |router, &(path, text)| {
        let media_type = match path.rsplit('.').next() {
            Some("css") => "text/css; charset=utf-8",
            Some("svg") => "image/svg+xml",
            _ => "text/javascript; charset=utf-8",
        };
        router.route(path, get(async move || serve(media_type, text)))
    })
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
