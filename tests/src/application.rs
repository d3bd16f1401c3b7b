//! An application on loopback, as a hook or a writer.

use std::sync::{Arc, Mutex};

use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};
use sha2::Sha256;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;
use waybill::http::axum::http::HeaderMap;
use waybill::http::axum::response::{IntoResponse, Response};
use waybill::http::axum::routing::post;
use waybill::http::axum::{self, Json, Router};

const SECRET: &str = "the application's secret";

pub struct Application {
    url: String,
    calls: Arc<Mutex<Vec<Value>>>,
    _server: AbortOnDropHandle<std::io::Result<()>>,
}

impl Application {
    /// `answer` gets each request whose signature fits, with the number of those before it.
    pub async fn start<F>(answer: impl Fn(Value, usize) -> F + Clone + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Response> + Send,
    {
        let calls = Arc::<Mutex<Vec<Value>>>::default();
        let noted = calls.clone();
        let receive = move |headers: HeaderMap, body: String| async move {
            let request = verified(&headers, &body, SECRET);
            let before = {
                let mut calls = noted.lock().unwrap();
                calls.push(request.clone());
                calls.len() - 1
            };
            answer(request, before).await
        };
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/rows", listener.local_addr().unwrap());
        let server = axum::serve(listener, Router::new().route("/rows", post(receive))).into_future();
        Self { url, calls, _server: AbortOnDropHandle::new(tokio::spawn(server)) }
    }

    /// One that says this of each row's values.
    pub async fn saying(say: impl Fn(&Value) -> Value + Clone + Send + Sync + 'static) -> Self {
        Self::start(move |request, _| std::future::ready(answer(&request, &say))).await
    }

    /// A value for `hook` or `writer`, with these further keys.
    pub fn endpoint(&self, more: &str) -> String {
        format!("{{ url = '{}', secret = \"{SECRET}\"{}{more} }}", self.url, if more.is_empty() { "" } else { ", " })
    }

    /// The requests so far, which are then forgotten.
    pub fn take_calls(&self) -> Vec<Value> {
        std::mem::take(&mut self.calls.lock().unwrap())
    }

    /// The rows of those, in the order of their numbers.
    pub fn take_rows(&self) -> Vec<Value> {
        let mut rows: Vec<Value> =
            self.take_calls().iter().flat_map(|call| call["rows"].as_array().unwrap().clone()).collect();
        rows.sort_by_key(|row| row["item_no"].as_i64());
        rows
    }
}

/// `say` gives the keys of a row's answer but its number.
pub fn answer(request: &Value, say: impl Fn(&Value) -> Value) -> Response {
    let rows = request["rows"].as_array().unwrap().iter().map(|row| {
        let mut said = say(&row["values"]);
        said["item_no"] = row["item_no"].clone();
        said
    });
    Json(json!({ "rows": Vec::from_iter(rows) })).into_response()
}

/// Asserts the signature, as the manual tells a receiver to.
pub fn verified(headers: &HeaderMap, body: &str, secret: &str) -> Value {
    assert!(headers["user-agent"].to_str().unwrap().to_lowercase().starts_with("waybill/"));
    let signature = headers["waybill-signature"].to_str().unwrap();
    let (time, digest) = signature.strip_prefix("t=").unwrap().split_once(",v1=").unwrap();
    let mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).unwrap().chain_update(format!("{time}.{body}"));
    mac.verify_slice(&hex::decode(digest).unwrap()).unwrap();
    serde_json::from_str(body).unwrap()
}
