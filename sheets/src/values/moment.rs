//! Days and times of day, and how they fit the types of columns.

use chrono::{Datelike, NaiveDate, NaiveTime, TimeDelta, Timelike};
use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::{Offset, TimeZone};

use super::ColumnType;
use crate::problem::Fault;

const DAY_SECONDS: u32 = 86_400;
/// PostgreSQL's range, in whole years.
const FIRST_YEAR: i32 = -4712;
const LAST_DATE_YEAR: i32 = 5_874_897;
const LAST_TIMESTAMP_YEAR: i32 = 294_276;
/// The calendar repeats after so many years, which brings PostgreSQL's last years within chrono's reach.
const CYCLE_YEARS: i32 = 400;
const CYCLE_DAYS: i64 = 146_097;

/// A day that may not exist. Year 0 is 1 BC.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Day {
    pub year: i32,
    pub month: u32,
    pub day: u32,
}

impl Day {
    pub(super) fn swapped(self) -> Self {
        Self { month: self.day, day: self.month, ..self }
    }

    pub(super) fn exists(self) -> bool {
        self.in_first_cycle().is_some()
    }

    pub(super) fn since_1970(self) -> Option<i64> {
        let days = self.in_first_cycle()?.signed_duration_since(chrono::DateTime::UNIX_EPOCH.date_naive()).num_days();
        Some(days + i64::from(self.year.div_euclid(CYCLE_YEARS)) * CYCLE_DAYS)
    }

    /// From 0 for Monday.
    pub(super) fn weekday(self) -> Option<u32> {
        self.in_first_cycle().map(|date| date.weekday().num_days_from_monday())
    }

    fn in_first_cycle(self) -> Option<NaiveDate> {
        NaiveDate::from_ymd_opt(self.year.rem_euclid(CYCLE_YEARS), self.month, self.day)
    }

    fn plus(self, days: i32) -> Option<Self> {
        let moved = Self::from(self.in_first_cycle()?.checked_add_signed(TimeDelta::days(days.into()))?);
        Some(Self { year: moved.year + self.year.div_euclid(CYCLE_YEARS) * CYCLE_YEARS, ..moved })
    }

    pub(super) fn write(self, out: &mut String) {
        let year = if self.year > 0 { self.year } else { 1 - self.year } as u32;
        if year > 9999 {
            out.push_str(itoa::Buffer::new().format(year / 10_000));
        }
        pair(year / 100 % 100, out);
        pair(year % 100, out);
        for part in [self.month, self.day] {
            out.push('-');
            pair(part, out);
        }
    }
}

impl From<NaiveDate> for Day {
    fn from(date: NaiveDate) -> Self {
        Self { year: date.year(), month: date.month(), day: date.day() }
    }
}

/// A time from 00:00 to 24:00.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Clock {
    pub seconds: u32,
    pub micros: u32,
    /// What was typed beyond the microseconds.
    pub nanos: u32,
}

impl Clock {
    pub(super) fn from_millis(millis: i64) -> Option<Self> {
        let millis = u32::try_from(millis).ok().filter(|millis| *millis <= DAY_SECONDS * 1000)?;
        Some(Self { seconds: millis / 1000, micros: millis % 1000 * 1000, nanos: 0 })
    }

    /// Rounds it to so many decimals of a second, as PostgreSQL does. Says whether it has changed.
    pub(super) fn round(&mut self, digits: u32) -> bool {
        let (unit, nanos) = (10_u32.pow(9 - digits.min(6)), self.micros * 1000 + self.nanos);
        let (units, rest) = (nanos / unit, nanos % unit);
        let is_up = rest * 2 > unit || (rest * 2 == unit && (digits < 6 || units % 2 == 1));
        let micros = (units + u32::from(is_up)) * (unit / 1000);
        *self = Self { seconds: self.seconds + micros / 1_000_000, micros: micros % 1_000_000, nanos: 0 };
        rest > 0
    }

    /// Appends it, if so many decimals of a second hold it.
    pub(super) fn write(self, digits: u32, out: &mut String) -> Result<(), Fault> {
        if !self.micros.is_multiple_of(10_u32.pow(6 - digits.min(6))) {
            return Err(Fault::TooPrecise { digits });
        }
        pair(self.seconds / 3600, out);
        for part in [self.seconds / 60 % 60, self.seconds % 60] {
            out.push(':');
            pair(part, out);
        }
        if self.micros > 0 {
            out.push('.');
            out.push_str(itoa::Buffer::new().format(1_000_000 + self.micros)[1..].trim_end_matches('0'));
        }
        Ok(())
    }
}

impl From<NaiveTime> for Clock {
    fn from(time: NaiveTime) -> Self {
        Self {
            seconds: time.num_seconds_from_midnight(),
            micros: time.nanosecond() / 1000 % 1_000_000,
            nanos: time.nanosecond() % 1000,
        }
    }
}

fn pair(number: u32, out: &mut String) {
    out.push(char::from(b'0' + (number / 10 % 10) as u8));
    out.push(char::from(b'0' + (number % 10) as u8));
}

