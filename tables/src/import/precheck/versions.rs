//! Leaves alone the rows of an export that nobody has edited, and fails the edits of rows that have changed since.

use waybill_api::{Result, Source};
use waybill_sheets::problem::Fault;
use waybill_sheets::{Notice, words};

use super::draft::Draft;
use crate::import::checked_row::Role;
use crate::import::plan::Plan;
use crate::import::refusal;
use crate::import::version::{self, Since};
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
    pub async fn check(&mut self, drafts: &mut [Draft]) -> Result<()> {
        let plan = self.plan;
        let drafts: Vec<&mut Draft> = drafts.iter_mut().filter(|draft| draft.premises.version.is_some()).collect();
        if drafts.is_empty() {
            return Ok(());
        }
        let rows: Vec<_> =
            drafts.iter().filter_map(|draft| Some((&*draft.line, draft.premises.version.as_deref()?))).collect();
        let mut tx = sql::reading(self.source, &plan.time_zone).await?;
        let compared = version::compare(&mut tx, plan, &rows, false).await;
        let (comparisons, since) = compared.map_err(|error| refusal::of_task(error, plan))?;
        tx.rollback().await?;
        self.since = self.since.or(since).filter(|_| !self.overwrites);
        for (draft, row) in drafts.into_iter().zip(comparisons) {
            let is_guarded = row.is_own && !self.overwrites;
            if row.is_own && row.is_untouched && draft.knows(&plan.versioned) {
                self.unfound += u64::from(!row.is_stored);
                draft.pass_over(if row.is_stored { Role::Repeat } else { Role::Superseded });
            } else if is_guarded && row.is_stale && draft.passes() {
                draft.fail(plan, &plan.key, Fault::ChangedSinceExport);
            } else if !(is_guarded && plan.mode.updates()) {
                draft.premises.version = None;
            }
        }
        Ok(())
    }

    pub fn warning(&self) -> Option<Notice> {
        let rows = self.unfound;
        let message = words!(
            "rows of an export that were not edited, and so were not inserted: {rows}",
            "导出文件中有 {rows} 行未经修改，因此没有新增"
        );
        let advice =
            words!("to insert them, add --ignore 'Waybill version'", "如需新增，请加上 --ignore 'Waybill version'");
        (rows > 0).then(|| Notice::new("untouched_rows", message).advise(advice))
    }
}
