//! Finds out whether a trigger fixes a row that breaks a constraint, by writing the row and rolling that back.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::os::unix::fs::FileExt;

use sqlx::{Postgres, Transaction};
use waybill_api::engine::SqlState;
use waybill_api::{Outcome, Result, Source};
use waybill_sheets::problem::Fault;

use super::row::{Row, State};
use crate::import::plan::Plan;
use crate::import::refusal::{self, Refusal};
use crate::import::write::{Forecast, Writer};
use crate::isolation::BATCH_ROWS;
use crate::sql;

/// A trial must not queue behind the application's locks, or make it queue for long.
const LOCK_TIMEOUT: &str = "SET LOCAL lock_timeout = '250ms'";
/// Trials that were refused an answer, after which the rest of a block's rows get none.
const REFUSALS_A_BLOCK: u32 = 4;

pub(super) struct Trial<'a> {
    source: &'a Source,
    plan: &'a Plan,
    /// Begun when it is first needed.
    tx: Option<Transaction<'static, Postgres>>,
    refusals: u32,
    /// The rows that were let through because no trial could be made.
    pub untried: u64,
    /// The lines of the rows that have passed, where a later row may have to be tried beside one.
    passed: Option<Lines>,
}

enum Verdict {
    Written(Vec<Outcome>),
    Refused(Vec<usize>, Fault),
    /// A lock, a timeout or a read-only database stood in the way.
    Unknown,
}

impl<'a> Trial<'a> {
    pub fn new(source: &'a Source, plan: &'a Plan) -> Self {
        Self { source, plan, tx: None, refusals: 0, untried: 0, passed: None }
    }

    /// Keeps the line of a row that has claimed its keys.
    pub fn remember(&mut self, row: &Row) -> Result<()> {
        let lines = match &mut self.passed {
            Some(lines) => lines,
            None => self.passed.insert(Lines::new()?),
        };
        Ok(lines.push(row.number(), &row.line)?)
    }

    /// Clears many suspect rows at once, as far as triggers fix all of them.
    pub async fn try_together(&mut self, rows: &mut [Row]) -> Result<()> {
        let is_alone =
            |row: &&mut Row| row.is_suspect() && row.probed.parents.is_empty() && row.probed.conflicts.is_empty();
        let mut suspects: Vec<&mut Row> = rows.iter_mut().filter(is_alone).collect();
        for group in suspects.chunks_mut(BATCH_ROWS).filter(|group| group.len() > 1) {
            let rows: Vec<&Row> = group.iter().map(|row| &**row).collect();
            if let Verdict::Written(outcomes) = self.write(&[], &rows).await? {
                // Of two rows with one key, a statement writes only one. The other is tried again alone.
                let is_written = |(_, outcome): &(_, Outcome)| matches!(outcome, Outcome::Inserted | Outcome::Updated);
                group.iter_mut().zip(outcomes).filter(is_written).for_each(|(row, outcome)| fix(row, outcome));
            }
        }
        Ok(())
    }

    /// Fails a suspect row or clears it. It is tried after the `earlier` rows whose keys it repeats or takes.
    pub async fn settle(&mut self, row: &mut Row, earlier: &[u32]) -> Result<()> {
        let mut first = Vec::new();
        if let Some(lines) = &mut self.passed {
            first = earlier.iter().filter_map(|row| lines.get(*row).transpose()).collect::<Result<_, _>>()?;
        }
        let violations = match std::mem::replace(&mut row.state, State::Passing) {
            State::Suspect(violations) => violations,
            _ => Vec::new(),
        };
        let breaks = |is_it: fn(&Fault) -> bool| violations.iter().any(|(_, fault)| is_it(fault));
        // Where no other row can have the value, a clash is with the row that a sync removes first.
        let awaits_removal = (row.probed.follows_removal || self.plan.mode.replaces())
            && !self.plan.has_triggered_key()
            && !breaks(is_clash);
        match self.write(&first, &[row]).await? {
            Verdict::Written(outcomes) => outcomes.into_iter().for_each(|outcome| fix(row, outcome)),
            // The row has met all but the references, which come last.
            Verdict::Refused(columns, fault)
                if awaits_parent(self.plan, row, &columns, &fault) || (awaits_removal && is_clash(&fault)) =>
            {
                self.untried += u64::from(breaks(|it| matches!(it, Fault::ForeignKey { .. } | Fault::OutsideScope)));
            }
            Verdict::Refused(columns, fault) => {
                let is_foreseen = |(suspected, violation): &(Vec<usize>, Fault)| match (violation, &fault) {
                    (Fault::KeyRepeated { .. }, Fault::KeyExists | Fault::OutsideScope) => {
                        *suspected == columns || columns.is_empty()
                    }
                    _ => *violation == fault && columns.is_empty(),
                };
                let (columns, fault) = violations.into_iter().find(is_foreseen).unwrap_or((columns, fault));
                row.fail(self.plan, &columns, fault);
            }
            Verdict::Unknown => (self.untried, row.state) = (self.untried + 1, State::Untried),
        }
        Ok(())
    }

