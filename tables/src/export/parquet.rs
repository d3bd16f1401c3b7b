//! The Parquet types of an export's columns.

use futures::FutureExt;
use futures::future::BoxFuture;
use serde_json::Value;
use sqlx::{PgConnection, Row};
use waybill_sheets::values::ColumnType;
use waybill_sheets::write::parquet::{Kind, MOST_DIGITS};

use super::columns::{Class, Origin};
use crate::sql;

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
