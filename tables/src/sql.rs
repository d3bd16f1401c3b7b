//! Names as people write them and as SQL needs them, and statements whose names come from the catalog.

use std::borrow::Cow;
use std::fmt::Display;

use sqlx::error::BoxDynError;
use sqlx::postgres::{PgArguments, PgRow, PgTypeInfo, PgValueRef};
use sqlx::query::Query;
use sqlx::{AssertSqlSafe, Decode, PgConnection, Postgres, Row, Transaction, Type};
use waybill_api::engine::reader_label;
use waybill_api::{Error, Result, Source};

use crate::catalog::Table;

/// The values of one column, as PostgreSQL's text.
pub(crate) type Texts<'a> = Vec<Option<Cow<'a, str>>>;

/// The elements of a `text[]` in a result, which are read where they lie.
pub(crate) struct TextArray<'r>(&'r [u8]);

impl TextArray<'_> {
    /// About the length of all that are left.
    pub fn bytes(&self) -> usize {
        self.0.len()
    }
}

impl Type<Postgres> for TextArray<'_> {
    fn type_info() -> PgTypeInfo {
        Vec::<String>::type_info()
    }
}

impl<'r> Decode<'r, Postgres> for TextArray<'r> {
    fn decode(value: PgValueRef<'r>) -> Result<Self, BoxDynError> {
        // The head of an array of one dimension. An empty one has only part of it.
        const HEAD_BYTES: usize = 20;
        Ok(Self(value.as_bytes()?.get(HEAD_BYTES..).unwrap_or_default()))
    }
}

impl<'r> Iterator for TextArray<'r> {
    type Item = Option<&'r str>;

    fn next(&mut self) -> Option<Self::Item> {
        let (length, rest) = self.0.split_first_chunk()?;
        let length = usize::try_from(i32::from_be_bytes(*length)).ok();
        let text;
        (text, self.0) = rest.split_at_checked(length.unwrap_or(0))?;
        Some(length.and(str::from_utf8(text).ok()))
    }
}

pub fn ident(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

pub(crate) fn literal(text: &str) -> String {
    format!("E'{}'", text.replace('\\', "\\\\").replace('\'', "''"))
}

pub(crate) fn join(parts: impl IntoIterator<Item = impl Display>, separator: &str) -> String {
    parts.into_iter().map(|part| part.to_string()).collect::<Vec<_>>().join(separator)
}

pub fn list(parts: impl IntoIterator<Item = impl Display>) -> String {
    join(parts, ", ")
}

pub(crate) fn all(conditions: impl IntoIterator<Item = String>) -> String {
    Some(join(conditions, " AND ")).filter(|sql| !sql.is_empty()).unwrap_or_else(|| "true".into())
}

pub(crate) fn any(conditions: impl IntoIterator<Item = String>) -> String {
    Some(join(conditions, " OR ")).filter(|sql| !sql.is_empty()).unwrap_or_else(|| "false".into())
}

/// A statement that is planned afresh each time: a plan kept from when the table was small would scan all of it.
pub(crate) fn query(sql: &str) -> Query<'static, Postgres, PgArguments> {
    sqlx::query(AssertSqlSafe(sql)).persistent(false)
}

