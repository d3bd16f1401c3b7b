//! A table as what a task's file is read into.

use std::path::Path;
use std::sync::Arc;

use futures::future::BoxFuture;
use waybill_api::{Report, Result, Source};
use waybill_imports::{self as imports, Columns, Destination, Parser, Scan, boundary};
use waybill_sheets::read::{Limits, normalize};
use waybill_sheets::rows::{ColumnSpec, Filler, Presence, RowReader, Schema};
use waybill_sheets::values::{ColumnReader, ColumnType};
use waybill_sheets::write::{BlankColumn, ResultInput, blank_workbook};

use super::plan::Plan;
use super::precheck::LineParser;
use super::scope::ScopeFilter;
use super::target::Target;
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
        let (Layout { schema, sources }, target) = (layout(&self.target), &self.target);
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

pub(super) fn result<'a>(source: &'a Source, limits: Limits, report: &'a mut Report) -> BoxFuture<'a, Result<()>> {
    boundary(async move {
        let plan: &Plan = source.plan()?;
        let columns = plan.slots.iter().filter_map(|slot| {
            let reader = ColumnReader::new(slot.read_as.clone(), &plan.values);
            Some((plan.column(slot.column).name.clone(), slot.header?, reader))
        });
        let columns = columns.collect();
        let file = imports::input(source, plan.read.clone(), limits).await?;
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
    for (column, facts) in target.table.columns.iter().enumerate() {
        let is_offered = target.is_offered(column) && (facts.can_insert || !target.template.mode.inserts());
        for offered in blank_columns(&target, column).filter(|_| is_offered) {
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
        let words = rules.map.keys().filter(|_| !rules.choices().is_empty());
        let unmapped = rules.choices().iter().filter(|choice| !rules.map.values().any(|value| value == *choice));
        BlankColumn {
            header,
            // The cells of a column with a map hold words, whatever those stand for.
            column_type: if rules.map.is_empty() { column_type } else { ColumnType::new("text", -1, &[]) },
            required: target.is_required(column),
            choices: words.chain(unmapped).cloned().collect(),
            hint: target.table.columns[column].comment.clone(),
        }
    })
}

/// The table's columns, and then the headers that only lookups read.
pub(super) struct Layout {
    pub schema: Schema,
    /// For each column of the table, those of the schema that give its value.
    pub sources: Vec<Vec<usize>>,
}

pub(super) fn layout(target: &Target) -> Layout {
    let places = 0..target.table.columns.len();
    let mut columns: Vec<ColumnSpec> = places.clone().map(|place| spec(target, place)).collect();
    let mut sources: Vec<Vec<usize>> = places.clone().map(|place| vec![place]).collect();
    let looked_up_by = |place: &usize| target.is_read(*place) && !target.rules[*place].written.by.is_empty();
    let presences: Vec<(usize, Presence)> = places
        .filter(looked_up_by)
        .map(|place| (place, std::mem::replace(&mut columns[place].presence, Presence::Barred)))
        .collect();
    for (place, presence) in presences {
        let sensitive = columns[place].sensitive;
        let source = |(header, column_type): (String, _)| {
            let is_it = |spec: &ColumnSpec| {
                spec.presence.is_read()
                    && spec.aliases.iter().chain([&spec.name]).any(|it| normalize(it) == normalize(&header))
            };
            let found = columns.iter().position(is_it).unwrap_or_else(|| {
                let (aliases, presence) = (Vec::new(), Presence::Optional);
                let name = header.clone();
                columns.push(ColumnSpec {
                    name,
                    aliases,
                    comment: None,
                    column_type,
                    presence,
                    has_default: false,
                    is_identifier: true,
                    sensitive,
                    keeps_scale: true,
                });
                columns.len() - 1
            });
            if presence.is_needed() {
                columns[found].presence = Presence::Required;
            }
            found
        };
        sources[place] = target.headers(place).into_iter().map(source).collect();
    }
    let is_limited = target.template.listed().is_some() || target.template.mode.deletes_found();
    Layout { schema: Schema { name: target.table.to_string(), is_limited, columns }, sources }
}

fn spec(target: &Target, place: usize) -> ColumnSpec {
    let (column, rules) = (&target.table.columns[place], &target.rules[place]);
    let presence = match target.filler(place) {
        // Whatever a file may set, it must not bring another scope's rows unseen.
        Some(Filler::Scope) => Presence::FilledBy(Filler::Scope),
        _ if target.is_barred(place) => Presence::Barred,
        Some(filler) => Presence::FilledBy(filler),
        _ if target.is_required_if_new(place) => Presence::RequiredIfNew,
        _ if target.is_required(place) => Presence::Required,
        _ if target.is_needed(place) => Presence::Key,
        _ if target.is_numbered(place) => Presence::Numbered,
        _ => Presence::Optional,
    };
    ColumnSpec {
        name: column.name.clone(),
        aliases: rules.written.headers.clone(),
        comment: column.comment.clone(),
        column_type: rules.read_as.clone(),
        presence,
        has_default: column.default.is_some() || rules.default.is_some(),
        is_identifier: target.table.is_identifier(place) || rules.lookup.is_some(),
        sensitive: rules.written.sensitive,
        keeps_scale: rules.written.choices().is_empty(),
    }
}
