//! The rows of a file as values of a struct.

mod introspect;
mod members;
mod parser;
mod shape;
mod stages;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::Arc;

use futures::future::BoxFuture;
use jiff::tz::TimeZone;
use serde::Serialize;
use serde::de::DeserializeOwned;
use waybill_api::{Error, InputMode, Items, Kind, Param, Params, Reader, Report, Result, Source, engine};
use waybill_imports::view::{self, Cells, FileView, Outline};
use waybill_imports::{self as imports, Destination, boundary};
use waybill_sheets::ReadOptions;
use waybill_sheets::read::{EXTENSIONS, Limits};
use waybill_sheets::rows::Matcher;
use waybill_sheets::values::zone_named;
use waybill_sheets::write::blank_workbook;

use self::members::Members;
pub(super) use self::stages::RowCheck;

type Key<T> = dyn Fn(&T) -> String + Send + Sync;
type Check<T> = dyn Fn(&T) -> Result<()> + Send + Sync;

/// Reads the table in a workbook, CSV, JSON or XML file, and deserializes each row into a `T`.
///
/// `T` is a struct with named fields and no `flatten`. Headers match its fields and their `alias`es without regard
/// to case, width, spaces, `_` and `-`. A field's type decides how its cells are read, as a column's does in a table
/// import: text, numbers, booleans, enums, decimals, and dates and times with no zone. A list or a nested struct is
/// read from JSON. An empty cell is an absent field, so it needs an `Option` or a `default`.
///
/// An item's number is its row's. Tasks may set every reading option of a table import as a parameter, such as
/// `sheet`, `encoding` or `headers`. With `time_zone`, a field that takes an RFC 3339 time also takes a local one.
pub struct FileReader<T> {
    record: Option<String>,
    limits: Limits,
    sensitive: Vec<String>,
    accept: Vec<String>,
    key: Option<Arc<Key<T>>>,
    check: Option<Arc<Check<T>>>,
}

impl<T> Default for FileReader<T> {
    fn default() -> Self {
        Self {
            record: None,
            limits: Limits::default(),
            sensitive: Vec::new(),
            accept: Vec::new(),
            key: None,
            check: None,
        }
    }
}

impl<T> Clone for FileReader<T> {
    fn clone(&self) -> Self {
        let Self { record, limits, sensitive, accept, key, check } = self;
        Self {
            record: record.clone(),
            limits: *limits,
            sensitive: sensitive.clone(),
            accept: accept.clone(),
            key: key.clone(),
            check: check.clone(),
        }
    }
}

impl<T> FileReader<T> {
    /// Reads a workbook, CSV or JSON.
    pub fn new() -> Self {
        Self::default()
    }

    /// Also reads XML, where each element of this name is a row. Its attributes and children are the fields, and
    /// deeper ones are named `parent.child`.
    pub fn xml(record: impl Into<String>) -> Self {
        Self { record: Some(record.into()), ..Self::default() }
    }

    /// Gives each row its idempotency key, which the receipts show. A row that repeats one fails.
    ///
    /// The default is `task id:row number`, where a retry keeps the id of its first task. A receipt is then named after
    /// its row's first value that is not sensitive.
    #[must_use]
    pub fn key(mut self, key: impl Fn(&T) -> String + Send + Sync + 'static) -> Self {
        self.key = Some(Arc::new(key));
        self
    }

    /// Fails a row in the precheck where this function gives [`Error::reject`].
    #[must_use]
    pub fn check(mut self, check: impl Fn(&T) -> Result<()> + Send + Sync + 'static) -> Self {
        self.check = Some(Arc::new(check));
        self
    }

    /// Takes every file as it stands where a question or a failed row has this code, as a task's `accept` does.
    #[must_use]
    pub fn accept(mut self, code: impl Into<String>) -> Self {
        self.accept.push(code.into());
        self
    }

