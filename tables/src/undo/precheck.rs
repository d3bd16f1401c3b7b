//! Tells, without writing, which of an import's rows can be taken back.

use std::cmp::Reverse;

use futures::future::{BoxFuture, try_join_all};
use futures::stream::{BoxStream, Fuse};
use futures::{StreamExt, TryStreamExt};
use sqlx::PgConnection;
use waybill_api::{Item, Items, Outcome, Result, Source, engine};
use waybill_imports::{BLOCK_BYTES, BLOCK_ROWS, RowFailure, boundary, earlier};
use waybill_ledger::UndoRecord;
use waybill_messages::Diagnostic;
use waybill_sheets::problem::{Fault, Reason};

use super::inspect::Inspector;
use super::stored::Stored;
use super::triggered::Notes;
use crate::dependents::{RowState, Verdict};
use crate::import::plan::Plan;
use crate::import::refusal;
use crate::import::undo_record::{self, Kind};
use crate::sql;

/// Each takes a connection.
const BLOCKS_AT_ONCE: usize = 3;

/// What the import kept about one row.
pub(super) struct Kept {
    pub row: i64,
    key: String,
    /// About its own table. It is empty if only its children have changed.
    pub line: String,
    /// The lines after that, which are about those.
    children: String,
}

type Records = Fuse<BoxStream<'static, Result<UndoRecord>>>;

impl Kept {
    pub fn all(source: &Source) -> Records {
        earlier(source).undo_records().fuse()
    }

    pub async fn block(records: &mut Records) -> Result<Option<Vec<Self>>> {
        let (mut block, mut bytes) = (Vec::new(), 0);
        while block.len() < BLOCK_ROWS
            && bytes < BLOCK_BYTES
            && let Some(UndoRecord { item_no, key, record }) = records.try_next().await?
        {
            bytes += record.len();
            let mut line = String::from_utf8(record)?;
            let children = line.split_off(undo_record::of_parent(&line).len());
            block.push(Self { row: item_no, key, line, children });
        }
        Ok(Some(block).filter(|block| !block.is_empty()))
    }
}

pub(super) fn run<'a>(source: &'a Source, items: &'a mut Items<String>) -> BoxFuture<'a, Result<()>> {
    boundary(precheck(source, items))
}

async fn precheck(source: &Source, items: &mut Items<String>) -> Result<()> {
    let plan: &Plan = source.plan()?;
    let mut tx = sql::reading(source, &plan.time_zone).await?;
    let inspector = Inspector::load(&mut tx, plan, source.scope()).await?;
    tx.rollback().await?;
    match &plan.replacement {
        Some(replacement) => items.set_plan(&super::replaced::reversed(source, &inspector, replacement).await?)?,
        None => items.set_plan(plan)?,
    }
    let mut pass = Pass { source, plan, inspector: &inspector, records: Kept::all(source), stored: None, notes: None };
    let mut no = 0;
    let mut item = |(Kept { row, key, line, children }, fault): Verdict<Kept>| {
        no += 1;
        let item = match fault {
            Some(fault) => RowFailure::from(vec![Reason::row(fault)]).into_item(no, key, source.language()),
            None => Item::pass(no, key, line + &children).expect(Outcome::Updated),
        };
        item.location(format!("row {row}"))
    };

    if plan.replacement.is_some() {
        while let Some(block) = Kept::block(&mut pass.records).await? {
            for kept in block {
                items.push(item((kept, None))).await?;
            }
        }
    }
    for creation in plan.family().flat_map(|plan| &plan.slots).filter_map(|slot| slot.creation.as_ref()) {
        let other = &creation.table;
        let message = message!(created_rows_stay, other);
        engine::tell(items, Diagnostic::new("created_rows_stay", message));
    }

    let mut order = inspector.others.children_first();
    // Removals come first among the records. Those that made room for another row are undone last.
    let (mut deleted, mut early) = (Vec::new(), Vec::new());
    let parents_first = |deleted: &mut Vec<Verdict<Kept>>| {
        deleted.sort_by_key(|(kept, _)| Reverse(Kind::of(&kept.line).order()));
        std::mem::take(deleted)
    };
    // New rows can go in any order, unless something sees them go or they refer to each other.
    let mut is_ordered = inspector.now.triggers || inspector.now.rules || inspector.others.has_children();
    is_ordered |= inspector.children.iter().any(|child| child.now.triggers);
    while let Some(rows) = pass.next().await? {
        for (kept, state) in rows {
            is_ordered |= Kind::of(&kept.line) != Kind::Inserted;
            match Kind::of(&kept.line) {
                kind if kind.is_early() => early.push((kept, state.fault)),
                kind if kind.order() > 0 => deleted.push((kept, state.fault)),
                _ => {
                    for verdict in parents_first(&mut deleted).into_iter().chain(order.offer(kept, state)) {
                        items.push(item(verdict)).await?;
                    }
                }
            }
        }
    }
    for verdict in parents_first(&mut deleted) {
        items.push(item(verdict)).await?;
    }
    // A shared rank keeps a cycle in one batch, and what follows it needs higher ones.
    let mut rank = 0;
    for group in order.finish().chain(early.into_iter().map(|verdict| vec![verdict])) {
        rank += u32::from(rank > 0 || group.len() > 1);
        for verdict in group {
            let mut item = item(verdict);
            engine::raw(&mut item).rank = rank;
            items.push(item).await?;
        }
    }
    if is_ordered {
        items.keep_order();
    }
    Ok(())
}

