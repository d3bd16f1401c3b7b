//! Asks the database, in one statement for a block of lines, which are stored already and which break a constraint.

use sqlx::postgres::PgRow;
use sqlx::{PgConnection, Row};
use waybill_api::{Outcome, Result, Source};
use waybill_sheets::problem::Fault;

use super::constraints::{Constraints, FAILED, OUTSIDE_SCOPE, Test, UNSEEN};
use super::draft::{Draft, Parent};
use super::passed::Passed;
use crate::batching::BLOCK_ROWS;
use crate::import::plan::Plan;
use crate::import::removal::id_of;
use crate::import::{ImportMode, refusal};
use crate::sql;

pub(super) struct Probe<'p> {
    plan: &'p Plan,
    constraints: Constraints<'p>,
    statement: String,
    passed: Option<Passed>,
}

impl<'p> Probe<'p> {
    pub fn new(plan: &'p Plan, constraints: Constraints<'p>) -> Self {
        let statement = statement(plan, &constraints, &constraints.tests, &constraints.tokens);
        Self { plan, statement, passed: Passed::new(plan, &constraints), constraints }
    }

    /// Whether a row may pass only because the import removes or changes another.
    pub fn has_holders(&self) -> bool {
        self.constraints.tests.iter().any(|test| test.holder.is_some())
    }

    /// Asks about the blocks side by side, but for the rows that are known to be unchanged.
    pub async fn check(&mut self, source: &Source, blocks: &mut [Vec<Draft>]) -> Result<()> {
        let mut asked: Vec<Vec<&mut Draft>> = Vec::new();
        for drafts in blocks.iter_mut() {
            let is_open = |draft: &&mut Draft| {
                draft.outcome != Outcome::Unchanged
                    && !self.passed.as_mut().is_some_and(|passed| passed.covers(&draft.line))
            };
            let open: Vec<&mut Draft> = drafts.iter_mut().filter(is_open).collect();
            match asked.last_mut() {
                _ if open.is_empty() => {}
                Some(last) if last.len() + open.len() <= BLOCK_ROWS / 4 => last.extend(open),
                _ => asked.push(open),
            }
        }
        let mut queries = Vec::new();
        for drafts in &mut asked {
            queries.push(self.check_block(source, drafts));
        }
        futures::future::try_join_all(queries).await?;
        if let Some(passed) = &mut self.passed {
            asked.iter().flatten().filter(|draft| draft.is_clean()).for_each(|draft| passed.add(&draft.line));
        }
        blocks.iter_mut().flatten().for_each(|draft| draft.settle(self.plan));
        Ok(())
    }

    async fn check_block(&self, source: &Source, drafts: &mut [&mut Draft]) -> Result<()> {
        let mut tx = sql::reading(source, &self.plan.time_zone).await?;
        self.ask(&mut tx, drafts).await.map_err(|error| refusal::of_task(error, self.plan))?;
        Ok(tx.rollback().await?)
    }

    async fn ask(&self, tx: &mut PgConnection, drafts: &mut [&mut Draft]) -> sqlx::Result<()> {
        let mut spans = Vec::from_iter(Some(0..drafts.len()));
        sql::run(tx, "SAVEPOINT probe").await?;
        // A constraint may raise an error for a row, such as a division by zero. Halving finds those rows.
        while let Some(span) = spans.pop() {
            let part = &mut drafts[span.clone()];
            let lines: Vec<&str> = part.iter().map(|draft| draft.line.as_str()).collect();
            let query = sql::query_with(&self.statement, &self.constraints.incoming.arrays(lines));
            let fault = match query.fetch_all(&mut *tx).await {
                Ok(rows) => {
                    rows.iter().try_for_each(|row| self.note(part[sql::place(row)?], row))?;
                    continue;
                }
                Err(error) => refusal::of_evaluation(&error, self.plan).ok_or(error)?,
            };
            sql::run(tx, "ROLLBACK TO probe").await?;
            match part {
                [draft] => {
                    self.find_alone(tx, draft).await?;
                    if draft.passes() {
                        self.blame(tx, draft, fault).await?;
                    }
                }
                _ => spans.extend([span.start..span.start + span.len() / 2, span.start + span.len() / 2..span.end]),
            }
        }
        Ok(())
    }

    /// Looks for the stored row of a line of which nothing else can be asked. A sync must not miss that row.
    async fn find_alone(&self, tx: &mut PgConnection, draft: &mut Draft) -> sqlx::Result<()> {
        let (plan, incoming) = (self.plan, &self.constraints.incoming);
        if !self.constraints.matches || matches!(plan.mode, ImportMode::Upsert | ImportMode::SkipExisting) {
            return Ok(());
        }
        let (identity, table, same_key) = (plan.identity("t"), plan.table.quoted(), incoming.same_key());
        let find = format!("SELECT {identity} FROM {} JOIN {table} t ON {same_key}", incoming.relation());
        match sql::query_with(&find, &incoming.arrays([draft.line.as_str()])).fetch_optional(&mut *tx).await {
            Ok(None) => {}
            Ok(Some(row)) => (draft.stored, draft.outcome) = (Some(id_of(row.try_get(0)?)), Outcome::Updated),
            Err(error) => {
                refusal::of_evaluation(&error, plan).ok_or(error)?;
                draft.unknown.extend(&plan.key);
                sql::run(tx, "ROLLBACK TO probe").await?;
            }
        }
        Ok(())
    }

