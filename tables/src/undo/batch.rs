//! Takes a batch of rows back.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use futures::future::BoxFuture;
use sqlx::PgConnection;
use waybill_api::engine::sqlstate::details;
use waybill_api::engine::{self, SqlState};
use waybill_api::{Done, Error, Result, Selected};
use waybill_imports::boundary;
use waybill_sheets::problem::Fault;

use super::inspect::Inspector;
use super::triggered;
use crate::import::drift;
use crate::import::plan::Plan;
use crate::import::refusal::{self, Refusal};
use crate::import::undo_record::{self, Kind};
use crate::isolation::{self, Parts, Refused};
use crate::sql;

pub(super) fn undo<'a>(
    tx: &'a mut PgConnection,
    items: &'a [Selected<String>],
    given: &'a waybill_api::Batch,
) -> BoxFuture<'a, Result<Vec<Done>>> {
    boundary(async move {
        let source = given.source();
        let mut plan = Cow::Borrowed(source.plan::<Plan>()?);
        // The lock keeps out new foreign keys and columns between reading the catalog and writing.
        if drift::lock(tx, &plan).await? {
            plan.to_mut().has_other_styles = true;
        }
        let plan = &*plan;
        if plan.table.lockable && (plan.table.inherited || plan.table.kind == 'p') {
            let children = format!("LOCK {} IN ROW EXCLUSIVE MODE", plan.table.quoted());
            sql::run(tx, &children).await.map_err(|error| refusal::of_task(error, plan))?;
        }
        let batch = Batch { plan, inspector: Inspector::load(tx, plan, source.scope()).await?, items };
        // Rows that refer to each other can only go together.
        match batch.inspector.dependents.has_children() {
            true => batch.write(tx, 0..items.len()).await.map_err(|refused| refused.error),
            false => isolation::write(tx, given, &batch, items.len()).await,
        }
    })
}

struct Batch<'a> {
    plan: &'a Plan,
    inspector: Inspector<'a>,
    items: &'a [Selected<String>],
}

impl Parts for Batch<'_> {
    async fn write(&self, tx: &mut PgConnection, rows: Range<usize>) -> Result<Vec<Done>, Refused> {
        let (plan, inspector, items) = (self.plan, &self.inspector, &self.items[rows]);
        let kinds: Vec<Kind> = items.iter().map(|item| Kind::of(&item.data)).collect();
        let records = |places: &[usize]| places.iter().map(|place| items[*place].data.as_str()).collect::<Vec<_>>();
        let mut in_turn: Vec<usize> = (0..items.len()).collect();
        in_turn.sort_by_key(|place| kinds[*place].turn());
        for places in in_turn.chunk_by(|one, other| kinds[*one].turn() == kinds[*other].turn()) {
            let undone = take_back(tx, plan, inspector, kinds[places[0]], &records(places)).await;
            undone.map_err(|refused| refusal::explain(refused.among(places), plan, ""))?;
        }
        let restored: Vec<usize> = (0..items.len()).filter(|place| kinds[*place] != Kind::Inserted).collect();
        let mut notes = match inspector.now.triggers && !restored.is_empty() {
            true => triggered::notes(tx, plan, inspector, &records(&restored)).await.map_err(Error::from)?.into_iter(),
            false => Vec::new().into_iter(),
        };
        let table: Arc<str> = plan.table.name.as_str().into();
        let keyed = plan
            .key_slots()
            .is_some_and(|slots| !slots.is_empty() && slots.iter().all(|slot| !plan.slots[*slot].looked_up));
        let done = |item: &Selected<String>| {
            let note = if Kind::of(&item.data) == Kind::Inserted { None } else { notes.next().flatten() };
            let mut done = Done::updated();
            engine::receipt(&mut done).result = keyed.then(|| (table.clone(), engine::ResultId::OwnKey));

            engine::receipt(&mut done).undo = note.map(String::into_bytes);
            done
        };
        Ok(items.iter().map(done).collect())
    }
}

