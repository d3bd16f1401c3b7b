//! An import's file as its owner is shown it.

use std::sync::Arc;

use waybill_api::engine::view::{Cells, Outline};
use waybill_api::{Result, Source};
use waybill_sheets::read::{Input, Limits};
use waybill_sheets::rows::RowReader;

use super::plan::Plan;
use super::precheck::LineReader;
use super::schema::{self, Layout};
use super::scope::ScopeFilter;
use super::target::Target;
use super::workbooks::blank_columns;
use crate::files::view::{self, Destination};
use crate::{files, sql};

pub(super) async fn outline(source: &Source, limits: Limits) -> Result<Outline> {
    let (target, scope) = resolve(source).await?;
    let (input, destination) = (files::input(source, target.read.clone(), limits).await?, destination(source, &target));
    let language = files::language(source);
    let sample = move |input: Input| {
        let Layout { schema, sources } = schema::of(&target);
        let rows = RowReader::open(input, schema, &target.values)?;
        let plan = Plan::new(&target, &scope, &rows, &sources)?;
        LineReader::new((rows, sources), Arc::new(target), plan, &scope, language).sample()
    };
    view::outline(source, input, destination, sample).await
}

pub(super) async fn cells(source: &Source, limits: Limits, rows: Vec<i64>) -> Result<Cells> {
    let (target, _) = resolve(source).await?;
    let read = source.plan::<Plan>().map_or(&target.read, |plan| &plan.read).clone();
    view::cells(files::input(source, read, limits).await?, destination(source, &target), rows).await
}

async fn resolve(source: &Source) -> Result<(Target, ScopeFilter)> {
    let mut tx = sql::reading(source, sql::SESSION_ZONE).await?;
    let target = Target::resolve(&mut tx, source).await?;
    let scope = ScopeFilter::of(&mut tx, &target.table, &target.scope, source.scope()).await?;
    tx.rollback().await?;
    Ok((target, scope))
}

fn destination(source: &Source, target: &Target) -> Destination {
    let Layout { schema, sources } = schema::of(target);
    let choices = |column| blank_columns(target, column).flat_map(|it| it.offered(files::language(source))).collect();
    Destination { choices: (0..sources.len()).map(choices).collect(), schema, sources }
}
