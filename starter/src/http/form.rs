//! Requests' bodies, read in bounded time and memory: the form that creates a task, and JSON.

use std::fmt::Display;
use std::io;
use std::num::NonZeroU32;
use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use axum::body::Body;
use axum::extract::multipart::Field;
use axum::extract::{DefaultBodyLimit, FromRequest, Multipart, Request};
use axum::http::StatusCode;
use bytes::Bytes;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use serde::de::DeserializeOwned;
use waybill_api::{Params, TaskId};
use waybill_ledger::clip;
use waybill_messages::Message;
use waybill_sheets::ReadOptions;

use super::{Answer, Refusal};
use crate::run_options::RunOptions;

const TEXT_BYTES: usize = 64 << 10;
/// More than all that a form has beside its file.
pub(super) const OVERHEAD_BYTES: usize = 2 << 20;
const SILENCE: Duration = Duration::from_secs(60);

/// The parts of a request, each of which may come once.
pub(super) struct Parts {
    multipart: Multipart,
    seen: Vec<String>,
    /// Bytes taken in since the parser last gave some out. It would hoard them for as long as it finds no boundary.
    hoarded: Arc<AtomicUsize>,
}

pub(super) struct Part<'a> {
    pub name: String,
    field: Field<'a>,
    hoarded: Arc<AtomicUsize>,
}

impl Parts {
    pub async fn of(request: Request) -> Answer<Self> {
        let hoarded = Arc::<AtomicUsize>::default();
        let request = request.map(|body| Body::from_stream(metered(body, hoarded.clone())));
        let not_a_form = |_| malformed(message!(http_not_multipart));
        let multipart = Multipart::from_request(request, &()).await.map_err(not_a_form)?;
        Ok(Self { multipart, seen: Vec::new(), hoarded })
    }

    pub async fn next(&mut self) -> Answer<Option<Part<'_>>> {
        let Some(field) = self.multipart.next_field().await.map_err(broken)? else { return Ok(None) };
        let name = String::from(clip(field.name().unwrap_or_default(), 64));
        if self.seen.contains(&name) {
            return Err(Refusal::invalid(message!(http_field_twice, name)));
        }
        self.seen.push(name.clone());
        Ok(Some(Part { name, field, hoarded: self.hoarded.clone() }))
    }
}

fn metered(body: Body, hoarded: Arc<AtomicUsize>) -> impl Stream<Item = io::Result<Bytes>> {
    stream::try_unfold((body.into_data_stream(), hoarded), |(mut chunks, hoarded)| async {
        // The parser reads on for as long as bytes are ready, however far behind the store is.
        tokio::task::yield_now().await;
        let next = tokio::time::timeout(SILENCE, chunks.try_next()).await?;
        let Some(chunk) = next.map_err(io::Error::other)? else { return Ok(None) };
        if hoarded.fetch_add(chunk.len(), Ordering::Relaxed) > OVERHEAD_BYTES {
            return Err(io::ErrorKind::InvalidData.into());
        }
        Ok(Some((chunk, (chunks, hoarded))))
    })
}

impl Part<'_> {
    pub fn file_name(&self) -> Option<&str> {
        self.field.file_name()
    }

    pub fn bytes(self) -> impl Stream<Item = io::Result<Bytes>> {
        self.field.map_err(io::Error::other).inspect(move |_| self.hoarded.store(0, Ordering::Relaxed))
    }

    async fn text(self) -> Answer<String> {
        let (name, mut chunks, mut text) = (self.name.clone(), self.bytes(), Vec::new());
        while let Some(chunk) = chunks.try_next().await.map_err(broken)? {
            if text.len() + chunk.len() > TEXT_BYTES {
                return Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, message!(http_field_too_large, name)));
            }
            text.extend_from_slice(&chunk);
        }
        String::from_utf8(text).map_err(|_| Refusal::invalid(message!(http_field_not_text, name)))
    }
}

/// All but the file.
#[derive(Default)]
pub(super) struct Fields {
    pub kind: Option<String>,
    pub corrects: Option<TaskId>,
    pub params: Params,
    pub options: RunOptions,
}

impl Fields {
    /// An empty field counts as left out, since a browser sends those that its user did not fill in.
    pub async fn take(&mut self, part: Part<'_>) -> Answer<()> {
        let (name, text, options) = (part.name.clone(), part.text().await?, &mut self.options);
        match &*name {
            "kind" => self.kind = parse(&name, &text)?,
            "corrects" => self.corrects = parse(&name, &text)?,
            "confirm" => options.confirm = parse(&name, &text)?,
            "undoable" => options.undoable = parse(&name, &text)?,
            "atomic" => options.atomic = parse(&name, &text)?,
            "max_errors" => options.max_errors = parse(&name, &text)?,
            "rate" => options.rate = parse(&name, &text)?.map(|Rate(rate)| rate),
            "language" => options.language = parse(&name, &text)?,
            "params" => self.add(parse(&name, &text)?.unwrap_or_default())?,
            _ if ReadOptions::names().contains(&name) => {
                self.add(parse::<String>(&name, &text)?.map(|text| (name, text.into())).into_iter().collect())?
            }
            _ => {
                let (options, reading) = (RunOptions::NAMES.join(", "), ReadOptions::names().join(", "));
                let known = format!("kind, file, corrects, params, {options}, {reading}");
                return Err(Refusal::invalid(message!(http_unknown_field, name, known)));
            }
        }
        Ok(())
    }

    fn add(&mut self, params: Params) -> Answer<()> {
        if let Some(name) = params.keys().find(|name| self.params.contains_key(*name)) {
            return Err(Refusal::invalid(message!(http_field_in_params, name)));
        }
        self.params.extend(params);
        Ok(())
    }
}

struct Rate(NonZeroU32);

impl FromStr for Rate {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.trim().parse().map(Self).or(Err(message!(http_expected_rate).english()))
    }
}

fn parse<T: FromStr<Err: Display>>(name: &str, text: &str) -> Answer<Option<T>> {
    let parsed = (!text.is_empty()).then(|| text.parse()).transpose();
    let refusal =
        |error: T::Err| Refusal::invalid(message!(http_field_unfit, name, text = quoted(&clip(text, 64)), error));
    parsed.map_err(|error| refusal(error).of_field(name))
}

fn malformed(detail: Message) -> Refusal {
    Refusal::new(StatusCode::BAD_REQUEST, detail)
}

pub(super) fn broken<E>(_: E) -> Refusal {
    malformed(message!(http_form_malformed))
}

const MOST_BYTES: usize = 32 << 20;
const MOST_TIME: Duration = Duration::from_secs(300);

/// Clients send all sorts of empty bodies, so nothing and `null` both give the default, whatever the media type.
pub(super) async fn json_object<T: DeserializeOwned + Default>(mut request: Request, keys: Message) -> Answer<T> {
    DefaultBodyLimit::max(MOST_BYTES).apply(&mut request);
    let read = tokio::time::timeout(MOST_TIME, Bytes::from_request(request, &())).await;
    let read = read.map_err(|_| malformed(message!(http_body_broke_off)))?;
    let body = read.map_err(|refused| Refusal::new(refused.status(), refused.body_text()))?;
    match body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&body).trim_ascii() {
        b"" | b"null" => Ok(T::default()),
        json => {
            serde_json::from_slice(json).map_err(|error| Refusal::invalid(message!(http_body_malformed, keys, error)))
        }
    }
}