    /// Gives the connection back, until the next block needs one.
    pub async fn rest(&mut self) -> Result<()> {
        self.refusals = 0;
        match self.tx.take() {
            Some(tx) => Ok(tx.rollback().await?),
            None => Ok(()),
        }
    }

    /// Writes each of the `first` lines and then the `rows` together, and takes it all back.
    async fn write(&mut self, first: &[String], rows: &[&Row]) -> Result<Verdict> {
        if self.refusals >= REFUSALS_A_BLOCK {
            return Ok(Verdict::Unknown);
        }
        let tx = match &mut self.tx {
            Some(tx) => tx,
            None => {
                let mut tx = sql::begin(self.source, LOCK_TIMEOUT, &self.plan.time_zone).await?;
                sql::run(&mut tx, "SAVEPOINT trial").await?;
                self.tx.insert(tx)
            }
        };
        let writer = Writer::for_trial(self.plan);
        // A new row that finds a stored one has met one of the first lines, whose key a trigger has changed.
        let forecast = |row: &Row| if row.outcome == Outcome::Inserted { Forecast::New } else { Forecast::Changed };
        let (lines, forecasts): (Vec<&str>, Vec<Forecast>) =
            rows.iter().map(|row| (row.line.as_str(), forecast(row))).unzip();
        let mut reached = false;
        let written = async {
            for line in first {
                writer.write(tx, &[line], &[Forecast::Changed]).await?;
            }
            reached = true;
            writer.write(tx, &lines, &forecasts).await
        };
        let written = written.await;
        sql::run(tx, "ROLLBACK TO trial").await?;
        Ok(match written.map_err(|refused: Refusal| refused.into_fault(self.plan)) {
            Ok(written) => Verdict::Written(written.iter().map(|written| written.outcome).collect()),
            Err(Ok((columns, fault))) if reached => Verdict::Refused(columns, fault),
            Err(Ok(_)) => Verdict::Unknown,
            Err(Err(error)) if SqlState::of(&error).is_lasting() => return Err(refusal::of_task(error, self.plan)),
            Err(Err(_)) => {
                self.refusals += 1;
                Verdict::Unknown
            }
        })
    }
}

fn fix(row: &mut Row, outcome: Outcome) {
    (row.state, row.outcome) = (State::Passing, outcome);
    if outcome == Outcome::Filtered {
        row.probed.parents.clear();
    }
}

fn is_clash(fault: &Fault) -> bool {
    matches!(fault, Fault::KeyExists | Fault::KeyRepeated { .. } | Fault::OutsideScope)
}

/// Whether the row is refused only for a parent that the write adds first.
fn awaits_parent(plan: &Plan, row: &Row, columns: &[usize], fault: &Fault) -> bool {
    matches!(fault, Fault::ForeignKey { .. }) && {
        let names: Vec<String> = columns.iter().map(|column| plan.column(*column).name.clone()).collect();
        let sources = plan.table.sources(&names).unwrap_or_default();
        row.probed.parents.iter().any(|parent| parent.columns == sources)
    }
}

/// Lines on disk, by their rows' numbers.
struct Lines {
    file: BufWriter<File>,
    /// Each row, ascending, with the end of its line.
    ends: Vec<(u32, u64)>,
}

impl Lines {
    fn new() -> std::io::Result<Self> {
        Ok(Self { file: BufWriter::new(tempfile::tempfile()?), ends: Vec::new() })
    }

    fn push(&mut self, row: u32, line: &str) -> std::io::Result<()> {
        self.ends.push((row, self.start(self.ends.len()) + line.len() as u64));
        self.file.write_all(line.as_bytes())
    }

    fn start(&self, place: usize) -> u64 {
        place.checked_sub(1).map_or(0, |before| self.ends[before].1)
    }

    fn get(&mut self, row: u32) -> std::io::Result<Option<String>> {
        let Ok(place) = self.ends.binary_search_by_key(&row, |(row, _)| *row) else { return Ok(None) };
        let mut line = vec![0; (self.ends[place].1 - self.start(place)) as usize];
        self.file.flush()?;
        self.file.get_ref().read_exact_at(&mut line, self.start(place))?;
        Ok(String::from_utf8(line).ok())
    }
}
