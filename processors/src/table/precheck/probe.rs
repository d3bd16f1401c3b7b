//! Asks the database, in one statement for a chunk of lines, which are stored already and which break a constraint.

use sqlx::postgres::PgRow;
use sqlx::{PgConnection, Row};
use waybill_api::Outcome;

use super::constraints::{Constraints, FAILED, OUTSIDE_SCOPE};
use super::draft::{Draft, Parent};
use crate::problem::Fault;
use crate::table::plan::Plan;
use crate::table::{ImportMode, refusal, sql};

pub(super) struct Probe<'p> {
    plan: &'p Plan,
    constraints: Constraints<'p>,
    statement: String,
}

impl<'p> Probe<'p> {
    pub fn new(plan: &'p Plan, constraints: Constraints<'p>) -> Self {
        Self { plan, statement: statement(plan, &constraints), constraints }
    }

    pub fn is_idle(&self) -> bool {
        !self.constraints.matches && self.constraints.tests.is_empty() && self.constraints.tokens.is_empty()
    }

    pub async fn check(&self, tx: &mut PgConnection, drafts: &mut [Draft]) -> sqlx::Result<()> {
        let mut spans = Vec::from_iter((!self.is_idle()).then_some(0..drafts.len()));
        sql::run(tx, "SAVEPOINT probe").await?;
        // A constraint may raise an error for a row, such as a division by zero. Halving finds those rows.
        while let Some(span) = spans.pop() {
            let part = &mut drafts[span.clone()];
            let arrays = self.constraints.incoming.arrays(part.iter().map(|draft| draft.line.as_str()));
            let error = match sql::query_with(&self.statement, &arrays).fetch_all(&mut *tx).await {
                Ok(rows) => {
                    rows.iter().try_for_each(|row| self.note(&mut part[sql::place(row)?], row))?;
                    continue;
                }
                Err(error) if sql::is_about_data(&error) => error,
                Err(error) => return Err(error),
            };
            sql::run(tx, "ROLLBACK TO probe").await?;
            match part {
                [draft] if draft.passes() => draft.fail(self.plan, &[], refusal::unexplained(&error)),
                [_] => {}
                _ => spans.extend([span.start..span.start + span.len() / 2, span.start + span.len() / 2..span.end]),
            }
        }
        drafts.iter_mut().for_each(|draft| draft.settle_blanks(self.plan));
        Ok(())
    }

    fn note(&self, draft: &mut Draft, row: &PgRow) -> sqlx::Result<()> {
        draft.outcome = match (row.try_get(1)?, row.try_get(2)?) {
            (false, _) => Outcome::Inserted,
            (true, true) => Outcome::Updated,
            (true, false) => Outcome::Unchanged,
        };
        draft.settle_blanks(self.plan);
        draft.tokens = row.try_get(4)?;
        for (test, mark) in self.constraints.tests.iter().zip(row.try_get::<&str, _>(3)?.chars()) {
            let columns = &test.columns;
            match (mark, test.parent) {
                _ if !draft.knows(columns) => {}
                (FAILED, Some((claim, token))) => draft.parents.push(Parent { columns: columns.clone(), claim, token }),
                // With a bad key it is not known which stored row is the line's own.
                (FAILED | OUTSIDE_SCOPE, _) if test.fault == Fault::KeyExists && self.lacks_key(draft) => {}
                (FAILED, None) => draft.fail(self.plan, columns, test.fault.clone()),
                (OUTSIDE_SCOPE, _) => draft.fail(self.plan, columns, Fault::OutsideScope),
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
fn statement(plan: &Plan, constraints: &Constraints<'_>) -> String {
    let incoming = &constraints.incoming;
    let (mut stored, mut found, mut changed) = (String::new(), "false".to_owned(), "false".to_owned());
    if let Some(key) = plan.key.first().filter(|_| constraints.matches) {
        // LIMIT keeps the planner to the index: a hash join would read the whole table for each chunk.
        let (table, same_key) = (plan.table.only(), incoming.same_key());
        stored = format!("LEFT JOIN LATERAL (SELECT * FROM {table} t WHERE {same_key} LIMIT 1) t ON true");
        found = format!("num_nulls({}) = 0", plan.column(*key).of("t"));
        if plan.mode == ImportMode::Upsert {
            changed = format!("{found} AND ({})", sql::any(plan.updated().map(|column| incoming.changes(column))));
        }
    }
    let marks = sql::text_array(constraints.tests.iter().map(|test| test.sql.clone()));
    let tokens = sql::text_array(constraints.tokens.iter().cloned());
    format!(
        "SELECT * FROM (
             SELECT v.n, s.found, s.changed, array_to_string({marks}, '', '.') AS marks, {tokens} AS tokens
             FROM {} {stored} CROSS JOIN LATERAL (SELECT {found} AS found, {changed} AS changed OFFSET 0) s OFFSET 0
         ) verdicts WHERE found OR ltrim(marks, '.') <> '' OR cardinality(tokens) > 0",
        incoming.relation()
    )
}
