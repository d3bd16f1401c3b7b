//! A batch of checked rows, from the engine's items to their results.

use std::mem::discriminant;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures::TryStreamExt;
use futures::future::BoxFuture;
use sqlx::postgres::{PgArguments, PgRow};
use sqlx::query::Query;
use sqlx::{PgConnection, Postgres, Row};
use waybill_api::engine::{self, ResultId, Spooled};
use waybill_api::{Done, Outcome, Result, Source};
use waybill_imports::boundary;
use waybill_sheets::problem::Fault;

use super::children::Family;
use super::{Forecast, Writer, Written};
use crate::dependents::Dependents;
use crate::import::checked_row::{Removal, Role, SpooledRow};
use crate::import::drift::{self, Current, Lessons};
use crate::import::line;
use crate::import::plan::Plan;
use crate::import::receipt_key::key_text;
use crate::import::refusal::{self, Refusal};
use crate::import::removal::Removals;
use crate::isolation::{self, Parts, Refused, UNDO_BYTES};
use crate::sql;

/// An item's key, and its row.
type Keyed<'a> = (&'a str, SpooledRow<'a>);

pub fn decode<'a>(items: &[Spooled<'a>]) -> Result<Vec<Keyed<'a>>> {
    let mut decoded = Vec::with_capacity(items.len());
    for item in items {
        decoded.push((item.key, SpooledRow::decode(item)?));
    }
    Ok(decoded)
}

pub fn write<'a>(
    tx: &'a mut PgConnection,
    items: &'a [Keyed<'a>],
    batch: &'a waybill_api::Batch,
) -> BoxFuture<'a, Result<Vec<Done>>> {
    boundary(write_batch(tx, items, batch))
}

async fn write_batch(tx: &mut PgConnection, items: &[Keyed<'_>], given: &waybill_api::Batch) -> Result<Vec<Done>> {
    let source = given.source();
    let Current { plan, is_large, lessons } = drift::current(tx, source).await?;
    let removes = items.iter().any(|(_, row)| matches!(row.role, Role::Remove(_)));
    let removals = if removes { Some(Removals::load(tx, &plan).await?) } else { None };
    if let Some(replacement) = &plan.replacement {
        replacement.clear(tx, &plan, message!(replaced_rows_changed)).await?;
    }
    if plan.fills_referenced_table() {
        // A foreign key's check that was planned while its table was small would go on scanning all of it.
        sql::run(tx, "DISCARD PLANS").await?;
    }
    let mut dependents = Vec::new();
    for child in &plan.children {
        let may_delete = child.replaces || plan.deletes();
        dependents.push(if may_delete { Some(child.dependents(tx).await?) } else { None });
    }
    let (table, undo_bytes) = (plan.table.name.as_str().into(), AtomicUsize::new(0));
    let batch =
        Batch { plan: &plan, removals, dependents, is_large, items, source, table, lessons: &lessons, undo_bytes };
    let fitting_rows = &lessons.fitting_rows;
    // Rows that refer to each other must stay together, and only the engine knows which.
    match plan.refers_to_itself() && engine::has_shared_ranks(given) {
        true => batch.write(tx, 0..items.len()).await.map_err(|refused| refused.error),
        false => {
            let fitting = Some(fitting_rows.load(Ordering::Relaxed)).filter(|rows| (1..items.len()).contains(rows));
            let results = isolation::write(tx, given, &batch, fitting.unwrap_or(items.len())).await?;
            if fitting == Some(results.len()) && batch.undo_bytes.load(Ordering::Relaxed) < UNDO_BYTES / 2 {
                fitting_rows.store(2 * results.len(), Ordering::Relaxed);
            }
            Ok(results)
        }
    }
}

struct Batch<'a> {
    plan: &'a Plan,
    removals: Option<Removals>,
    /// For each child whose rows may be deleted.
    dependents: Vec<Option<Dependents>>,
    is_large: bool,
    items: &'a [Keyed<'a>],
    source: &'a Source,
    table: Arc<str>,
    lessons: &'a Lessons,
    undo_bytes: AtomicUsize,
}

impl Parts for Batch<'_> {
    async fn write(&self, tx: &mut PgConnection, rows: Range<usize>) -> Result<Vec<Done>, Refused> {
        let items = &self.items[rows];
        let places: Vec<usize> =
            (0..items.len()).filter(|place| matches!(items[*place].1.role, Role::Write | Role::Remove(_))).collect();
        let mut results = Vec::with_capacity(items.len());
        let role = |place: &usize| discriminant(&items[*place].1.role);
        for run in places.chunk_by(|one, other| role(one) == role(other)) {
            let rows: Vec<&SpooledRow<'_>> = run.iter().map(|place| &items[*place].1).collect();
            let removals = self.removals.as_ref().filter(|_| rows[0].role != Role::Write);
            let writer = self.writer(removals.map_or(self.plan, |removals| &removals.plan));
            let written = self.write_records(tx, &writer, removals, &rows).await.map_err(|refused| Refused {
                suspect: refused.suspect.map(|place| run.get(place).copied().unwrap_or(usize::MAX)),
                ..refused
            })?;
            for (place, written) in run.iter().zip(written) {
                results.extend(items[results.len()..*place].iter().map(|item| self.passed_over(item)));
                results.push(self.done(&writer, written, &items[*place]));
            }
        }
        results.extend(items[results.len()..].iter().map(|item| self.passed_over(item)));
        Ok(results)
    }

    fn is_full(&self) -> bool {
        self.undo_bytes.load(Ordering::Relaxed) > UNDO_BYTES / 2
    }
}

