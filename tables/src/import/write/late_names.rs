//! Lines whose lookups name rows that the same file brings. Each is written once its names can be found.

use sqlx::PgConnection;
use waybill_api::Outcome;
use waybill_imports::ImportMode;
use waybill_sheets::problem::Fault;

use super::{Forecast, Writer, Written};
use crate::import::line::{self, Value};
use crate::import::plan::Plan;
use crate::import::refusal::Refusal;
use crate::import::shaping::Formula;
use crate::import::slot::Slot;
use crate::import::undo_record::Record;

const LEAST_LOOKAHEAD: usize = 8;

/// The plan that updates only the columns with such names, and those that are derived from them.
fn for_completion(plan: &Plan) -> Plan {
    let slots = plan.slots.iter().map(|slot| {
        let formula = slot.formula.as_ref().filter(|formula| !formula.is_for_insert);
        let is_derived = formula.is_some_and(|formula| reads_late_name(plan, formula));
        Slot { updated: slot.late_search.is_some() || is_derived, ..slot.clone() }
    });
    Plan { mode: ImportMode::Update, slots: slots.collect(), advanced: Vec::new(), ..plan.clone() }
}

fn reads_late_name(plan: &Plan, formula: &Formula) -> bool {
    plan.slots.iter().any(|slot| slot.late_search.is_some() && formula.reads.contains(&slot.column))
}

impl Writer<'_> {
    /// In order, and as many at once as there are up to the next line whose names are not there yet.
    pub(super) async fn write_in_rounds(
        &self,
        tx: &mut PgConnection,
        given: &[&str],
        forecasts: &[Forecast],
    ) -> Result<Vec<Written>, Refusal> {
        let mut lines: Vec<String> = given.iter().map(|line| (*line).to_owned()).collect();
        let (mut written, mut owed, mut lookahead) = (Vec::new(), Vec::new(), lines.len());
        while written.len() < lines.len() {
            let (start, end) = (written.len(), lines.len().min(written.len() + lookahead));
            let places: Vec<usize> = (start..end).collect();
            self.find_late(tx, &mut lines[start..end]).await.map_err(|refused| refused.among(&places))?;
            // Rows that name each other, or themselves, cannot wait. The first goes in without, and is completed later.
            if self.late_slot(&lines[start]).is_some() {
                owed.push(start);
                while let Some((field, _)) = self.late_slot(&lines[start]) {
                    lines[start] = line::with_value(&lines[start], field, &Value::Null);
                }
            }
            let ready = lines[start..end].iter().take_while(|line| self.late_slot(line).is_none());
            let ready: Vec<&str> = ready.map(String::as_str).collect();
            let round = self.write_once(tx, &ready, &forecasts[start..start + ready.len()]).await;
            written.extend(round.map_err(|refused| refused.among(&places))?);
            lookahead = LEAST_LOOKAHEAD.max(2 * ready.len());
        }
        let is_written = |place: &usize| match written[*place].outcome {
            Outcome::Unchanged => self.plan.mode.updates(),
            outcome => outcome != Outcome::Filtered,
        };
        owed.retain(|place| is_written(place) && !self.is_trial);
        let completed = self.complete(tx, owed.iter().map(|place| given[*place].to_owned()).collect()).await;
        for (place, second) in owed.iter().zip(completed.map_err(|refused| refused.among(&owed))?) {
            let first = &mut written[*place];
            match (first.outcome, first.undo.take(), second.undo) {
                (Outcome::Unchanged, _, undo) => (first.outcome, first.undo) = (second.outcome, undo),
                (_, Some(earlier), Some(later)) => first.undo = Some(Record::followed_by(earlier, later)),
                (_, earlier, _) => first.undo = earlier,
            }
        }
        Ok(written)
    }

    /// The first field of the line that has such a name.
    pub(super) fn late_slot(&self, line: &str) -> Option<(usize, &Slot)> {
        let mut slots = self.plan.slots.iter().enumerate().filter(|(_, slot)| slot.late_search.is_some());
        slots.find(|(field, _)| matches!(line::value(line, *field), Value::Uncreated(_)))
    }

    /// Puts keys in place of the names that stored rows have by now.
    async fn find_late(&self, tx: &mut PgConnection, lines: &mut [String]) -> Result<(), Refusal> {
        for (field, slot) in self.plan.slots.iter().enumerate() {
            let Some(search) = &slot.late_search else { continue };
            let name = |(place, line): (usize, &String)| match line::value(line, field) {
                Value::Uncreated(name) => Some((place, name.into_owned())),
                _ => None,
            };
            let (places, names): (Vec<usize>, Vec<String>) = lines.iter().enumerate().filter_map(name).unzip();
            if names.is_empty() {
                continue;
            }
            let keys = search.find(tx, &Vec::from_iter(names.iter().map(String::as_str))).await?;
            for (place, key) in places.into_iter().zip(keys) {
                match key {
                    Ok(key) => lines[place] = line::with_value(&lines[place], field, &Value::Text(key.into())),
                    Err(Fault::LookupNotFound { .. }) => {}
                    Err(fault) => return Err(Refusal::Fault(vec![slot.column], fault).at(place)),
                }
            }
        }
        Ok(())
    }

    /// Updates the rows that went in without what they name.
    async fn complete(&self, tx: &mut PgConnection, mut lines: Vec<String>) -> Result<Vec<Written>, Refusal> {
        let (plan, asked) = (self.plan, lines.clone());
        self.find_late(tx, &mut lines).await?;
        // What is worked out only for a new row would keep what the missing name gave it.
        let mut formulas = plan.slots.iter().filter_map(|slot| slot.formula.as_ref());
        let is_too_late = formulas.any(|formula| formula.is_for_insert && reads_late_name(plan, formula));
        let can_update = plan.key_slots().is_some() && !plan.key.is_empty() && !is_too_late;
        for (place, line) in if can_update { &lines } else { &asked }.iter().enumerate() {
            if let Some((_, slot)) = self.late_slot(line) {
                let fault = Fault::ParentMissing { table: plan.table.name.clone() };
                return Err(Refusal::Fault(vec![slot.column], fault).at(place));
            }
        }
        if lines.is_empty() {
            return Ok(Vec::new());
        }
        let plan = for_completion(plan);
        let writer = Writer { plan: &plan, key_slots: self.key_slots.clone(), ..*self };
        writer
            .write_once(tx, &Vec::from_iter(lines.iter().map(String::as_str)), &vec![Forecast::Changed; lines.len()])
            .await
    }
}
