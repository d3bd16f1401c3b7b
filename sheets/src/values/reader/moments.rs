//! Cells in a column of dates or times.

use std::sync::LazyLock;

use super::{ColumnReader, NoValue, Remark};
use crate::problem::Fault;
use crate::read::{Cell, trim};
use crate::values::moment::{self, Clock, Day};
use crate::values::moment_text::{self, Typed};
use crate::values::{ColumnType, DateOrder};

/// A year of two digits that lies further ahead may as well be a birth in the century before.
const YEARS_AHEAD: i32 = 15;
/// Further ahead than this, a year of four digits is rarely meant.
pub(super) const MOST_YEARS_AHEAD: i32 = 150;

/// The clock is read once, since no limit here is that exact.
pub(super) static THIS_YEAR: LazyLock<i32> = LazyLock::new(|| chrono::Datelike::year(&chrono::Utc::now()));

impl ColumnReader {
    pub(super) fn append_moment(&mut self, cell: Cell<'_>, out: &mut String) -> Result<(), NoValue> {
        let (mut day, clock, mut offset) = match cell {
            Cell::DateTime(moment) => {
                let day = Day::from(moment.date());
                self.remarks.push(if day.day > 12 { Remark::UnswappedDate } else { Remark::SwappableDateCell });
                (day, moment.time().into(), None)
            }
            Cell::Text(word @ ("infinity" | "-infinity" | "Infinity" | "-Infinity")) => {
                out.push_str(&word.to_ascii_lowercase());
                return Ok(());
            }
            _ => {
                let typed = self.typed_moment(cell)?;
                (self.ordered(&typed)?, typed.clock, typed.offset)
            }
        };
        let mut clock = match self.column_type {
            ColumnType::Timestamp(digits) | ColumnType::TimestampTz(digits) => self.rounded(clock, digits),
            _ => clock,
        };
        if let (ColumnType::Timestamp(_), Some(zone), Some(east)) = (&self.column_type, &self.local_zone, offset)
            && let Some(local) = moment::local(zone, day, clock, east)
        {
            ((day, clock), offset) = (local, None);
        }
        // Programs write the first or the last day of a far year for "never".
        if (*THIS_YEAR + MOST_YEARS_AHEAD..9999).contains(&day.year)
            && !matches!((day.month, day.day), (1, 1) | (12, 31))
        {
            self.remarks.push(Remark::FarYear);
        }
        if let (ColumnType::TimestampTz(_), None) = (&self.column_type, offset) {
            let zone = self.heading.zone.as_ref().or(self.changing_zone.as_ref());
            // A bare date means the day's start, also where the clocks skip midnight.
            if zone.is_some_and(|zone| clock.seconds > 0 && moment::is_ambiguous(zone, day, clock)) {
                self.remarks.push(Remark::AmbiguousHour);
            }
            match &self.heading.zone {
                Some(zone) => {
                    offset = moment::offset(zone, day, clock).or(zone.to_fixed_offset().ok().map(|it| it.seconds()))
                }
                None if self.heading.hints_at_zone && self.local_zone.is_none() => {
                    self.remarks.push(Remark::UnclearZone)
                }
                None => {}
            }
        }
        Ok(moment::write(&self.column_type, (day, clock, offset), &self.zone, out)?)
    }

    fn typed_moment(&mut self, cell: Cell<'_>) -> Result<Typed, Fault> {
        let digits;
        let text = match cell {
            Cell::Text(text) | Cell::Decimal(text) => moment_text::narrowed(trim(text), &mut self.scratch),
            // A spreadsheet makes a number of `20240131`, and drops the zero of `010224`.
            Cell::Number { value, .. } if value.fract() == 0.0 => {
                let width = self.date_format.as_ref().map_or(0, |format| format.example.len());
                let is_short = value.to_string().len() + 1 == width;
                digits = format!("{}{value}", if is_short { "0" } else { "" });
                &digits
            }
            _ => "",
        };
        let Some(format) = &self.date_format else {
            let is_number = matches!(cell, Cell::Number { .. }) && self.column_type == ColumnType::Date;
            let unreadable = || if is_number { Fault::NumberForDate } else { moment::unreadable(&self.column_type) };
            return moment_text::date_and_time(text).ok_or_else(unreadable);
        };
        // The task's other columns may be written in a way that has one meaning.
        let plain = || moment_text::date_and_time(text).filter(|typed| !typed.unordered && !typed.short_year);
        format.read(text).or_else(plain).ok_or_else(|| Fault::UnlikeDateFormat { example: format.example.clone() })
    }

    /// The day, in the column's order.
    fn ordered(&mut self, typed: &Typed) -> Result<Day, NoValue> {
        if typed.short_year {
            self.remarks.push(Remark::ShortYear);
            self.remarks.extend(has_far_short_year(typed).then_some(Remark::FutureYear));
        }
        if !typed.unordered {
            return Ok(typed.day);
        }
        let (day, swapped) = (typed.day, typed.day.swapped());
        self.remarks.push(if day.exists() && swapped.exists() {
            Remark::UnswappedDate
        } else {
            Remark::UnswappableDateText
        });
        match self.date_order {
            None if day.exists() || swapped.exists() => Err(NoValue::Unsettled),
            Some(DateOrder::Mdy) => Ok(swapped),
            _ => Ok(day),
        }
    }

    pub(super) fn rounded(&mut self, mut clock: Clock, digits: u32) -> Clock {
        if self.round && clock.round(digits) {
            self.remarks.push(Remark::Rounded);
        } else if clock.nanos > 0 && clock.round(6) {
            self.remarks.push(Remark::RoundedSeconds);
        }
        clock
    }

    pub(super) fn clock(&mut self, cell: Cell<'_>) -> Result<Clock, Fault> {
        let clock = match cell {
            Cell::Text(text) => match moment_text::time(moment_text::narrowed(trim(text), &mut self.scratch)) {
                Some((_, Some(_))) => return Err(Fault::UnexpectedOffset),
                typed => typed.map(|(clock, _)| clock),
            },
            Cell::Time(time) => Some(time.into()),
            Cell::Duration(span) => Clock::from_millis(span.num_milliseconds()),
            Cell::Number { value, .. } if (0.0..1.0).contains(&value) => {
                Clock::from_millis((value * 86_400_000.0).round() as i64)
            }
            _ => None,
        };
        clock.ok_or(Fault::NotATime)
    }
}

pub(super) fn has_far_short_year(typed: &Typed) -> bool {
    typed.short_year && typed.day.year > *THIS_YEAR + YEARS_AHEAD
}
