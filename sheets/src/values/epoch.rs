//! Dates and times in ISO's order, as counts from 1970 or from midnight.

use super::moment::Clock;
use super::moment_text;

pub(crate) fn days_since_1970(text: &str) -> Option<i64> {
    let typed = moment_text::date_and_time(text).filter(|typed| !typed.unordered && typed.clock == Clock::default())?;
    typed.day.since_1970()
}

pub(crate) fn micros_of_day(text: &str) -> Option<i64> {
    moment_text::time(text).map(|(clock, _)| micros(clock))
}

/// A time with an offset is counted in UTC.
pub(crate) fn micros_since_1970(text: &str) -> Option<i64> {
    let typed = moment_text::date_and_time(text).filter(|typed| !typed.unordered)?;
    let seconds = typed.day.since_1970()? * 86_400 - i64::from(typed.offset.unwrap_or(0));
    seconds.checked_mul(1_000_000)?.checked_add(micros(typed.clock))
}

fn micros(clock: Clock) -> i64 {
    i64::from(clock.seconds) * 1_000_000 + i64::from(clock.micros)
}
