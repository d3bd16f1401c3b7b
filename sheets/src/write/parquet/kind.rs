//! The types of a Parquet file's columns.

use std::sync::Arc;

use parquet::basic::{LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::errors::Result;
use parquet::schema::types::Type;

/// Readers take wider decimals for floating point.
pub const MOST_DIGITS: u32 = 38;
pub(super) const INT64_DIGITS: u32 = 18;

/// A value is given as PostgreSQL prints it. A list or a struct is given as JSON.
#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    Boolean,
    Int16,
    Int32,
    Int64,
    Float,
    Double,
    Decimal {
        precision: u32,
        scale: u32,
    },
    /// Numbers of any size. It becomes `Int64`, `Decimal` or `Text`, whichever is the first to hold them all.
    Number,
    Date,
    Time,
    Timestamp {
        is_utc: bool,
    },
    Uuid,
    Bytes,
    Text,
    Json,
    List(Box<Kind>),
    Struct(Vec<(String, Kind)>),
}

impl Kind {
    pub fn is_nested(&self) -> bool {
        matches!(self, Self::List(_) | Self::Struct(_))
    }

    /// The kinds of its stored columns, in order.
    pub(super) fn leaves(&mut self) -> Vec<&mut Self> {
        match self {
            Self::List(element) => element.leaves(),
            Self::Struct(fields) => fields.iter_mut().flat_map(|(_, field)| field.leaves()).collect(),
            _ => vec![self],
        }
    }

    pub(super) fn leaf_count(&self) -> usize {
        match self {
            Self::List(element) => element.leaf_count(),
            Self::Struct(fields) => fields.iter().map(|(_, field)| field.leaf_count()).sum(),
            _ => 1,
        }
    }

    /// A field of this kind, which may be NULL.
    pub(super) fn field(&self, name: &str) -> Result<Arc<Type>> {
        let group =
            |name, fields| Type::group_type_builder(name).with_repetition(Repetition::OPTIONAL).with_fields(fields);
        let (physical, logical) = match *self {
            Self::List(ref element) => {
                let repeated =
                    group("list", vec![element.field("element")?]).with_repetition(Repetition::REPEATED).build()?;
                return group(name, vec![repeated.into()])
                    .with_logical_type(Some(LogicalType::List))
                    .build()
                    .map(Arc::new);
            }
            Self::Struct(ref fields) => return group(name, self::fields(fields)?).build().map(Arc::new),
            Self::Boolean => (Physical::BOOLEAN, None),
            Self::Int16 => (Physical::INT32, Some(LogicalType::integer(16, true))),
            Self::Int32 => (Physical::INT32, None),
            Self::Int64 => (Physical::INT64, None),
            Self::Float => (Physical::FLOAT, None),
            Self::Double => (Physical::DOUBLE, None),
            Self::Decimal { precision, scale } => {
                let physical = if precision <= INT64_DIGITS { Physical::INT64 } else { Physical::FIXED_LEN_BYTE_ARRAY };
                (physical, Some(LogicalType::decimal(scale as i32, precision as i32)))
            }
            Self::Date => (Physical::INT32, Some(LogicalType::Date)),
            Self::Time => (Physical::INT64, Some(LogicalType::time(false, TimeUnit::MICROS))),
            Self::Timestamp { is_utc } => (Physical::INT64, Some(LogicalType::timestamp(is_utc, TimeUnit::MICROS))),
            Self::Uuid => (Physical::FIXED_LEN_BYTE_ARRAY, Some(LogicalType::Uuid)),
            Self::Bytes => (Physical::BYTE_ARRAY, None),
            Self::Text | Self::Number => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
            Self::Json => (Physical::BYTE_ARRAY, Some(LogicalType::Json)),
        };
        let mut field = Type::primitive_type_builder(name, physical)
            .with_repetition(Repetition::OPTIONAL)
            .with_logical_type(logical);
        if physical == Physical::FIXED_LEN_BYTE_ARRAY {
            field = field.with_length(16);
        }
        if let Self::Decimal { precision, scale } = *self {
            field = field.with_precision(precision as i32).with_scale(scale as i32);
        }
        field.build().map(Arc::new)
    }
}

pub(super) fn fields(fields: &[(String, Kind)]) -> Result<Vec<Arc<Type>>> {
    fields.iter().map(|(name, kind)| kind.field(name)).collect()
}
