//! The kind `table_undo`, which takes an undoable import back.

mod inspect;
mod order;
mod precheck;
mod stamps;

use std::sync::Arc;

use futures::future::BoxFuture;
use sqlx::PgConnection;
use waybill_api::engine::SqlState;
use waybill_api::engine::sqlstate::details;
use waybill_api::{Batch, Done, Error, InputMode, Items, Kind, Processor, Result, Selected, Source};
use waybill_sheets::problem::Fault;

use self::inspect::Inspector;
use self::order::ChildrenFirst;
use crate::batching::{BATCH_ROWS, retry_policy};
use crate::files::boundary;
use crate::import::plan::Plan;
use crate::import::refusal::{self, Refusal};
use crate::import::{UNDO_KIND, undo_record};
use crate::sql;

/// Deletes the rows that an import inserted, and restores those that it updated.
///
/// A row that was changed, deleted or referenced since fails alone and is left as it is. Nothing cascades.
#[derive(Clone, Copy, Debug, Default)]
pub struct TableUndo;

impl Processor for TableUndo {
    type Item = String;

    fn kind(&self) -> Kind {
        let mut kind = Kind::new(UNDO_KIND).title("Undo a table import").batch_size(BATCH_ROWS).retry(retry_policy());
        kind.input = InputMode::Receipts;
        kind
    }

    async fn precheck(&self, source: &Source, items: &mut Items<String>) -> Result<()> {
        precheck::run(source, items).await
    }

    async fn process(&self, tx: &mut PgConnection, item: Selected<String>, batch: &mut Batch) -> Result<Done> {
        self.process_batch(tx, vec![item], batch).await?.pop().ok_or_else(|| Error::abort("the row has no result"))
    }

    async fn process_batch(
        &self,
        tx: &mut PgConnection,
        items: Vec<Selected<String>>,
        batch: &mut Batch,
    ) -> Result<Vec<Done>> {
        undo_batch(tx, items, batch.source()).await
    }
}

fn undo_batch<'a>(
    tx: &'a mut PgConnection,
    items: Vec<Selected<String>>,
    source: &'a Source,
) -> BoxFuture<'a, Result<Vec<Done>>> {
    boundary(async move {
        let plan: &Plan = source.plan()?;
        // The lock keeps out new foreign keys and columns between reading the catalog and writing.
        let begin = format!("{}; LOCK {} IN ROW EXCLUSIVE MODE", sql::settings(&plan.time_zone), plan.table.quoted());
        sql::run(tx, &begin).await.map_err(|error| refusal::of_task(error, plan))?;
        let inspector = Inspector::load(tx, plan, source.scope()).await?;
        let (inserted, updated): (Vec<&str>, Vec<&str>) =
            items.iter().map(|item| item.data.as_str()).partition(|line| undo_record::is_inserted(line));
        // Updates go first, as they may have pointed an old row at a new one.
        for records in [&updated, &inserted].into_iter().filter(|records| !records.is_empty()) {
            undo(tx, plan, &inspector, records).await.map_err(|refused| refusal::explain(refused, plan, "", source))?;
        }
        let mut notes = match inspector.now.triggers && !updated.is_empty() {
            true => stamps::notes(tx, plan, &inspector, &updated).await?.into_iter(),
            false => Vec::new().into_iter(),
        };
        let table: Arc<str> = plan.table.name.as_str().into();
        let keyed = plan
            .key_slots()
            .is_some_and(|slots| !slots.is_empty() && slots.iter().all(|slot| !plan.slots[*slot].looked_up));
        let done = |item: Selected<String>| {
            let note = if undo_record::is_inserted(&item.data) { None } else { notes.next().flatten() };
            let done = if keyed { Done::updated().result(table.clone(), item.key) } else { Done::updated() };
            note.into_iter().fold(done, |done, note| done.undo(note.into_bytes()))
        };
        Ok(items.into_iter().map(done).collect())
    })
}

/// Undoes records that are all inserts or all updates, or none of them.
async fn undo(tx: &mut PgConnection, plan: &Plan, inspector: &Inspector<'_>, records: &[&str]) -> Result<(), Refusal> {
    let layout = &inspector.records;
    let (table, relation, same_row) = (plan.table.quoted(), layout.relation(), &inspector.same_row);
    let arrays = layout.arrays(records.iter().copied());
    // Only a statement that starts after the lock is granted sees the references that it waited for.
    let lock = format!("SELECT FROM {relation} JOIN {table} t ON {same_row} FOR UPDATE OF t");
    sql::query_with(&lock, &arrays).execute(&mut *tx).await?;
    let mut order = ChildrenFirst::new(inspector.referenced_within());
    let states = inspector.inspect(tx, records).await?;
    let fault = states.into_iter().find_map(|state| order.offer((), state)?.1);
    if let Some(fault) = fault.or_else(|| order.finish().find_map(|((), fault)| fault)) {
        return Err(Refusal::Fault(Vec::new(), fault));
    }
    let deleting = records.iter().all(|line| undo_record::is_inserted(line));
    let statement = if deleting {
        format!("DELETE FROM {table} t USING {relation} WHERE {same_row}")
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
