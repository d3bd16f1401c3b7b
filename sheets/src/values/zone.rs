//! Time zones, where no database is asked.

use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::{Offset, TimeZone};

use super::moment::{Clock, Day};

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

/// What the zone's clocks show at a time with so many seconds east of UTC.
pub(super) fn local(zone: &TimeZone, day: Day, clock: Clock, offset: i32) -> Option<(Day, Clock)> {
    let date = jiff::civil::Date::new(day.year.try_into().ok()?, day.month as i8, day.day as i8).ok()?;
    let midnight = Offset::from_seconds(offset).ok()?.to_timestamp(date.into()).ok()?;
    let local = zone.to_datetime(midnight.checked_add(jiff::SignedDuration::from_secs(clock.seconds.into())).ok()?);
    let day = Day { year: local.year().into(), month: local.month() as u32, day: local.day() as u32 };
    let seconds = [local.hour(), local.minute(), local.second()].iter().fold(0, |sum, part| sum * 60 + *part as u32);
    Some((day, Clock { seconds, ..clock }))
}

/// Whether the zone's clocks show this time twice, or skip it.
pub(super) fn is_ambiguous(zone: &TimeZone, day: Day, clock: Clock) -> bool {
    let time = || {
        let date = jiff::civil::Date::new(day.year.try_into().ok()?, day.month as i8, day.day as i8).ok()?;
        jiff::civil::DateTime::from(date).checked_add(jiff::SignedDuration::from_secs(clock.seconds.into())).ok()
    };
    time().is_some_and(|time| zone.to_ambiguous_timestamp(time).is_ambiguous())
}

/// The zone's seconds east of UTC at a local time. One that its clocks repeat or skip is read as PostgreSQL reads it.
pub(super) fn offset(zone: &TimeZone, day: Day, clock: Clock) -> Option<i32> {
    let date = jiff::civil::Date::new(day.year.try_into().ok()?, day.month as i8, day.day as i8).ok()?;
    let time =
        jiff::civil::DateTime::from(date).checked_add(jiff::SignedDuration::from_secs(clock.seconds.into())).ok()?;
    let instant = zone.to_ambiguous_timestamp(time).later().ok()?;
    i32::try_from(Offset::UTC.to_timestamp(time).ok()?.as_second() - instant.as_second()).ok()
}
