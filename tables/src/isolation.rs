//! Finds the rows of a batch that PostgreSQL refuses, under savepoints, so that their neighbours need no commits of
//! their own. The result is that of writing the rows one by one, in order.

use std::ops::Range;
use std::time::{Duration, Instant};

use sqlx::PgConnection;
use waybill_api::engine::{self, Reaction};
use waybill_api::{Batch, Done, Error, Result, RetryPolicy};

use crate::bisector::Bisector;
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
pub(crate) async fn write(tx: &mut PgConnection, given: &Batch, batch: &impl Parts, rows: usize) -> Result<Vec<Done>> {
    if !engine::takes_savepoints(given) {
        return batch.write(tx, 0..rows).await.map_err(|refused| refused.error);
    }
    let source = given.source();
    let (mut results, mut search, began) = (Vec::new(), Bisector::new(rows), Instant::now());
    let (mut parts_left, mut deferral) = (MOST_PARTS, None);
    sql::run(tx, "SAVEPOINT part").await?;
    while let Some(part) = search.next_part() {
        match batch.write(tx, part.clone()).await {
            Ok(written) if written.len() == rows => return Ok(written),
            Ok(written) => {
                results.extend(written);
                search.passed(part);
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
                search.failed(part.clone(), suspect);
                if part.len() == 1 {
                    results.push(engine::rejected(&error, source.language()));
                    // The engine holds each failure against the error limit before anything more is written.
                    if source.options().max_errors.is_some() {
                        return Ok(results);
                    }
                }
            }
        }
        if !results.is_empty() && began.elapsed() > LONGEST_SEARCH {
            break;
        }
    }
    Ok(results)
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

/// The rows of a lane's first transaction. Later ones grow while they are quick.
pub(crate) const BATCH_ROWS: usize = 100;

/// About how much a batch keeps for an undo.
pub(crate) const UNDO_BYTES: usize = 8 << 20;

/// The only passing fault of a row is a trigger that asks for another try. That is no outage, so no breaker rests the task.
pub(crate) fn retry_policy() -> RetryPolicy {
    RetryPolicy::new(4, Duration::from_millis(50)).breaker(u32::MAX, Duration::ZERO)
}