/// Undoes records of one kind: all of them, or none.
async fn take_back(
    tx: &mut PgConnection,
    plan: &Plan,
    inspector: &Inspector<'_>,
    kind: Kind,
    records: &[&str],
) -> Result<(), Refusal> {
    let (layout, table) = (&inspector.records, plan.table.quoted());
    let lines = inspector.lines(records.iter().copied()).filter(|_| records.len() > 1);
    if let Some(((relation, arrays), same_line)) = lines.zip(inspector.same_line.as_ref()) {
        let statement = format!("DELETE FROM {table} t USING {relation} WHERE {same_line}");
        return write_all(tx, inspector, kind, &statement, &arrays).await;
    }
    let mut records: Vec<String> = records.iter().map(|record| (*record).to_owned()).collect();
    undo_record::fingerprint_lines(tx, plan, records.iter_mut().collect()).await?;
    let records: &[&str] = &records.iter().map(String::as_str).collect::<Vec<_>>();
    let (relation, same_row) = (layout.relation(), &inspector.same_row);
    let arrays = layout.arrays(records.iter().copied());
    let deleting = kind == Kind::Inserted;
    // The delete itself can make sure of rows that nothing refers to. If it leaves one, each is looked at alone.
    let is_direct = deleting && records.len() > 1 && inspector.dependents.is_empty();
    if !is_direct {
        // Only a statement that starts after the lock is granted sees the references that it waited for.
        let lock = format!("SELECT FROM {relation} JOIN {table} t ON {same_row} FOR UPDATE OF t");
        sql::query_with(&lock, &arrays).execute(&mut *tx).await?;
        let states = inspector.inspect(tx, records).await?.into_iter().enumerate();
        if let Some((place, fault)) = inspector.dependents.children_first().first_refused(states) {
            return Err(Refusal::Fault(Vec::new(), fault).at(place));
        }
    }
    let statement = if deleting {
        let untouched = if is_direct { inspector.untouched() } else { "true".into() };
        format!("DELETE FROM {table} t USING {relation} WHERE {same_row} AND {untouched}")
    } else if kind.is_deleted() {
        let names = sql::list(layout.recorded.iter().map(|column| plan.column(*column).quoted()));
        let values = sql::list(layout.recorded.iter().filter_map(|column| layout.before(*column)));
        format!("INSERT INTO {table} ({names}) OVERRIDING SYSTEM VALUE SELECT {values} FROM {relation} ORDER BY v.n")
    } else {
        let is_settable = |column: &&usize| plan.column(**column).can_update && !plan.column(**column).identity;
        let set = |column: &usize| Some(format!("{} = {}", plan.column(*column).quoted(), layout.before(*column)?));
        format!(
            "UPDATE {table} t SET {} FROM {relation} WHERE {same_row}",
            sql::list(layout.recorded.iter().filter(is_settable).filter_map(set))
        )
    };
    write_all(tx, inspector, kind, &statement, &arrays).await
}

/// Runs a statement that must write a row for each record.
async fn write_all(
    tx: &mut PgConnection,
    inspector: &Inspector<'_>,
    kind: Kind,
    statement: &str,
    arrays: &[sql::Texts<'_>],
) -> Result<(), Refusal> {
    let (deleting, records) = (kind == Kind::Inserted, &arrays[0]);
    let written = async {
        let count = sql::query_with(statement, arrays).execute(&mut *tx).await?.rows_affected();
        if inspector.now.deferrable || inspector.now.triggers {
            sql::run(tx, "SET CONSTRAINTS ALL IMMEDIATE").await?;
        }
        Ok(count)
    };
    let fault = match written.await {
        Ok(count) if count == records.len() as u64 => return Ok(()),
        Ok(_) => Fault::Unexplained,
        Err(error) => {
            match details(&error).filter(|_| deleting && SqlState::of(&error) == SqlState::ForeignKeyViolation) {
                Some(refusal) => Fault::ReferencedSince { table: refusal.table().unwrap_or_default().to_owned() },
                None => return Err(error.into()),
            }
        }
    };
    Err(Refusal::Fault(Vec::new(), fault))
}
