use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use futures::future::BoxFuture;
use sqlx::PgConnection;
use waybill_api::engine::Spooled;
use waybill_api::{Batch, Done, Error, Items, Kind, Processor, Report, Result, Selected, Source, Summary, engine};
use waybill_imports::calls::Endpoint;
use waybill_imports::view::{self, Cells, FileView, Outline};
use waybill_imports::{Destination, Subject, Validation, boundary};
use waybill_sheets::ReadOptions;
use waybill_sheets::read::Limits;
use waybill_sheets::rows::Matcher;

use super::checked_row::CheckedRow;
use super::destination::Import;
use super::layout::Layout;
use super::plan::Plan;
use super::scope::ScopeFilter;
use super::target::Target;
use super::{destination, precheck, write};
use crate::isolation::{BATCH_ROWS, retry_policy};
use crate::sql;

/// The kind that takes an import back.
pub(crate) const UNDO_KIND: &str = "table_undo";

/// Loads the rows of a workbook or text file into the table that its [`Template`](super::Template) names.
#[derive(Clone)]
pub struct TableImport {
    limits: Limits,
    lanes: u32,
    /// By their kinds' names. No task stores one, since it may hold a secret, and says what a worker runs.
    hooks: BTreeMap<String, Arc<Endpoint>>,
}

impl TableImport {
    /// An import that reads files within `limits`, and writes in up to so many lanes at once.
    pub fn new(limits: Limits, lanes: u32, hooks: BTreeMap<String, Arc<Endpoint>>) -> Self {
        Self { limits, lanes, hooks }
    }
}

impl Processor for TableImport {
    type Item = CheckedRow;

    fn kind(&self) -> Kind {
        // Any extension is taken: a file's first bytes tell its format, and a pipe has no name.
        let kind = Kind::new("table").title("Import into a table").file(&[]).max_bytes(self.limits.file_bytes);
        let mut kind = kind.batch_size(BATCH_ROWS).lanes(self.lanes).retry(retry_policy());
        let traits = engine::traits_mut(&mut kind);
        (traits.grows_batches, traits.undone_by) = (true, Some(UNDO_KIND.into()));
        view::offer(kind, self.clone())
    }

    async fn validate(&self, source: &Source) -> Result<()> {
        validate(source).await
    }

    async fn precheck(&self, source: &Source, items: &mut Items<CheckedRow>) -> Result<()> {
        precheck::run(source, self.limits, self.hooks.get(source.kind()).map(|hook| &**hook), items).await
    }

    async fn process(&self, tx: &mut PgConnection, item: Selected<CheckedRow>, batch: &mut Batch) -> Result<Done> {
        let mut results = write::batch::write(tx, &[(&item.key, item.data.borrowed())], batch).await?;
        results.pop().ok_or_else(|| Error::abort(message!(row_without_result)))
    }

    async fn process_spooled(
        &self,
        tx: &mut PgConnection,
        items: &[Spooled<'_>],
        batch: &mut Batch,
    ) -> Result<Vec<Done>> {
        write::batch::write(tx, &write::batch::decode(items)?, batch).await
    }

    async fn summarize(&self, summary: &mut Summary) -> Result<()> {
        super::statistics::refresh(summary).await
    }

    async fn report(&self, source: &Source, report: &mut Report) -> Result<()> {
        destination::result(source, self.limits, report).await
    }

    async fn blank(&self, source: &Source, path: &Path) -> Result<()> {
        destination::blank(source, path).await
    }
}

impl FileView for TableImport {
    fn outline<'a>(&'a self, source: &'a Source) -> BoxFuture<'a, Result<Outline>> {
        boundary(async { view::outline(source, Import::resolve(source, self.limits).await?).await })
    }

    fn cells<'a>(&'a self, source: &'a Source, rows: Vec<i64>) -> BoxFuture<'a, Result<Cells>> {
        boundary(async {
            let mut columns = Import::resolve(source, self.limits).await?.columns();
            if let Ok(plan) = source.plan::<Plan>() {
                columns.read = ReadOptions { lists: columns.read.lists, ..plan.read.clone() };
            }
            view::cells(source, columns, rows).await
        })
    }
}

fn validate(source: &Source) -> BoxFuture<'_, Result<()>> {
    boundary(async move {
        let mut tx = sql::reading(source, sql::SESSION_ZONE).await?;
        let target = Target::resolve(&mut tx, source).await?;
        Matcher::new(&Layout::of(&target).schema, &target.read).map_err(Error::reject)?;
        let validation = Validation::of(source);
        if validation.is_of_request() {
            ScopeFilter::of(&mut tx, &target.table, &target.scope, source.scope()).await?;
        }
        tx.rollback().await?;
        let mut findings = validation.findings();
        findings.warnings.extend(target.family().flat_map(Target::warnings));
        findings.is_all_or_nothing = target.template.mode.replaces();
        (findings.target, findings.offers_undo) = (Some(target.table.to_string()), target.offers_undo());
        if findings.subject == (Subject::Template { is_offered: true }) { target.require_only() } else { Ok(()) }
    })
}
