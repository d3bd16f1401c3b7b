//! Predicts what the write will do with each row, in bulk and with nothing committed.
//!
//! A thread reads cells into lines. For each block of lines the database is asked what only it knows, and the keys
//! are held against those that came before. Where a verdict depends on rows further down, a *survey* reads the file first.

mod caveats;
mod constraints;
mod deletes;
mod draft;
mod duplicates;
mod erasures;
mod examiner;
mod handovers;
mod judge;
mod lines;
mod mapping;
mod missing;
mod numbers;
mod passed;
mod preview;
mod probe;
mod ranks;
mod reading;
mod reloads;
mod repeats;
mod sequences;
mod stored;
mod trial;
mod values;
mod versions;
mod waiting;
mod written;

use std::sync::Arc;

use futures::future::BoxFuture;
use waybill_api::engine::Reaction;
use waybill_api::{Error, Items, Result, Source};
use waybill_sheets::read::Limits;
use waybill_sheets::{Notice, words};

use self::caveats::caveats;
use self::deletes::Deletes;
use self::judge::Judge;
pub(super) use self::lines::LineReader;
use self::missing::Missing;
use self::numbers::Numbers;
use self::reading::Reading;
use self::reloads::Reloads;
use self::written::Written;
use super::checked_row::CheckedRow;
use super::guard::Guard;
use super::plan::Plan;
use super::removal::Removals;
use super::scope::ScopeFilter;
use super::target::Target;
use super::{ImportMode, Template};
use crate::files::{self, boundary};
use crate::sql;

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
    let (mut reading, mut plan) = Reading::start(source, &target, &scope_filter, limits).await?;

    let mut tx = sql::reading(source, &plan.time_zone).await?;
    plan.guards = Guard::all(&mut tx, &plan, &scope_filter).await?;
    let (mut removals, mut missing) = (None, None);
    if matches!(plan.mode, ImportMode::Delete | ImportMode::Sync) {
        removals = Some(Removals::load(&mut tx, &plan).await?);
    }
    let constraints = constraints::gather(&mut tx, &target, &plan, &scope_filter).await?;
    tx.rollback().await?;
    if let Some(removals) = removals.as_ref().filter(|_| plan.mode == ImportMode::Sync) {
        missing = Some(Missing::new(source, &target, &plan, &scope_filter, removals, &constraints).await?);
    }
    items.set_plan(&plan)?;
    items.note_header_set(reading.header_set.clone());
    // Where the write alone finds a repeated key, the order decides which row wins.
    if plan.table.refers_to_itself() || (plan.table.before_insert && !plan.table.uniques.is_empty()) {
        items.keep_order();
    }
    caveats(&target, &plan, &constraints.unseen).into_iter().for_each(|caveat| items.tell(files::bilingual(caveat)));

    let mut written = Written::of(source).await?;
    let reloads = Reloads::new(source, &plan, &scope_filter, &constraints.claims, &written.tasks).await?;
    let mut judge = Judge::new(source, &target, &plan, &scope_filter, constraints, reloads);
    judge.deletes = removals.as_ref().filter(|_| missing.is_none()).map(|removals| Deletes::new(source, removals));
    judge.missing = missing;
    written.read((source, &target, &plan), &scope_filter, limits, &mut judge).await?;
    if judge.needs_survey() {
        while let Some(blocks) = reading.next().await {
            judge.survey(blocks).await?;
        }
        reading.finish().await?;
        judge.end_survey().await?;
        (reading, _) = Reading::start(source, &target, &scope_filter, limits).await?;
    }
    let mut numbers = Numbers::new(source, &target, &plan, &scope_filter, limits);
    while let Some(mut blocks) = reading.next().await {
        written.mark(&plan, &mut blocks);
        numbers.reserve(&mut blocks).await?;
        judge.judge(blocks, items).await?;
    }
    let mut notices = reading.finish().await?;
    // Its headers probably stand for those columns, and its owner is offered a mapping.
    if let Some(refusal) = reading.refusal_if_all_new.filter(|_| !judge.has_met_stored_row) {
        return Err(refusal.into());
    }
    mapping::offer(source, &plan, &reading.header_set, &mut notices).await?;
    notices.extend(judge.notices(items).await?.into_iter().chain(written.notice(judge.has_unkeyed_rows())));
    notices.retain(|notice| notice.question.is_some() || !target.template.quiet.iter().any(|code| code == notice.code));
    files::conclude(source, items, notices, &target.read)?;
    check_length(&target.template, &plan, reading.rows)?;
    judge.finish(items).await
}

fn check_length(template: &Template, plan: &Plan, rows: u64) -> Result<()> {
    let least = template.min_rows.filter(|_| !plan.is_result).unwrap_or(0).max((plan.mode == ImportMode::Sync).into());
    if rows >= least {
        return Ok(());
    }
    let message = words!(
        "the file has {rows} rows, and must have at least {least}; nothing was written",
        "文件有 {rows} 行，至少需要 {least} 行，没有写入任何数据"
    );
    Err(files::abort(Notice::new("min_rows", message)))
}

/// The settings were checked when the task was created, so the table or the role has changed since.
fn no_longer_fits(error: Error) -> Error {
    if error.reaction() != Reaction::Reject {
        return error;
    }
    let message = words!("the import's settings do not fit the table", "导入的设置与数据表不符");
    files::abort_for("settings", message, error.to_string())
}