    /// Masks this field's values in the reader's messages and in receipts.
    #[must_use]
    pub fn sensitive(mut self, field: impl Into<String>) -> Self {
        self.sensitive.push(field.into());
        self
    }

    /// Sets the largest input that is read.
    #[must_use]
    pub fn limits(mut self, limits: Limits) -> Self {
        self.limits = limits;
        self
    }
}

impl<T: Serialize + DeserializeOwned + Send + Sync + 'static> Reader for FileReader<T> {
    type Item = T;

    async fn read(&self, source: &Source, items: &mut Items<T>) -> Result<()> {
        boundary(self.precheck(source, &(), items)).await
    }

    fn declare(&self, mut kind: Kind) -> Kind {
        if kind.input != InputMode::File {
            let readable = EXTENSIONS.iter().copied().filter(|extension| *extension != "xml" || self.record.is_some());
            kind = kind.file(&readable.collect::<Vec<_>>());
        }
        view::offer(declare(kind), self.clone())
    }

    async fn validate(&self, source: &Source) -> Result<()> {
        self.settings(source).map(drop)
    }

    async fn report(&self, source: &Source, report: &mut Report) -> Result<()> {
        boundary(async {
            let (parser, _) = imports::open(source, &self.settings(source)?).await?;
            imports::write_result(source, report, parser.reader.into_result_input()).await
        })
        .await
    }

    async fn blank(&self, source: &Source, path: &Path) -> Result<()> {
        let columns = Members::of::<T>(&self.sensitive)?.blank_columns();
        boundary(async { Ok(blank_workbook(path, source.kind(), &columns, source.language())?) }).await
    }
}

impl<T: Serialize + DeserializeOwned + Send + Sync + 'static> FileView for FileReader<T> {
    fn outline<'a>(&'a self, source: &'a Source) -> BoxFuture<'a, Result<Outline>> {
        boundary(async { view::outline(source, self.settings(source)?).await })
    }

    fn cells<'a>(&'a self, source: &'a Source, rows: Vec<i64>) -> BoxFuture<'a, Result<Cells>> {
        boundary(async { view::cells(source, self.settings(source)?.columns(), rows).await })
    }
}

/// Adds the parameters that settle how a file is read. One that the kind declares itself is that option too.
fn declare(mut kind: Kind) -> Kind {
    for name in ReadOptions::names() {
        if kind.params.iter().all(|param| param.name != name) {
            kind = kind.param(Param::reading(name));
        }
    }
    kind
}

struct Settings<T> {
    pub source: Source,
    pub members: Members,
    pub zone: Option<TimeZone>,
    pub read: ReadOptions,
    pub limits: Limits,
    pub check: Option<Arc<Check<T>>>,
}

impl<T: DeserializeOwned> FileReader<T> {
    fn settings(&self, source: &Source) -> Result<Arc<Settings<T>>> {
        let members = Members::of::<T>(&self.sensitive)?;
        let own = ReadOptions { record: self.record.clone(), accept: self.accept.clone(), ..ReadOptions::default() };
        let read = own.with(source.params().iter().filter(|(name, _)| is_option(name))).map_err(Error::reject)?;
        let named = |zone| zone_named(zone).ok_or_else(|| Error::reject(message!(unknown_zone, zone = quoted(zone))));
        let zone = read.time_zone.as_deref().map(named).transpose()?;
        Matcher::new(&members.schema(false), &read).map_err(Error::reject)?;
        Ok(Arc::new(Settings {
            source: source.clone(),
            members,
            zone,
            read,
            limits: self.limits,
            check: self.check.clone(),
        }))
    }
}

impl<T> Settings<T> {
    /// The parameters that the kind declares for its own ends.
    pub fn own_params(&self) -> Params {
        let (mut params, declared) = (self.source.params().clone(), &engine::facts(&self.source).own_params);
        params.retain(|name, _| declared.contains(name) && !is_option(name));
        params
    }
}

fn is_option(name: &String) -> bool {
    ReadOptions::names().contains(name)
}
