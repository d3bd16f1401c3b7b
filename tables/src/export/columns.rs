//! The columns of an export.

use sqlx::{AssertSqlSafe, Column as _, Executor, PgConnection, Row};
use waybill_api::{Error, Result};

/// What a file makes of a column's text.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Class {
    Number,
    Boolean,
    Date,
    Time,
    Timestamp,
    TimestampTz,
    Text,
}

#[derive(Clone, Debug)]
pub(super) struct Column {
    pub name: String,
    pub class: Class,
}

/// The columns of a query, found without reading a row.
pub(super) async fn describe(db: &mut PgConnection, query: &str) -> sqlx::Result<Vec<Column>> {
    let nulls = format!("SELECT q.* FROM (SELECT) one LEFT JOIN (SELECT * FROM ({query}) q LIMIT 0) q ON true");
    let row = db.fetch_one(sqlx::raw_sql(AssertSqlSafe(nulls))).await?;
    let columns = row.columns().iter().map(|column| {
        // The OIDs of built-in types never change, and a domain is described as its base type.
        let class = match column.type_info().oid().map(|oid| oid.0) {
            Some(20 | 21 | 23 | 700 | 701 | 1700) => Class::Number,
            Some(16) => Class::Boolean,
            Some(1082) => Class::Date,
            Some(1083) => Class::Time,
            Some(1114) => Class::Timestamp,
            Some(1184) => Class::TimestampTz,
            _ => Class::Text,
        };
        Column { name: column.name().to_owned(), class }
    });
    Ok(columns.collect())
}

/// The one column that a name means: as written, or else in lower case.
pub(super) fn named<'a>(columns: &'a [Column], name: &str, key: &str) -> Result<&'a Column> {
    let find = |name: &str| columns.iter().find(|column| column.name == name);
    find(name).or_else(|| find(&name.to_lowercase())).ok_or_else(|| {
        let known = columns.iter().map(|column| column.name.as_str()).collect::<Vec<_>>().join(", ");
        Error::reject(format!("`{key}` names {name:?}, which is no column of the export: it has {known}"))
    })
}

/// Refuses columns that cannot be a file's headers.
pub(super) fn check(columns: &[Column]) -> Result<()> {
    let mut names = std::collections::HashSet::new();
    match columns.iter().find(|column| !names.insert(&column.name)) {
        Some(Column { name, .. }) => Err(Error::reject(format!("two columns are called {name:?}: rename one with AS"))),
        None if columns.is_empty() => Err(Error::reject("the export has no columns")),
        None => Ok(()),
    }
}

impl Column {
    /// SQL for this column of the relation `q`.
    pub fn sql(&self) -> String {
        format!("q.\"{}\"", self.name.replace('"', "\"\""))
    }

    /// The same for a workbook, whose date cells know no zone. An instant that its local time would not name exactly,
    /// such as one in the hour that autumn repeats, keeps its offset and so stays text.
    pub fn sql_for_workbook(&self) -> String {
        let value = self.sql();
        if self.class != Class::TimestampTz {
            return value;
        }
        let offset = |earlier: &str| format!("extract(timezone FROM {value} - {earlier})");
        let (now, yesterday) = (offset("interval '0'"), offset("interval '24 hours'"));
        let before_repeat = offset(&format!("greatest({yesterday} - {now}, 0) * interval '1 second'"));
        format!(
            "CASE WHEN {value} < '1900-03-01' OR {value} >= '10000-01-01' THEN {value}::text \
                  WHEN {before_repeat} <> {now} THEN {value}::text \
                  WHEN {value}::timestamp(3)::timestamptz = {value} THEN {value}::timestamp::text \
                  ELSE {value}::text END"
        )
    }
}
