//! Parquet's single values, spelt with all their digits.

use std::fmt::Write;

use chrono::{DateTime, Datelike};
use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type as Physical};
use parquet::schema::types::ColumnDescriptor;

use crate::read::Cell;
use crate::values::ColumnType;

const DAY_NANOS: i128 = 86_400_000_000_000;
const JULIAN_1970: i128 = 2_440_588;
/// The days after which the calendar repeats, which brings any year within chrono's reach.
const CYCLE_DAYS: i128 = 146_097;
/// 76 digits take 32.
const MOST_DECIMAL_BYTES: usize = 64;

/// A value as the file stores it.
#[derive(Clone, Copy)]
pub(super) enum Stored<'a> {
    Bool(bool),
    Int32(i32),
    Int64(i64),
    Int96(&'a [u32]),
    Float(f32),
    Double(f64),
    Bytes(&'a [u8]),
}

/// What a column's stored values mean. A unit is given in nanoseconds.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Meaning {
    Plain,
    Unsigned,
    Decimal { scale: usize },
    Date,
    Time { unit: i128 },
    Timestamp { unit: i128, is_utc: bool },
    Text,
    Json,
    Uuid,
    Half,
    Interval,
}

impl Meaning {
    pub fn of(column: &ColumnDescriptor) -> Self {
        let nanos = |unit: &TimeUnit| match unit {
            TimeUnit::MILLIS => 1_000_000,
            TimeUnit::MICROS => 1000,
            TimeUnit::NANOS => 1,
        };
        match (column.logical_type_ref(), column.converted_type()) {
            (Some(LogicalType::Timestamp(it)), _) => {
                Self::Timestamp { unit: nanos(&it.unit), is_utc: it.is_adjusted_to_u_t_c }
            }
            (Some(LogicalType::Time(it)), _) => Self::Time { unit: nanos(&it.unit) },
            (Some(LogicalType::Uuid), _) => Self::Uuid,
            (Some(LogicalType::Float16), _) => Self::Half,
            (_, ConvertedType::DECIMAL) => Self::Decimal { scale: column.type_scale().clamp(0, 1000) as usize },
            (_, ConvertedType::UINT_32 | ConvertedType::UINT_64) => Self::Unsigned,
            (_, ConvertedType::DATE) => Self::Date,
            (_, ConvertedType::TIME_MILLIS) => Self::Time { unit: 1_000_000 },
            (_, ConvertedType::TIME_MICROS) => Self::Time { unit: 1000 },
            (_, ConvertedType::TIMESTAMP_MILLIS) => Self::Timestamp { unit: 1_000_000, is_utc: true },
            (_, ConvertedType::TIMESTAMP_MICROS) => Self::Timestamp { unit: 1000, is_utc: true },
            (_, ConvertedType::UTF8 | ConvertedType::ENUM) => Self::Text,
            (_, ConvertedType::JSON) => Self::Json,
            (_, ConvertedType::INTERVAL) => Self::Interval,
            _ => Self::Plain,
        }
    }

    /// The type of a column that loses nothing.
    pub fn column_type(self, physical: Physical) -> ColumnType {
        let name = match (self, physical) {
            (Self::Decimal { .. }, _) | (Self::Unsigned, Physical::INT64) => "numeric",
            (Self::Date, _) => "date",
            (Self::Time { .. }, _) => "time",
            (Self::Timestamp { is_utc: false, .. }, _) => "timestamp",
            (Self::Timestamp { .. }, _) | (_, Physical::INT96) => "timestamptz",
            (Self::Text, _) => "text",
            (Self::Json, _) => "jsonb",
            (Self::Uuid, _) => "uuid",
            (Self::Interval, _) => "interval",
            (Self::Half, _) | (_, Physical::FLOAT | Physical::DOUBLE) => "float8",
            (_, Physical::BOOLEAN) => "bool",
            (_, Physical::INT32 | Physical::INT64) => "int8",
            (_, Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY) => "bytea",
        };
        ColumnType::new(name, -1, &[])
    }

