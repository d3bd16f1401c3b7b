//! A processor put together from a reader, an optional transform and a writer.

use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::PgConnection;

use crate::{Batch, Done, Error, Items, Kind, Owner, Processor, Report, Result, Selected, Source, Summary, engine};

/// The part of a [`Pipeline`] that turns the input into items.
pub trait Reader: Send + Sync + 'static {
    /// What it reads. See [`Processor::Item`].
    type Item: Serialize + DeserializeOwned + Send + Sync + 'static;

    /// Does the work of [`Processor::precheck`], under the same rules.
    fn read(&self, source: &Source, items: &mut Items<Self::Item>) -> impl Future<Output = Result<()>> + Send;

    /// Gives a batch's items as they are now, inside its transaction: one for each, in order. `None` leaves an item out
    /// as `filtered`. By default they stay as the precheck read them.
    fn reread(
        &self,
        tx: &mut PgConnection,
        items: Vec<Selected<Self::Item>>,
        source: &Source,
    ) -> impl Future<Output = Result<Vec<Option<Self::Item>>>> + Send {
        let _ = (tx, source);
        async { Ok(items.into_iter().map(|item| Some(item.data)).collect()) }
    }

    /// Takes part in [`Processor::summarize`].
    fn summarize(&self, summary: &mut Summary) -> impl Future<Output = Result<()>> + Send {
        let _ = summary;
        async { Ok(()) }
    }

    /// Adds what this part needs to the pipeline's kind, such as the files that it takes.
    fn declare(&self, kind: Kind) -> Kind {
        kind
    }

    /// Does the work of [`Processor::validate`].
    fn validate(&self, source: &Source) -> impl Future<Output = Result<()>> + Send {
        let _ = source;
        async { Ok(()) }
    }

    /// Does the work of [`Processor::report`].
    fn report(&self, source: &Source, report: &mut Report) -> impl Future<Output = Result<()>> + Send {
        let _ = (source, report);
        async { Ok(()) }
    }

    /// Does the work of [`Processor::blank`].
    fn blank(&self, source: &Source, path: &Path) -> impl Future<Output = Result<()>> + Send {
        let _ = (source, path);
        async { Err(Error::reject(message!(no_blank_workbook))) }
    }
}

/// The part of a [`Pipeline`] that changes or filters an item. Any `Fn(T) -> Result<Option<U>>` is one.
///
/// It runs inside the batch's transaction, and again if that rolls back.
pub trait Transform<T>: Send + Sync + 'static {
    /// What the writer gets.
    type Output: Send;

    /// Gives what to write, or `None` to leave the item out as `filtered`.
    fn transform(
        &self,
        tx: &mut PgConnection,
        item: T,
        source: &Source,
    ) -> impl Future<Output = Result<Option<Self::Output>>> + Send;
}

/// No transform.
impl<T: Send> Transform<T> for () {
    type Output = T;

    async fn transform(&self, _: &mut PgConnection, item: T, _: &Source) -> Result<Option<T>> {
        Ok(Some(item))
    }
}

impl<T: Send, U: Send, F: Fn(T) -> Result<Option<U>> + Send + Sync + 'static> Transform<T> for F {
    type Output = U;

    async fn transform(&self, _: &mut PgConnection, item: T, _: &Source) -> Result<Option<U>> {
        self(item)
    }
}

/// The part of a [`Pipeline`] that writes the items of one transaction.
pub trait Writer<T>: Send + Sync + 'static {
    /// Does the work of [`Processor::process_batch`], under the same rules: one result for each item, in order.
    /// There is at least one item.
    fn write(
        &self,
        tx: &mut PgConnection,
        items: Vec<Selected<T>>,
        batch: &mut Batch,
    ) -> impl Future<Output = Result<Vec<Done>>> + Send;

    /// Takes part in [`Processor::summarize`].
    fn summarize(&self, summary: &mut Summary) -> impl Future<Output = Result<()>> + Send {
        let _ = summary;
        async { Ok(()) }
    }

    /// Adds what this part needs to the pipeline's kind, such as a context.
    fn declare(&self, kind: Kind) -> Kind {
        kind
    }
}

/// A [`Processor`] made of parts: `Pipeline::new(kind, reader).transform(transform).writer(writer)`.
pub struct Pipeline<R, T = (), W = ()> {
    kind: Kind,
    reader: R,
    transform: T,
    has_transform: bool,
    writer: W,
    authorize: Box<Authorize>,
    summarize: Box<Summarize>,
}

type Authorize = dyn Fn(&Owner) -> Result<()> + Send + Sync;
type Summarize = dyn Fn(&mut Summary) -> Result<()> + Send + Sync;

