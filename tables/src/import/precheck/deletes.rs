//! Which of the rows that a delete lists can go, and in what order.

use std::collections::HashMap;

use waybill_api::{Result, Source};
use waybill_sheets::problem::Fault;

use super::row::Row;
use crate::dependents::RowState;
use crate::import::checked_row::{Removal, Role};
use crate::import::refusal;
use crate::import::removal::Removals;
use crate::sql;

pub(super) struct Deletes<'a> {
    source: &'a Source,
    removals: &'a Removals,
    /// For a table that refers to itself: the rows that the survey has met, and then each one's fault or its order.
    surveyed: HashMap<u128, (u32, RowState)>,
    verdicts: HashMap<u128, Result<u32, Fault>>,
}

impl<'a> Deletes<'a> {
    pub fn new(source: &'a Source, removals: &'a Removals) -> Self {
        Self { source, removals, surveyed: HashMap::new(), verdicts: HashMap::new() }
    }

    pub fn needs_survey(&self) -> bool {
        self.removals.dependents.has_children()
    }

    pub async fn survey(&mut self, rows: &mut [Row]) -> Result<()> {
        for (row, state) in self.inspect(rows).await? {
            self.surveyed.entry(state.id).or_insert((row.number(), state));
        }
        Ok(())
    }

    pub fn end_survey(&mut self) {
        let mut rows: Vec<(u32, RowState)> = std::mem::take(&mut self.surveyed).into_values().collect();
        rows.sort_by_key(|(no, _)| *no);
        let states = rows.into_iter().map(|(_, state)| (state.id, state));
        self.verdicts = self.removals.dependents.children_first().turns(states).into_iter().collect();
    }

    /// Fails the rows that others refer to.
    pub async fn check(&self, rows: &mut [Row]) -> Result<()> {
        let plan = &self.removals.plan;
        if self.needs_survey() {
            for row in rows {
                match row.probed.stored.and_then(|id| self.verdicts.get(&id)) {
                    Some(Ok(order)) => row.role = Role::Remove(Removal { order: *order, ..Removal::default() }.into()),
                    Some(Err(fault)) => row.fail(plan, &plan.key, fault.clone()),
                    None => {}
                }
            }
        } else if !self.removals.dependents.is_empty() {
            for (row, state) in self.inspect(rows).await? {
                state.fault.into_iter().for_each(|fault| row.fail(plan, &plan.key, fault));
            }
        }
        Ok(())
    }

    async fn inspect<'d>(&self, rows: &'d mut [Row]) -> Result<Vec<(&'d mut Row, RowState)>> {
        let plan = &self.removals.plan;
        let found: Vec<&mut Row> = rows.iter_mut().filter(|row| row.passes() && row.probed.stored.is_some()).collect();
        let lines: Vec<&str> = found.iter().map(|row| row.line.as_str()).collect();
        let mut tx = sql::reading(self.source, &plan.time_zone).await?;
        let inspections =
            self.removals.inspect(&mut tx, &lines).await.map_err(|error| refusal::of_task(error, plan))?;
        tx.rollback().await?;
        Ok(found.into_iter().zip(inspections).filter_map(|(row, inspected)| Some((row, inspected?.state))).collect())
    }
}
