//! Asks PostgreSQL which values a column's type takes.

use sqlx::{PgConnection, Row};
use waybill_api::Result;

use super::Column;
use crate::sql::{Texts, join, list, literal, query, query_with, run};

/// The places, from 0, at which a PL/pgSQL statement raises an error. It sees the arrays' values as `w.a0[w.i]`, ...
///
/// PostgreSQL 15 has no `pg_input_is_valid`. This takes one pass however many values are bad, and creates nothing.
async fn raising(db: &mut PgConnection, statement: &str, arrays: &[Texts<'_>]) -> Result<Vec<usize>> {
    let places = 0..arrays.len();
    let set = |place| format!("length(set_config('waybill.a{place}', ${}::text[]::text, true))", place + 1);
    query_with(&format!("SELECT {}", list(places.clone().map(set))), arrays).execute(&mut *db).await?;
    let get = |place| format!("a{place} text[] := current_setting('waybill.a{place}');");
    // Some input functions, such as tsquery's, report a bad value as a syntax error or a missing object.
    let block = format!(
        "#variable_conflict use_column
        <<w>> DECLARE i int := 1; bad int[] := '{{}}'; {}
        BEGIN
            WHILE i <= cardinality(a0) LOOP
                BEGIN
                    WHILE i <= cardinality(a0) LOOP {statement}; i := i + 1; END LOOP;
                EXCEPTION
                    WHEN transaction_rollback OR insufficient_resources OR operator_intervention OR lock_not_available
                        OR insufficient_privilege THEN RAISE;
                    WHEN OTHERS THEN bad := array_append(bad, i - 1); i := i + 1;
                END;
            END LOOP;
            PERFORM set_config('waybill.bad', bad::text, true);
        END",
        join(places.map(get), " ")
    );
    run(db, &format!("DO {}", literal(&block))).await?;
    let bad: Vec<i32> = query("SELECT current_setting('waybill.bad')::int[]").fetch_one(db).await?.try_get(0)?;
    Ok(bad.into_iter().map(|place| place as usize).collect())
}

/// The places of the values that a column of this type would refuse.
pub(crate) async fn invalid(db: &mut PgConnection, column: &Column, values: Texts<'_>) -> Result<Vec<usize>> {
    let statement = format!("DECLARE value {} := {}; BEGIN END", column.declared, column.read("(w.a0[w.i])"));
    raising(db, &statement, &[values]).await
}

/// The places of the values that a column of this type would round or cut, or else refuse.
pub(crate) async fn inexact(db: &mut PgConnection, column: &Column, values: Texts<'_>) -> Result<Vec<usize>> {
    let Some(exact) = &column.exact else { return Ok(Vec::new()) };
    let (text, sized) = ("(w.a0[w.i])", &column.sized);
    raising(db, &format!("IF {text}::{sized}::{exact} <> {text}::{exact} THEN RAISE data_exception; END IF"), &[values])
        .await
}
