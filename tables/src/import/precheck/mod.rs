//! Predicts what the write will do with each row, in bulk and with nothing committed.
//!
//! A thread parses the file's cells into [rows](Row). Each block of rows then goes through the stages of
//! [`Stages::check`]. Where a verdict depends on rows further down, a *survey* reads the file first.

mod caveats;
mod cells;
mod children;
mod claims;
mod constraints;
mod deletes;
mod erasures;
mod hook;
mod item;
mod keys;
mod late_names;
mod missing;
mod parents;
mod parser;
mod preview;
mod probe;
mod ranks;
mod records;
mod reloads;
mod replaced;
mod rise;
mod row;
mod sequences;
mod speller;
mod spellings;
mod stages;
mod stored;
mod trial;
mod versions;

use futures::future::BoxFuture;
use waybill_api::{Error, Items, Reaction, Result, Source, engine};
use waybill_imports::calls::Endpoint;
use waybill_imports::{self as imports, Scan, Written, boundary};
use waybill_sheets::read::Limits;

use self::children::Children;
pub(super) use self::hook::Answers;
pub(super) use self::parser::LineParser;
use self::replaced::Replaced;
use self::stages::{Groundwork, Stages};
use super::checked_row::CheckedRow;
use super::destination::Import;
use super::guarding::Guard;
use super::removal::Removals;
use crate::sql;

pub(super) fn run<'a>(
    source: &'a Source,
    limits: Limits,
    hook: Option<&'a Endpoint>,
    items: &'a mut Items<CheckedRow>,
) -> BoxFuture<'a, Result<()>> {
    boundary(precheck(source, limits, hook, items))
}

async fn precheck(
    source: &Source,
    limits: Limits,
    hook: Option<&Endpoint>,
    items: &mut Items<CheckedRow>,
) -> Result<()> {
    let import = Import::resolve(source, limits).await.map_err(no_longer_fits)?;
    // What an earlier task of the chain has written is replaced too.
    let written = if import.target.template.mode.replaces() { Written::default() } else { Written::of(source).await? };
    import.written.get_or_init(|| written.own().clone());
    if import.target.template.hook {
        // Another worker may have a newer configuration.
        let hook = hook.ok_or_else(|| engine::outage(message!(waiting_for_hook, kind = source.kind())))?;
        let answers = hook::ask(&import, hook).await?;
        import.answers.get_or_init(|| answers.into());
    }
    let (mut parser, cancel) = imports::open(source, &import).await?;
    parser.refuse_a_page()?;
    let (mut plan, refusal_if_all_new) = (parser.plan().clone(), parser.refusal_if_all_new());
    let scan = Scan::start((parser, cancel));
    let replaced = if plan.mode.replaces() { Some(Replaced::find(&import, &mut plan).await?) } else { None };

    let mut tx = sql::reading(source, &plan.time_zone).await?;
    plan.guards = Guard::all(&mut tx, &plan, &import.scope).await?;
    for (child, own) in plan.children.iter_mut().zip(&import.children) {
        child.plan.guards = Guard::all(&mut tx, &child.plan, &own.scope).await?;
    }
    let removals = if plan.mode.removes() { Some(Removals::load(&mut tx, &plan).await?) } else { None };
    let constraints = constraints::gather(&mut tx, &import.target, &plan, &import.scope).await?;
    let caveats = caveats::of(&import.target, &plan, &constraints.unseen);
    caveats.into_iter().for_each(|caveat| engine::tell(items, caveat));
    let children = Children::new(&mut tx, &import, &plan, items).await?;
    tx.rollback().await?;

    items.set_plan(&plan)?;
    if plan.refers_to_itself() || plan.family().any(|plan| plan.table.depends_on_order()) {
        items.keep_order();
    }
    let groundwork = Groundwork { constraints, children, removals: removals.as_ref(), replaced, refusal_if_all_new };
    let stages = Stages::new(&import, &plan, groundwork, &written).await?;
    imports::precheck(source, scan, written, stages, items).await
}

/// The settings were checked when the task was created, so the table or the role has changed since.
fn no_longer_fits(error: Error) -> Error {
    match error.reaction() {
        Reaction::Reject => imports::abort_for("settings", message!(settings_unfit), engine::failure(error).message),
        _ => error,
    }
}
