//! Predicts what the write will do with each row, in bulk and without writing.
//!
//! A thread reads cells into lines. For each chunk of lines the database is asked what only it knows, and the keys
//! are held against those that came before.

mod cells;
mod constraints;
mod draft;
mod preview;
mod probe;
mod repeats;
mod suspects;
mod values;

use std::sync::Arc;

use tokio::sync::mpsc;
use tokio::task::spawn_blocking;
use waybill_api::{Items, Result, Source};

use self::cells::LineReader;
use self::draft::Draft;
use self::preview::Preview;
use self::probe::Probe;
use self::repeats::Repeats;
use self::values::Values;
use super::plan::Plan;
use super::scope::Confines;
use super::target::Target;
use super::write::Pending;
use super::{refusal, sql};
use crate::read::Limits;

pub(super) async fn run(source: &Source, limits: Limits, items: &mut Items<Pending>) -> Result<()> {
    let mut tx = sql::reading(source.db(), "UTC").await?;
    let target = Arc::new(Target::resolve(&mut tx, source).await?);
    let confines = Confines::of(&mut tx, &target.table, &target.scope, source.scope()).await?;
    tx.rollback().await?;

    let path = source.file().await?.to_owned();
    let opening = (source.clone(), path, target.clone(), confines.clone());
    let reader =
        spawn_blocking(move || LineReader::open(opening.0, opening.1, opening.2, &opening.3, limits)).await??;
    let plan = reader.plan();
    items.set_plan(&*plan)?;
    // Where the write alone finds a repeated key, the order decides which row wins.
    if plan.table.refers_to_itself() || (plan.table.before_insert && !plan.table.uniques.is_empty()) {
        items.keep_order();
    }
    let (sender, mut chunks) = mpsc::channel(2);
    let reading = spawn_blocking(move || reader.send_all(&sender));

    let mut judge = Judge::new(source, &target, &plan, &confines).await?;
    while let Some(mut drafts) = chunks.recv().await {
        judge.judge(&mut drafts, items).await?;
        for draft in drafts {
            items.push(draft.into_item(&plan, source.language())).await?;
        }
    }
    reading.await??.into_iter().for_each(|warning| items.warn(warning));
    Ok(())
}

struct Judge<'a> {
    source: &'a Source,
    plan: &'a Plan,
    values: Values<'a>,
    probe: Probe<'a>,
    repeats: Repeats<'a>,
    preview: Preview<'a>,
}

impl<'a> Judge<'a> {
    async fn new(source: &'a Source, target: &'a Target, plan: &'a Plan, confines: &'a Confines) -> Result<Self> {
        let mut tx = sql::reading(source.db(), &plan.time_zone).await?;
        let constraints = constraints::gather(&mut tx, target, plan, confines).await?;
        tx.rollback().await?;
        Ok(Self {
            source,
            plan,
            values: Values::new(target, plan, confines),
            repeats: Repeats::new(plan, constraints.claims.clone()),
            probe: Probe::new(plan, constraints),
            preview: Preview::new(plan, source.options().confirm),
        })
    }

    async fn judge(&mut self, drafts: &mut [Draft], items: &mut Items<Pending>) -> Result<()> {
        if self.values.is_idle() && self.probe.is_idle() {
            drafts.iter_mut().for_each(|draft| draft.settle_blanks(self.plan));
            self.repeats.check(drafts);
            return Ok(());
        }
        // One short transaction for each chunk holds back neither vacuum nor DDL.
        let mut tx = sql::reading(self.source.db(), &self.plan.time_zone).await?;
        self.values.check(&mut tx, drafts).await?;
        let of_task = |error| refusal::of_task(error, self.plan);
        self.probe.check(&mut tx, drafts).await.map_err(of_task)?;
        self.repeats.check(drafts);
        self.preview.sample(&mut tx, drafts, items).await.map_err(of_task)?;
        Ok(tx.rollback().await?)
    }
}
