//! Tells the importer which rows have no value in any unique index, and whether the table holds them already.

use waybill_api::{Items, Outcome, Params, Result, Source};
use waybill_imports::{self as imports, BLOCK_BYTES, BLOCK_ROWS, Origin, Overlap, Written};
use waybill_messages::Diagnostic;
use waybill_sheets::rows::Digest;

use super::claims::{Claim, Token};
use super::row::Row;
use crate::import::checked_row::CheckedRow;
use crate::import::destination::Import;
use crate::import::incoming::Incoming;
use crate::import::plan::Plan;
use crate::import::refusal;
use crate::sql;

pub(super) struct Reloads<'a> {
    source: &'a Source,
    plan: &'a Plan,
    reloads: imports::Reloads,
    /// SQL for whether the row `t` is in the scope.
    in_scope: String,
    /// For each claim, whether the same row of the file always has the same value in it.
    is_key: Vec<bool>,
    unkeyed: Sample,
    passed_over: Sample,
}

/// Some of the lines of many rows: the first, and others from all over the file.
#[derive(Default)]
struct Sample {
    rows: u64,
    lines: Vec<String>,
    bytes: usize,
}

impl<'a> Reloads<'a> {
    pub async fn new(import: &'a Import, plan: &'a Plan, claims: &[Claim], written: &Written) -> Result<Self> {
        let (source, table) = (&import.source, &plan.table);
        let mut reloads = imports::Reloads::new(source, Some(table.to_string()), &plan.read, &Params::new());
        let in_scope = import.scope.contain(table, table, "t");
        // A replace leaves the same rows however often it runs.
        if !plan.mode.replaces() && (reloads.look_back(source, written).await? || plan.is_result) && table.readable() {
            let mut tx = sql::reading(source, &plan.time_zone).await?;
            let any = sql::query(&format!("SELECT FROM {} t WHERE {in_scope} LIMIT 1", table.quoted()));
            reloads.is_empty =
                any.fetch_optional(&mut *tx).await.map_err(|error| refusal::of_task(error, plan))?.is_none();
            tx.rollback().await?;
        }
        let is_steady = |column: &usize| plan.slot(*column).is_some_and(|slot| !plan.slots[slot].is_audit);
        let is_index = |claim: &Claim| !matches!(claim.token, Token::Number);
        let is_key = |claim: &Claim| claim.matched || (is_index(claim) && claim.columns.iter().all(is_steady));
        let is_key = claims.iter().map(is_key).collect();
        let (unkeyed, passed_over) = Default::default();
        Ok(Self { source, plan, reloads, in_scope, is_key, unkeyed, passed_over })
    }

    pub fn has_unkeyed_rows(&self) -> bool {
        self.reloads.has_unkeyed_rows()
    }

    /// Notes a row with its values in the unique indexes. Returns whether it must be passed over.
    #[inline]
    pub fn passes_over(&mut self, row: &Row, digests: &[(usize, Digest)]) -> bool {
        let is_new = !self.plan.mode.replaces()
            && row.outcome == Outcome::Inserted
            && row.passes()
            && row.origin != Origin::Written;
        if !is_new || digests.iter().any(|(claim, _)| self.is_key[*claim]) {
            return false;
        }
        let is_passed_over = self.reloads.passes_over(row.no, row.origin);
        if is_passed_over { &mut self.passed_over } else { &mut self.unkeyed }.add(row);
        is_passed_over
    }

    /// Once the whole file has been noted.
    pub async fn notices(&self, items: &mut Items<CheckedRow>) -> Result<Vec<Diagnostic>> {
        let matters = self.reloads.overlap_matters();
        let unkeyed = matters.unkeyed && self.may_be_stored(&self.unkeyed).await?;
        let passed_over = matters.passed_over && self.may_be_stored(&self.passed_over).await?;
        Ok(self.reloads.notices(Overlap { unkeyed, passed_over }, items))
    }

    /// False only if the table is known to hold none of the lines.
    async fn may_be_stored(&self, sample: &Sample) -> Result<bool> {
        let (plan, incoming) = (self.plan, Incoming::new(self.plan, |_| true));
        let given = plan.slots.iter().filter(|slot| slot.is_given() && slot.inserted).map(|slot| slot.column);
        // An empty cell in one of the others may have become anything.
        let columns: Vec<usize> = given.filter(|column| plan.open_default(*column).is_none()).collect();
        if columns.is_empty() || plan.table.before_insert || !plan.table.readable() {
            return Ok(true);
        }
        let row = |value: &dyn Fn(usize) -> String| {
            let values = columns.iter().map(|column| format!("({})::{}", value(*column), plan.column(*column).sized));
            format!("ROW({})::text", sql::list(values))
        };
        let statement = format!(
            "SELECT FROM {} t WHERE {} AND {} IN (SELECT {} FROM {}) LIMIT 1",
            plan.table.quoted(),
            self.in_scope,
            row(&|column| plan.column(column).of("t")),
            row(&|column| incoming.given(column)),
            incoming.relation()
        );
        let mut tx = sql::reading(self.source, &plan.time_zone).await?;
        // The planner takes the lines for ten, and might compare each with every row.
        sql::run(&mut tx, "SET LOCAL enable_nestloop = off").await?;
        let query = sql::query_with(&statement, &incoming.arrays(sample.lines.iter().map(String::as_str)));
        let found = query.fetch_optional(&mut *tx).await.map_err(|error| refusal::of_task(error, plan))?;
        tx.rollback().await?;
        Ok(found.is_some())
    }
}

impl Sample {
    #[inline]
    fn add(&mut self, row: &Row) {
        let half = BLOCK_ROWS as u64 / 2;
        if (self.rows < half || self.rows.is_multiple_of(half))
            && self.lines.len() < BLOCK_ROWS
            && self.bytes < BLOCK_BYTES
        {
            self.bytes += row.line.len();
            self.lines.push(row.line.clone());
        }
        self.rows += 1;
    }
}