/// One reading of all the records.
struct Pass<'a> {
    source: &'a Source,
    plan: &'a Plan,
    inspector: &'a Inspector<'a>,
    records: Records,
    /// Read with the first block.
    stored: Option<Stored>,
    /// Read once a row is found changed.
    notes: Option<Notes>,
}

impl Pass<'_> {
    async fn next(&mut self) -> Result<Option<Vec<(Kept, RowState)>>> {
        let mut blocks = Vec::new();
        while blocks.len() < BLOCKS_AT_ONCE
            && let Some(block) = Kept::block(&mut self.records).await?
        {
            blocks.push(block);
        }
        let (source, inspector) = (self.source, self.inspector);
        let stored = match (&self.stored, blocks.first()) {
            (_, None) => return Ok(None),
            (Some(stored), _) => stored,
            (None, Some(last)) => &*self.stored.insert(Stored::read(source, inspector, last).await?),
        };
        let states = try_join_all(blocks.iter_mut().map(|block| look(source, inspector, stored, block))).await?;
        let mut rows = Vec::new();
        for (mut block, mut states) in blocks.into_iter().zip(states) {
            self.discount_undos(&mut block, &mut states).await?;
            rows.extend(block.into_iter().zip(states));
        }
        Ok(Some(rows))
    }

    /// Looks again at the rows that only the undo of a later import has changed.
    async fn discount_undos(&mut self, block: &mut [Kept], states: &mut Vec<RowState>) -> Result<()> {
        let is_changed = |state: &RowState| state.fault == Some(Fault::ChangedSince);
        if states.iter().any(is_changed) {
            if self.notes.is_none() {
                self.notes = Some(Notes::read(self.source).await?);
            }
            let changed = block.iter_mut().zip(&*states).filter(|(_, state)| is_changed(state));
            let mut changed: Vec<_> = changed.map(|(kept, state)| (state.id, &mut kept.line)).collect();
            let mut tx = sql::reading(self.source, &self.plan.time_zone).await?;
            if let Some(notes) = &self.notes
                && notes.discount_undos(&mut tx, self.plan, self.inspector, &mut changed).await?
            {
                *states = inspect(&mut tx, self.inspector, block)
                    .await
                    .map_err(|error| refusal::of_task(error, self.plan))?;
            }
            tx.rollback().await?;
        }
        Ok(())
    }
}

/// In a transaction of its own.
async fn look(
    source: &Source,
    inspector: &Inspector<'_>,
    stored: &Stored,
    block: &mut [Kept],
) -> Result<Vec<RowState>> {
    let (plan, can_go) = (inspector.plan, |_| RowState::default());
    if stored.has_all(block) {
        return Ok((0..block.len()).map(can_go).collect());
    }
    let of_task = |error| refusal::of_task(error, plan);
    let mut tx = sql::reading(source, &plan.time_zone).await?;
    sql::run(&mut tx, plan.table.favour_lookups()).await?;
    if let Some(((relation, arrays), same_line)) =
        inspector.lines(block.iter().map(|kept| &*kept.line)).zip(inspector.same_line.as_ref())
    {
        let table = plan.table.quoted();
        let other = format!(
            "SELECT FROM {relation} WHERE (SELECT true FROM {table} t WHERE {same_line} LIMIT 1) IS NULL LIMIT 1"
        );
        if sql::query_with(&other, &arrays).fetch_optional(&mut *tx).await.map_err(of_task)?.is_none() {
            tx.rollback().await?;
            return Ok((0..block.len()).map(can_go).collect());
        }
    }
    let lines = block.iter_mut().map(|kept| &mut kept.line).collect();
    undo_record::fingerprint_lines(&mut tx, plan, lines).await.map_err(of_task)?;
    let states = inspect(&mut tx, inspector, block).await.map_err(of_task)?;
    tx.rollback().await?;
    Ok(states)
}

async fn inspect(tx: &mut PgConnection, inspector: &Inspector<'_>, block: &[Kept]) -> sqlx::Result<Vec<RowState>> {
    let lines: Vec<&str> = block.iter().map(|kept| kept.line.as_str()).collect();
    let mut states = inspector.inspect_by(&inspector.others, tx, &lines).await?;
    let children: Vec<&str> = block.iter().map(|kept| kept.children.as_str()).collect();
    for ((state, line), fault) in
        states.iter_mut().zip(lines).zip(super::children::faults(tx, inspector, &children).await?)
    {
        state.fault = state.fault.take().filter(|_| !line.is_empty()).or(fault);
    }
    Ok(states)
}
