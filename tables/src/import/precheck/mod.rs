//! Predicts what the write will do with each row, in bulk and with nothing committed.
//!
//! A thread parses the file's cells into [rows](Row). Each block of rows then goes through the stages of
//! [`Stages::check`]. Where a verdict depends on rows further down, a *survey* reads the file first.

mod cells;
mod claims;
mod constraints;
mod deletes;
mod erasures;
mod keys;
mod missing;
mod parents;
mod parser;
mod preview;
mod probe;
mod ranks;
mod reloads;
mod row;
mod sequences;
mod spellings;
mod stages;
mod stored;
mod trial;
mod versions;

use futures::future::BoxFuture;
use waybill_api::{Error, Items, Reaction, Result, Source, engine};
use waybill_imports::{self as imports, Scan, Written, boundary};
use waybill_sheets::read::Limits;

pub(super) use self::parser::LineParser;
use self::stages::Stages;
use super::checked_row::CheckedRow;
use super::destination::Import;
use super::guarding::Guard;
use super::removal::Removals;
use crate::sql;

pub(super) fn run<'a>(
    source: &'a Source,
    limits: Limits,
    items: &'a mut Items<CheckedRow>,
) -> BoxFuture<'a, Result<()>> {
    boundary(precheck(source, limits, items))
}

async fn precheck(source: &Source, limits: Limits, items: &mut Items<CheckedRow>) -> Result<()> {
    let import = Import::resolve(source, limits).await.map_err(no_longer_fits)?;
    let (mut parser, cancel) = imports::open(source, &import).await?;
    parser.refuse_a_page()?;
    let (mut plan, refusal_if_all_new) = (parser.plan.clone(), parser.refusal_if_all_new());
    let scan = Scan::start((parser, cancel));

    let mut tx = sql::reading(source, &plan.time_zone).await?;
    plan.guards = Guard::all(&mut tx, &plan, &import.scope).await?;
    let removals = if plan.mode.removes() { Some(Removals::load(&mut tx, &plan).await?) } else { None };
    let constraints = constraints::gather(&mut tx, &import.target, &plan, &import.scope).await?;
    tx.rollback().await?;

    items.set_plan(&plan)?;
    if plan.table.depends_on_order() {
        items.keep_order();
    }
    let caveats = constraints::caveats(&import.target, &plan, &constraints.unseen);
    caveats.into_iter().for_each(|caveat| engine::tell(items, caveat));

    let written = Written::of(source).await?;
    let stages = Stages::new(&import, &plan, constraints, removals.as_ref(), &written, refusal_if_all_new).await?;
    imports::precheck(source, scan, written, stages, items).await
}

/// The settings were checked when the task was created, so the table or the role has changed since.
fn no_longer_fits(error: Error) -> Error {
    match error.reaction() {
        Reaction::Reject => imports::abort_for("settings", message!(settings_unfit), engine::failure(error).message),
        _ => error,
    }
}
