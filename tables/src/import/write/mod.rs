//! Writes lines to the table.

pub(super) mod batch;
mod binary;
mod create;
mod insert;
mod old_rows;
mod premises;
mod remove;
mod routed;
mod steps;
mod update;

use std::sync::atomic::AtomicUsize;

use sqlx::PgConnection;
use waybill_api::Outcome;
use waybill_imports::Found;
use waybill_messages::message;
use waybill_sheets::problem::Fault;

use self::steps::Puts;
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
        if lines.len() > 1 || !self.plan.mode.finds_rows() || self.is_trial {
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

    /// Writes all the lines, or refuses them.
    async fn write_once(
        &self,
        tx: &mut PgConnection,
        lines: &[&str],
        forecasts: &[Forecast],
    ) -> Result<Vec<Written>, Refusal> {
        let plan = self.plan;
        // A row that is passed over for its key needs nothing created but that key.
        let is_needed_now = |slot: &Slot| plan.mode.found() != Found::Skip || plan.key.contains(&slot.column);
        let keyed = self.create_named(tx, lines, is_needed_now).await?;
        let lines = &create::or_given(&keyed, lines)[..];
        self.check_rules(tx, lines).await?;
        for column in plan.advanced.iter().filter(|_| !self.is_trial) {
            let values = lines.iter().filter_map(|line| plan.value(line, *column)?.parse().ok());
            self.advance(tx, *column, values.collect()).await?;
        }
        let mut puts = Puts { lines, forecasts, written: vec![None; lines.len()] };
        for step in self.steps(lines.len()) {
            self.take(tx, step, &mut puts).await?;
        }
        let written = puts.written.into_iter().collect::<Option<Vec<Written>>>();
        let mut written = written.ok_or(Refusal::Fault(Vec::new(), Fault::Unexplained))?;
        if let (Some(_), Some(slots)) = (&keyed, &self.key_slots) {
            for (written, line) in written.iter_mut().zip(lines) {
                written.key = plan::key_in(line, slots).or(written.key.take());
            }
        }
        self.verify(tx, &mut written).await?;
        Ok(written)
    }

    /// Tests what only the rows as they are stored can show.
    async fn verify(&self, tx: &mut PgConnection, written: &mut [Written]) -> Result<(), Refusal> {
        let (plan, table) = (self.plan, &self.plan.table);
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
            Record::refresh(tx, plan, written.iter_mut().filter_map(|written| written.undo.as_mut()).collect()).await?;
        }
        Ok(())
    }

    fn several_rows(&self) -> Refusal {
        let reason = message!(refused_inherited_twice);
        Refusal::Fault(self.plan.key.clone(), Fault::Refused { reason })
    }

    fn undo_returning(&self) -> String {
        if self.undoable { Record::returning(self.plan) } else { sql::text_array([]) }
    }
}
