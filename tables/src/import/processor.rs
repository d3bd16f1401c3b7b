use std::path::Path;

use futures::future::BoxFuture;
use sqlx::PgConnection;
use waybill_api::engine::view::{Cells, FileView, Outline, ReadingOption};
use waybill_api::{Batch, Done, Error, Items, Kind, Processor, Report, Result, Selected, Source};
use waybill_sheets::read::Limits;
use waybill_sheets::rows::Matcher;

use super::checked_row::CheckedRow;
use super::scope::ScopeFilter;
use super::target::Target;
use super::{precheck, schema, view, workbooks, write};
use crate::batching::{BATCH_ROWS, retry_policy};
use crate::files::{self, boundary};
use crate::sql;

/// The kind that takes an import back.
pub(crate) const UNDO_KIND: &str = "table_undo";

/// Loads the rows of a workbook or text file into the table that its [`Template`](super::Template) names.
#[derive(Clone, Copy, Debug)]
pub struct TableImport {
    limits: Limits,
    lanes: u32,
}

impl TableImport {
    /// An import that reads files within `limits`, and writes in up to so many lanes at once.
    pub fn new(limits: Limits, lanes: u32) -> Self {
        Self { limits, lanes }
    }
}

impl Processor for TableImport {
    type Item = CheckedRow;

    fn kind(&self) -> Kind {
        // Any extension is taken: a file's first bytes tell its format, and a pipe has no name.
        let kind = Kind::new("table").title("Import into a table").file(&[]).max_bytes(self.limits.file_bytes);
        let mut kind = kind.batch_size(BATCH_ROWS).lanes(self.lanes).retry(retry_policy());
        kind.grows_batches = true;
        kind.undone_by = Some(UNDO_KIND.into());
        kind
    }

    async fn validate(&self, source: &Source) -> Result<()> {
        validate(source).await
    }

    async fn precheck(&self, source: &Source, items: &mut Items<CheckedRow>) -> Result<()> {
        precheck::run(source, self.limits, items).await
    }

    async fn process(&self, tx: &mut PgConnection, item: Selected<CheckedRow>, batch: &mut Batch) -> Result<Done> {
        write::batch::write(tx, &[item], batch.source())
            .await?
            .pop()
            .ok_or_else(|| Error::abort("the row has no result"))
    }

    async fn process_batch(
        &self,
        tx: &mut PgConnection,
        items: Vec<Selected<CheckedRow>>,
        batch: &mut Batch,
    ) -> Result<Vec<Done>> {
        write::batch::write(tx, &items, batch.source()).await
    }

    async fn report(&self, source: &Source, report: &mut Report) -> Result<()> {
        workbooks::result(source, self.limits, report).await
    }

    async fn blank(&self, source: &Source, path: &Path) -> Result<()> {
        workbooks::blank(source, path).await
    }

    fn file_view(&self) -> Option<&dyn FileView> {
        Some(self)
    }
}

impl FileView for TableImport {
    fn options(&self, _: &Source) -> Vec<ReadingOption> {
        files::view::options(|_| true)
    }

    fn outline<'a>(&'a self, source: &'a Source) -> BoxFuture<'a, Result<Outline>> {
        boundary(view::outline(source, self.limits))
    }

    fn cells<'a>(&'a self, source: &'a Source, rows: Vec<i64>) -> BoxFuture<'a, Result<Cells>> {
        boundary(view::cells(source, self.limits, rows))
    }
}

fn validate(source: &Source) -> BoxFuture<'_, Result<()>> {
    boundary(async move {
        let mut tx = sql::reading(source, sql::SESSION_ZONE).await?;
        let target = Target::resolve(&mut tx, source).await?;
        Matcher::new(&schema::of(&target).schema, &target.read).map_err(Error::reject)?;
        // At start-up templates are checked for no owner.
        if !source.owner().is_empty() {
            ScopeFilter::of(&mut tx, &target.table, &target.scope, source.scope()).await?;
        }
        target.doubts().into_iter().for_each(|doubt| source.warn(doubt));
        if source.is_offered() {
            target.require_only()?;
        }
        if target.offers_undo() {
            source.offer_undo();
        }
        source.set_target(target.table.to_string());
        Ok(tx.rollback().await?)
    })
}
