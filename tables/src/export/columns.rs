//! The columns of an export.

use sqlx::{AssertSqlSafe, Column as _, Executor, PgConnection, Row};
use waybill_api::{Error, Result};
use waybill_messages::message;
use waybill_sheets::values::names_zone;
use waybill_sheets::write::parquet::Kind;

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
    pub origin: Origin,
    /// Settled only where the file is Parquet.
    pub kind: Kind,
}

/// Where the catalog has a column's type.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Origin {
    pub type_oid: i64,
    /// The table's OID and the column's number, if it is a table's own.
    pub attribute: Option<(i64, i16)>,
}

/// The columns of a query, found without reading a row.
pub(super) async fn describe(db: &mut PgConnection, query: &str) -> sqlx::Result<Vec<Column>> {
    let nulls = format!("SELECT q.* FROM (SELECT) one LEFT JOIN (SELECT * FROM ({query}) q LIMIT 0) q ON true");
    let row = db.fetch_one(sqlx::raw_sql(AssertSqlSafe(nulls))).await?;
    let columns = row.columns().iter().map(|column| {
        // The OIDs of built-in types never change, and a domain is described as its base type.
        let oid = column.type_info().oid().map(|oid| oid.0);
        let class = match oid {
            Some(20 | 21 | 23 | 700 | 701 | 1700) => Class::Number,
            Some(16) => Class::Boolean,
            Some(1082) => Class::Date,
            Some(1083) => Class::Time,
            Some(1114) => Class::Timestamp,
            Some(1184) => Class::TimestampTz,
            _ => Class::Text,
        };
        let attribute = column.relation_id().map(|table| table.0.into()).zip(column.relation_attribute_no());
        let origin = Origin { type_oid: oid.unwrap_or_default().into(), attribute };
        Column { name: column.name().to_owned(), class, origin, kind: Kind::Text }
    });
    Ok(columns.collect())
}

/// The one column that a name means: as written, or else in lower case.
pub(super) fn named<'a>(columns: &'a [Column], name: &str, key: &str) -> Result<&'a Column> {
    let find = |name: &str| columns.iter().find(|column| column.name == name);
    find(name).or_else(|| find(&name.to_lowercase())).ok_or_else(|| {
        let known = columns.iter().map(|column| column.name.as_str()).collect::<Vec<_>>().join(", ");
        Error::reject(message!(export_no_such_column, key, name = quoted(&name), known))
    })
}

/// Refuses columns that cannot be a file's headers.
pub(super) fn check(columns: &[Column]) -> Result<()> {
    let mut names = std::collections::HashSet::new();
    match columns.iter().find(|column| !names.insert(&column.name)) {
        Some(Column { name, .. }) => Err(Error::reject(format!("two columns are called {name:?}: rename one with AS"))),
        None if columns.is_empty() => Err(Error::reject(message!(export_without_columns))),
        None => Ok(()),
    }
}

impl Column {
    /// SQL for this column of the relation `q`.
    pub fn sql(&self) -> String {
        format!("q.\"{}\"", self.name.replace('"', "\"\""))
    }

    /// The same for Parquet, whose lists and structs are given as JSON.
    pub fn sql_for_parquet(&self) -> String {
        if self.kind.is_nested() { format!("to_json({})", self.sql()) } else { self.sql() }
    }

    /// The same for a workbook, whose date cells know no zone. An instant that its local time would not name exactly,
    /// such as one in the hour that autumn repeats, keeps its offset and so stays text.
    pub fn sql_for_workbook(&self) -> String {
        let value = self.sql();
        if self.class != Class::TimestampTz {
            return value;
        } else if names_zone(&self.name) {
            // An import would read a local time in the zone that the header names.
            return format!("{value}::text");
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
