//! A table as what a task's file is read into.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use futures::future::BoxFuture;
use waybill_api::{Report, Result, Source};
use waybill_imports::{self as imports, Columns, Destination, Parser, Scan, boundary};
use waybill_sheets::Numbers;
use waybill_sheets::read::{Limits, normalize};
use waybill_sheets::rows::RowReader;
use waybill_sheets::values::ColumnReader;
use waybill_sheets::write::{BlankColumn, ResultInput, blank_workbook};

use super::TEXT;
use super::family::ChildTarget;
use super::layout::Layout;
use super::plan::Plan;
use super::precheck::{Answers, LineParser};
use super::scope::ScopeFilter;
use super::target::Target;
use crate::sql;

pub(super) struct Import {
    pub source: Source,
    pub target: Arc<Target>,
    pub scope: ScopeFilter,
    pub limits: Limits,
    pub children: Vec<Import>,
    /// The rows of the file that earlier tasks have written, once the precheck knows them.
    pub written: OnceLock<Numbers>,
    /// What the template's hook has said, once the precheck has asked it.
    pub answers: OnceLock<Arc<Answers>>,
}

impl Import {
    pub async fn resolve(source: &Source, limits: Limits) -> Result<Arc<Self>> {
        let mut tx = sql::reading(source, sql::SESSION_ZONE).await?;
        let target = Target::resolve(&mut tx, source).await?;
        let scope = ScopeFilter::of(&mut tx, &target.table, &target.scope, source.scope()).await?;
        tx.rollback().await?;
        Ok(Arc::new(Self::new(source, target.into(), scope, limits)))
    }

    fn new(source: &Source, target: Arc<Target>, scope: ScopeFilter, limits: Limits) -> Self {
        let child = |ChildTarget { target: child, .. }: &ChildTarget| {
            Self::new(source, child.clone(), scope.of_child(&target.table, &child.table), limits)
        };
        let children = target.children.iter().map(child).collect();
        Self {
            source: source.clone(),
            target,
            scope,
            limits,
            children,
            written: OnceLock::new(),
            answers: OnceLock::new(),
        }
    }

    pub async fn scan(self: &Arc<Self>) -> Result<Scan<<LineParser as Parser>::Row>> {
        Ok(Scan::start(imports::open(&self.source, self).await?))
    }
}

impl Destination for Import {
    type Parser = LineParser;

    fn columns(&self) -> Columns {
        let (layout, target) = (Layout::of(&self.target), &self.target);
        let mut choices = vec![Vec::new(); layout.schema.columns.len()];
        for (target, places) in target.family().zip(&layout.tables) {
            for column in (0..places.sources.len()).filter(|column| target.rules[*column].written.split.is_none()) {
                let offered = blank_columns(target, column).flat_map(|it| it.offered(self.source.language()));
                choices[places.first + column] = offered.collect();
            }
        }
        let (read, values, sources) = (target.read.clone(), target.values.clone(), layout.sources());
        Columns { schema: layout.schema, sources, choices, read, values, limits: self.limits }
    }

    fn parser(self: Arc<Self>, reader: RowReader) -> Result<LineParser> {
        LineParser::new(self, reader)
    }
}

pub(super) fn result<'a>(source: &'a Source, limits: Limits, report: &'a mut Report) -> BoxFuture<'a, Result<()>> {
    boundary(async move {
        let plan: &Plan = source.plan()?;
        let columns = plan.family().flat_map(|plan| {
            plan.slots.iter().filter_map(|slot| {
                let read_as = if slot.formula.is_some() { TEXT } else { slot.read_as.clone() };
                let (name, (_, header)) = (plan.fields[slot.column].name.clone(), plan.cell_of(slot.column)?);
                Some((name, header?, ColumnReader::new(read_as, &plan.values)))
            })
        });
        let inputs = plan
            .family()
            .flat_map(|plan| &plan.inputs)
            .filter_map(|input| Some((input.field.name.clone(), input.header?, ColumnReader::new(TEXT, &plan.values))));
        let columns = inputs.chain(columns).collect();
        let mut file = imports::input(source, plan.read.clone(), limits).await?;
        file.nest(&plan.nesting);
        imports::write_result(source, report, ResultInput { file, columns, marks_missing: !plan.missing.is_empty() })
            .await
    })
}

pub(super) fn blank<'a>(source: &'a Source, path: &'a Path) -> BoxFuture<'a, Result<()>> {
    boundary(write_blank(source, path))
}

async fn write_blank(source: &Source, path: &Path) -> Result<()> {
    let mut tx = sql::reading(source, sql::SESSION_ZONE).await?;
    let target = Target::resolve(&mut tx, source).await?;
    tx.rollback().await?;
    let mut columns: Vec<BlankColumn> = Vec::new();
    for target in target.family() {
        let is_offered = |column: &usize| {
            target.is_offered(*column) && (target.table.columns[*column].can_insert || !target.template.mode.inserts())
        };
        let own = (0..target.table.columns.len()).filter(is_offered).flat_map(|column| blank_columns(target, column));
        let input = |header: &String| BlankColumn {
            header: header.clone(),
            column_type: TEXT,
            required: false,
            choices: Vec::new(),
            hint: None,
        };
        for offered in own.chain(target.template.inputs.iter().map(input)) {
            if columns.iter().all(|other| normalize(&other.header) != normalize(&offered.header)) {
                columns.push(offered);
            }
        }
    }
    let (path, name, language) = (path.to_owned(), target.table.name, source.language());
    Ok(tokio::task::spawn_blocking(move || blank_workbook(&path, &name, &columns, language)).await??)
}

/// One for each header under which a workbook offers the column.
pub(super) fn blank_columns(target: &Target, column: usize) -> impl Iterator<Item = BlankColumn> {
    let rules = &target.rules[column].written;
    target.headers(column).into_iter().map(move |(header, column_type)| {
        rules.blank_column(
            header,
            column_type,
            target.is_required(column),
            target.table.columns[column].comment.clone(),
        )
    })
}
