//! The rows of a file as values of a struct.

mod columns;
mod fill;
mod question;
mod record;
mod scan;
mod schema;
mod settings;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use waybill_api::{Error, InputMode, Items, Kind, Reader, Report, Result, Source};

use self::columns::Columns;
use self::scan::{Records, Scan};
use self::schema::Schema;
use self::settings::Settings;
use crate::read::{EXTENSIONS, Limits, ReadError};
use crate::write::{BlankColumn, ResultInput, WriteError, blank_template, result_workbook};

/// Reads the table in a workbook, CSV, JSON or XML file, and deserializes each row into a `T`.
///
/// `T` is a struct with named fields and no `flatten`. Headers match its fields and their `alias`es without regard
/// to case, width, spaces, `_` and `-`. A field's type decides how its cells are read, as a column's does in a table
/// import: text, numbers, booleans, enums, decimals, and dates and times with no zone. A list or a nested struct is
/// read from JSON. An empty cell is an absent field, so it needs an `Option` or a `default`.
///
/// An item's number is its row's. Tasks may set the parameters `sheet`, `encoding`, `separator`, `header_row`,
/// `columns`, `null`, `no_trim`, `date_order` and `decimal`.
pub struct FileReader<T> {
    record: Option<String>,
    limits: Limits,
    sensitive: Vec<String>,
    key: Option<Arc<Key<T>>>,
    check: Option<Arc<Check<T>>>,
}

type Key<T> = dyn Fn(&T) -> String + Send + Sync;
type Check<T> = dyn Fn(&T) -> Result<()> + Send + Sync;

impl<T> Default for FileReader<T> {
    fn default() -> Self {
        Self { record: None, limits: Limits::default(), sensitive: Vec::new(), key: None, check: None }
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
    /// The default is `task id:row number`.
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

    /// Masks this field's values in the reader's messages.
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

impl<T: Serialize + DeserializeOwned + Send + Sync + 'static> FileReader<T> {
    pub(super) async fn open(&self, source: &Source) -> Result<Records<T>> {
        let (mut settings, path) = (self.settings(source)?, source.file().await?.to_owned());
        settings.values.repertoire = waybill_api::engine::repertoire(source);
        Ok(Scan { source: source.clone(), path, settings, key: self.key.clone(), check: self.check.clone() }.start())
    }

    fn settings(&self, source: &Source) -> Result<Settings> {
        Settings::new(source, Schema::of::<T>(&self.sensitive)?, self.record.clone(), self.limits)
    }
}

impl<T: Serialize + DeserializeOwned + Send + Sync + 'static> Reader for FileReader<T> {
    type Item = T;

    async fn read(&self, source: &Source, items: &mut Items<T>) -> Result<()> {
        let mut rows = self.open(source).await?;
        while let Some(record) = rows.next(items).await? {
            items.push(record.into_item()).await?;
        }
        Ok(())
    }

    fn declare(&self, mut kind: Kind) -> Kind {
        if kind.input != InputMode::File {
            let readable = EXTENSIONS.iter().copied().filter(|extension| *extension != "xml" || self.record.is_some());
            kind = kind.file(&readable.collect::<Vec<_>>());
        }
        settings::declare(kind)
    }

    async fn validate(&self, source: &Source) -> Result<()> {
        self.settings(source).map(drop)
    }

    async fn report(&self, source: &Source, report: &mut Report) -> Result<()> {
        let (settings, path) = (self.settings(source)?, source.file().await?.to_owned());
        let input = tokio::task::spawn_blocking(move || {
            let sheet = settings.open(&path).map_err(ReadError::abort)?;
            let columns = Columns::find(sheet.headers(), &settings)?;
            let (positions, readers) = (columns.positions(), columns.into_readers());
            Ok::<_, Error>(ResultInput { open: Box::new(move |path| settings.open(path)), positions, readers })
        });
        result_workbook(source, report, input.await??).await
    }

    async fn blank(&self, source: &Source, path: &Path) -> Result<()> {
        let column = |member: schema::Member| BlankColumn {
            header: member.name.to_owned(),
            column_type: member.shape.column_type(),
            required: member.required,
            choices: Vec::new(),
            hint: None,
        };
        let columns: Vec<_> = Schema::of::<T>(&self.sensitive)?.members.into_iter().map(column).collect();
        blank_template(path, source.kind(), &columns, source.language()).map_err(WriteError::abort)
    }
}
