//! Writes lines to the table.

pub(super) mod batch;
mod binary;
mod create;
mod insert;
mod old_rows;
mod premises;
mod remove;
mod routed;
mod update;

use sqlx::PgConnection;
use std::sync::atomic::AtomicUsize;
use waybill_api::Outcome;
use waybill_sheets::problem::Fault;

use super::ImportMode;
use super::checked_row::CheckedRow;
use super::guarding::Guarded;
use super::plan::{self, Plan};
use super::refusal::Refusal;
use super::slot::Slot;
use super::undo_record::Record;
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

/// What the precheck expects of a line. It only chooses the first statement that is tried.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Forecast {
    New,
    Changed,
    Unchanged,
}

impl Forecast {
    fn of(row: &CheckedRow) -> Self {
        match row {
            CheckedRow { is_new: true, .. } => Self::New,
            CheckedRow { is_unchanged: true, .. } => Self::Unchanged,
            _ => Self::Changed,
        }
    }
}

pub(super) struct Writer<'p> {
    plan: &'p Plan,
    key_slots: Option<Vec<usize>>,
    undoable: bool,
    /// Whether query plans may be kept.
    is_large: bool,
    is_trial: bool,
    /// Where it notes how many rows' old values fill a batch.
    fitting_rows: Option<&'p AtomicUsize>,
}

impl<'p> Writer<'p> {
    /// A writer whose work the caller rolls back. It leaves nothing that a rollback would not take back.
    pub fn for_trial(plan: &'p Plan) -> Self {
        Self { plan, key_slots: plan.key_slots(), undoable: false, is_large: false, is_trial: true, fitting_rows: None }
    }

    pub async fn write(
        &self,
        tx: &mut PgConnection,
        lines: &[&str],
        forecasts: &[Forecast],
    ) -> Result<Vec<Written>, Refusal> {
        if lines.len() > 1 || self.plan.mode == ImportMode::Insert || self.is_trial {
            return self.write_once(tx, lines, forecasts).await;
        }
        // Somebody may insert or delete this key between looking for it and writing. A second look then sees that.
        sql::run(tx, "SAVEPOINT line").await?;
        match self.write_once(tx, lines, forecasts).await {
            Err(refused) if refused.may_be_a_race() => sql::run(tx, "ROLLBACK TO line").await?,
            written => return written,
        }
        self.write_once(tx, lines, forecasts).await
    }

    async fn write_once(
        &self,
        tx: &mut PgConnection,
        lines: &[&str],
        forecasts: &[Forecast],
    ) -> Result<Vec<Written>, Refusal> {
        let (plan, table) = (self.plan, &self.plan.table);
        // A row that is passed over for its key needs nothing created but that key.
        let is_needed_now = |slot: &Slot| plan.mode != ImportMode::SkipExisting || plan.key.contains(&slot.column);
        let keyed = self.create_named(tx, lines, is_needed_now).await?;
        let lines = &create::or_given(&keyed, lines)[..];
        self.check_rules(tx, lines).await?;
        // If a row that should be new has appeared since, its key fails the batch, and each line is then looked for
        // alone. Rows that refer to each other cannot be written so.
        let trusts =
            lines.len() > 1 && !table.triggers && !table.rules && !table.inherited && !table.refers_to_itself();
        let is_sought =
            |place: &usize| plan.mode != ImportMode::Insert && !(trusts && forecasts[*place] == Forecast::New);
        let mut sought: Vec<usize> = (0..lines.len()).filter(is_sought).collect();
        for column in plan.advanced.iter().filter(|_| !self.is_trial) {
            let values = lines.iter().filter_map(|line| plan.value(line, *column)?.parse().ok());
            self.advance(tx, *column, values.collect()).await?;
        }
        let lines_at = |places: &[usize]| places.iter().map(|place| lines[*place]).collect::<Vec<_>>();
        let updates = plan.updated().next().is_some();
        // A stored row may come to refer to a new one, which must then be there first.
        let updates_last = updates && table.refers_to_itself();
        let mut written = vec![None; lines.len()];
        if updates && !updates_last && lines.len() > 1 {
            // What these two statements leave open is looked at under a lock.
            let expecting =
                |forecast| Vec::from_iter(sought.iter().copied().filter(|place| forecasts[*place] == forecast));
            let (unchanged, changed) = (expecting(Forecast::Unchanged), expecting(Forecast::Changed));
            if !unchanged.is_empty() && !table.row_security && !table.inherited {
                for place in self.find_equal(tx, &lines_at(&unchanged)).await? {
                    written[unchanged[place]] = Some(Outcome::Unchanged.into());
                }
            }
            if !changed.is_empty() && trusts && !self.undoable && plan.guards.is_empty() {
                for place in self.update_blindly(tx, &lines_at(&changed)).await? {
                    written[changed[place]] = Some(Outcome::Updated.into());
                }
            }
            sought.retain(|place| written[*place].is_none());
        }
        let found = match lines_at(&sought) {
            sought if sought.is_empty() => Vec::new(),
            sought if updates && !updates_last => self.update(tx, &sought).await?,
            sought => self.find(tx, &sought).await?,
        };
        sought.iter().zip(found).for_each(|(place, found)| written[*place] = found);
        // A trigger may have given an earlier row of the file this key, which the precheck could not see as a repeat.
        let has_appeared = |place: &&usize| forecasts[**place] == Forecast::New && written[**place].is_some();
        if let Some(place) = sought.iter().find(has_appeared).filter(|_| plan.has_triggered_key()) {
            return Err(Refusal::Fault(plan.key.clone(), Fault::KeyExists).at(*place));
        }
        let (stored, new): (Vec<usize>, Vec<usize>) = (0..lines.len()).partition(|place| written[*place].is_some());
        if let Some(unknown) = new.first().filter(|_| !plan.mode.inserts()) {
            return Err(Refusal::Fault(plan.key.clone(), Fault::KeyUnknown).at(*unknown));
        } else if !new.is_empty() {
            let inserted = self.insert(tx, &lines_at(&new)).await.map_err(|refused| refused.among(&new))?;
            new.iter().zip(inserted).for_each(|(place, inserted)| written[*place] = Some(inserted));
        }
        if updates_last && !stored.is_empty() {
            let updated = self.update(tx, &lines_at(&stored)).await?;
            stored.iter().zip(updated).for_each(|(place, updated)| written[*place] = updated);
        }
        let Some(mut written) = written.into_iter().collect::<Option<Vec<Written>>>() else {
            return Err(Refusal::Fault(Vec::new(), Fault::Refused { reason: String::new() }));
        };
        if let (Some(_), Some(slots)) = (&keyed, &self.key_slots) {
            for (written, line) in written.iter_mut().zip(lines) {
                written.key = plan::key_in(line, slots).or(written.key.take());
            }
        }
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

    fn several_rows(&self) -> Refusal {
        let reason = "tables that inherit from this one hold several rows with this key".into();
        Refusal::Fault(self.plan.key.clone(), Fault::Refused { reason })
    }

    fn undo_returning(&self) -> String {
        if self.undoable { Record::returning(self.plan) } else { sql::text_array([]) }
    }
}
