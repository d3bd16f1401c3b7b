//! Writes lines to the table. Each step takes the lines that are meant for it, and leaves the rest to the next.

pub(super) mod batch;
mod binary;
mod children;
mod creation;
mod insert;
mod late_names;
mod premises;
mod remove;
mod update;

use std::sync::atomic::Ordering;

use sqlx::postgres::PgRow;
use sqlx::{PgConnection, Row};
use waybill_api::Outcome;
use waybill_imports::Found;
use waybill_sheets::problem::Fault;

use super::checked_row::SpooledRow;
use super::drift::Lessons;
use super::guarding::Guarded;
use super::plan::Plan;
use super::refusal::Refusal;
use super::slot::Slot;
use super::undo_record::Record;
use crate::import::receipt_key::key_in;
use crate::sql;

/// What became of one line.
#[derive(Clone)]
pub(super) struct Written {
    pub outcome: Outcome,
    /// The key, where the database made it.
    key: Option<Box<str>>,
    undo: Option<Record>,
    guarded: Option<Box<Guarded>>,
}

impl From<Outcome> for Written {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, key: None, undo: None, guarded: None }
    }
}

/// What the precheck expects of a line.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Forecast {
    New,
    Changed,
    Unchanged,
}

impl Forecast {
    fn of(row: &SpooledRow<'_>) -> Self {
        match row {
            SpooledRow { is_new: true, .. } => Self::New,
            SpooledRow { is_unchanged: true, .. } => Self::Unchanged,
            _ => Self::Changed,
        }
    }
}

pub(super) struct Writer<'p> {
    plan: &'p Plan,
    key_slots: Option<Vec<usize>>,
    undoable: bool,
    /// Whether a row that the precheck found unchanged needs no second look. That it was equal at one moment of a task
    /// which has not waited since is as good as a write at that moment.
    is_fresh: bool,
    /// Whether query plans may be kept.
    is_large: bool,
    is_trial: bool,
    lessons: Option<&'p Lessons>,
}

impl<'p> Writer<'p> {
    /// A writer whose work the caller rolls back. It leaves nothing that a rollback would not take back.
    pub fn for_trial(plan: &'p Plan) -> Self {
        Self {
            plan,
            key_slots: plan.key_slots(),
            undoable: false,
            is_fresh: false,
            is_large: false,
            is_trial: true,
            lessons: None,
        }
    }

    pub async fn write(
        &self,
        tx: &mut PgConnection,
        lines: &[&str],
        forecasts: &[Forecast],
    ) -> Result<Vec<Written>, Refusal> {
        if self.plan.refers_to_itself() && lines.iter().any(|line| self.late_slot(line).is_some()) {
            return self.write_in_rounds(tx, lines, forecasts).await;
        } else if lines.len() > 1 || !self.plan.mode.finds_rows() || self.is_trial {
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
        let lines = &creation::or_given(&keyed, lines)[..];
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
                written.key = key_in(line, slots).map(Into::into).or(written.key.take());
            }
        }
        self.verify(tx, &mut written).await?;
        Ok(written)
    }

    /// Tests what only the rows as they are stored can show.
    async fn verify(&self, tx: &mut PgConnection, written: &mut [Written]) -> Result<(), Refusal> {
        let (plan, table) = (self.plan, &self.plan.table);
        self.check_deferred(tx).await?;
        let guarded: Vec<&Guarded> = written.iter().filter_map(|written| written.guarded.as_deref()).collect();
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

    /// At COMMIT a broken constraint could no longer be laid to its row.
    async fn check_deferred(&self, tx: &mut PgConnection) -> sqlx::Result<()> {
        if (self.plan.table.deferrable || self.plan.table.triggers) && self.is_whole() {
            sql::run(tx, "SET CONSTRAINTS ALL IMMEDIATE").await?;
        }
        Ok(())
    }

    /// Whether it writes all of an item. A deferred constraint may be about a record as a whole.
    fn is_whole(&self) -> bool {
        self.plan.children.is_empty() && self.plan.link.is_empty()
    }

    fn several_rows(&self) -> Refusal {
        let reason = message!(refused_inherited_twice);
        Refusal::Fault(self.plan.key.clone(), Fault::Refused { reason })
    }

    /// From these columns of a result, if the plan has guards.
    fn guarded_in(&self, new: (&PgRow, usize), old: Option<(&PgRow, usize)>) -> sqlx::Result<Option<Box<Guarded>>> {
        let texts = |(row, column): (&PgRow, usize)| row.try_get(column);
        let guarded = || Ok(Box::new(Guarded { new: texts(new)?, old: old.map(texts).transpose()? }));
        (!self.plan.guards.is_empty()).then(guarded).transpose()
    }

    /// SQL for the values of the row `t` that an undo would put back.
    fn old_values(&self) -> String {
        sql::text_array(self.plan.texts(&if self.undoable { self.plan.recorded() } else { Vec::new() }))
    }

    fn undo_returning(&self) -> String {
        if self.undoable { Record::returning(self.plan) } else { sql::text_array([]) }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Step {
    /// Takes the precheck's word for the rows that are unchanged.
    Trust,
    /// Confirms, with no lock, the rows that should be unchanged.
    Compare,
    /// Updates the rows that should differ, with no lock beforehand.
    UpdateBlindly,
    /// Locks the stored rows, and updates those that differ.
    Update,
    Find,
    Insert,
    /// A stored row may come to refer to a new one, which must then be there first.
    UpdateFound,
}

/// Lines, and what has become of each so far.
struct Puts<'a> {
    pub lines: &'a [&'a str],
    pub forecasts: &'a [Forecast],
    pub written: Vec<Option<Written>>,
}

