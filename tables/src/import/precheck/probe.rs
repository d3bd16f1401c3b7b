//! Asks the database, in one statement for a block of lines, which are stored already and which break a constraint.

use sqlx::postgres::PgRow;
use sqlx::{PgConnection, Row as _};
use waybill_api::{Outcome, Result, Source};
use waybill_imports::{Absent, BLOCK_ROWS};
use waybill_sheets::problem::Fault;
use waybill_sheets::rows::{Digest, DigestMap};

use super::constraints::{Constraints, FAILED, OUTSIDE_SCOPE, Test, UNSEEN};
use super::row::{Parent, Row};
use crate::bisector::Bisector;
use crate::dependents::id_of;
use crate::import::plan::Plan;
use crate::import::{line, refusal};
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

    pub fn has_conflicts(&self) -> bool {
        self.constraints.has_conflicts()
    }

    /// Asks about the blocks side by side, but for the rows of which there can be nothing to tell.
    pub async fn check(&mut self, source: &Source, blocks: &mut [Vec<Row>]) -> Result<()> {
        let mut asked: Vec<Vec<&mut Row>> = Vec::new();
        for rows in blocks.iter_mut() {
            let Constraints { matches, tests, tokens, .. } = &self.constraints;
            let is_open = |row: &&mut Row| match row.outcome {
                Outcome::Unchanged => false,
                _ if *matches && !row.is_compared => true,
                Outcome::Updated => !(tests.is_empty() && tokens.is_empty()),
                _ => !self.passed.as_mut().is_some_and(|passed| passed.covers(&row.line)),
            };
            let open: Vec<&mut Row> = rows.iter_mut().filter(is_open).collect();
            match asked.last_mut() {
                _ if open.is_empty() => {}
                Some(last) if last.len() + open.len() <= BLOCK_ROWS / 4 => last.extend(open),
                _ => asked.push(open),
            }
        }
        let mut queries = Vec::new();
        for rows in &mut asked {
            queries.push(self.check_block(source, rows));
        }
        futures::future::try_join_all(queries).await?;
        if let Some(passed) = &mut self.passed {
            asked
                .iter()
                .flatten()
                .filter(|row| row.is_clean() && row.outcome == Outcome::Inserted)
                .for_each(|row| passed.add(&row.line));
        }
        blocks.iter_mut().flatten().for_each(|row| row.settle(self.plan));
        Ok(())
    }

    async fn check_block(&self, source: &Source, rows: &mut [&mut Row]) -> Result<()> {
        let mut tx = sql::reading(source, &self.plan.time_zone).await?;
        self.ask(&mut tx, rows).await.map_err(|error| refusal::of_task(error, self.plan))?;
        Ok(tx.rollback().await?)
    }

    async fn ask(&self, tx: &mut PgConnection, rows: &mut [&mut Row]) -> sqlx::Result<()> {
        let mut bisector = Bisector::new(rows.len());
        sql::run(tx, "SAVEPOINT probe").await?;
        // A constraint may raise an error for a row, such as a division by zero. Bisecting finds those rows.
        while let Some(span) = bisector.next_part() {
            let part = &mut rows[span.clone()];
            let lines: Vec<&str> = part.iter().map(|row| row.line.as_str()).collect();
            let query = sql::query_with(&self.statement, &self.constraints.incoming.arrays(lines));
            let fault = match query.fetch_all(&mut *tx).await {
                Ok(answers) => {
                    answers.iter().try_for_each(|answer| self.note(part[sql::place(answer)?], answer))?;
                    bisector.passed(span);
                    continue;
                }
                Err(error) => refusal::of_evaluation(&error, self.plan).ok_or(error)?,
            };
            sql::run(tx, "ROLLBACK TO probe").await?;
            bisector.failed(span, None);
            if let [row] = part {
                self.find_alone(tx, row).await?;
                if row.passes() {
                    self.blame(tx, row, fault).await?;
                }
            }
        }
        Ok(())
    }

    /// Looks for the stored row of a line of which nothing else can be asked. A sync must not miss that row.
    async fn find_alone(&self, tx: &mut PgConnection, row: &mut Row) -> sqlx::Result<()> {
        let (plan, incoming) = (self.plan, &self.constraints.incoming);
        if !self.constraints.matches || (plan.mode.inserts() && !plan.mode.removes_missing()) {
            return Ok(());
        }
        let (identity, table, same_key) = (plan.identity("t"), plan.table.quoted(), incoming.same_key());
        let find = format!("SELECT {identity} FROM {} JOIN {table} t ON {same_key}", incoming.relation());
        match sql::query_with(&find, &incoming.arrays([row.line.as_str()])).fetch_optional(&mut *tx).await {
            Ok(None) => {}
            Ok(Some(answer)) => (row.probed.stored, row.outcome) = (Some(id_of(answer.try_get(0)?)), Outcome::Updated),
            Err(error) => {
                refusal::of_evaluation(&error, plan).ok_or(error)?;
                row.cells.unknown.extend(&plan.key);
                sql::run(tx, "ROLLBACK TO probe").await?;
            }
        }
        Ok(())
    }

    /// Finds the constraint that raises an error for this row.
    async fn blame(&self, tx: &mut PgConnection, row: &mut Row, fault: Fault) -> sqlx::Result<()> {
        let (plan, mut columns) = (self.plan, Vec::new());
        for test in &self.constraints.tests {
            let alone = statement(plan, &self.constraints, std::slice::from_ref(test), &[]);
            let arrays = self.constraints.incoming.arrays([row.line.as_str()]);
            if let Err(error) = sql::query_with(&alone, &arrays).execute(&mut *tx).await {
                refusal::of_evaluation(&error, plan).ok_or(error)?;
                sql::run(tx, "ROLLBACK TO probe").await?;
                columns.clone_from(&test.columns);
                break;
            }
        }
        // It is not known whether the row is stored, and so which triggers it meets.
        if plan.table.before_insert || plan.table.before_update {
            row.suspect(&columns, fault);
        } else {
            row.fail(plan, &columns, fault);
        }
        Ok(())
    }

    fn note(&self, row: &mut Row, answer: &PgRow) -> sqlx::Result<()> {
        row.outcome = match (answer.try_get(1)?, answer.try_get(2)?) {
            (false, _) => Outcome::Inserted,
            (true, true) => Outcome::Updated,
            (true, false) => Outcome::Unchanged,
        };
        let is_left_out = row.outcome == Outcome::Inserted && self.plan.mode.absent() == Absent::Fail;
        row.probed.stored = answer.try_get::<Option<&str>, _>(5)?.map(id_of);
        row.settle(self.plan);
        row.probed.tokens = answer.try_get(4)?;
        row.probed.has_findings = true;
        if is_left_out {
            return Ok(());
        }
        for (test, mark) in self.constraints.tests.iter().zip(answer.try_get::<&str, _>(3)?.chars()) {
            let columns = &test.columns;
            // A rule of the template is judged all the same, with NULL for what is not known yet.
            let is_linked = !(row.is_unlinked && columns.iter().any(|column| self.plan.link.contains(column)));
            let is_judged = (row.knows(columns) && is_linked)
                || (test.fault == Fault::PrimaryKeyChange && row.has_read(columns))
                || (matches!(test.fault, Fault::Rule { .. }) && row.passes());
            match (mark, test.parent) {
                _ if !is_judged => {}
                (FAILED | UNSEEN, Some((claim, token))) => {
                    row.probed.parents.push(Parent {
                        columns: columns.clone(),
                        claim,
                        token,
                        is_needed: mark == FAILED,
                    });
                }
                // With a bad key it is not known which stored row is the line's own.
                (FAILED | OUTSIDE_SCOPE, _) if test.fault == Fault::KeyExists && self.lacks_key(row) => {}
                (FAILED, None)
                    if let Some(holder) = test.holder.and_then(|token| row.probed.tokens[token].as_deref()) =>
                {
                    let holder = id_of(holder);
                    row.probed.conflicts.push((columns.clone(), holder));
                }
                (FAILED, None) if test.is_constraint => {
                    row.probed.is_key_taken |= test.is_key;
                    row.breaks(self.plan, columns, test.fault.clone());
                }
                (FAILED, None) => row.fail(self.plan, columns, test.fault.clone()),
                (OUTSIDE_SCOPE, _) => row.breaks(self.plan, columns, Fault::OutsideScope),
                _ => {}
            }
        }
        Ok(())
    }

    fn lacks_key(&self, row: &Row) -> bool {
        self.constraints.matches && !row.passes() && !row.knows(&self.plan.key)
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
        if plan.mode.removes() || tests.iter().any(|test| test.holder.is_some()) {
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

const MOST_VALUES: usize = 400_000;

/// The values that have passed a test in a new row, and need not be asked about again. A column under a check or a foreign key
/// tends to have few distinct ones, so most rows then need no query.
struct Passed {
    /// For each test, the fields of a line that decide it.
    slots: Vec<Vec<usize>>,
    values: DigestMap<()>,
    scratch: String,
}

impl Passed {
    /// `None` where each row must be asked about anyway, for its key.
    pub fn new(plan: &Plan, constraints: &Constraints<'_>) -> Option<Self> {
        let tests = constraints.tests.iter();
        if !constraints.tokens.is_empty()
            || !plan.inputs.is_empty()
            || tests.clone().any(|test| test.fault == Fault::KeyExists)
        {
            return None;
        }
        let slots = tests.map(|test| test.columns.iter().filter_map(|column| plan.slot(*column)).collect());
        Some(Self { slots: slots.collect(), values: DigestMap::default(), scratch: String::new() })
    }

    pub fn covers(&mut self, line: &str) -> bool {
        (0..self.slots.len()).all(|test| {
            let digest = self.digest(test, line);
            self.values.contains_key(&digest)
        })
    }

    /// Notes a line that has passed every test.
    pub fn add(&mut self, line: &str) {
        for test in 0..self.slots.len() {
            if self.values.len() < MOST_VALUES {
                let digest = self.digest(test, line);
                self.values.insert(digest, ());
            }
        }
    }

    fn digest(&mut self, test: usize, line: &str) -> Digest {
        self.scratch.clear();
        for slot in &self.slots[test] {
            self.scratch.extend([line::field(line, *slot).unwrap_or_default(), "\t"]);
        }
        Digest::of(&self.scratch, test)
    }
}