impl<R: Reader> Pipeline<R> {
    /// Starts a pipeline. It is a processor once it has a [`writer`](Self::writer).
    pub fn new(kind: Kind, reader: R) -> Self {
        let (authorize, summarize): (Box<Authorize>, Box<Summarize>) = (Box::new(|_| Ok(())), Box::new(|_| Ok(())));
        Self { kind, reader, transform: (), has_transform: false, writer: (), authorize, summarize }
    }

    /// Passes each item through `transform` before it is written.
    pub fn transform<T: Transform<R::Item>>(self, transform: T) -> Pipeline<R, T> {
        let Self { kind, reader, writer, authorize, summarize, .. } = self;
        Pipeline { kind, reader, transform, has_transform: true, writer, authorize, summarize }
    }
}

impl<R: Reader, T: Transform<R::Item>> Pipeline<R, T> {
    /// Writes the items with `writer`.
    pub fn writer<W: Writer<T::Output>>(self, writer: W) -> Pipeline<R, T, W> {
        let Self { kind, reader, transform, has_transform, authorize, summarize, .. } = self;
        Pipeline { kind, reader, transform, has_transform, writer, authorize, summarize }
    }
}

impl<R, T, W> Pipeline<R, T, W> {
    /// Does the work of [`Processor::authorize`] with this function.
    #[must_use]
    pub fn authorize_with(mut self, authorize: impl Fn(&Owner) -> Result<()> + Send + Sync + 'static) -> Self {
        self.authorize = Box::new(authorize);
        self
    }

    /// Takes part in [`Processor::summarize`] with this function, after the writer and the reader.
    #[must_use]
    pub fn summarize_with(mut self, summarize: impl Fn(&mut Summary) -> Result<()> + Send + Sync + 'static) -> Self {
        self.summarize = Box::new(summarize);
        self
    }
}

impl<R: Reader, T: Transform<R::Item>, W: Writer<T::Output>> Processor for Pipeline<R, T, W> {
    type Item = R::Item;

    fn kind(&self) -> Kind {
        self.writer.declare(self.reader.declare(self.kind.clone()))
    }

    async fn precheck(&self, source: &Source, items: &mut Items<R::Item>) -> Result<()> {
        self.reader.read(source, items).await
    }

    async fn process(&self, tx: &mut PgConnection, item: Selected<R::Item>, batch: &mut Batch) -> Result<Done> {
        self.process_batch(tx, vec![item], batch).await?.pop().ok_or_else(|| miscounted("writer", 0, 1))
    }

    async fn process_batch(
        &self,
        tx: &mut PgConnection,
        items: Vec<Selected<R::Item>>,
        batch: &mut Batch,
    ) -> Result<Vec<Done>> {
        let mut results = vec![Done::filtered(); items.len()];
        let (mut kept, mut places) = (Vec::new(), Vec::new());
        let ids: Vec<(i64, String)> = items.iter().map(|item| (item.no, item.key.clone())).collect();
        let current = self.reader.reread(tx, items, batch.source()).await?;
        if current.len() != ids.len() {
            return Err(miscounted("reader", current.len(), ids.len()));
        }
        for (place, ((no, key), data)) in ids.into_iter().zip(current).enumerate() {
            let Some(data) = data else { continue };
            let source = engine::with_item(batch.source(), no, &key);
            let output = self.transform.transform(tx, data, &source).await.map_err(engine::in_transform)?;
            if self.has_transform {
                batch.announce_transform(no);
            }
            if let Some(data) = output {
                kept.push(Selected { no, key, data });
                places.push(place);
            }
        }
        let written = if kept.is_empty() { Vec::new() } else { self.writer.write(tx, kept, batch).await? };
        if written.len() != places.len() {
            return Err(miscounted("writer", written.len(), places.len()));
        }
        for (place, done) in places.into_iter().zip(written) {
            results[place] = done;
        }
        Ok(results)
    }

    async fn summarize(&self, summary: &mut Summary) -> Result<()> {
        self.writer.summarize(summary).await?;
        self.reader.summarize(summary).await?;
        (self.summarize)(summary)
    }

    async fn authorize(&self, owner: &Owner) -> Result<()> {
        (self.authorize)(owner)
    }

    async fn validate(&self, source: &Source) -> Result<()> {
        self.reader.validate(source).await
    }

    async fn report(&self, source: &Source, report: &mut Report) -> Result<()> {
        self.reader.report(source, report).await
    }

    async fn blank(&self, source: &Source, path: &Path) -> Result<()> {
        self.reader.blank(source, path).await
    }
}

fn miscounted(part: &str, results: usize, items: usize) -> Error {
    Error::abort(message!(part_result_count, part, results, items))
}