impl Writer<'_> {
    fn steps(&self, lines: usize) -> impl Iterator<Item = Step> + use<> {
        let (plan, table) = (self.plan, &self.plan.table);
        let (updates, is_tree) = (plan.updated().next().is_some(), plan.refers_to_itself());
        let steps = [
            (Step::Trust, self.is_fresh && !is_tree),
            (Step::Compare, updates && !is_tree && lines > 1 && !table.row_security && !table.inherited),
            (Step::UpdateBlindly, updates && self.relies_on_forecasts(lines) && plan.guards.is_empty()),
            (if updates && !is_tree { Step::Update } else { Step::Find }, plan.mode.finds_rows()),
            (Step::Insert, true),
            (Step::UpdateFound, updates && is_tree),
        ];
        steps.into_iter().filter_map(|(step, is_taken)| is_taken.then_some(step))
    }

    /// If a row that should be new has appeared since, its key fails the statement, and from then on new rows are looked for.
    /// Rows that refer to each other cannot be written so.
    fn relies_on_forecasts(&self, lines: usize) -> bool {
        let table = &self.plan.table;
        lines > 1 && !table.triggers && !table.rules && !table.inherited && !self.plan.refers_to_itself()
    }

    async fn take(&self, tx: &mut PgConnection, step: Step, puts: &mut Puts<'_>) -> Result<(), Refusal> {
        let has_met_new_keys = self.lessons.is_some_and(|it| it.has_met_new_keys.load(Ordering::Relaxed));
        let (plan, seeks_new) = (self.plan, has_met_new_keys || !self.relies_on_forecasts(puts.lines.len()));
        let is_meant = |place: &usize| match (step, &puts.written[*place], puts.forecasts[*place]) {
            (Step::UpdateFound, written, _) => written.as_ref().is_some_and(|it| it.outcome == Outcome::Unchanged),
            (_, Some(_), _) => false,
            (Step::Trust | Step::Compare, None, forecast) => forecast == Forecast::Unchanged,
            (Step::UpdateBlindly, None, forecast) => forecast == Forecast::Changed,
            (Step::Update | Step::Find, None, forecast) => seeks_new || forecast != Forecast::New,
            (Step::Insert, None, _) => true,
        };
        let places: Vec<usize> = (0..puts.lines.len()).filter(is_meant).collect();
        let lines: Vec<&str> = places.iter().map(|place| puts.lines[*place]).collect();
        let written = match step {
            _ if lines.is_empty() => return Ok(()),
            Step::Trust => vec![Some(Outcome::Unchanged.into()); lines.len()],
            Step::UpdateBlindly if self.undoable => self.update_and_record(tx, &lines).await?,
            Step::Compare => self.find_equal(tx, &lines).await?,
            Step::UpdateBlindly => self.update_blindly(tx, &lines).await?,
            Step::Update | Step::UpdateFound => self.update(tx, &lines).await?,
            Step::Find => self.find(tx, &lines).await?,
            Step::Insert if !plan.mode.inserts() => {
                return Err(Refusal::Fault(plan.key.clone(), Fault::KeyUnknown).at(places[0]));
            }
            Step::Insert => {
                self.insert(tx, &lines).await.map_err(|refused| refused.among(&places))?.into_iter().map(Some).collect()
            }
        };
        // A trigger may have given an earlier row of the file this key, which the precheck could not see as a repeat.
        let refuses_found = step != Step::Insert && plan.has_triggered_key();
        for (place, written) in places.into_iter().zip(written) {
            if refuses_found && written.is_some() && puts.forecasts[place] == Forecast::New {
                return Err(Refusal::Fault(plan.key.clone(), Fault::KeyExists).at(place));
            }
            puts.written[place] = written;
        }
        Ok(())
    }
}
