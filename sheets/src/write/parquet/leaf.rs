//! The values of one stored column, until their row group is written.

use parquet::column::writer::ColumnWriter;
use parquet::data_type::{ByteArray, FixedLenByteArray};

use super::Kind;
use super::kind::INT64_DIGITS;
use crate::values::{days_since_1970, micros_of_day, micros_since_1970};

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
