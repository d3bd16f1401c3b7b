//! What a struct's field takes, and how a cell's value becomes that.

use std::fmt::Display;

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use serde::de;
use serde::de::value::{MapAccessDeserializer, StrDeserializer};
use serde::de::{DeserializeOwned, DeserializeSeed, MapAccess};
use serde_json::{Number, Value};
use waybill_sheets::problem::Fault;
use waybill_sheets::read::Cell;
use waybill_sheets::values::ColumnType;

pub(super) const TEXT: ColumnType = ColumnType::Text { max: None, padded: false };
/// Stands where the reader puts the zone's name after a time that has no offset.
pub(super) const LOCAL: &str = "local";

#[derive(Clone, Debug)]
pub(super) enum Shape {
    Integer {
        min: i64,
        max: i64,
    },
    /// A value of this type.
    Typed(ColumnType),
    /// A time in RFC 3339.
    Instant,
    /// Whatever the cell holds.
    Any,
}

impl Shape {
    pub fn column_type(&self, has_zone: bool) -> ColumnType {
        match self {
            Self::Integer { .. } => ColumnType::Integer { bits: 64 },
            Self::Typed(column_type) => column_type.clone(),
            Self::Instant if has_zone => ColumnType::TimestampTz(6),
            Self::Instant | Self::Any => TEXT,
        }
    }

    /// `text` is what the column's reader made of the cell.
    pub fn value(&self, text: String, cell: Cell<'_>, zone: Option<&TimeZone>) -> Result<Value, Fault> {
        match (self, cell) {
            (&Self::Integer { min, max }, _) => {
                let value = text.parse::<i64>().ok().filter(|value| (min..=max).contains(value));
                let out_of_range = || Fault::OutOfRange { min: Some(min.to_string()), max: Some(max.to_string()) };
                value.map(Value::from).ok_or_else(out_of_range)
            }
            (Self::Typed(ColumnType::Double), _) => {
                text.parse().ok().and_then(Number::from_f64).map(Value::Number).ok_or(Fault::NotANumber)
            }
            (Self::Typed(ColumnType::Boolean | ColumnType::Json), _) | (Self::Any, Cell::Bool(_) | Cell::Json(_)) => {
                serde_json::from_str(&text).or(Err(Fault::NotJson))
            }
            (Self::Typed(ColumnType::Timestamp(_)), _) => Ok(text.replacen(' ', "T", 1).into()),
            (Self::Instant, _) if let Some(zone) = zone => instant(&text, zone).ok_or(Fault::NotATimestamp),
            // A number with more digits than a float holds stays text.
            (Self::Any, Cell::Number { .. } | Cell::Decimal(_)) => {
                let exact = text.parse::<Number>().ok().filter(|number| number.to_string() == text);
                Ok(exact.map_or(text.into(), Value::Number))
            }
            _ => Ok(text.into()),
        }
    }
}

/// As in PostgreSQL, a time that a change of the clocks repeats or skips is the later of its two readings.
fn instant(text: &str, zone: &TimeZone) -> Option<Value> {
    let instant = match text.strip_suffix(LOCAL) {
        Some(local) => zone.to_ambiguous_timestamp(local.trim_end().parse::<DateTime>().ok()?).later().ok()?,
        None => text.parse().ok()?,
    };
    Some(instant.to_string().into())
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Misfit {
    #[error("`{0}` is missing")]
    Missing(&'static str),
    #[error("`{0}` is repeated")]
    Repeated(&'static str),
    #[error("{reason}")]
    Value { field: &'static str, reason: String },
    /// The struct's own objection to its fields together.
    #[error("{0}")]
    Whole(String),
}

impl de::Error for Misfit {
    fn custom<T: Display>(reason: T) -> Self {
        Self::Whole(reason.to_string())
    }

    fn missing_field(field: &'static str) -> Self {
        Self::Missing(field)
    }

    fn duplicate_field(field: &'static str) -> Self {
        Self::Repeated(field)
    }
}

pub(super) fn fill<T: DeserializeOwned>(values: impl IntoIterator<Item = (&'static str, Value)>) -> Result<T, Misfit> {
    T::deserialize(MapAccessDeserializer::new(Entries { values: values.into_iter(), field: "", value: Value::Null }))
}

struct Entries<I> {
    values: I,
    field: &'static str,
    value: Value,
}

impl<'de, I: Iterator<Item = (&'static str, Value)>> MapAccess<'de> for Entries<I> {
    type Error = Misfit;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, Misfit> {
        let Some(entry) = self.values.next() else { return Ok(None) };
        (self.field, self.value) = entry;
        seed.deserialize(StrDeserializer::new(self.field)).map(Some)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Misfit> {
        let field = self.field;
        seed.deserialize(self.value.take()).map_err(|error| Misfit::Value { field, reason: error.to_string() })
    }
}
