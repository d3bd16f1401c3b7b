//! Leaves alone the rows of an export that nobody has edited, and fails the edits of rows that have changed since.

use waybill_api::{Result, Source};
use waybill_messages::Diagnostic;
use waybill_sheets::problem::Fault;

use super::row::Row;
use crate::import::checked_row::Role;
use crate::import::plan::Plan;
use crate::import::refusal;
use crate::import::version::{self, Edit, Since};
use crate::sql;

pub(super) struct Versions<'a> {
    source: &'a Source,
    plan: &'a Plan,
    /// Whether the owner means the edits, whatever has happened to their rows.
    overwrites: bool,
    /// For a sync that must not remove what its export could not have had.
    pub since: Option<Since>,
    /// The untouched rows that were not found.
    unfound: u64,
}

impl<'a> Versions<'a> {
    pub fn new(source: &'a Source, plan: &'a Plan) -> Self {
        Self { source, plan, overwrites: plan.read.accepts(Fault::ChangedSinceExport.code()), since: None, unfound: 0 }
    }

    /// Afterwards a row keeps its version only if the write must test it again.
    pub async fn check(&mut self, rows: &mut [Row]) -> Result<()> {
        let plan = self.plan;
        let rows: Vec<&mut Row> = rows.iter_mut().filter(|row| row.premises.version.is_some()).collect();
        if rows.is_empty() {
            return Ok(());
        }
        let edits: Vec<_> = rows
            .iter()
            .filter_map(|row| {
                let (version, changes_children) = (row.premises.version.as_deref()?, row.members.changes_children);
                Some(Edit { line: &row.line, version, changes_children })
            })
            .collect();
        let mut tx = sql::reading(self.source, &plan.time_zone).await?;
        let compared = version::compare(&mut tx, plan, &edits, false).await;
        let (comparisons, since) = compared.map_err(|error| refusal::of_task(error, plan))?;
        tx.rollback().await?;
        self.since = self.since.or(since).filter(|_| !self.overwrites);
        for (row, compared) in rows.into_iter().zip(comparisons) {
            let is_guarded = compared.is_own && !self.overwrites;
            if compared.is_own && compared.is_untouched && row.knows(&plan.versioned) {
                self.unfound += u64::from(!compared.is_stored);
                row.pass_over(if compared.is_stored { Role::Repeat } else { Role::Superseded });
            } else if is_guarded && compared.is_stale && row.passes() {
                row.fail(plan, &plan.key, Fault::ChangedSinceExport);
            } else if !(is_guarded && plan.mode.updates()) {
                row.premises.version = None;
            }
        }
        Ok(())
    }

    pub fn warning(&self) -> Option<Diagnostic> {
        let rows = self.unfound;
        let message = message!(untouched_rows, rows);
        let advice = message!(untouched_rows_advice);
        (rows > 0).then(|| Diagnostic::new("untouched_rows", message).advise(advice))
    }
}
