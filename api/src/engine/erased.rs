//! Processors and handlers behind trait objects, with their panics turned into errors.

use std::borrow::Cow;
use std::marker::PhantomData;
use std::panic::AssertUnwindSafe;
use std::path::Path;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use serde_json::Value;
use sqlx::PgConnection;

use super::{Findings, Sink, Spooled};
use crate::{
    Batch, Done, Error, Handler, Items, Kind, Owner, Params, Processor, Reaction, Report, Result, Run, Source, Summary,
};

type Call<'a, T> = BoxFuture<'a, Result<T>>;

pub trait AnyProcessor: Send + Sync {
    fn authorize<'a>(&'a self, owner: &'a Owner) -> Call<'a, ()>;
    fn validate<'a>(&'a self, source: &'a Source) -> Call<'a, ()>;
    fn fingerprint<'a>(&'a self, db: &'a mut PgConnection, reference: &'a str) -> Call<'a, String>;
    fn stamp<'a>(&'a self, db: &'a mut PgConnection, reference: &'a str) -> Call<'a, String>;
    fn precheck<'a>(&'a self, source: &'a Source, sink: Sink) -> Call<'a, Findings>;
    fn process<'a>(
        &'a self,
        tx: &'a mut PgConnection,
        items: &'a [Spooled<'a>],
        batch: &'a mut Batch,
    ) -> Call<'a, Vec<Done>>;
    fn summarize<'a>(&'a self, summary: &'a mut Summary) -> Call<'a, ()>;
    fn report<'a>(&'a self, source: &'a Source, report: &'a mut Report) -> Call<'a, ()>;
    fn blank<'a>(&'a self, source: &'a Source, path: &'a Path) -> Call<'a, ()>;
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
            let mut items = Items { sink, item: PhantomData };
            match Processor::precheck(self, source, &mut items).await {
                Ok(()) => items.sink.finish().await,
                // The next attempt may resume after what this one has read.
                Err(error) if error.reaction() == Reaction::Retry => items.sink.flush().await.and(Err(error)),
                Err(error) => Err(error),
            }
        })
    }

    fn process<'a>(
        &'a self,
        tx: &'a mut PgConnection,
        items: &'a [Spooled<'a>],
        batch: &'a mut Batch,
    ) -> Call<'a, Vec<Done>> {
        caught(async move {
            batch.has_shared_ranks = items.windows(2).any(|pair| pair[0].rank > 0 && pair[0].rank == pair[1].rank);
            let selected: Cow<'_, [Spooled<'_>]> = match items.iter().any(Spooled::is_left_out) {
                true => items.iter().filter(|item| !item.is_left_out()).copied().collect(),
                false => items.into(),
            };
            let given = selected.len();
            let results = if given == 0 { Vec::new() } else { self.process_spooled(tx, &selected, batch).await? };
            let stopped_early = (batch.may_end_early || batch.is_stopping()) && (1..given).contains(&results.len());
            if results.len() != given && !stopped_early {
                let results = results.len();
                return Err(Error::abort(message!(mistake_result_count, results, given)));
            } else if given == items.len() {
                return Ok(results);
            }
            let mut results = results.into_iter();
            let done = |item: &Spooled<'_>| if item.is_left_out() { Some(Done::filtered()) } else { results.next() };
            Ok(items.iter().map_while(done).collect())
        })
    }

    fn summarize<'a>(&'a self, summary: &'a mut Summary) -> Call<'a, ()> {
        caught(async move { Processor::summarize(self, summary).await })
    }

    fn report<'a>(&'a self, source: &'a Source, report: &'a mut Report) -> Call<'a, ()> {
        caught(async move { Processor::report(self, source, report).await })
    }

    fn blank<'a>(&'a self, source: &'a Source, path: &'a Path) -> Call<'a, ()> {
        caught(async move { Processor::blank(self, source, path).await })
    }
}

impl<H: Handler> AnyHandler for H {
    fn authorize<'a>(&'a self, owner: &'a Owner) -> Call<'a, ()> {
        caught(async move { Handler::authorize(self, owner).await })
    }

    fn validate<'a>(&'a self, source: &'a Source) -> Call<'a, ()> {
        caught(async move {
            typed_params::<H::Params>(source.params())?;
            Handler::validate(self, source).await
        })
    }

    fn run<'a>(&'a self, run: &'a mut Run) -> Call<'a, Value> {
        caught(async move {
            let params = typed_params(run.source().params())?;
            Ok(serde_json::to_value(Handler::run(self, params, run).await?)?)
        })
    }
}

pub fn typed_params<T: serde::de::DeserializeOwned>(params: &Params) -> Result<T> {
    T::deserialize(params).or_else(|error| {
        // `()` stands for no parameters, and deserializes only from null.
        let none = params.is_empty().then(|| T::deserialize(Value::Null).ok()).flatten();
        none.ok_or_else(|| Error::reject(message!(parameters_unfit, error)))
    })
}

/// What only a built-in kind declares.
#[derive(Clone, Debug, Default)]
pub struct Traits {
    /// The kind that undoes this one.
    pub undone_by: Option<String>,
    /// Whether batches grow beyond `batch_size` while they are quick. Such a processor may answer for only the first
    /// items of a batch.
    pub grows_batches: bool,
    /// Whether its tasks change nothing, so that one whose file has expired may simply run again.
    pub is_read_only: bool,
    pub extensions: http::Extensions,
}

/// Business code, and what it declares.
///
/// Its futures are compiled in the crate that calls [`processor`](Self::processor) or [`handler`](Self::handler).
#[derive(Clone)]
pub struct Implementation {
    pub kind: Kind,
    body: Body,
}

#[derive(Clone)]
enum Body {
    Processor(Arc<dyn AnyProcessor>),
    Handler(Arc<dyn AnyHandler>),
}

impl Implementation {
    pub fn processor(processor: impl Processor) -> Self {
        Self::erased(processor.kind(), Arc::new(processor))
    }

    pub fn erased(kind: Kind, processor: Arc<dyn AnyProcessor>) -> Self {
        Self { kind, body: Body::Processor(processor) }
    }

    pub fn handler(handler: impl Handler) -> Self {
        Self::erased_handler(handler.kind(), Arc::new(handler))
    }

    pub fn erased_handler(kind: Kind, handler: Arc<dyn AnyHandler>) -> Self {
        Self { kind, body: Body::Handler(handler) }
    }

    pub fn traits(&self) -> &Traits {
        &self.kind.traits
    }

    pub fn as_processor(&self) -> Option<&Arc<dyn AnyProcessor>> {
        if let Body::Processor(processor) = &self.body { Some(processor) } else { None }
    }

    pub fn as_handler(&self) -> Option<&Arc<dyn AnyHandler>> {
        if let Body::Handler(handler) = &self.body { Some(handler) } else { None }
    }

    pub fn authorize<'a>(&'a self, owner: &'a Owner) -> BoxFuture<'a, Result<()>> {
        match &self.body {
            Body::Processor(processor) => processor.authorize(owner),
            Body::Handler(handler) => handler.authorize(owner),
        }
    }

    pub fn validate<'a>(&'a self, source: &'a Source) -> BoxFuture<'a, Result<()>> {
        match &self.body {
            Body::Processor(processor) => processor.validate(source),
            Body::Handler(handler) => handler.validate(source),
        }
    }
}