impl Batch<'_> {
    fn writer<'p>(&'p self, plan: &'p Plan) -> Writer<'p> {
        let (undoable, lessons) = (self.source.options().undoable, Some(self.lessons));
        let is_fresh = !engine::facts(self.source).has_waited && !self.source.options().atomic;
        Writer {
            plan,
            key_slots: plan.key_slots(),
            undoable,
            is_fresh,
            is_large: self.is_large,
            is_trial: false,
            lessons,
        }
    }

    /// Writes rows that all have one role, with their children.
    async fn write_records(
        &self,
        tx: &mut PgConnection,
        writer: &Writer<'_>,
        removals: Option<&Removals>,
        rows: &[&SpooledRow<'_>],
    ) -> Result<Vec<Written>, Refused> {
        let (plan, family) = (writer.plan, Family { parent: writer, dependents: &self.dependents });
        let (has_children, mut changes) = (!plan.children.is_empty(), Vec::new());
        let explain = |refused| refusal::explain(refused, plan, rows[0].line);
        let written = match removals {
            Some(removals) if has_children && plan.deletes_all() => {
                // A child's trigger may change its parent, which is therefore held against its fingerprint first.
                let removed = removals_of(rows);
                writer.lock_removable(tx, removals, &removed).await.map_err(explain)?;
                changes = family.remove(tx, rows).await?;
                let held: Vec<Removal> = removed.iter().map(|(_, it)| Removal { fingerprint: None, ..**it }).collect();
                writer.remove(tx, removals, &Vec::from_iter(removed.iter().map(|(line, _)| *line).zip(&held))).await
            }
            Some(removals) => writer.remove(tx, removals, &removals_of(rows)).await,
            None => write_run(tx, writer, rows).await,
        };
        if written.as_ref().is_err_and(Refusal::may_be_a_race) {
            self.lessons.has_met_new_keys.store(true, Ordering::Relaxed);
        }
        let mut written = written.map_err(explain)?;
        if has_children {
            if removals.is_none() {
                changes = family.write(tx, rows, &written).await?;
            }
            family.finish(tx, &mut written, changes).await?;
        }
        Ok(written)
    }

    fn passed_over(&self, item @ (_, row): &Keyed<'_>) -> Done {
        match row.role {
            Role::Repeat => self.done(&self.writer(self.plan), Outcome::Unchanged.into(), item),
            Role::Gone => Done::unchanged(),
            Role::Replaced => {
                let mut done = Done::from(Outcome::Deleted);
                engine::receipt(&mut done).undo = self.source.options().undoable.then(|| row.line.into());
                done
            }
            _ => Done::filtered(),
        }
    }

    #[inline]
    fn done(&self, writer: &Writer<'_>, written: Written, (key, row): &Keyed<'_>) -> Done {
        let (mut done, line) = (Done::from(written.outcome), row.line);
        let id = match writer.key_slots.as_deref() {
            _ if written.outcome == Outcome::Filtered => None,
            Some([slot]) if line::field(line, *slot) == Some(key) && !key.as_bytes().contains(&b'\\') => {
                Some(ResultId::OwnKey)
            }
            slots => slots
                .and_then(|slots| key_text(slots.iter().map(|slot| line::value(line, *slot).text())))
                .or(written.key.map(Into::into))
                .map(ResultId::Other),
        };
        engine::receipt(&mut done).result = id.map(|id| (self.table.clone(), id));
        let record = written.undo.map(|record| record.into_line().into_bytes());
        record.iter().for_each(|record| _ = self.undo_bytes.fetch_add(record.len(), Ordering::Relaxed));
        engine::receipt(&mut done).undo = record;
        done
    }
}

/// Writes rows that all have one role.
async fn write_run(
    tx: &mut PgConnection,
    writer: &Writer<'_>,
    rows: &[&SpooledRow<'_>],
) -> Result<Vec<Written>, Refusal> {
    writer.uphold(tx, rows).await?;
    let lines: Vec<&str> = rows.iter().map(|row| row.line).collect();
    let forecasts: Vec<Forecast> = rows.iter().copied().map(Forecast::of).collect();
    writer.write(tx, &lines, &forecasts).await
}

fn removals_of<'r>(rows: &[&'r SpooledRow<'r>]) -> Vec<(&'r str, &'r Removal)> {
    let removal = |row: &&'r SpooledRow<'r>| match &row.role {
        Role::Remove(removal) => Some((row.line, &**removal)),
        _ => None,
    };
    rows.iter().filter_map(removal).collect()
}

impl Writer<'_> {
    /// The rows of a statement for so many lines. Several that are too large together are refused, and come again in parts.
    pub(super) async fn fetch_old_rows(
        &self,
        tx: &mut PgConnection,
        query: Query<'_, Postgres, PgArguments>,
        lines: usize,
    ) -> Result<Vec<PgRow>, Refusal> {
        let (mut stream, mut rows, mut bytes) = (query.fetch(tx), Vec::new(), 0);
        while let Some(row) = stream.try_next().await? {
            let sizes = (0..row.len()).filter_map(|column| Some(row.try_get_raw(column).ok()?.as_bytes().ok()?.len()));
            bytes += sizes.sum::<usize>();
            if bytes > UNDO_BYTES && lines > 1 {
                while stream.try_next().await?.is_some() {}
                self.lessons.iter().for_each(|it| it.fitting_rows.store(rows.len().max(1), Ordering::Relaxed));
                return Err(Refusal::Fault(Vec::new(), Fault::Unexplained).at(rows.len()));
            }
            rows.push(row);
        }
        Ok(rows)
    }
}