    /// Finds the constraint that raises an error for this row.
    async fn blame(&self, tx: &mut PgConnection, draft: &mut Draft, fault: Fault) -> sqlx::Result<()> {
        let (plan, mut columns) = (self.plan, Vec::new());
        for test in &self.constraints.tests {
            let alone = statement(plan, &self.constraints, std::slice::from_ref(test), &[]);
            let arrays = self.constraints.incoming.arrays([draft.line.as_str()]);
            if let Err(error) = sql::query_with(&alone, &arrays).execute(&mut *tx).await {
                refusal::of_evaluation(&error, plan).ok_or(error)?;
                sql::run(tx, "ROLLBACK TO probe").await?;
                columns.clone_from(&test.columns);
                break;
            }
        }
        // It is not known whether the row is stored, and so which triggers it meets.
        if plan.table.before_insert || plan.table.before_update {
            draft.doubts.push((columns, fault));
        } else {
            draft.fail(plan, &columns, fault);
        }
        Ok(())
    }

    fn note(&self, draft: &mut Draft, row: &PgRow) -> sqlx::Result<()> {
        draft.outcome = match (row.try_get(1)?, row.try_get(2)?) {
            (false, _) => Outcome::Inserted,
            (true, true) => Outcome::Updated,
            (true, false) => Outcome::Unchanged,
        };
        let is_left_out = draft.outcome == Outcome::Inserted && self.plan.mode == ImportMode::Update;
        draft.stored = row.try_get::<Option<&str>, _>(5)?.map(id_of);
        draft.settle(self.plan);
        draft.tokens = row.try_get(4)?;
        draft.is_marked = true;
        if is_left_out {
            return Ok(());
        }
        for (test, mark) in self.constraints.tests.iter().zip(row.try_get::<&str, _>(3)?.chars()) {
            let columns = &test.columns;
            // No write would hold a row to the template's rule, so that takes NULL for what is not known.
            let is_judged = draft.knows(columns)
                || (test.fault == Fault::PrimaryKeyChange && draft.has_read(columns))
                || (matches!(test.fault, Fault::Rule { .. }) && draft.passes());
            match (mark, test.parent) {
                _ if !is_judged => {}
                (FAILED | UNSEEN, Some((claim, token))) => {
                    draft.parents.push(Parent { columns: columns.clone(), claim, token, is_needed: mark == FAILED });
                }
                // With a bad key it is not known which stored row is the line's own.
                (FAILED | OUTSIDE_SCOPE, _) if test.fault == Fault::KeyExists && self.lacks_key(draft) => {}
                (FAILED, None) if let Some(holder) = test.holder.and_then(|token| draft.tokens[token].as_deref()) => {
                    draft.holders.push((columns.clone(), id_of(holder)));
                }
                (FAILED, None) if test.is_constraint => {
                    draft.is_key_taken |= test.is_key;
                    draft.breaks(self.plan, columns, test.fault.clone());
                }
                (FAILED, None) => draft.fail(self.plan, columns, test.fault.clone()),
                (OUTSIDE_SCOPE, _) => draft.breaks(self.plan, columns, Fault::OutsideScope),
                _ => {}
            }
        }
        Ok(())
    }

    fn lacks_key(&self, draft: &Draft) -> bool {
        self.constraints.matches && !draft.passes() && !draft.knows(&self.plan.key)
    }
}

/// It leaves out the lines of which there is nothing to tell.
fn statement(plan: &Plan, constraints: &Constraints<'_>, tests: &[Test], tokens: &[String]) -> String {
    let incoming = &constraints.incoming;
    let (mut stored, mut found, mut changed) = (String::new(), "false".to_owned(), "false".to_owned());
    let mut identity = "NULL::text".to_owned();
    if constraints.matches {
        // LIMIT keeps the planner to the index: a hash join would read the whole table for each block.
        let (table, same_key) = (plan.table.quoted(), incoming.same_key());
        stored = format!("LEFT JOIN LATERAL (SELECT *, tableoid FROM {table} t WHERE {same_key} LIMIT 1) t ON true");
        found = "t.tableoid IS NOT NULL".to_owned();
        if plan.mode.updates() {
            changed = format!("{found} AND ({})", incoming.changes_any());
        }
        if matches!(plan.mode, ImportMode::Delete | ImportMode::Sync) || tests.iter().any(|test| test.holder.is_some())
        {
            identity = format!("CASE WHEN s.found THEN {} END", plan.identity("t"));
        }
    }
    let marks = sql::text_array(tests.iter().map(|test| test.sql.clone()));
    let tokens = sql::text_array(tokens.iter().cloned());
    format!(
        "SELECT * FROM (
             SELECT v.n, s.found, s.changed, array_to_string({marks}, '', '.') AS marks, {tokens} AS tokens, {identity}
             FROM {} {stored} CROSS JOIN LATERAL (SELECT {found} AS found, {changed} AS changed OFFSET 0) s OFFSET 0
         ) verdicts WHERE found OR ltrim(marks, '.') <> '' OR cardinality(tokens) > 0",
        incoming.relation()
    )
}
