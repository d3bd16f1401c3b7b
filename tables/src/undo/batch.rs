//! Takes a batch of rows back.

use std::ops::Range;
use std::sync::Arc;

use futures::future::BoxFuture;
use sqlx::PgConnection;
use waybill_api::engine::SqlState;
use waybill_api::engine::sqlstate::details;
use waybill_api::{Done, Error, Result, Selected, Source};
use waybill_sheets::problem::Fault;

use super::inspect::Inspector;
use super::order::{ChildrenFirst, Verdict};
use super::stamps;
use crate::files::boundary;
use crate::import::plan::Plan;
use crate::import::refusal::{self, Refusal};
use crate::import::undo_record;
use crate::isolation::{self, Parts, Refused};
use crate::sql;

pub(super) fn undo<'a>(
    tx: &'a mut PgConnection,
    items: &'a [Selected<String>],
    source: &'a Source,
) -> BoxFuture<'a, Result<Vec<Done>>> {
    boundary(async move {
        let plan: &Plan = source.plan()?;
        let (table, settings) = (&plan.table, sql::settings(&plan.time_zone));
        // The lock keeps out new foreign keys and columns between reading the catalog and writing.
        let begin = format!("{}{settings}; LOCK {} IN ROW EXCLUSIVE MODE", table.favour_lookups(), table.quoted());
        sql::run(tx, &begin).await.map_err(|error| refusal::of_task(error, plan))?;
        let batch = Batch { plan, inspector: Inspector::load(tx, plan, source.scope()).await?, items, source };
        // Rows that refer to each other can only go together.
        match batch.inspector.referenced_within() {
            Some(_) => batch.write(tx, 0..items.len()).await.map_err(|refused| refused.error),
            None => isolation::write(tx, source, &batch, items.len()).await,
        }
    })
}

struct Batch<'a> {
    plan: &'a Plan,
    inspector: Inspector<'a>,
    items: &'a [Selected<String>],
    source: &'a Source,
}

impl Parts for Batch<'_> {
    async fn write(&self, tx: &mut PgConnection, rows: Range<usize>) -> Result<Vec<Done>, Refused> {
        let (plan, inspector, items) = (self.plan, &self.inspector, &self.items[rows]);
        let (inserted, updated): (Vec<usize>, Vec<usize>) =
            (0..items.len()).partition(|place| undo_record::is_inserted(&items[*place].data));
        let records = |places: &[usize]| places.iter().map(|place| items[*place].data.as_str()).collect::<Vec<_>>();
        // Updates go first, as they may have pointed an old row at a new one.
        for places in [&updated, &inserted] {
            if !places.is_empty() {
                let undone = take_back(tx, plan, inspector, &records(places)).await;
                undone.map_err(|refused| refusal::explain(refused.among(places), plan, "", self.source))?;
            }
        }
        let mut notes = match inspector.now.triggers && !updated.is_empty() {
            true => stamps::notes(tx, plan, inspector, &records(&updated)).await.map_err(Error::from)?.into_iter(),
            false => Vec::new().into_iter(),
        };
        let table: Arc<str> = plan.table.name.as_str().into();
        let keyed = plan
            .key_slots()
            .is_some_and(|slots| !slots.is_empty() && slots.iter().all(|slot| !plan.slots[*slot].looked_up));
        let done = |item: &Selected<String>| {
            let note = if undo_record::is_inserted(&item.data) { None } else { notes.next().flatten() };
            let done = if keyed { Done::updated().result(table.clone(), &item.key) } else { Done::updated() };
            note.into_iter().fold(done, |done, note| done.undo(note.into_bytes()))
        };
        Ok(items.iter().map(done).collect())
    }
}

/// Undoes records that are all inserts or all updates, or none of them.
async fn take_back(
    tx: &mut PgConnection,
    plan: &Plan,
    inspector: &Inspector<'_>,
    records: &[&str],
) -> Result<(), Refusal> {
    let layout = &inspector.records;
    let (table, relation, same_row) = (plan.table.quoted(), layout.relation(), &inspector.same_row);
    let arrays = layout.arrays(records.iter().copied());
    let deleting = records.iter().all(|line| undo_record::is_inserted(line));
    // The delete itself can make sure of rows that nothing refers to. If it leaves one, each is looked at alone.
    let is_direct = deleting && records.len() > 1 && !inspector.is_referenced();
    if !is_direct {
        // Only a statement that starts after the lock is granted sees the references that it waited for.
        let lock = format!("SELECT FROM {relation} JOIN {table} t ON {same_row} FOR UPDATE OF t");
        sql::query_with(&lock, &arrays).execute(&mut *tx).await?;
        let mut order = ChildrenFirst::new(inspector.referenced_within());
        let states = inspector.inspect(tx, records).await?;
        let refused = |(place, fault): Verdict<usize>| Some(Refusal::Fault(Vec::new(), fault?).at(place));
        let first = states.into_iter().enumerate().find_map(|(place, state)| refused(order.offer(place, state)?));
        if let Some(refusal) = first.or_else(|| order.finish().find_map(refused)) {
            return Err(refusal);
        }
    }
    let statement = if deleting {
        let untouched = if is_direct { inspector.untouched() } else { "true".into() };
        format!("DELETE FROM {table} t USING {relation} WHERE {same_row} AND {untouched}")
    } else {
        let set = |column: &usize| Some(format!("{} = {}", plan.column(*column).quoted(), layout.before(*column)?));
        format!(
            "UPDATE {table} t SET {} FROM {relation} WHERE {same_row}",
            sql::list(layout.recorded.iter().filter(|column| plan.column(**column).can_update).filter_map(set))
        )
    };
    let written = async {
        let count = sql::query_with(&statement, &arrays).execute(&mut *tx).await?.rows_affected();
        if inspector.now.deferrable || inspector.now.triggers {
            sql::run(tx, "SET CONSTRAINTS ALL IMMEDIATE").await?;
        }
        Ok(count)
    };
    let fault = match written.await {
        Ok(count) if count == records.len() as u64 => return Ok(()),
        Ok(_) => Fault::Refused { reason: String::new() },
        Err(error) => {
            match details(&error).filter(|_| deleting && SqlState::of(&error) == SqlState::ForeignKeyViolation) {
                Some(refusal) => Fault::ReferencedSince { table: refusal.table().unwrap_or_default().to_owned() },
                None => return Err(error.into()),
            }
        }
    };
    Err(Refusal::Fault(Vec::new(), fault))
}
