//! Finds the rows of a batch that PostgreSQL refuses, under savepoints, so that their neighbours need no commits of
//! their own. The result is that of writing the rows one by one, in order.

use std::ops::Range;
use std::time::{Duration, Instant};

use sqlx::PgConnection;
use waybill_api::engine::Reaction;
use waybill_api::{Done, Error, Result, Source};

use crate::sql;

/// Each part takes up to two subtransactions, and over 64 in a transaction slow every other session down.
const MOST_PARTS: usize = 30;
/// After this the batch commits what it has.
const LONGEST_SEARCH: Duration = Duration::from_millis(250);

/// A batch whose rows can be written in parts.
pub(crate) trait Parts: Sync {
    /// The error need only be right for a part of one row.
    fn write(
        &self,
        tx: &mut PgConnection,
        rows: Range<usize>,
    ) -> impl Future<Output = Result<Vec<Done>, Refused>> + Send;

    /// Whether what has been written takes as much memory as a batch may.
    fn is_full(&self) -> bool {
        false
    }
}

pub(crate) struct Refused {
    pub error: Error,
    /// The place in the part of the row that is probably at fault.
    pub suspect: Option<usize>,
}

impl From<Error> for Refused {
    fn from(error: Error) -> Self {
        Self { error, suspect: None }
    }
}

/// Returns the results of the first of so many rows, and at least one.
pub(crate) async fn write(
    tx: &mut PgConnection,
    source: &Source,
    batch: &impl Parts,
    rows: usize,
) -> Result<Vec<Done>> {
    let (mut results, mut search, began) = (Vec::with_capacity(rows), Search::new(rows), Instant::now());
    let (mut parts_left, mut deferral) = (MOST_PARTS, None);
    sql::run(tx, "SAVEPOINT part").await?;
    loop {
        let part = search.next_part();
        match batch.write(tx, part.clone()).await {
            Ok(written) => {
                results.extend(written);
                search.written(part);
                parts_left -= 1;
                if results.len() == rows || parts_left == 0 || batch.is_full() {
                    return Ok(results);
                }
                // A part that is written makes all constraints immediate, and a trigger may count on one being deferred.
                if deferral.is_none() {
                    deferral = deferral_of_constraints(tx).await?;
                }
                let Some(deferral) = &deferral else { return Ok(results) };
                sql::run(tx, &format!("RELEASE part; {deferral} SAVEPOINT part")).await?;
            }
            Err(Refused { error, .. }) if error.reaction() != Reaction::Reject => return Err(error),
            Err(Refused { error, suspect }) => {
                sql::run(tx, "ROLLBACK TO part").await?;
                search.refused(part.clone(), suspect);
                if part.len() == 1 {
                    results.push(Done::rejected(error));
                    // The engine holds each failure against the error limit before anything more is written.
                    if results.len() == rows || source.options().max_errors.is_some() {
                        return Ok(results);
                    }
                }
            }
        }
        if !results.is_empty() && began.elapsed() > LONGEST_SEARCH {
            return Ok(results);
        }
    }
}

/// The statement that defers again what a transaction begins with deferred. There is none if such a constraint shares
/// its name with one that does not, as `SET CONSTRAINTS` knows only names.
async fn deferral_of_constraints(tx: &mut PgConnection) -> sqlx::Result<Option<String>> {
    let names = "SELECT format('%s.%I', connamespace::regnamespace, conname), bool_and(condeferred) FROM pg_constraint
                 WHERE has_schema_privilege(connamespace, 'USAGE') AND NOT pg_is_other_temp_schema(connamespace)
                 GROUP BY connamespace, conname HAVING bool_or(condeferred)";
    let names: Vec<(String, bool)> = sqlx::query_as(names).fetch_all(tx).await?;
    Ok(match &names[..] {
        [] => Some(String::new()),
        _ if names.iter().any(|(_, is_only_deferred)| !is_only_deferred) => None,
        _ => Some(format!("SET CONSTRAINTS {} DEFERRED;", sql::list(names.iter().map(|(name, _)| name)))),
    })
}

/// Chooses the parts. Each starts at the first row that has no result.
struct Search {
    left: Range<usize>,
    /// The end of the shortest part that is known to fail, and whether its last row is suspected.
    failing: Option<(usize, bool)>,
    /// Where the last trouble ended, once there was one.
    calm_since: Option<usize>,
    /// The rows between the last two troubles.
    gap: usize,
}

impl Search {
    fn new(rows: usize) -> Self {
        Self { left: 0..rows, failing: None, calm_since: None, gap: 0 }
    }

    fn next_part(&self) -> Range<usize> {
        let start = self.left.start;
        let length = match (self.failing, self.calm_since) {
            (Some((end, true)), _) => end - 1 - start,
            (Some((end, false)), _) => (end - start) / 2,
            // Rows beyond the next refused one are sent in vain.
            (None, Some(since)) => 2 * self.gap.max(start - since),
            (None, None) => self.left.len(),
        };
        start..self.left.end.min(start + length.max(1))
    }

    fn written(&mut self, part: Range<usize>) {
        self.left.start = part.end;
        if self.failing.is_some_and(|(end, _)| end == part.end) {
            self.calm();
        }
    }

    fn refused(&mut self, part: Range<usize>, suspect: Option<usize>) {
        match suspect.filter(|suspect| *suspect < part.len()) {
            _ if part.len() == 1 => {
                self.left.start = part.end;
                self.calm();
            }
            Some(suspect) => self.failing = Some((part.start + suspect + 1, true)),
            None => self.failing = Some((part.end, false)),
        }
    }

    fn calm(&mut self) {
        self.gap = self.left.start - 1 - self.calm_since.unwrap_or(0);
        (self.failing, self.calm_since) = (None, Some(self.left.start));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The rows that fail alone, and the statements that it takes to find them.
    fn search(rows: usize, is_bad: fn(usize) -> bool, suspect: fn(usize) -> Option<usize>) -> (Vec<usize>, usize) {
        let (mut search, mut failed, mut statements) = (Search::new(rows), Vec::new(), 0);
        while !search.left.is_empty() {
            let part = search.next_part();
            statements += 1;
            match part.clone().position(is_bad) {
                Some(place) => {
                    failed.extend((part.len() == 1).then_some(part.start));
                    search.refused(part, suspect(place));
                }
                None => search.written(part),
            }
        }
        (failed, statements)
    }

    #[test]
    fn each_refused_row_is_found_whether_the_suspect_is_right_wrong_or_unknown() {
        let bad: Vec<usize> = (50..1000).step_by(100).collect();
        assert_eq!(search(1000, |row| row % 100 == 50, Some), (bad.clone(), 31));
        let (failed, statements) = search(1000, |row| row % 100 == 50, |_| None);
        assert!(failed == bad && statements < 110, "{statements}");
        assert_eq!(search(1000, |row| row % 100 == 50, |place| Some(place / 2 + 3)).0, bad);
    }

    #[test]
    fn rows_that_all_fail_take_a_statement_each() {
        assert_eq!(search(100, |_| true, Some), (Vec::from_iter(0..100), 101));
    }
}
