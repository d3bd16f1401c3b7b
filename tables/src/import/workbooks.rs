//! The workbooks that go with an import: its result, and a blank one to fill in.

use std::path::Path;

use futures::future::BoxFuture;
use waybill_api::{Report, Result, Source};
use waybill_sheets::read::Limits;
use waybill_sheets::values::ColumnReader;
use waybill_sheets::write::{BlankColumn, ResultInput, blank_template};

use super::ImportMode;
use super::plan::Plan;
use super::target::Target;
use crate::files::{self, boundary};
use crate::sql;

pub(super) fn result<'a>(source: &'a Source, limits: Limits, report: &'a mut Report) -> BoxFuture<'a, Result<()>> {
    boundary(async move {
        let plan: &Plan = source.plan()?;
        let columns = plan.slots.iter().filter_map(|slot| {
            let reader = ColumnReader::new(slot.read_as.clone(), &plan.values);
            Some((plan.column(slot.column).name.clone(), slot.header?, reader))
        });
        let columns = columns.collect();
        let file = files::input(source, plan.read.clone(), limits).await?;
        files::write_result(source, report, ResultInput { file, columns }).await
    })
}

pub(super) fn blank<'a>(source: &'a Source, path: &'a Path) -> BoxFuture<'a, Result<()>> {
    boundary(write_blank(source, path))
}

async fn write_blank(source: &Source, path: &Path) -> Result<()> {
    let mut tx = sql::reading(source, sql::SESSION_ZONE).await?;
    let target = Target::resolve(&mut tx, source).await?;
    tx.rollback().await?;
    let is_typed = |column: &usize| {
        let facts = &target.table.columns[*column];
        let matched = target.template.mode != ImportMode::Insert && target.key.contains(column);
        target.is_read(*column) && facts.can_insert && (matched || facts.sequence.is_none() || target.template.identity)
    };
    let describe = |column: usize| {
        let (facts, rules) = (&target.table.columns[column], &target.rules[column]);
        BlankColumn {
            header: rules.written.headers.first().unwrap_or(&facts.name).clone(),
            column_type: rules.read_as.clone(),
            required: target.is_required(column),
            choices: rules.written.choices().to_vec(),
            hint: facts.comment.clone(),
        }
    };
    let columns: Vec<BlankColumn> = (0..target.table.columns.len()).filter(is_typed).map(describe).collect();
    let (path, name, language) = (path.to_owned(), target.table.name, files::language(source));
    Ok(tokio::task::spawn_blocking(move || blank_template(&path, &name, &columns, language)).await??)
}
