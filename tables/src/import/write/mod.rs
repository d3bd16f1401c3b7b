//! Writes a batch of lines to the table.

mod insert;
mod update;

use std::sync::Arc;

use futures::future::BoxFuture;
use sqlx::PgConnection;
use waybill_api::{Done, Outcome, Result, Selected, Source};
use waybill_sheets::problem::Fault;

use super::ImportMode;
use super::drift::{self, Current};
use super::guarding::Guarded;
use super::line::CheckedRow;
use super::plan::{self, Plan};
use super::refusal::{self, Refusal};
use super::undo_record::Record;
use crate::files::boundary;
use crate::sql;

/// What became of one line.
#[derive(Clone)]
pub(super) struct Written {
    pub outcome: Outcome,
    /// The key, where the database made it.
    key: Option<String>,
    undo: Option<Record>,
    guarded: Option<Guarded>,
}

impl From<Outcome> for Written {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, key: None, undo: None, guarded: None }
    }
}

pub(super) fn batch<'a>(
    tx: &'a mut PgConnection,
    items: &'a [Selected<CheckedRow>],
    source: &'a Source,
) -> BoxFuture<'a, Result<Vec<Done>>> {
    boundary(write_batch(tx, items, source))
}

async fn write_batch(tx: &mut PgConnection, items: &[Selected<CheckedRow>], source: &Source) -> Result<Vec<Done>> {
    let Current { plan, is_large } = drift::current(tx, source).await?;
    let (plan, undoable) = (&*plan, source.options().undoable);
    let lines: Vec<&str> = items.iter().map(|item| item.data.line.as_str()).collect();
    let expected_new: Vec<bool> = items.iter().map(|item| item.data.is_new).collect();
    let writer = Writer { plan, key_slots: plan.key_slots(), undoable, is_large, is_trial: false };
    let written = match writer.write(tx, &lines, &expected_new).await {
        Ok(written) => written,
        Err(refused) => {
            return Err(refusal::explain(refused, plan, lines.first().copied().unwrap_or_default(), source));
        }
    };
    let table: Arc<str> = plan.table.name.as_str().into();
    let done = |(written, line): (Written, &str)| {
        let mut done = Done::from(written.outcome);
        let supplied = writer.key_slots.as_ref().and_then(|slots| plan::key_in(line, slots));
        if let Some(key) = supplied.or(written.key).filter(|_| written.outcome != Outcome::Filtered) {
            done = done.result(table.clone(), key);
        }
        match written.undo {
            Some(record) => done.undo(record.into_line().into_bytes()),
            None => done,
        }
    };
    Ok(written.into_iter().zip(lines).map(done).collect())
}

pub(super) struct Writer<'p> {
    plan: &'p Plan,
    key_slots: Option<Vec<usize>>,
    undoable: bool,
    /// Whether query plans may be kept.
    is_large: bool,
    is_trial: bool,
}

impl<'p> Writer<'p> {
    /// A writer whose work the caller rolls back. It leaves nothing that a rollback would not take back.
    pub fn for_trial(plan: &'p Plan) -> Self {
        Self { plan, key_slots: plan.key_slots(), undoable: false, is_large: false, is_trial: true }
    }

    /// `expected_new` says of each line whether the precheck found no row for it.
    pub async fn write(
        &self,
        tx: &mut PgConnection,
        lines: &[&str],
        expected_new: &[bool],
    ) -> Result<Vec<Written>, Refusal> {
        if lines.len() > 1 || self.plan.mode == ImportMode::Insert || self.is_trial {
            return self.write_once(tx, lines, expected_new).await;
        }
        // Somebody may insert or delete this key between looking for it and writing. A second look then sees that.
        sql::run(tx, "SAVEPOINT line").await?;
        match self.write_once(tx, lines, expected_new).await {
            Err(refused) if refused.may_be_a_race() => sql::run(tx, "ROLLBACK TO line").await?,
            written => return written,
        }
        self.write_once(tx, lines, expected_new).await
    }

    async fn write_once(
        &self,
        tx: &mut PgConnection,
        lines: &[&str],
        expected_new: &[bool],
    ) -> Result<Vec<Written>, Refusal> {
        let (plan, table) = (self.plan, &self.plan.table);
        // If such a row has appeared since, its key fails the batch, and each line is then looked for alone.
        let trusts = lines.len() > 1 && !table.triggers && !table.rules && !table.inherited;
        let is_sought = |place: &usize| plan.mode != ImportMode::Insert && !(trusts && expected_new[*place]);
        let sought: Vec<usize> = (0..lines.len()).filter(is_sought).collect();
        for column in plan.advanced.iter().filter(|_| !self.is_trial) {
            self.advance(tx, *column, lines).await?;
        }
        let lines_at = |places: &[usize]| places.iter().map(|place| lines[*place]).collect::<Vec<_>>();
        let updates = plan.updated().next().is_some();
        // A stored row may come to refer to a new one, which must then be there first.
        let updates_last = updates && table.refers_to_itself();
        let found = match lines_at(&sought) {
            sought if sought.is_empty() => Vec::new(),
            sought if updates && !updates_last => self.update(tx, &sought).await?,
            sought => self.find(tx, &sought).await?,
        };
        let mut written = vec![None; lines.len()];
        sought.iter().zip(found).for_each(|(place, found)| written[*place] = found);
        let (stored, new): (Vec<usize>, Vec<usize>) = (0..lines.len()).partition(|place| written[*place].is_some());
        if !new.is_empty() {
            let inserted = self.insert(tx, &lines_at(&new)).await?;
            new.iter().zip(inserted).for_each(|(place, inserted)| written[*place] = Some(inserted));
        }
        if updates_last && !stored.is_empty() {
            let updated = self.update(tx, &lines_at(&stored)).await?;
            stored.iter().zip(updated).for_each(|(place, updated)| written[*place] = updated);
        }
        let Some(mut written) = written.into_iter().collect::<Option<Vec<Written>>>() else {
            return Err(Refusal::Fault(Vec::new(), Fault::Refused { reason: String::new() }));
        };
        if table.deferrable || table.triggers {
            // At COMMIT a broken constraint could no longer be laid to its row.
            sql::run(tx, "SET CONSTRAINTS ALL IMMEDIATE").await?;
        }
        let guarded: Vec<&Guarded> = written.iter().filter_map(|written| written.guarded.as_ref()).collect();
        for guard in &plan.guards {
            if !guard.holds(tx, plan, &guarded).await? {
                return Err(Refusal::Fault(guard.columns.clone(), guard.fault.clone()));
            }
        }
        if self.undoable && table.triggers {
            let records = written.iter_mut().filter_map(|written| written.undo.as_mut());
            Record::refresh(tx, self.plan, records.collect()).await?;
        }
        Ok(written)
    }

    fn undo_returning(&self) -> String {
        if self.undoable { Record::returning(self.plan) } else { sql::text_array([]) }
    }
}
