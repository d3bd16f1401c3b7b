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
            plan.to_mut().with_other_styles();
        }
        for child in &plan.children {
            drift::lock(tx, &child.plan).await?;
        }
        let plan = &*plan;
        if plan.table.lockable && (plan.table.inherited || plan.table.kind == 'p') {
            let children = format!("LOCK {} IN ROW EXCLUSIVE MODE", plan.table.quoted());
            sql::run(tx, &children).await.map_err(|error| refusal::of_task(error, plan))?;
        }
        let batch = Batch { plan, inspector: Inspector::load(tx, plan, source.scope()).await?, items };
        if let Some(replacement) = &plan.replacement {
            return super::replaced::undo(tx, &batch.inspector, replacement, items).await;
        }
        // Rows that refer to each other can only go together.
        match batch.inspector.others.has_children() {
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
        let mut own: Vec<Cow<'_, str>> = items.iter().map(|item| undo_record::of_parent(&item.data).into()).collect();
        let whole = |is_deleted: bool| {
            let items = items.iter().map(|item| item.data.as_str()).enumerate();
            items
                .filter(|(place, _)| kinds[*place].is_deleted() == is_deleted && !plan.children.is_empty())
                .collect::<Vec<_>>()
        };
        let of_parents = |refused: Refusal| refusal::explain(refused, plan, "");
        // Children go before their parents do, and come back after them.
        self.check_parents(tx, &mut own).await.map_err(of_parents)?;
        super::children::undo(tx, inspector, &whole(false)).await?;
        self.follow_triggers(tx, &mut own).await.map_err(|error| of_parents(error.into()))?;
        let records = |places: &[usize]| places.iter().map(|place| &*own[*place]).collect::<Vec<_>>();
        let mut in_turn: Vec<usize> = (0..items.len()).filter(|place| !own[*place].is_empty()).collect();
        in_turn.sort_by_key(|place| kinds[*place].turn());
        for places in in_turn.chunk_by(|one, other| kinds[*one].turn() == kinds[*other].turn()) {
            let undone = take_back(tx, inspector, kinds[places[0]], &records(places)).await;
            undone.map_err(|refused| of_parents(refused.among(places)))?;
        }
        super::children::undo(tx, inspector, &whole(true)).await?;
        if !plan.children.is_empty() {
            sql::run(tx, "SET CONSTRAINTS ALL IMMEDIATE").await.map_err(|error| of_parents(error.into()))?;
        }
        let is_restored = |place: usize| kinds[place] != Kind::Inserted && !own[place].is_empty();
        let restored: Vec<usize> = (0..items.len()).filter(|place| is_restored(*place)).collect();
        let mut notes = match inspector.now.triggers && !restored.is_empty() {
            true => triggered::notes(tx, plan, inspector, &records(&restored)).await.map_err(Error::from)?.into_iter(),
            false => Vec::new().into_iter(),
        };
        let table: Arc<str> = plan.table.name.as_str().into();
        let keyed = plan
            .key_slots()
            .is_some_and(|slots| !slots.is_empty() && slots.iter().all(|slot| !plan.slots[*slot].looked_up));
        let done = |place: usize| {
            let note = if is_restored(place) { notes.next().flatten() } else { None };
            let mut done = Done::updated();
            engine::receipt(&mut done).result = keyed.then(|| (table.clone(), engine::ResultId::OwnKey));

            engine::receipt(&mut done).undo = note.map(String::into_bytes);
            done
        };
        Ok((0..items.len()).map(done).collect())
    }
}

impl Batch<'_> {
    /// Whether taking its children back may change a parent, as where a trigger keeps a total.
    fn has_triggered_parents(&self) -> bool {
        self.inspector.children.iter().any(|child| child.now.triggers)
    }

    /// Refuses the parents that have changed since, while that can still be told. It leaves them locked.
    async fn check_parents(&self, tx: &mut PgConnection, own: &mut [Cow<'_, str>]) -> Result<(), Refusal> {
        if !self.has_triggered_parents() {
            return Ok(());
        }
        let places: Vec<usize> = (0..own.len()).filter(|place| !own[*place].is_empty()).collect();
        undo_record::fingerprint_lines(tx, self.plan, own.iter_mut().map(Cow::to_mut).collect()).await?;
        let records: Vec<&str> = places.iter().map(|place| &*own[*place]).collect();
        lock(tx, &self.inspector, &records).await?;
        let states = self.inspector.inspect_by(&self.inspector.others, tx, &records).await?;
        match states.into_iter().zip(places).find_map(|(state, place)| Some((state.fault?, place))) {
            Some((fault, place)) => Err(Refusal::Fault(Vec::new(), fault).at(place)),
            None => Ok(()),
        }
    }

    /// Gives them the fingerprints that they have since.
    async fn follow_triggers(&self, tx: &mut PgConnection, own: &mut [Cow<'_, str>]) -> sqlx::Result<()> {
        let own = own.iter_mut().filter(|record| self.has_triggered_parents() && !record.is_empty());
        undo_record::refresh(tx, self.plan, own.map(Cow::to_mut).collect()).await
    }
}

/// Only a statement that starts after the lock is granted sees the references that it waited for.
async fn lock(tx: &mut PgConnection, inspector: &Inspector<'_>, records: &[&str]) -> sqlx::Result<()> {
    let (layout, table, same_row) = (&inspector.records, inspector.plan.table.quoted(), &inspector.same_row);
    let lock = format!("SELECT FROM {} JOIN {table} t ON {same_row} FOR UPDATE OF t", layout.relation());
    sql::query_with(&lock, &layout.arrays(records.iter().copied())).execute(tx).await.map(drop)
}

/// Inserts the rows again that these records say were deleted.
pub(super) async fn put_back(
    tx: &mut PgConnection,
    inspector: &Inspector<'_>,
    records: &[&str],
) -> Result<(), Refusal> {
    let (plan, layout) = (inspector.plan, &inspector.records);
    let names = sql::list(layout.recorded.iter().map(|column| plan.column(*column).quoted()));
    let values = sql::list(layout.recorded.iter().filter_map(|column| layout.before(*column)));
    let (table, relation) = (plan.table.quoted(), sql::unnest(layout.width()));
    let statement =
        format!("INSERT INTO {table} ({names}) OVERRIDING SYSTEM VALUE SELECT {values} FROM {relation} ORDER BY v.n");
    write_all(tx, inspector, Kind::of(records[0]), &statement, &layout.arrays(records.iter().copied())).await
}

/// Undoes records of one kind: all of them, or none.
pub(super) async fn take_back(
    tx: &mut PgConnection,
    inspector: &Inspector<'_>,
    kind: Kind,
    records: &[&str],
) -> Result<(), Refusal> {
    let (plan, layout, table) = (inspector.plan, &inspector.records, inspector.plan.table.quoted());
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
        lock(tx, inspector, records).await?;
        let states = inspector.inspect(tx, records).await?.into_iter().enumerate();
        if let Some((place, fault)) = inspector.dependents.children_first().first_refused(states) {
            return Err(Refusal::Fault(Vec::new(), fault).at(place));
        }
    }
    let statement = if deleting {
        let untouched = if is_direct { inspector.untouched() } else { "true".into() };
        format!("DELETE FROM {table} t USING {relation} WHERE {same_row} AND {untouched}")
    } else if kind.is_deleted() {
        return put_back(tx, inspector, records).await;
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
        // A deferred constraint may be about a record as a whole.
        let is_whole = inspector.plan.children.is_empty() && inspector.plan.link.is_empty();
        if (inspector.now.deferrable || inspector.now.triggers) && is_whole {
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
