//! A table as what a task's file is read into.

use std::sync::Arc;

use waybill_api::{Result, Source};
use waybill_imports::{self as imports, Columns, Destination, Parser, Scan};
use waybill_sheets::read::Limits;
use waybill_sheets::rows::RowReader;

use super::precheck::LineParser;
use super::schema::{self, Layout};
use super::scope::ScopeFilter;
use super::target::Target;
use super::workbooks::blank_columns;
use crate::sql;

pub(super) struct Import {
    pub source: Source,
    pub target: Target,
    pub scope: ScopeFilter,
    pub limits: Limits,
}

impl Import {
    pub async fn resolve(source: &Source, limits: Limits) -> Result<Arc<Self>> {
        let mut tx = sql::reading(source, sql::SESSION_ZONE).await?;
        let target = Target::resolve(&mut tx, source).await?;
        let scope = ScopeFilter::of(&mut tx, &target.table, &target.scope, source.scope()).await?;
        tx.rollback().await?;
        Ok(Arc::new(Self { source: source.clone(), target, scope, limits }))
    }

    pub async fn scan(self: &Arc<Self>) -> Result<Scan<<LineParser as Parser>::Row>> {
        Ok(Scan::start(imports::open(&self.source, self).await?))
    }
}

impl Destination for Import {
    type Parser = LineParser;

    fn columns(&self) -> Columns {
        let (Layout { schema, sources }, target) = (schema::of(&self.target), &self.target);
        let choices =
            |column| blank_columns(target, column).flat_map(|it| it.offered(self.source.language())).collect();
        let (read, values) = (target.read.clone(), target.values.clone());
        Columns {
            choices: (0..sources.len()).map(choices).collect(),
            schema,
            sources,
            read,
            values,
            limits: self.limits,
        }
    }

    fn parser(self: Arc<Self>, reader: RowReader) -> Result<LineParser> {
        LineParser::new(self, reader)
    }
}
