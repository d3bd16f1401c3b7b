//! Rows that nothing but their file keeps from being written twice, since no unique index has their values.

use waybill_api::engine::{EarlierLoad, Load};
use waybill_api::{Items, Outcome, Result, Source, TaskId};
use waybill_sheets::rows::Digest;
use waybill_sheets::{Notice, Question, words};

use super::draft::Draft;
use super::repeats::Claim;
use crate::batching::{BLOCK_BYTES, BLOCK_ROWS};
use crate::files::reloads::{self, SAME_FILE};
use crate::import::checked_row::CheckedRow;
use crate::import::incoming::Incoming;
use crate::import::plan::Plan;
use crate::import::refusal;
use crate::import::scope::ScopeFilter;
use crate::sql;

pub(super) struct Reloads<'a> {
    source: &'a Source,
    plan: &'a Plan,
    load: Load,
    /// SQL for whether the row `t` is in the scope.
    in_scope: String,
    /// For each claim, whether the same row of the file always has the same value in it.
    is_key: Vec<bool>,
    earlier: Vec<EarlierLoad>,
    /// Those, and the tasks whose written rows the precheck knows one by one.
    known: Vec<TaskId>,
    /// Whether the scope is known to have no rows.
    is_empty: bool,
    unkeyed: Sample,
    passed_over: Sample,
}

/// Some of the lines of many rows: the first, and others from all over the file.
#[derive(Default)]
struct Sample {
    rows: u64,
    first_row: i64,
    lines: Vec<String>,
    bytes: usize,
}

impl<'a> Reloads<'a> {
    /// The `corrected` tasks are of the same import, and have read an earlier file.
    pub async fn new(
        source: &'a Source,
        plan: &'a Plan,
        scope_filter: &ScopeFilter,
        claims: &[Claim],
        corrected: &[TaskId],
    ) -> Result<Self> {
        let (table, load) = (&plan.table, reloads::load(Some(plan.table.to_string()), &plan.read, &Default::default()));
        let (mut earlier, in_scope) = (source.earlier_loads(&load).await?, scope_filter.contain(table, table, "t"));
        let known = earlier.iter().map(|load| load.id).collect();
        earlier.retain(|load| !corrected.contains(&load.id));
        let mut is_empty = false;
        if table.readable() && (plan.is_result || !earlier.is_empty()) {
            let mut tx = sql::reading(source, &plan.time_zone).await?;
            let any = sql::query(&format!("SELECT FROM {} t WHERE {in_scope} LIMIT 1", table.quoted()));
            is_empty = any.fetch_optional(&mut *tx).await.map_err(|error| refusal::of_task(error, plan))?.is_none();
            tx.rollback().await?;
        }
        let is_steady = |column: &usize| plan.slot(*column).is_some_and(|slot| !plan.slots[slot].is_stamp);
        let is_key = claims.iter().map(|claim| claim.matched || claim.columns.iter().all(is_steady)).collect();
        let (unkeyed, passed_over) = Default::default();
        Ok(Self { source, plan, load, in_scope, is_key, earlier, known, is_empty, unkeyed, passed_over })
    }

    pub fn has_unkeyed_rows(&self) -> bool {
        self.unkeyed.rows > 0
    }

    /// Notes a row with its values in the unique indexes. Returns whether it must be passed over.
    #[inline]
    pub fn passes_over(&mut self, draft: &Draft, digests: &[(usize, Digest)]) -> bool {
        let is_new = draft.outcome == Outcome::Inserted && draft.passes() && !draft.was_written;
        if !is_new || digests.iter().any(|(claim, _)| self.is_key[*claim]) {
            return false;
        }
        let is_passed_over = draft.is_marked_written && !self.is_empty && !self.plan.read.accepts(SAME_FILE);
        if is_passed_over { &mut self.passed_over } else { &mut self.unkeyed }.add(draft);
        is_passed_over
    }

    /// Once the whole file has been noted.
    pub async fn notices(&self, items: &mut Items<CheckedRow>) -> Result<Vec<Notice>> {
        let (Self { unkeyed, passed_over, .. }, table) = (self, self.plan.table.to_string());
        let is_guarded = unkeyed.rows > 0 && !self.plan.read.accepts(SAME_FILE);
        items.note_load(self.load.part.clone(), is_guarded.then(|| self.known.clone()));

        let standing = || self.earlier.iter().filter(|load| load.is_running || !self.is_empty);
        let ask = |load| reloads::question(load, &table, unkeyed.rows, unkeyed.first_row);
        let mut notices = Vec::from_iter(match (standing().find(|load| load.is_same_file), standing().next()) {
            (Some(same), _) if unkeyed.rows > 0 => Some(ask(same)),
            (Some(same), _) => Some(reloads::warning(same, &table)),
            (None, Some(namesake)) if unkeyed.rows > 0 && self.may_be_stored(unkeyed).await? => Some(ask(namesake)),
            (None, _) => None,
        });
        if passed_over.rows > 0 {
            let row = passed_over.first_row;
            let message = words!(
                "the file marks rows as written, from row {row} on, which {table} does not have",
                "文件将第 {row} 行起的一些行标记为已写入，但 {table} 中没有它们"
            );
            notices.push(match self.may_be_stored(passed_over).await? {
                true => reloads::passed_over(passed_over.rows),
                false => Notice::new(SAME_FILE, message).ask(Question::default()),
            });
        }
        Ok(notices)
    }

    /// False only if the table is known to hold none of the lines.
    async fn may_be_stored(&self, sample: &Sample) -> Result<bool> {
        let (plan, incoming) = (self.plan, Incoming::new(self.plan, |_| true));
        let given = plan.slots.iter().filter(|slot| slot.header.is_some() && slot.inserted).map(|slot| slot.column);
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
    fn add(&mut self, draft: &Draft) {
        if self.rows == 0 {
            self.first_row = draft.no;
        }
        let half = BLOCK_ROWS as u64 / 2;
        if (self.rows < half || self.rows.is_multiple_of(half))
            && self.lines.len() < BLOCK_ROWS
            && self.bytes < BLOCK_BYTES
        {
            self.bytes += draft.line.len();
            self.lines.push(draft.line.clone());
        }
        self.rows += 1;
    }
}
