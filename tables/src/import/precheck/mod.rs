//! Predicts what the write will do with each row, in bulk and with nothing committed.
//!
//! A thread reads cells into lines. For each block of lines the database is asked what only it knows, and the keys
//! are held against those that came before.

mod caveats;
mod constraints;
mod draft;
mod judge;
mod lines;
mod passed;
mod preview;
mod probe;
mod repeats;
mod stored;
mod trial;
mod values;
mod waiting;

use std::sync::Arc;

use futures::future::BoxFuture;
use tokio::sync::mpsc;
use tokio::task::spawn_blocking;
use waybill_api::engine::{self, Reaction};
use waybill_api::{Error, Items, Result, Source};
use waybill_sheets::read::Limits;
use waybill_sheets::rows::RowReader;
use waybill_sheets::words;

use self::caveats::caveats;
use self::judge::Judge;
use self::lines::LineReader;
use self::stored::Stored;
use self::values::Values;
use super::guard::Guard;
use super::line::CheckedRow;
use super::plan::Plan;
use super::schema;
use super::scope::ScopeFilter;
use super::target::Target;
use crate::files::{self, CancelOnDrop, boundary};
use crate::sql;

/// The blocks that are probed side by side, each on a connection of its own, where reading is ahead of the database.
const BLOCKS_AT_ONCE: usize = 4;

pub(super) fn run<'a>(
    source: &'a Source,
    limits: Limits,
    items: &'a mut Items<CheckedRow>,
) -> BoxFuture<'a, Result<()>> {
    boundary(precheck(source, limits, items))
}

async fn precheck(source: &Source, limits: Limits, items: &mut Items<CheckedRow>) -> Result<()> {
    let mut tx = sql::reading(source, sql::SESSION_ZONE).await?;
    let target = Arc::new(Target::resolve(&mut tx, source).await.map_err(no_longer_fits)?);
    let scope_filter = ScopeFilter::of(&mut tx, &target.table, &target.scope, source.scope()).await?;
    tx.rollback().await?;

    let input = files::input(source, target.read.clone(), limits).await?;
    let _cancel = CancelOnDrop(input.cancellation.clone());
    let (schema, values) = (schema::of(&target), target.values.clone());
    let rows = spawn_blocking(move || RowReader::open(input, schema, &values)).await??;
    let mut plan = Plan::new(&target, &rows)?;
    let reader = LineReader::new(rows, target.clone(), plan.clone(), &scope_filter, files::language(source));
    let refusal = reader.refusal_if_all_new();
    let (sender, mut blocks) = mpsc::channel(BLOCKS_AT_ONCE);
    let reading = spawn_blocking(move || reader.send_all(&sender));

    let mut tx = sql::reading(source, &plan.time_zone).await?;
    plan.guards = Guard::all(&mut tx, &plan, &scope_filter).await?;
    let constraints = constraints::gather(&mut tx, &target, &plan, &scope_filter).await?;
    tx.rollback().await?;
    items.set_plan(&plan)?;
    // Where the write alone finds a repeated key, the order decides which row wins.
    if plan.table.refers_to_itself() || (plan.table.before_insert && !plan.table.uniques.is_empty()) {
        items.keep_order();
    }
    caveats(&plan, &constraints.unseen).into_iter().for_each(|caveat| items.tell(files::bilingual(caveat)));

    let (values, stored) = (Values::new(&target, &plan, &scope_filter), Stored::new(&plan, constraints.matches));
    let mut judge = Judge::new(source, &plan, values, stored, constraints);
    let mut ready = Vec::new();
    while blocks.recv_many(&mut ready, BLOCKS_AT_ONCE).await > 0 {
        judge.judge(std::mem::take(&mut ready), items).await?;
    }
    reading.await??.into_iter().for_each(|warning| items.tell(files::bilingual(warning)));
    match refusal {
        // Its headers probably stand for those columns, and its owner is offered a mapping.
        Some(refusal) if !judge.has_met_stored_row => Err(refusal.into()),
        _ => judge.finish(items).await,
    }
}

/// The settings were checked when the task was created, so the table or the role has changed since.
fn no_longer_fits(error: Error) -> Error {
    if engine::reaction(&error) != Reaction::Reject {
        return error;
    }
    let message = words!("the import's settings do not fit the table", "导入的设置与数据表不符");
    files::abort_for("settings", message, error.to_string())
}
