//! A kind's business code, with its types erased.

use std::sync::Arc;

use futures::future::BoxFuture;

use super::erased::{AnyHandler, AnyProcessor};
use crate::{Handler, Kind, Owner, Processor, Result, Source};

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
