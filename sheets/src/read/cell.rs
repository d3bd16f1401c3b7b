//! What a file holds at one place, before any column gives it a meaning.

use std::fmt;

use chrono::{NaiveDate, NaiveDateTime, NaiveTime, TimeDelta};

const DAY_MILLIS: i64 = 86_400_000;
/// The texts of a spreadsheet's error cells.
pub(crate) const ERRORS: [&str; 7] = ["#N/A", "#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"];

/// One cell. Its text is borrowed from its [`Row`](super::Row).
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell<'a> {
    /// Nothing, only white space, JSON's `null`, or the `null` option's text.
    Empty,
    /// Text, already trimmed. It may hold a NUL. Only under `no_trim` can it be empty or have space at its ends.
    Text(&'a str),
    /// A spreadsheet's number.
    Number {
        /// Always finite.
        value: f64,
        /// Whether a formula computed it.
        computed: bool,
    },
    /// A JSON number as it was written. Unlike a spreadsheet's, all its digits are good.
    Decimal(&'a str),
    /// A boolean cell.
    Bool(bool),
    /// A date cell of either epoch, rounded to the millisecond. A plain date is at midnight.
    DateTime(NaiveDateTime),
    /// A date cell with no day in it. Serial 0 is midnight here, and so is no date.
    Time(NaiveTime),
    /// A cell formatted as elapsed time, such as `[h]:mm`.
    Duration(TimeDelta),
    /// A date cell whose serial is no day: negative, 29 February 1900, or after the year 9999.
    BadDate(f64),
    /// An error cell, such as `#N/A`.
    Error(&'a str),
    /// A formula whose value was never saved.
    Unsaved,
    /// A JSON array or object, as JSON text.
    Json(&'a str),
}

impl Cell<'_> {
    /// Whether it is [`Cell::Empty`].
    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Empty)
    }

    /// The date cell with this serial.
    pub fn from_serial(serial: f64, epoch_1904: bool) -> Cell<'static> {
        if !(0.0..3e6).contains(&serial) {
            return Cell::BadDate(serial);
        }
        let millis = (serial * DAY_MILLIS as f64).round() as i64;
        let time = NaiveTime::MIN + TimeDelta::milliseconds(millis % DAY_MILLIS);
        // Spreadsheets count a 29 February 1900, so the days before it have another origin.
        let (year, month, day) = match millis / DAY_MILLIS {
            0 => return Cell::Time(time),
            _ if epoch_1904 => (1904, 1, 1),
            1..60 => (1899, 12, 31),
            60 => return Cell::BadDate(serial),
            _ => (1899, 12, 30),
        };
        NaiveDate::from_ymd_opt(year, month, day)
            .and_then(|origin| origin.checked_add_signed(TimeDelta::days(millis / DAY_MILLIS)))
            .filter(|date| chrono::Datelike::year(date) <= 9999)
            .map_or(Cell::BadDate(serial), |date| Cell::DateTime(date.and_time(time)))
    }

    /// The elapsed-time cell of so many days.
    pub fn from_days(days: f64) -> Cell<'static> {
        if days.abs() < 3e6 {
            Cell::Duration(TimeDelta::milliseconds((days * DAY_MILLIS as f64).round() as i64))
        } else {
            Cell::BadDate(days)
        }
    }
}

/// The cell as a person would type it, for headers and messages.
impl fmt::Display for Cell<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Empty | Self::Unsaved => Ok(()),
            Self::Text(text) | Self::Decimal(text) | Self::Error(text) | Self::Json(text) => f.write_str(text),
            Self::Number { value, .. } | Self::BadDate(value) => {
                write!(f, "{}", format!("{value:.14e}").parse().unwrap_or(value))
            }
            Self::Bool(value) => write!(f, "{value}"),
            Self::DateTime(moment) if moment.time() == NaiveTime::MIN => write!(f, "{}", moment.date()),
            Self::DateTime(moment) => write!(f, "{moment}"),
            Self::Time(time) => write!(f, "{time}"),
            Self::Duration(span) => {
                let sign = if span < TimeDelta::zero() { "-" } else { "" };
                let (seconds, millis) = (span.num_seconds().abs(), span.num_milliseconds().abs() % 1000);
                write!(f, "{sign}{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)?;
                if millis > 0 { write!(f, ".{millis:03}") } else { Ok(()) }
            }
        }
    }
}