/// The fault of a cell that is no value of this date or time type.
pub(super) fn unreadable(column: &ColumnType) -> Fault {
    match column {
        ColumnType::Date => Fault::NotADate,
        ColumnType::Time(_) => Fault::NotATime,
        _ => Fault::NotATimestamp,
    }
}

/// Appends a moment as a `date`, `timestamp` or `timestamptz`. One with an offset is given in UTC, and one without
/// is followed by `zone`.
pub(super) fn write(
    column: &ColumnType,
    (mut day, mut clock, offset): (Day, Clock, Option<i32>),
    zone: &str,
    out: &mut String,
) -> Result<(), Fault> {
    let (digits, last_year) = match *column {
        _ if !day.exists() && *column == ColumnType::Date => return Err(Fault::NoSuchDay),
        _ if !day.exists() => return Err(unreadable(column)),
        ColumnType::Timestamp(_) if offset.is_some() => return Err(Fault::UnexpectedOffset),
        ColumnType::Timestamp(digits) | ColumnType::TimestampTz(digits) => (Some(digits), LAST_TIMESTAMP_YEAR),
        _ if clock != Clock::default() => return Err(Fault::DateHasTime),
        _ => (None, LAST_DATE_YEAR),
    };
    let seconds = clock.seconds as i32 - offset.filter(|_| digits.is_some()).unwrap_or(0);
    if !(0..DAY_SECONDS as i32).contains(&seconds) {
        day = day.plus(seconds.div_euclid(DAY_SECONDS as i32)).ok_or_else(|| unreadable(column))?;
    }
    clock.seconds = seconds.rem_euclid(DAY_SECONDS as i32) as u32;
    let local = offset.is_none() && matches!(column, ColumnType::TimestampTz(_));
    // Only PostgreSQL knows whether a zone moves the very last day out of range.
    let at_the_edge = local && day == Day { year: last_year, month: 12, day: 31 };
    if !(FIRST_YEAR..=last_year).contains(&day.year) || at_the_edge {
        return Err(Fault::OutOfRange { min: None, max: None });
    }
    day.write(out);
    if let Some(digits) = digits {
        out.push(' ');
        clock.write(digits, out)?;
        if matches!(column, ColumnType::TimestampTz(_)) {
            out.push_str(if local { zone } else { "+00" });
        }
    }
    if day.year <= 0 {
        out.push_str(" BC");
    }
    Ok(())
}

/// A zone by its name, or an offset such as `+08:00`.
///
/// `UTC+8` is none: people mean east of Greenwich by it, and POSIX means west.
pub fn zone_named(name: &str) -> Option<TimeZone> {
    let name = name.trim();
    if name.starts_with(['+', '-']) {
        DateTimeParser::new().parse_time_zone(name).ok()
    } else {
        TimeZone::get(name).ok()
    }
}

/// What the reader of a `timestamptz` has spelt, in UTC. As in PostgreSQL, a time that the clocks repeat is the later one.
pub fn rfc3339(spelt: &str) -> Option<String> {
    let in_zone = || {
        let (local, zone) = spelt.rsplit_once(' ')?;
        zone_named(zone)?.to_ambiguous_timestamp(local.parse().ok()?).later().ok()
    };
    Some(spelt.parse::<jiff::Timestamp>().ok().or_else(in_zone)?.to_string())
}

/// To the whole second, if it is within jiff's years.
fn civil(day: Day, clock: Clock) -> Option<jiff::civil::DateTime> {
    let date = jiff::civil::Date::new(day.year.try_into().ok()?, day.month as i8, day.day as i8).ok()?;
    jiff::civil::DateTime::from(date).checked_add(jiff::SignedDuration::from_secs(clock.seconds.into())).ok()
}

/// What the zone's clocks show at a time with so many seconds east of UTC.
pub(super) fn local(zone: &TimeZone, day: Day, clock: Clock, offset: i32) -> Option<(Day, Clock)> {
    let local = zone.to_datetime(Offset::from_seconds(offset).ok()?.to_timestamp(civil(day, clock)?).ok()?);
    let day = Day { year: local.year().into(), month: local.month() as u32, day: local.day() as u32 };
    let seconds = [local.hour(), local.minute(), local.second()].iter().fold(0, |sum, part| sum * 60 + *part as u32);
    Some((day, Clock { seconds, ..clock }))
}

/// Whether the zone's clocks show this time twice, or skip it.
pub(super) fn is_ambiguous(zone: &TimeZone, day: Day, clock: Clock) -> bool {
    civil(day, clock).is_some_and(|time| zone.to_ambiguous_timestamp(time).is_ambiguous())
}

/// The zone's seconds east of UTC at a local time. One that its clocks repeat or skip is read as PostgreSQL reads it.
pub(super) fn offset(zone: &TimeZone, day: Day, clock: Clock) -> Option<i32> {
    let time = civil(day, clock)?;
    let instant = zone.to_ambiguous_timestamp(time).later().ok()?;
    i32::try_from(Offset::UTC.to_timestamp(time).ok()?.as_second() - instant.as_second()).ok()
}
