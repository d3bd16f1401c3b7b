//! The statements that put lines into the table, in their order. Each takes the lines that are meant for it, and
//! leaves those that it cannot settle to the next.

use sqlx::PgConnection;
use waybill_api::Outcome;
use waybill_sheets::problem::Fault;

use super::{Forecast, Writer, Written};
use crate::import::refusal::Refusal;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Step {
    /// Confirms, with no lock, the rows that should be unchanged.
    Compare,
    /// Updates the rows that should differ, where nothing of the old rows is needed.
    UpdateBlindly,
    /// Locks the stored rows, and updates those that differ.
    Update,
    Find,
    Insert,
    /// A stored row may come to refer to a new one, which must then be there first.
    UpdateFound,
}

/// Lines, and what has become of each so far.
pub(super) struct Puts<'a> {
    pub lines: &'a [&'a str],
    pub forecasts: &'a [Forecast],
    pub written: Vec<Option<Written>>,
}

impl Writer<'_> {
    pub(super) fn steps(&self, lines: usize) -> impl Iterator<Item = Step> + use<> {
        let (plan, table) = (self.plan, &self.plan.table);
        let (updates, is_tree) = (plan.updated().next().is_some(), table.refers_to_itself());
        let steps = [
            (Step::Compare, updates && !is_tree && lines > 1 && !table.row_security && !table.inherited),
            (
                Step::UpdateBlindly,
                updates && self.relies_on_forecasts(lines) && !self.undoable && plan.guards.is_empty(),
            ),
            (if updates && !is_tree { Step::Update } else { Step::Find }, plan.mode.finds_rows()),
            (Step::Insert, true),
            (Step::UpdateFound, updates && is_tree),
        ];
        steps.into_iter().filter_map(|(step, is_taken)| is_taken.then_some(step))
    }

    /// If a row that should be new has appeared since, its key fails the batch, and each line is then looked for alone.
    /// Rows that refer to each other cannot be written so.
    fn relies_on_forecasts(&self, lines: usize) -> bool {
        let table = &self.plan.table;
        lines > 1 && !table.triggers && !table.rules && !table.inherited && !table.refers_to_itself()
    }

    pub(super) async fn take(&self, tx: &mut PgConnection, step: Step, puts: &mut Puts<'_>) -> Result<(), Refusal> {
        let (plan, seeks_new) = (self.plan, !self.relies_on_forecasts(puts.lines.len()));
        let is_meant = |place: &usize| match (step, &puts.written[*place], puts.forecasts[*place]) {
            (Step::UpdateFound, written, _) => written.as_ref().is_some_and(|it| it.outcome == Outcome::Unchanged),
            (_, Some(_), _) => false,
            (Step::Compare, None, forecast) => forecast == Forecast::Unchanged,
            (Step::UpdateBlindly, None, forecast) => forecast == Forecast::Changed,
            (Step::Update | Step::Find, None, forecast) => seeks_new || forecast != Forecast::New,
            (Step::Insert, None, _) => true,
        };
        let places: Vec<usize> = (0..puts.lines.len()).filter(is_meant).collect();
        let lines: Vec<&str> = places.iter().map(|place| puts.lines[*place]).collect();
        let written = match step {
            _ if lines.is_empty() => return Ok(()),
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
