//! Predicts what the write will do with each row, in bulk and with nothing committed.
//!
//! A thread reads cells into lines. For each chunk of lines the database is asked what only it knows, and the keys
//! are held against those that came before.

mod caveats;
mod cells;
mod constraints;
mod digest;
mod draft;
mod judge;
mod preview;
mod probe;
mod repeats;
mod suspects;
mod trial;
mod values;
mod waiting;

use std::sync::Arc;

use tokio::sync::mpsc;
use tokio::task::spawn_blocking;
use waybill_api::{Items, Result, Source};

use self::caveats::caveats;
use self::cells::LineReader;
use self::judge::Judge;
use self::values::Values;
use super::guard::Guard;
use super::scope::Confines;
use super::sql;
use super::target::Target;
use super::write::Pending;
use crate::read::Limits;

pub(super) async fn run(source: &Source, limits: Limits, items: &mut Items<Pending>) -> Result<()> {
    let mut tx = sql::reading(source, sql::SESSION_ZONE).await?;
    let target = Arc::new(Target::resolve(&mut tx, source).await?);
    let confines = Confines::of(&mut tx, &target.table, &target.scope, source.scope()).await?;
    tx.rollback().await?;

    let path = source.file().await?.to_owned();
    let opening = (source.clone(), path, target.clone(), confines.clone());
    let reader =
        spawn_blocking(move || LineReader::open(opening.0, opening.1, opening.2, &opening.3, limits)).await??;
    let mut plan = reader.plan().clone();
    let (sender, mut chunks) = mpsc::channel(2);
    let reading = spawn_blocking(move || reader.send_all(&sender));

    let mut tx = sql::reading(source, &plan.time_zone).await?;
    plan.guards = Guard::all(&mut tx, &plan, &confines).await?;
    let constraints = constraints::gather(&mut tx, &target, &plan, &confines).await?;
    tx.rollback().await?;
    items.set_plan(&plan)?;
    // Where the write alone finds a repeated key, the order decides which row wins.
    if plan.table.refers_to_itself() || (plan.table.before_insert && !plan.table.uniques.is_empty()) {
        items.keep_order();
    }
    caveats(&plan, &constraints.unseen).into_iter().for_each(|caveat| items.warn(caveat));

    let mut judge = Judge::new(source, &plan, Values::new(&target, &plan, &confines), constraints);
    while let Some(drafts) = chunks.recv().await {
        judge.judge(drafts, items).await?;
    }
    reading.await??.into_iter().for_each(|warning| items.warn(warning));
    judge.finish(items).await
}
