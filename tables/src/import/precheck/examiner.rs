//! Asks the database all that it can say of single rows.

use waybill_api::{Result, Source};

use super::constraints::Constraints;
use super::draft::Draft;
use super::missing::Missing;
use super::probe::Probe;
use super::stored::Stored;
use super::values::Values;
use crate::import::plan::Plan;
use crate::import::scope::ScopeFilter;
use crate::import::target::Target;
use crate::sql;

pub(super) struct Examiner<'a> {
    source: &'a Source,
    plan: &'a Plan,
    values: Values<'a>,
    stored: Stored<'a>,
    probe: Probe<'a>,
}

impl<'a> Examiner<'a> {
    pub fn new(
        source: &'a Source,
        target: &'a Target,
        plan: &'a Plan,
        scope_filter: &ScopeFilter,
        constraints: Constraints<'a>,
    ) -> Self {
        let (values, stored) = (Values::new(target, plan, scope_filter), Stored::new(plan, constraints.matches));
        Self { source, plan, values, stored, probe: Probe::new(plan, constraints) }
    }

    pub async fn examine(&mut self, blocks: &mut [Vec<Draft>], mut missing: Option<&mut Missing<'_>>) -> Result<()> {
        // Short transactions hold back neither vacuum nor DDL, and none waits for a second connection.
        for drafts in blocks.iter_mut() {
            let compares = drafts.iter().any(|draft| self.stored.is_needed(draft));
            if compares || !self.values.is_idle() {
                let mut tx = sql::reading(self.source, &self.plan.time_zone).await?;
                self.values.check(&mut tx, drafts).await?;
                if compares {
                    self.stored.compare(&mut tx, drafts).await?;
                }
                tx.rollback().await?;
            }
            missing.iter_mut().for_each(|missing| missing.recognize(drafts));
        }
        self.probe.check(self.source, blocks).await
    }

    pub fn has_holders(&self) -> bool {
        self.probe.has_holders()
    }
}