    /// `None` if the value breaks the rules of its type.
    #[inline]
    pub fn cell<'a>(self, stored: Stored<'a>, out: &'a mut String) -> Option<Cell<'a>> {
        out.clear();
        let whole = match stored {
            Stored::Bool(value) => return Some(Cell::Bool(value)),
            Stored::Float(value) => return Some(float(value, value.into(), out)),
            Stored::Double(value) => return Some(float(value, value, out)),
            Stored::Bytes(bytes) => return self.bytes(bytes, out),
            // Spark, Hive and Impala write instants so.
            Stored::Int96(&[low, high, day]) => {
                let nanos =
                    (i128::from(day as i32) - JULIAN_1970) * DAY_NANOS + (i128::from(high) << 32 | i128::from(low));
                return timestamp(nanos, true, out);
            }
            Stored::Int96(_) => return None,
            Stored::Int32(value) if self == Self::Unsigned => value.cast_unsigned().into(),
            Stored::Int64(value) if self == Self::Unsigned => value.cast_unsigned().into(),
            Stored::Int32(value) => i128::from(value),
            Stored::Int64(value) => i128::from(value),
        };
        match self {
            // As DuckDB and Waybill write them.
            Self::Date if whole.abs() == i32::MAX.into() => out.push_str(infinity(whole)),
            Self::Timestamp { .. } if whole.abs() == i64::MAX.into() => out.push_str(infinity(whole)),
            Self::Date => day(whole, out, |_| ())?,
            Self::Time { unit } if (0..=DAY_NANOS).contains(&(whole * unit)) => clock(whole * unit, out),
            Self::Time { .. } => return None,
            Self::Timestamp { unit, is_utc } => return timestamp(whole * unit, is_utc, out),
            _ => return Some(self.decimal(whole < 0, itoa::Buffer::new().format(whole.unsigned_abs() as u64), out)),
        }
        Some(Cell::Text(out))
    }

    fn bytes<'a>(self, bytes: &'a [u8], out: &'a mut String) -> Option<Cell<'a>> {
        let hex = |bytes: &[u8], out: &mut String| bytes.iter().for_each(|byte| _ = write!(out, "{byte:02x}"));
        match self {
            Self::Text => return str::from_utf8(bytes).ok().map(Cell::Text),
            Self::Json => return str::from_utf8(bytes).ok().map(Cell::Json),
            Self::Decimal { .. } if bytes.len() <= MOST_DECIMAL_BYTES => {
                let is_negative = *bytes.first()? >= 0x80;
                return Some(self.decimal(is_negative, &magnitude(bytes, is_negative), out));
            }
            Self::Decimal { .. } => return None,
            Self::Half => {
                let value = half(u16::from_le_bytes(bytes.try_into().ok()?));
                return Some(float(value, value, out));
            }
            Self::Uuid => {
                for group in [0..4, 4..6, 6..8, 8..10, 10..16] {
                    out.extend((group.start > 0).then_some('-'));
                    hex(bytes.get(group)?, out);
                }
            }
            Self::Interval => {
                let part = |at: usize| Some(i32::from_le_bytes(*bytes.get(at..)?.first_chunk()?));
                let _ =
                    write!(out, "{} months {:+} days {:+} milliseconds", part(0)?, part(4)?, part(8)?.cast_unsigned());
            }
            _ => {
                out.push_str("\\x");
                hex(bytes, out);
            }
        }
        Some(Cell::Text(out))
    }

    fn decimal<'a>(self, is_negative: bool, digits: &str, out: &'a mut String) -> Cell<'a> {
        let scale = if let Self::Decimal { scale } = self { scale } else { 0 };
        out.extend(is_negative.then_some('-'));
        out.extend(std::iter::repeat_n('0', (scale + 1).saturating_sub(digits.len())));
        out.push_str(digits);
        if scale > 0 {
            out.insert(out.len() - scale, '.');
        }
        Cell::Decimal(out)
    }
}

