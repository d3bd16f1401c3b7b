//! Processors and handlers behind trait objects, with their panics turned into errors.

use std::marker::PhantomData;
use std::panic::AssertUnwindSafe;
use std::path::Path;

use bytes::Bytes;
use futures::FutureExt;
use futures::future::BoxFuture;
use serde::Deserialize;
use serde_json::Value;
use sqlx::PgConnection;

use super::view::FileView;
use super::{Findings, Sink};
use crate::{Batch, Done, Error, Handler, Items, Owner, Processor, Report, Result, Run, Selected, Source};

type Call<'a, T> = BoxFuture<'a, Result<T>>;

/// An item as the spool holds it.
#[derive(Clone, Debug)]
pub struct Spooled {
    pub no: i64,
    pub key: String,
    /// See [`Item::rank`](crate::Item::rank).
    pub rank: u32,
    pub payload: Bytes,
}

pub trait AnyProcessor: Send + Sync {
    fn authorize<'a>(&'a self, owner: &'a Owner) -> Call<'a, ()>;
    fn validate<'a>(&'a self, source: &'a Source) -> Call<'a, ()>;
    fn fingerprint<'a>(&'a self, db: &'a mut PgConnection, reference: &'a str) -> Call<'a, String>;
    fn stamp<'a>(&'a self, db: &'a mut PgConnection, reference: &'a str) -> Call<'a, String>;
    fn precheck<'a>(&'a self, source: &'a Source, sink: Sink) -> Call<'a, Findings>;
    fn process<'a>(
        &'a self,
        tx: &'a mut PgConnection,
        items: &'a [Spooled],
        batch: &'a mut Batch,
    ) -> Call<'a, Vec<Done>>;
    fn report<'a>(&'a self, source: &'a Source, report: &'a mut Report) -> Call<'a, ()>;
    fn blank<'a>(&'a self, source: &'a Source, path: &'a Path) -> Call<'a, ()>;
    fn file_view(&self) -> Option<&dyn FileView>;
}

pub trait AnyHandler: Send + Sync {
    fn authorize<'a>(&'a self, owner: &'a Owner) -> Call<'a, ()>;
    fn validate<'a>(&'a self, source: &'a Source) -> Call<'a, ()>;
    fn run<'a>(&'a self, run: &'a mut Run) -> Call<'a, Value>;
}

fn caught<'a, T>(call: impl Future<Output = Result<T>> + Send + 'a) -> Call<'a, T> {
    let panicked = |_| Err(anyhow::anyhow!("the processor panicked").into());
    AssertUnwindSafe(call).catch_unwind().map(move |result| result.unwrap_or_else(panicked)).boxed()
}

impl<P: Processor> AnyProcessor for P {
    fn authorize<'a>(&'a self, owner: &'a Owner) -> Call<'a, ()> {
        caught(async move { Processor::authorize(self, owner).await })
    }

    fn validate<'a>(&'a self, source: &'a Source) -> Call<'a, ()> {
        caught(async move { Processor::validate(self, source).await })
    }

    fn fingerprint<'a>(&'a self, db: &'a mut PgConnection, reference: &'a str) -> Call<'a, String> {
        caught(async move { Processor::fingerprint(self, db, reference).await })
    }

    fn stamp<'a>(&'a self, db: &'a mut PgConnection, reference: &'a str) -> Call<'a, String> {
        caught(async move { Processor::stamp(self, db, reference).await })
    }

    fn precheck<'a>(&'a self, source: &'a Source, sink: Sink) -> Call<'a, Findings> {
        caught(async move {
            let mut items = Items { sink, payload_bytes: 0, item: PhantomData };
            Processor::precheck(self, source, &mut items).await?;
            items.sink.finish().await
        })
    }

    fn process<'a>(
        &'a self,
        tx: &'a mut PgConnection,
        items: &'a [Spooled],
        batch: &'a mut Batch,
    ) -> Call<'a, Vec<Done>> {
        caught(async move {
            let results = self.process_batch(tx, decode_all(items)?, batch).await?;
            let stopped_early =
                (batch.may_end_early || batch.is_stopping()) && (1..items.len()).contains(&results.len());
            if results.len() != items.len() && !stopped_early {
                let (results, items) = (results.len(), items.len());
                return Err(Error::abort(format!("the processor made a mistake: {results} results for {items} items")));
            }
            Ok(results)
        })
    }

    fn report<'a>(&'a self, source: &'a Source, report: &'a mut Report) -> Call<'a, ()> {
        caught(async move { Processor::report(self, source, report).await })
    }

    fn blank<'a>(&'a self, source: &'a Source, path: &'a Path) -> Call<'a, ()> {
        caught(async move { Processor::blank(self, source, path).await })
    }

    fn file_view(&self) -> Option<&dyn FileView> {
        Processor::file_view(self)
    }
}

fn decode_all<T: serde::de::DeserializeOwned>(items: &[Spooled]) -> Result<Vec<Selected<T>>> {
    let mut decoded = Vec::with_capacity(items.len());
    for item in items {
        decoded.push(decode(item)?);
    }
    Ok(decoded)
}

pub(crate) fn decode<T: serde::de::DeserializeOwned>(item: &Spooled) -> Result<Selected<T>> {
    let data = rmp_serde::from_slice(&item.payload).map_err(|_| {
        Error::abort(format!("the processor cannot deserialize item {}, which its precheck stored", item.no))
    })?;
    Ok(Selected { no: item.no, key: item.key.clone(), data })
}

impl<H: Handler> AnyHandler for H {
    fn authorize<'a>(&'a self, owner: &'a Owner) -> Call<'a, ()> {
        caught(async move { Handler::authorize(self, owner).await })
    }

    fn validate<'a>(&'a self, source: &'a Source) -> Call<'a, ()> {
        caught(async move {
            params::<H>(source)?;
            Handler::validate(self, source).await
        })
    }

    fn run<'a>(&'a self, run: &'a mut Run) -> Call<'a, Value> {
        caught(async move {
            let params = params::<H>(run.source())?;
            Ok(serde_json::to_value(Handler::run(self, params, run).await?)?)
        })
    }
}

fn params<H: Handler>(source: &Source) -> Result<H::Params> {
    match H::Params::deserialize(source.params()) {
        Ok(params) => Ok(params),
        // `()` stands for no parameters, and deserializes only from null.
        Err(error) => source
            .params()
            .is_empty()
            .then(|| H::Params::deserialize(Value::Null).ok())
            .flatten()
            .ok_or_else(|| Error::reject(format!("the parameters do not fit: {error}"))),
    }
}
