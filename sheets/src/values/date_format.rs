//! A pattern that says how a file writes its dates.

use chrono::format::{Item, Parsed, StrftimeItems, parse_and_remainder};
use chrono::{Datelike, NaiveDate};

use super::moment::Clock;
use super::moment_text::{self, Typed};

/// The words of spreadsheets, SQL and Java. One that starts another comes after it.
const WORDS: [(&str, &str); 22] = [
    ("yyyy", "%Y"),
    ("yy", "%y"),
    ("month", "%B"),
    ("mon", "%b"),
    ("mmmm", "%B"),
    ("mmm", "%b"),
    ("mm", "%m"),
    ("mi", "%M"),
    ("m", "%m"),
    ("dddd", "%A"),
    ("ddd", "%a"),
    ("dd", "%d"),
    ("d", "%d"),
    ("hh24", "%H"),
    ("hh12", "%I"),
    ("hh", "%H"),
    ("h", "%H"),
    ("ss", "%S%.f"),
    ("am/pm", "%p"),
    ("am", "%p"),
    ("pm", "%p"),
    ("t", "T"),
];

#[derive(Clone, Debug)]
pub(crate) struct DateFormat {
    items: Vec<Item<'static>>,
    /// A day in this format.
    pub example: String,
}

impl DateFormat {
    /// `None` unless the pattern tells a year and a month.
    pub fn new(pattern: &str) -> Option<Self> {
        let strftime = if pattern.contains('%') { pattern.to_owned() } else { translate(pattern)? };
        let items = StrftimeItems::new(&strftime).parse_to_owned().ok()?;
        let (moment, mut example) =
            (NaiveDate::from_ymd_opt(2024, 1, 31)?.and_hms_opt(14, 30, 0)?.and_utc(), String::new());
        moment.format_with_items(items.iter()).write_to(&mut example).ok()?;
        let format = Self { items, example };
        format
            .read(&format.example)
            .is_some_and(|typed| (typed.day.year, typed.day.month) == (2024, 1))
            .then_some(format)
    }

    /// A pattern with no day means the first, and one with no time lets a time follow.
    pub(super) fn read(&self, text: &str) -> Option<Typed> {
        let mut parsed = Parsed::new();
        let rest = parse_and_remainder(&mut parsed, text, self.items.iter()).ok()?;
        let has_time = parsed.hour_mod_12().is_some() || parsed.timestamp().is_some();
        if parsed.timestamp().is_none() {
            if parsed.day().is_none() && parsed.ordinal().is_none() {
                parsed.set_day(1).ok()?;
            }
            if !has_time {
                parsed.set_hour(0).ok()?;
            }
            if parsed.minute().is_none() {
                parsed.set_minute(0).ok()?;
            }
        }
        let moment = parsed.to_naive_datetime_with_offset(0).ok().filter(|moment| moment.year() >= 1000)?;
        let (clock, offset) = match rest {
            "" => (Clock::from(moment.time()), parsed.offset().or(parsed.timestamp().map(|_| 0))),
            _ if has_time => return None,
            _ => moment_text::time(rest.strip_prefix([' ', 'T', ','])?)?,
        };
        let short_year = parsed.year().is_none() && parsed.year_mod_100().is_some();
        Some(Typed { day: moment.date().into(), unordered: false, short_year, date_length: text.len(), clock, offset })
    }
}

fn translate(pattern: &str) -> Option<String> {
    let (pattern, mut strftime) = (pattern.to_ascii_lowercase(), String::new());
    let (mut rest, mut after_hour) = (pattern.as_str(), false);
    while let Some(first) = rest.chars().next() {
        match WORDS.iter().find(|(word, _)| rest.starts_with(word)) {
            Some((word, code)) => {
                strftime.push_str(if after_hour && *code == "%m" { "%M" } else { code });
                (rest, after_hour) = (&rest[word.len()..], word.starts_with('h'));
            }
            None if first.is_ascii_alphanumeric() => return None,
            None => {
                strftime.push(first);
                rest = &rest[first.len_utf8()..];
            }
        }
    }
    Some(if strftime.contains("%p") { strftime.replace("%H", "%I") } else { strftime })
}