/// The digits of a big-endian number in two's complement, without its sign.
fn magnitude(bytes: &[u8], is_negative: bool) -> String {
    if bytes.len() <= 16 {
        let value = bytes.iter().fold(-i128::from(is_negative), |value, byte| value << 8 | i128::from(*byte));
        return itoa::Buffer::new().format(value.unsigned_abs()).to_owned();
    }
    let mut digits = vec![0_u8];
    let inverted = bytes.iter().map(|byte| (256, if is_negative { !byte } else { *byte }));
    for (factor, addend) in inverted.chain([(1, u8::from(is_negative))]) {
        let mut carry = u32::from(addend);
        for digit in &mut digits {
            carry += u32::from(*digit) * factor;
            (*digit, carry) = ((carry % 10) as u8, carry / 10);
        }
        digits.extend(
            std::iter::successors(Some(carry), |rest| Some(rest / 10))
                .take_while(|rest| *rest > 0)
                .map(|rest| (rest % 10) as u8),
        );
    }
    digits.iter().rev().map(|digit| char::from(b'0' + digit)).collect()
}

fn half(bits: u16) -> f64 {
    let (exponent, fraction) = (i32::from(bits >> 10 & 0x1f), f64::from(bits & 0x3ff));
    let size = match exponent {
        0 => fraction * 2_f64.powi(-24),
        31 if fraction == 0.0 => f64::INFINITY,
        31 => f64::NAN,
        _ => (1024.0 + fraction) * 2_f64.powi(exponent - 25),
    };
    if bits >> 15 == 1 { -size } else { size }
}

/// `shown` has the fewest digits that name the value in its own width.
fn float(shown: impl std::fmt::Display + std::fmt::LowerExp, value: f64, out: &mut String) -> Cell<'_> {
    let _ = match value.abs() {
        size if size.is_nan() => return Cell::Text("NaN"),
        f64::INFINITY => return Cell::Text(if value < 0.0 { "-Infinity" } else { "Infinity" }),
        0.0 | 1e-7..1e21 => write!(out, "{shown}"),
        _ => write!(out, "{shown:e}"),
    };
    Cell::Decimal(out)
}

fn infinity(sign: i128) -> &'static str {
    if sign < 0 { "-infinity" } else { "infinity" }
}

fn timestamp(nanos: i128, is_utc: bool, out: &mut String) -> Option<Cell<'_>> {
    day(nanos.div_euclid(DAY_NANOS), out, |out| {
        out.push('T');
        clock(nanos.rem_euclid(DAY_NANOS), out);
        out.push_str(if is_utc { "+00:00" } else { "" });
    })?;
    Some(Cell::Text(out))
}

/// Writes the day so many after the first of 1970, as PostgreSQL would. `time` comes before any `BC`.
fn day(days: i128, out: &mut String, time: impl FnOnce(&mut String)) -> Option<()> {
    let date = DateTime::from_timestamp((days.rem_euclid(CYCLE_DAYS) * 86_400) as i64, 0)?;
    let year = i64::from(date.year()) + (days.div_euclid(CYCLE_DAYS) * 400) as i64;
    padded(if year > 0 { year } else { 1 - year } as u64, 4, out);
    for part in [date.month(), date.day()] {
        out.push('-');
        padded(part.into(), 2, out);
    }
    time(out);
    out.push_str(if year > 0 { "" } else { " BC" });
    Some(())
}

fn clock(nanos: i128, out: &mut String) {
    let (seconds, fraction) = ((nanos / 1_000_000_000) as u64, (nanos % 1_000_000_000) as u64);
    padded(seconds / 3600, 2, out);
    for part in [seconds / 60 % 60, seconds % 60] {
        out.push(':');
        padded(part, 2, out);
    }
    if fraction > 0 {
        out.push('.');
        padded(fraction, 9, out);
        out.truncate(out.trim_end_matches('0').len());
    }
}

fn padded(number: u64, width: usize, out: &mut String) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(number);
    out.extend(std::iter::repeat_n('0', width.saturating_sub(digits.len())));
    out.push_str(digits);
}
