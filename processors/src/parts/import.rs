//! The base of an import whose rows go through business code.

use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;
use waybill_api::{
    Batch, Done, Items, Kind, Owner, PgConnection, Processor, Reader, Report, Result, Selected, Source, Summary, engine,
};
use waybill_imports::boundary;

use super::FileReader;
use super::rows::RowCheck;

/// An import of a spreadsheet's rows, each deserialized into a struct as [`FileReader`] describes.
///
/// Only the business part is left to write. The result workbook and the blank workbook come with it.
///
/// ```
/// # use waybill_api::{Done, Kind, PgConnection, Result, Source, sqlx};
/// # use waybill_processors::parts::Import;
///
/// #[derive(serde::Serialize, serde::Deserialize)]
/// struct Contact {
///     email: String,
///     age: Option<i32>,
/// }
///
/// struct Contacts;
///
/// impl Import for Contacts {
///     type Row = Contact;
///
///     fn kind(&self) -> Kind {
///         Kind::new("contacts")
///     }
///
///     async fn write(&self, tx: &mut PgConnection, contact: Contact, _: &Source) -> Result<Done> {
///         let insert = sqlx::query("INSERT INTO contacts VALUES ($1, $2)");
///         insert.bind(contact.email).bind(contact.age).execute(tx).await?;
///         Ok(Done::inserted())
///     }
/// }
///
/// let processor = Contacts.into_processor();
/// ```
pub trait Import: Send + Sync + Sized + 'static {
    /// A struct whose fields are the file's columns.
    type Row: Serialize + DeserializeOwned + Send + Sync + 'static;

    /// The name and settings of this kind. The files that it takes are added.
    fn kind(&self) -> Kind;

    /// Writes one row, under the rules of [`Processor::process`]. [`Source::item_no`] and [`Source::item_key`] say which.
    fn write(
        &self,
        tx: &mut PgConnection,
        row: Self::Row,
        source: &Source,
    ) -> impl Future<Output = Result<Done>> + Send;

    /// Fails a row in the precheck with [`Error::reject`](waybill_api::Error::reject). It may read through
    /// [`Source::db`], and must not write.
    fn check(&self, row: &Self::Row, source: &Source) -> impl Future<Output = Result<()>> + Send {
        let _ = (row, source);
        async { Ok(()) }
    }

    /// How the file is read: the rows' key, sensitive fields, XML records or limits.
    fn reader(&self) -> FileReader<Self::Row> {
        FileReader::new()
    }

    /// Does the work of [`Processor::authorize`].
    fn authorize(&self, owner: &Owner) -> impl Future<Output = Result<()>> + Send {
        let _ = owner;
        async { Ok(()) }
    }

    /// Does the work of [`Processor::summarize`].
    fn summarize(&self, summary: &mut Summary) -> impl Future<Output = Result<()>> + Send {
        let _ = summary;
        async { Ok(()) }
    }

    /// The processor to register.
    fn into_processor(self) -> impl Processor<Item = Self::Row> {
        Importer { reader: self.reader(), import: self }
    }
}

struct Importer<I: Import> {
    import: I,
    reader: FileReader<I::Row>,
}

impl<I: Import> RowCheck<I::Row> for Importer<I> {
    fn check(&self, row: &I::Row, source: &Source) -> impl Future<Output = Result<()>> + Send {
        self.import.check(row, source)
    }
}

impl<I: Import> Processor for Importer<I> {
    type Item = I::Row;

    fn kind(&self) -> Kind {
        self.reader.declare(self.import.kind())
    }

    async fn precheck(&self, source: &Source, items: &mut Items<I::Row>) -> Result<()> {
        boundary(self.reader.precheck(source, self, items)).await
    }

    async fn process(&self, tx: &mut PgConnection, item: Selected<I::Row>, batch: &mut Batch) -> Result<Done> {
        self.import.write(tx, item.data, &engine::with_item(batch.source(), item.no, &item.key)).await
    }

    async fn summarize(&self, summary: &mut Summary) -> Result<()> {
        self.import.summarize(summary).await
    }

    async fn authorize(&self, owner: &Owner) -> Result<()> {
        self.import.authorize(owner).await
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
