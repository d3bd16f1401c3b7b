//! A Rust `Import` into the table that the variable `ANY_ROW` describes, so that any file can be tried through one.

use std::fmt;
use std::sync::LazyLock;

use chrono::{NaiveDate, NaiveDateTime, NaiveTime};
use serde::de::{Deserializer, Error, MapAccess, Visitor};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use sqlx::AssertSqlSafe;
use waybill::parts::Import;
use waybill::{Done, Kind, PgConnection, Result, Source};

#[derive(Deserialize)]
struct Table {
    name: String,
    /// Each column's `pg_type.typname`.
    columns: Map<String, Value>,
}

static TABLE: LazyLock<Table> = LazyLock::new(|| serde_json::from_str(&std::env::var("ANY_ROW").unwrap()).unwrap());
static FIELDS: LazyLock<Vec<&str>> = LazyLock::new(|| TABLE.columns.keys().map(String::as_str).collect());

pub struct AnyImport;

impl Import for AnyImport {
    type Row = AnyRow;

    fn kind(&self) -> Kind {
        Kind::new("any_row")
    }

    async fn write(&self, tx: &mut PgConnection, row: AnyRow, _: &Source) -> Result<Done> {
        let insert = format!("INSERT INTO {0} SELECT * FROM json_populate_record(NULL::{0}, $1::json)", TABLE.name);
        sqlx::query(AssertSqlSafe(insert)).bind(serde_json::to_string(&row)?).execute(tx).await?;
        Ok(Done::inserted())
    }
}

/// It deserializes as a struct of optional fields does.
#[derive(Default, Serialize)]
pub struct AnyRow(Map<String, Value>);

impl<'de> Deserialize<'de> for AnyRow {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_struct("AnyRow", &FIELDS, Self::default())
    }
}

impl<'de> Visitor<'de> for AnyRow {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a row")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(name) = map.next_key::<String>()? {
            let value = match TABLE.columns.get(&name).and_then(Value::as_str).ok_or(Error::custom("no such field"))? {
                "int8" => json!(map.next_value::<i64>()?),
                "numeric" => json!(map.next_value::<Decimal>()?),
                "bool" => json!(map.next_value::<bool>()?),
                "date" => json!(map.next_value::<NaiveDate>()?),
                "time" => json!(map.next_value::<NaiveTime>()?),
                "timestamp" => json!(map.next_value::<NaiveDateTime>()?),
                _ => json!(map.next_value::<String>()?),
            };
            self.0.insert(name, value);
        }
        Ok(self)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(try_from = "String")]
struct Decimal(String);

impl TryFrom<String> for Decimal {
    type Error = std::num::ParseFloatError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse::<f64>().map(|_| Self(text))
    }
}
