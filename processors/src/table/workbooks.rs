//! The workbooks that go with an import: its result, and a blank one to fill in.

use std::path::Path;

use waybill_api::{Report, Result, Source};

use super::plan::Plan;
use super::target::Target;
use super::{ImportMode, sql};
use crate::read::{Limits, Sheet};
use crate::values::ColumnReader;
use crate::write::{BlankColumn, ResultInput, WriteError, blank_template, result_workbook};

pub(super) async fn result(source: &Source, limits: Limits, report: &mut Report) -> Result<()> {
    let plan: &Plan = source.plan()?;
    let read = || plan.slots.iter().filter_map(|slot| Some((slot, slot.header?)));
    let (name, options) = (source.name().to_owned(), plan.read.clone());
    let input = ResultInput {
        open: Box::new(move |path| Sheet::open(path, &name, &options, &limits, &|_| true)),
        positions: read().map(|(slot, header)| (plan.column(slot.column).name.clone(), header)).collect(),
        readers: read().map(|(slot, header)| (header, ColumnReader::new(slot.read_as.clone(), &plan.values))).collect(),
    };
    result_workbook(source, report, input).await
}

pub(super) async fn blank(source: &Source, path: &Path) -> Result<()> {
    let mut tx = sql::reading(source, sql::SESSION_ZONE).await?;
    let target = Target::resolve(&mut tx, source).await?;
    tx.rollback().await?;
    let is_typed = |column: &usize| {
        let facts = &target.table.columns[*column];
        let matched = target.template().mode != ImportMode::Insert && target.key.contains(column);
        target.is_read(*column)
            && facts.can_insert
            && (matched || facts.sequence.is_none() || target.template().identity)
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
    let (path, name, language) = (path.to_owned(), target.table.name, source.language());
    tokio::task::spawn_blocking(move || blank_template(&path, &name, &columns, language))
        .await?
        .map_err(WriteError::abort)
}
