//! A request's JSON body, read in bounded time and memory.

use std::time::Duration;

use axum::extract::{DefaultBodyLimit, FromRequest, Request};
use axum::http::StatusCode;
use bytes::Bytes;
use serde::de::DeserializeOwned;
use waybill_messages::{Message, message};

use super::{Answer, Refusal};

const MOST_BYTES: usize = 32 << 20;
const MOST_TIME: Duration = Duration::from_secs(300);

/// Clients send all sorts of empty bodies, so only an object is read, whatever its media type.
pub(super) async fn json_object<T: DeserializeOwned + Default>(mut request: Request, keys: Message) -> Answer<T> {
    DefaultBodyLimit::max(MOST_BYTES).apply(&mut request);
    let read = tokio::time::timeout(MOST_TIME, Bytes::from_request(request, &())).await;
    let read = read.map_err(|_| Refusal::new(StatusCode::BAD_REQUEST, message!(http_body_broke_off)))?;
    let body = read.map_err(|refused| Refusal::new(refused.status(), refused.body_text()))?;
    match body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&body).trim_ascii() {
        b"" | b"null" => Ok(T::default()),
        json => {
            serde_json::from_slice(json).map_err(|error| Refusal::invalid(message!(http_body_malformed, keys, error)))
        }
    }
}
