//! Building and running statements whose names come from the catalog.

use std::borrow::Cow;
use std::fmt::Display;

use sqlx::postgres::{PgArguments, PgRow};
use sqlx::query::Query;
use sqlx::{AssertSqlSafe, PgConnection, Postgres, Row, Transaction};
use waybill_api::engine::reader_label;
use waybill_api::{Result, Source};

use super::catalog::Column;

/// The values of one column, as PostgreSQL's text.
pub(super) type Texts<'a> = Vec<Option<Cow<'a, str>>>;

pub(super) fn ident(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

pub(super) fn literal(text: &str) -> String {
    format!("E'{}'", text.replace('\\', "\\\\").replace('\'', "''"))
}

pub(super) fn join(parts: impl IntoIterator<Item = impl Display>, separator: &str) -> String {
    parts.into_iter().map(|part| part.to_string()).collect::<Vec<_>>().join(separator)
}

pub(super) fn list(parts: impl IntoIterator<Item = impl Display>) -> String {
    join(parts, ", ")
}

pub(super) fn all(conditions: impl IntoIterator<Item = String>) -> String {
    Some(join(conditions, " AND ")).filter(|sql| !sql.is_empty()).unwrap_or_else(|| "true".into())
}

pub(super) fn any(conditions: impl IntoIterator<Item = String>) -> String {
    Some(join(conditions, " OR ")).filter(|sql| !sql.is_empty()).unwrap_or_else(|| "false".into())
}

/// A statement that is planned afresh each time: a plan kept from when the table was small would scan all of it.
pub(super) fn query(sql: &str) -> Query<'static, Postgres, PgArguments> {
    sqlx::query(AssertSqlSafe(sql)).persistent(false)
}

/// The same, with the arrays of an [`unnest`] bound.
pub(super) fn query_with(sql: &str, arrays: &[Texts<'_>]) -> Query<'static, Postgres, PgArguments> {
    arrays.iter().fold(query(sql), |query, array| query.bind(array))
}

/// The relation `v(c0, c1, .., n)` over so many text arrays. `n` counts from 1.
pub(super) fn unnest(arrays: usize) -> String {
    let parameters = list((1..=arrays).map(|place| format!("${place}::text[]")));
    format!("unnest({parameters}) WITH ORDINALITY v({}, n)", list((0..arrays).map(|place| format!("c{place}"))))
}

/// Fixes, for one transaction, every setting that changes how values are read and printed.
pub(super) fn settings(time_zone: &str) -> String {
    let zone = match time_zone {
        SESSION_ZONE => String::new(),
        zone => format!("SET LOCAL TimeZone = {}; ", literal(zone)),
    };
    format!(
        "{zone}SET LOCAL DateStyle = 'ISO, YMD'; SET LOCAL IntervalStyle = postgres; \
         SET LOCAL extra_float_digits = 3; SET LOCAL bytea_output = hex; SET LOCAL jit = off"
    )
}

pub(super) async fn run(db: &mut PgConnection, statements: &str) -> sqlx::Result<()> {
    sqlx::Executor::execute(db, sqlx::raw_sql(AssertSqlSafe(statements))).await.map(drop)
}

/// Leaves a transaction in its session's zone, which is the default of tasks.
pub(super) const SESSION_ZONE: &str = "";

/// A short transaction that cannot write.
pub(super) async fn reading(source: &Source, time_zone: &str) -> Result<Transaction<'static, Postgres>> {
    begin(source, "SET TRANSACTION READ ONLY", time_zone).await
}

/// A short transaction outside the engine's, with the [`settings`]. The engine can see what it waits for.
pub(super) async fn begin(source: &Source, first: &str, time_zone: &str) -> Result<Transaction<'static, Postgres>> {
    let (mut tx, label) = (source.db().begin().await?, reader_label(source.task_id()));
    run(&mut tx, &format!("{first}; SET LOCAL application_name = '{label}'; {}", settings(time_zone))).await?;
    Ok(tx)
}

/// Whether PostgreSQL refused a value, as opposed to the statement.
pub(super) fn is_about_data(error: &sqlx::Error) -> bool {
    let code = error.as_database_error().and_then(|error| error.code());
    code.is_some_and(|code| ["22", "23", "P0"].iter().any(|class| code.starts_with(class)))
}

/// The places, from 0, at which a PL/pgSQL statement raises an error. It sees the arrays' values as `w.a0[w.i]`, ...
///
/// PostgreSQL 15 has no `pg_input_is_valid`. This takes one pass however many values are bad, and creates nothing.
pub(super) async fn raising(db: &mut PgConnection, statement: &str, arrays: &[Texts<'_>]) -> Result<Vec<usize>> {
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
pub(super) async fn invalid(db: &mut PgConnection, column: &Column, values: Texts<'_>) -> Result<Vec<usize>> {
    let statement = format!("DECLARE value {} := (w.a0[w.i])::{}; BEGIN END", column.declared, column.base);
    raising(db, &statement, &[values]).await
}

/// The places of the values that a column of this type would round or cut, or else refuse.
pub(super) async fn inexact(db: &mut PgConnection, column: &Column, values: Texts<'_>) -> Result<Vec<usize>> {
    let Some(exact) = &column.exact else { return Ok(Vec::new()) };
    let (text, sized) = ("(w.a0[w.i])", &column.sized);
    raising(db, &format!("IF {text}::{sized}::{exact} <> {text}::{exact} THEN RAISE data_exception; END IF"), &[values])
        .await
}

/// SQL for a value as its type prints it. A cast would cut the padding of `char` and add a mask to `inet`.
pub(super) fn as_text(value: &str) -> String {
    format!("CASE WHEN num_nulls({value}) = 0 THEN format('%s', {value}) END")
}

pub(super) fn text_array(texts: impl IntoIterator<Item = String>) -> String {
    format!("ARRAY[{}]::text[]", list(texts))
}

/// The place, from 0, of the line that a result row with `v.n` in front speaks of.
pub(super) fn place(row: &PgRow) -> sqlx::Result<usize> {
    Ok(row.try_get::<i64, _>(0)? as usize - 1)
}
