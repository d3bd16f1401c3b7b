//! Lines in COPY's binary format, which spares PostgreSQL a fifth of its work.

use chrono::{Datelike, NaiveDate, NaiveDateTime};

use crate::catalog::Column;
use crate::import::line;
use crate::import::plan::Plan;

const SIGNATURE: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
/// 1 January 2000, in days of the common era.
const EPOCH_DAY: i32 = 730_120;
const EPOCH_MICROS: i64 = 946_684_800_000_000;
/// A `numeric` has digits of base 10,000.
const GROUP: usize = 4;
const LONGEST_NUMBER: usize = 100;

#[derive(Clone, Copy)]
enum Encoder {
    Text,
    Int2,
    Int4,
    Int8,
    Bool,
    Numeric,
    Date,
    Timestamp,
    Timestamptz,
}

/// `None` if a type or a value is one that only PostgreSQL can read.
pub(super) fn encode(plan: &Plan, lines: &[&str]) -> Option<Vec<u8>> {
    let columns = plan.slots.iter().map(|slot| plan.column(slot.column));
    // A type of another schema may have the same name, and then `base` is qualified. A partition has its parent's types.
    let is_built_in = |column: &&Column| column.labels.is_none() && !column.base.contains(['.', '"']);
    let encoders: Vec<Encoder> =
        columns.map(|column| encoder(&Some(column).filter(is_built_in)?.type_name)).collect::<Option<_>>()?;
    let mut data = Vec::with_capacity(lines.iter().map(|line| line.len() + 8 * encoders.len()).sum());
    data.extend_from_slice(SIGNATURE);
    for line in lines {
        data.extend_from_slice(&(encoders.len() as i16).to_be_bytes());
        let has_escapes = memchr::memchr(b'\\', line.as_bytes()).is_some();
        for (field, encoder) in line::fields(line).zip(&encoders) {
            match field {
                _ if !has_escapes => encoder.put(field, &mut data)?,
                "\\N" => data.extend_from_slice(&(-1_i32).to_be_bytes()),
                _ => encoder.put(&line::unescape(field), &mut data)?,
            }
        }
    }
    data.extend_from_slice(&(-1_i16).to_be_bytes());
    Some(data)
}

fn encoder(type_name: &str) -> Option<Encoder> {
    Some(match type_name {
        "text" | "varchar" | "bpchar" => Encoder::Text,
        "int2" => Encoder::Int2,
        "int4" => Encoder::Int4,
        "int8" => Encoder::Int8,
        "bool" => Encoder::Bool,
        "numeric" => Encoder::Numeric,
        "date" => Encoder::Date,
        "timestamp" => Encoder::Timestamp,
        "timestamptz" => Encoder::Timestamptz,
        _ => return None,
    })
}

impl Encoder {
    /// Appends a field after its length, unless it is not spelt in the plainest way.
    #[inline(always)]
    fn put(self, field: &str, data: &mut Vec<u8>) -> Option<()> {
        match self {
            Self::Text => put(field.as_bytes(), data),
            Self::Int2 => put(&field.parse::<i16>().ok()?.to_be_bytes(), data),
            Self::Int4 => put(&field.parse::<i32>().ok()?.to_be_bytes(), data),
            Self::Int8 => put(&field.parse::<i64>().ok()?.to_be_bytes(), data),
            Self::Bool => put(&[field.parse::<bool>().ok()?.into()], data),
            Self::Numeric => numeric(field, data),
            Self::Date => put(&(date(field)?.num_days_from_ce() - EPOCH_DAY).to_be_bytes(), data),
            Self::Timestamp => timestamp(field, data),
            Self::Timestamptz => timestamp(field.strip_suffix("+00")?, data),
        }
    }
}

#[inline(always)]
fn put(bytes: &[u8], data: &mut Vec<u8>) -> Option<()> {
    data.extend_from_slice(&i32::try_from(bytes.len()).ok()?.to_be_bytes());
    data.extend_from_slice(bytes);
    Some(())
}

fn number(digits: impl IntoIterator<Item = u8>) -> Option<u32> {
    digits.into_iter().try_fold(0, |sum, digit| digit.is_ascii_digit().then(|| sum * 10 + u32::from(digit - b'0')))
}

