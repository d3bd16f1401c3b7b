//! The workbooks that go with an import: its result, and a blank one to fill in.

use std::path::Path;

use futures::future::BoxFuture;
use waybill_api::{Report, Result, Source};
use waybill_sheets::read::{Limits, normalize};
use waybill_sheets::values::{ColumnReader, ColumnType};
use waybill_sheets::write::{BlankColumn, ResultInput, blank_workbook};

use super::plan::Plan;
use super::target::Target;
use crate::sql;
use waybill_imports::{self as imports, boundary};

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
