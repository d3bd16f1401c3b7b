//! A pattern that says how a file writes its dates.

use chrono::format::{Fixed, Item, Numeric, Parsed, StrftimeItems, parse_and_remainder};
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
    /// For a count from 1970 such as `%s%3f`: how many of its last digits are decimals of a second.
    decimals: usize,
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
        let decimals = strftime.strip_prefix("%s%").and_then(|rest| rest.strip_suffix('f')?.parse().ok()).unwrap_or(0);
        let items = if decimals > 0 { StrftimeItems::new("%s%.f").parse_to_owned().ok()? } else { items };
        let format = Self { items, decimals, example };
        format
            .read(&format.example)
            .is_some_and(|typed| (typed.day.year, typed.day.month) == (2024, 1))
            .then_some(format)
    }

    /// A pattern with no day means the first, and one with no time lets a time follow.
    pub(super) fn read(&self, text: &str) -> Option<Typed> {
        let mut parsed = Parsed::new();
        let pointed = text.split_at_checked(text.len().checked_sub(self.decimals)?).filter(|_| self.decimals > 0);
        let pointed = pointed.map(|(seconds, fraction)| format!("{seconds}.{fraction}"));
        let rest = self
            .items
            .iter()
            .try_fold(pointed.as_deref().unwrap_or(text), |rest, item| take(item, rest, &mut parsed))?;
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
        // Milliseconds that are taken for seconds lie beyond these years, and a leap second has no time of its own.
        let is_possible =
            |moment: &chrono::NaiveDateTime| (1000..=9999).contains(&moment.year()) && parsed.second() != Some(60);
        let moment = parsed.to_naive_datetime_with_offset(parsed.offset().unwrap_or(0)).ok().filter(is_possible)?;
        let (clock, offset) = match rest {
            "" => (Clock::from(moment.time()), parsed.offset().or(parsed.timestamp().map(|_| 0))),
            _ if has_time => return None,
            _ => moment_text::time(rest.strip_prefix([' ', 'T', ','])?)?,
        };
        let short_year = parsed.year().is_none() && parsed.year_mod_100().is_some();
        Some(Typed { day: moment.date().into(), unordered: false, short_year, date_length: text.len(), clock, offset })
    }
}

/// Reads one part of a pattern, and gives the text after it. chrono would throw a zone's name away, and read the
/// digits of `%f` as a count of nanoseconds.
fn take<'t>(item: &Item<'_>, text: &'t str, parsed: &mut Parsed) -> Option<&'t str> {
    let split = |is_part: fn(char) -> bool| text.split_at(text.find(|c| !is_part(c)).unwrap_or(text.len()));
    match item {
        Item::Fixed(Fixed::TimezoneName) => {
            let (name, rest) = split(|c| c.is_ascii_alphanumeric() || "+-:".contains(c));
            // `EST` and its like mean different things in different places, so they need an offset beside them.
            let offset = moment_text::offset(name).or(parsed.offset().filter(|_| !name.is_empty()))?;
            parsed.set_offset(offset.into()).ok().map(|()| rest)
        }
        Item::Numeric(Numeric::Nanosecond, _) => {
            let (digits, rest) = split(|c| c.is_ascii_digit());
            parsed
                .set_nanosecond(format!("{digits:0<9}").parse().ok().filter(|_| (1..=9).contains(&digits.len()))?)
                .ok()
                .map(|()| rest)
        }
        _ => parse_and_remainder(parsed, text, [item].into_iter()).ok(),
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