fn date(text: &str) -> Option<NaiveDate> {
    let &[y1, y2, y3, y4, b'-', m1, m2, b'-', d1, d2] = text.as_bytes() else { return None };
    NaiveDate::from_ymd_opt(
        number([y1, y2, y3, y4]).filter(|year| *year > 0)? as i32,
        number([m1, m2])?,
        number([d1, d2])?,
    )
}

fn timestamp(text: &str, data: &mut Vec<u8>) -> Option<()> {
    let (day, time) = text.split_at_checked(10)?;
    let &[b' ', h1, h2, b':', m1, m2, b':', s1, s2, ref rest @ ..] = time.as_bytes() else { return None };
    let micros = match rest {
        [] => 0,
        [b'.', digits @ ..] if digits.len() <= 6 => number(digits.iter().copied().chain([b'0'; 6]).take(6))?,
        _ => return None,
    };
    let moment: NaiveDateTime =
        date(day)?.and_hms_micro_opt(number([h1, h2])?, number([m1, m2])?, number([s1, s2])?, micros)?;
    put(&(moment.and_utc().timestamp_micros() - EPOCH_MICROS).to_be_bytes(), data)
}

/// PostgreSQL strips the zero digits at both ends itself.
fn numeric(text: &str, data: &mut Vec<u8>) -> Option<()> {
    let (sign, digits) = text.strip_prefix('-').map_or((0, text), |digits| (0x4000, digits));
    let point = digits.bytes().position(|byte| byte == b'.').unwrap_or(digits.len());
    let (whole, fraction) = (&digits.as_bytes()[..point], digits.as_bytes().get(point + 1..).unwrap_or_default());
    if whole.is_empty() || digits.len() > LONGEST_NUMBER {
        return None;
    }
    let [whole_groups, fraction_groups] = [whole, fraction].map(|digits| digits.len().div_ceil(GROUP));
    let groups = whole_groups + fraction_groups;
    data.extend_from_slice(&(8 + 2 * groups as u32).to_be_bytes());
    let head = [groups, whole_groups - 1, sign, fraction.len()].map(|word| (word as u16).to_be_bytes());
    data.extend_from_slice(head.as_flattened());
    for group in whole.rchunks(GROUP).rev() {
        data.extend_from_slice(&(number(group.iter().copied())? as u16).to_be_bytes());
    }
    for group in fraction.chunks(GROUP) {
        let padded = number(group.iter().copied())? * [1000, 100, 10, 1][group.len() - 1];
        data.extend_from_slice(&(padded as u16).to_be_bytes());
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sent(type_name: &str, text: &str) -> Option<String> {
        let mut data = Vec::new();
        encoder(type_name)?.put(text, &mut data)?;
        let (length, value) = data.split_first_chunk()?;
        assert_eq!(u32::from_be_bytes(*length) as usize, value.len());
        Some(value.iter().map(|byte| format!("{byte:02x}")).collect())
    }

    /// The expected bytes are what PostgreSQL's `send` functions give.
    #[test]
    fn values_are_sent_as_postgresql_sends_them() {
        for (type_name, text, bytes) in [
            ("int2", "-2", "fffe"),
            ("int8", "4294967296", "0000000100000000"),
            ("bool", "true", "01"),
            ("numeric", "-12345.678", "0003000140000003000109291a7c"),
            ("date", "1999-12-31", "ffffffff"),
            ("timestamp", "2000-01-01 00:00:01.5", "000000000016e360"),
            ("timestamptz", "2024-02-29 12:00:00+00", "0002b582c4781000"),
        ] {
            assert_eq!(sent(type_name, text).as_deref(), Some(bytes), "{text}");
        }
    }

    #[test]
    fn what_is_not_spelt_plainly_is_left_to_postgresql() {
        for (type_name, text) in [
            ("int2", "32768"),
            ("numeric", "NaN"),
            ("numeric", "1e5"),
            ("date", "2023-02-29"),
            ("date", "0000-01-01"),
            ("timestamp", "2024-01-01 24:00:00"),
            ("timestamp", "2024-01-01 00:00:00.1234567"),
            ("timestamptz", "2024-01-01 00:00:00+01"),
            ("uuid", "0"),
        ] {
            assert_eq!(sent(type_name, text), None, "{text}");
        }
    }
}
