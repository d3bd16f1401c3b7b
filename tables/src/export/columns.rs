//! The columns of an export.

use futures::FutureExt;
use futures::future::BoxFuture;
use serde_json::Value;
use sqlx::{AssertSqlSafe, Column as _, Executor, PgConnection, Row};
use waybill_api::{Error, Result};
use waybill_sheets::values::{ColumnType, names_zone};
use waybill_sheets::write::parquet::{Kind, MOST_DIGITS};

use crate::sql;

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
    /// It differs where the name is too long for PostgreSQL.
    pub name_in_query: String,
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
        Column { name: column.name().into(), name_in_query: column.name().into(), class, origin, kind: Kind::Text }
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
        Some(Column { name, .. }) => Err(Error::reject(message!(export_columns_share_name, name = quoted(&name)))),
        None if columns.is_empty() => Err(Error::reject(message!(export_without_columns))),
        None => Ok(()),
    }
}

impl Column {
    /// SQL for this column of the relation `q`.
    pub fn sql(&self) -> String {
        format!("q.{}", sql::ident(&self.name_in_query))
    }

    /// SQL for its text in a JSON object.
    pub fn sql_for_member(&self) -> String {
        let name = sql::literal(&format!("{}:", serde_json::Value::from(&*self.name)));
        format!("{name} || coalesce(to_json({})::text, 'null')", self.sql())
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

/// A type's name if it is built in, the type under it if it is a domain, and its element's or its fields' types.
const TYPE: &str = "
    SELECT CASE WHEN t.typnamespace = 'pg_catalog'::regnamespace THEN t.typname::text ELSE '' END,
           nullif(t.typbasetype, 0)::int8, t.typtypmod, CASE t.typcategory WHEN 'A' THEN t.typelem::int8 END,
           (SELECT coalesce(json_agg(json_build_array(attname, atttypid::int8, atttypmod) ORDER BY attnum), '[]')::text
            FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0 AND NOT attisdropped)
    FROM pg_type t WHERE t.oid = $1::oid";
const ATTRIBUTE: &str = "SELECT atttypid::int8, atttypmod FROM pg_attribute WHERE (attrelid, attnum) = ($1::oid, $2)";

/// Only a table's own column tells a number's precision.
pub(super) async fn of_query(db: &mut PgConnection, origin: Origin) -> waybill_api::Result<Kind> {
    let attribute = match origin.attribute {
        Some((table, number)) => sql::query(ATTRIBUTE).bind(table).bind(number).fetch_optional(&mut *db).await?,
        None => None,
    };
    match attribute {
        Some(row) => of_type(db, row.try_get(0)?, row.try_get(1)?).await,
        None => of_type(db, origin.type_oid, -1).await,
    }
}

fn of_type(db: &mut PgConnection, oid: i64, typmod: i32) -> BoxFuture<'_, waybill_api::Result<Kind>> {
    async move {
        let row = sql::query(TYPE).bind(oid).fetch_one(&mut *db).await?;
        if let Some(base) = row.try_get(1)? {
            return of_type(db, base, typmod.max(row.try_get(2)?)).await;
        } else if let Some(element) = row.try_get(3)? {
            return Ok(Kind::List(of_type(db, element, typmod).await?.into()));
        }
        let mut fields = Vec::new();
        for (name, oid, typmod) in serde_json::from_str::<Vec<(String, i64, i32)>>(row.try_get(4)?)? {
            fields.push((name, of_type(db, oid, typmod).await?));
        }
        Ok(if fields.is_empty() {
            scalar(&ColumnType::new(row.try_get(0)?, typmod, &[]))
        } else {
            Kind::Struct(fields)
        })
    }
    .boxed()
}

fn scalar(column_type: &ColumnType) -> Kind {
    match *column_type {
        ColumnType::Boolean => Kind::Boolean,
        ColumnType::Integer { bits: 16 } => Kind::Int16,
        ColumnType::Integer { bits: 32 } => Kind::Int32,
        ColumnType::Integer { .. } => Kind::Int64,
        ColumnType::Real => Kind::Float,
        ColumnType::Double => Kind::Double,
        ColumnType::Numeric(Some((precision, scale)))
            if (0..=precision).contains(&scale) && precision <= MOST_DIGITS as i32 =>
        {
            Kind::Decimal { precision: precision as u32, scale: scale as u32 }
        }
        ColumnType::Numeric(_) => Kind::Number,
        ColumnType::Date => Kind::Date,
        ColumnType::Time(_) => Kind::Time,
        ColumnType::Timestamp(_) => Kind::Timestamp { is_utc: false },
        ColumnType::TimestampTz(_) => Kind::Timestamp { is_utc: true },
        ColumnType::Uuid => Kind::Uuid,
        ColumnType::Bytes => Kind::Bytes,
        ColumnType::Json => Kind::Json,
        _ => Kind::Text,
    }
}

/// For rows that come from code, by the first of a field's values.
pub(super) fn of_values<'v>(class: Class, values: impl Iterator<Item = &'v Value> + Clone) -> Kind {
    match values.clone().find(|value| !value.is_null()) {
        Some(Value::Bool(_)) => Kind::Boolean,
        Some(Value::Number(_)) if values.clone().any(Value::is_f64) => Kind::Double,
        Some(Value::Number(_)) => Kind::Number,
        Some(Value::Array(_) | Value::Object(_)) => Kind::Json,
        Some(Value::String(text)) if class == Class::Date && text.contains(':') => Kind::Timestamp { is_utc: false },
        Some(Value::String(_)) if class == Class::Date => Kind::Date,
        _ => Kind::Text,
    }
}
