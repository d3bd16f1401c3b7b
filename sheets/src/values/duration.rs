//! Lengths of time that PostgreSQL would read otherwise than they are meant.

/// The unit of a bare number, or of the first part of `18:25`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Unit {
    Milliseconds,
    Seconds,
    Minutes,
    Hours,
    Days,
}

impl Unit {
    pub fn named(word: &str) -> Option<Self> {
        Some(match word.trim_end_matches('.').to_lowercase().as_str() {
            "ms" | "millis" | "milliseconds" => Self::Milliseconds,
            "s" | "sec" | "secs" | "seconds" | "sek" | "秒" => Self::Seconds,
            "m" | "min" | "mins" | "minutes" | "minuten" | "mm:ss" | "m:ss" | "min:sec" | "分钟" => Self::Minutes,
            "h" | "hr" | "hrs" | "hour" | "hours" | "std" | "stunden" | "hh:mm" | "h:mm" | "小时" => Self::Hours,
            "days" | "tage" | "天" => Self::Days,
            _ => return None,
        })
    }

    pub fn after(self, number: &str) -> String {
        format!("{number} {self:?}").to_lowercase()
    }
}

pub(super) enum Respelt {
    AsTyped,
    As(String),
    /// A clock with a unit that does not fit it. PostgreSQL would pass over the unit.
    Unclear,
}

/// `header` is the unit that the column's header names.
pub(super) fn respell(text: &str, header: Option<Unit>) -> Respelt {
    let (sign, unsigned) = text.strip_prefix('-').map_or(("", text), |rest| ("-", rest));
    let (clock, word) = unsigned
        .split_at(unsigned.find(|c: char| !c.is_ascii_digit() && c != ':' && c != '.').unwrap_or(unsigned.len()));
    let word = word.trim();
    if clock.is_empty() || (!word.is_empty() && (word == "ago" || !word.starts_with(char::is_alphabetic))) {
        return Respelt::AsTyped;
    }
    let unit = if word.is_empty() { header } else { Unit::named(word) };
    let parts: Vec<&str> = clock.split(':').collect();
    let is_whole = |part: &str| !part.is_empty() && !part.contains('.');
    let is_number = |part: &str| part.split_once('.').map_or(is_whole(part), |(a, b)| is_whole(a) && is_whole(b));
    let is_sound =
        matches!(parts[..], [hours, minutes, seconds] if is_number(hours) && is_whole(minutes) && is_number(seconds));
    let begins_with_hours = word.is_empty() || unit == Some(Unit::Hours);
    match (&parts[..], unit) {
        ([_], Some(unit)) if word.is_empty() => Respelt::As(unit.after(text)),
        ([_], _) => Respelt::AsTyped,
        // .NET puts a point between the days and the hours.
        ([hours, _, _], _) if is_sound && begins_with_hours && hours.contains('.') => {
            Respelt::As(format!("{sign}{}", clock.replacen('.', &format!(" days {sign}"), 1)))
        }
        _ if is_sound && begins_with_hours => Respelt::As(format!("{sign}{clock}")),
        ([minutes, seconds], Some(Unit::Minutes))
            if is_whole(minutes) && is_number(seconds) && seconds.parse().is_ok_and(|seconds: f64| seconds < 60.0) =>
        {
            Respelt::As(format!("{sign}{minutes} minutes {sign}{seconds} seconds"))
        }
        ([_, _], None) | ([_, _, _], _) if word.is_empty() => Respelt::AsTyped,
        // With a fraction, PostgreSQL takes the two parts for minutes and seconds.
        ([hours, minutes], Some(Unit::Hours)) if is_whole(hours) && is_whole(minutes) => {
            Respelt::As(format!("{sign}{clock}"))
        }
        _ => Respelt::Unclear,
    }
}