/// The same, with the arrays of an [`unnest`] bound.
pub(crate) fn query_with(sql: &str, arrays: &[Texts<'_>]) -> Query<'static, Postgres, PgArguments> {
    arrays.iter().fold(query(sql), |query, array| query.bind(array))
}

/// The relation `v(c0, c1, .., n)` over so many text arrays. `n` counts from 1.
pub(crate) fn unnest(arrays: usize) -> String {
    // A subquery hides the length from the planner, which would otherwise scan a whole table for each large batch.
    let parameters = list((1..=arrays).map(|place| format!("(SELECT ${place}::text[])")));
    format!("unnest({parameters}) WITH ORDINALITY v({}, n)", list((0..arrays).map(|place| format!("c{place}"))))
}

/// How values are printed in what Waybill keeps. The order in which dates are read stays the database's.
pub(crate) const OWN_STYLES: &str =
    "SET LOCAL DateStyle = ISO; SET LOCAL IntervalStyle = postgres; SET LOCAL bytea_output = hex";

/// SQL for whether the transaction has other styles than [`OWN_STYLES`].
pub(crate) const HAS_OTHER_STYLES: &str = "(left(current_setting('DateStyle'), 3), current_setting('IntervalStyle'), \
     current_setting('bytea_output')) <> ('ISO', 'postgres', 'hex')";

/// The task's settings, for one transaction. All others stay as `psql` has them.
pub(crate) fn settings(time_zone: &str) -> String {
    let zone = match time_zone {
        SESSION_ZONE => String::new(),
        zone => format!("SET LOCAL TimeZone = {}; ", literal(zone)),
    };
    format!("{zone}SET LOCAL extra_float_digits = 3; SET LOCAL jit = off")
}

pub(crate) async fn run(db: &mut PgConnection, statements: &str) -> sqlx::Result<()> {
    sqlx::Executor::execute(db, sqlx::raw_sql(AssertSqlSafe(statements))).await.map(drop)
}

/// Leaves a transaction in its session's zone, which is the default of tasks.
pub(crate) const SESSION_ZONE: &str = "";

/// A short transaction that cannot write, and prints values in [`OWN_STYLES`].
pub(crate) async fn reading(source: &Source, time_zone: &str) -> Result<Transaction<'static, Postgres>> {
    begin(source, &format!("SET TRANSACTION READ ONLY; {OWN_STYLES}"), time_zone).await
}

/// A short transaction outside the engine's, with the [`settings`]. The engine can see what it waits for.
pub(crate) async fn begin(source: &Source, first: &str, time_zone: &str) -> Result<Transaction<'static, Postgres>> {
    let (mut tx, label) = (source.db().begin().await?, reader_label(source.task_id()));
    run(&mut tx, &format!("{first}; SET LOCAL application_name = '{label}'; {}", settings(time_zone))).await?;
    Ok(tx)
}

/// SQL for a value as its type prints it. A cast would cut the padding of `char` and add a mask to `inet`.
pub(crate) fn as_text(value: &str) -> String {
    format!("CASE WHEN num_nulls({value}) = 0 THEN format('%s', {value}) END")
}

/// SQL for the text of a row of these values, in [`OWN_STYLES`].
pub(crate) fn row_text(values: impl IntoIterator<Item = String>, has_other_styles: bool) -> String {
    let row = format!("ROW({})", list(values));
    if has_other_styles { format!("waybill.printed({row})") } else { format!("{row}::text") }
}

pub(crate) fn text_array(texts: impl IntoIterator<Item = String>) -> String {
    format!("ARRAY[{}]::text[]", list(texts))
}

/// The text that is bound for a task's parameter. One that was left out is NULL.
pub fn parameter(source: &Source, name: &str) -> Option<String> {
    let value = source.params().get(name).filter(|value| !value.is_null());
    value.map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned))
}

/// The same for a value of its scope, which it must have.
pub fn scope_value(source: &Source, name: &str) -> Result<String> {
    source.scope().get(name).cloned().ok_or_else(|| Error::reject(message!(kind_needs_scope, name)))
}

/// The place, from 0, of the line that a result row with `v.n` in front speaks of.
pub(crate) fn place(row: &PgRow) -> sqlx::Result<usize> {
    Ok(row.try_get::<i64, _>(0)? as usize - 1)
}

/// The user's table that is written so: its name for SQL, and its bare name.
pub(crate) async fn locate(db: &mut PgConnection, written: &str) -> Result<(String, String)> {
    let table = Table::find(db, &split(written).unwrap_or_default()).await?;
    Ok((table.quoted(), table.name))
}

/// Splits `a.b` or `"a.b"."c"` into its parts. `None` if a part is empty or a quote is left open.
pub(crate) fn split(text: &str) -> Option<Vec<String>> {
    let mut parts = Vec::new();
    let mut part = String::new();
    let mut quoted = false;
    let mut chars = text.trim().chars().peekable();
    while let Some(char) = chars.next() {
        match char {
            '\0' => return None,
            '"' if quoted && chars.next_if_eq(&'"').is_some() => part.push('"'),
            '"' => quoted = !quoted,
            '.' if !quoted => parts.push(std::mem::take(&mut part)),
            _ => part.push(char),
        }
    }
    parts.push(part);
    (!quoted && parts.iter().all(|part| !part.is_empty())).then_some(parts)
}
