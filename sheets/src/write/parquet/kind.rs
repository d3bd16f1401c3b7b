//! The types of a Parquet file's columns, and their values until a row group is written.

use std::sync::Arc;

use parquet::basic::{LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::column::writer::ColumnWriter;
use parquet::data_type::{ByteArray, FixedLenByteArray};
use parquet::errors::Result;
use parquet::schema::types::Type;

use crate::values::{days_since_1970, micros_of_day, micros_since_1970};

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

/// Only the values of its own type are used.
#[derive(Default)]
pub(super) struct Leaf {
    definitions: Vec<i16>,
    repetitions: Vec<i16>,
    bools: Vec<bool>,
    int32: Vec<i32>,
    int64: Vec<i64>,
    floats: Vec<f32>,
    doubles: Vec<f64>,
    bytes: Vec<ByteArray>,
    fixed: Vec<FixedLenByteArray>,
}

impl Leaf {
    pub fn push_levels(&mut self, definition: i16, repetition: i16) {
        self.definitions.push(definition);
        self.repetitions.push(repetition);
    }

    /// `None` if the kind does not hold the value.
    pub fn push(&mut self, kind: &Kind, text: &str) -> Option<()> {
        // As DuckDB has them.
        let infinite = match text {
            "infinity" => Some(1),
            "-infinity" => Some(-1),
            _ => None,
        };
        match *kind {
            Kind::Boolean => self.bools.push(match text {
                "t" | "true" => true,
                "f" | "false" => false,
                _ => return None,
            }),
            Kind::Int16 | Kind::Int32 => self.int32.push(text.parse().ok()?),
            Kind::Int64 => self.int64.push(text.parse().ok()?),
            Kind::Float => self.floats.push(text.parse().ok()?),
            Kind::Double => self.doubles.push(text.parse().ok()?),
            Kind::Decimal { precision: ..=INT64_DIGITS, scale } => {
                self.int64.push(unscaled(text, scale)?.try_into().ok()?)
            }
            Kind::Decimal { scale, .. } => self.fixed.push(unscaled(text, scale)?.to_be_bytes().to_vec().into()),
            Kind::Date => self
                .int32
                .push(infinite.map(|sign| sign * i32::MAX).or_else(|| days_since_1970(text)?.try_into().ok())?),
            Kind::Time => self.int64.push(micros_of_day(text)?),
            Kind::Timestamp { .. } => {
                self.int64.push(infinite.map(|sign| i64::from(sign) * i64::MAX).or_else(|| micros_since_1970(text))?)
            }
            Kind::Uuid => {
                self.fixed.push(hex::decode(text.replace('-', "")).ok().filter(|bytes| bytes.len() == 16)?.into())
            }
            Kind::Bytes => self.bytes.push(hex::decode(text.strip_prefix("\\x")?).ok()?.into()),
            _ => self.bytes.push(text.into()),
        }
        Some(())
    }

    pub fn write(self, writer: &mut ColumnWriter<'_>) -> parquet::errors::Result<usize> {
        let (definitions, repetitions) = (Some(&self.definitions[..]), Some(&self.repetitions[..]));
        match writer {
            ColumnWriter::BoolColumnWriter(it) => it.write_batch(&self.bools, definitions, repetitions),
            ColumnWriter::Int32ColumnWriter(it) => it.write_batch(&self.int32, definitions, repetitions),
            ColumnWriter::Int64ColumnWriter(it) => it.write_batch(&self.int64, definitions, repetitions),
            ColumnWriter::Int96ColumnWriter(it) => it.write_batch(&[], definitions, repetitions),
            ColumnWriter::FloatColumnWriter(it) => it.write_batch(&self.floats, definitions, repetitions),
            ColumnWriter::DoubleColumnWriter(it) => it.write_batch(&self.doubles, definitions, repetitions),
            ColumnWriter::ByteArrayColumnWriter(it) => it.write_batch(&self.bytes, definitions, repetitions),
            ColumnWriter::FixedLenByteArrayColumnWriter(it) => it.write_batch(&self.fixed, definitions, repetitions),
        }
    }
}

fn unscaled(text: &str, scale: u32) -> Option<i128> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let digits: i128 = [whole, fraction].concat().parse().ok()?;
    digits.checked_mul(10_i128.checked_pow(scale.checked_sub(fraction.len() as u32)?)?)
}
