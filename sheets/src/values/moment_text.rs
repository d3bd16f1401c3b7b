//! Dates and times as people type them.

use super::moment::{Clock, Day};
use super::words;
use super::words::narrow;

const AM: [&str; 2] = ["am", "a.m."];
const PM: [&str; 2] = ["pm", "p.m."];

/// A date with an optional time.
pub(super) struct Typed {
    /// If `unordered`, as it reads with the day first.
    pub day: Day,
    /// Whether day and month could be the other way round.
    pub unordered: bool,
    /// Whether the year was written with two digits.
    pub short_year: bool,
    /// The bytes of the text up to the date's end.
    pub date_length: usize,
    pub clock: Clock,
    /// Seconds east of UTC.
    pub offset: Option<i32>,
}

/// The text with full-width characters made ASCII, in `scratch` if it has any.
pub(super) fn narrowed<'a>(text: &'a str, scratch: &'a mut String) -> &'a str {
    if text.is_ascii() {
        return text;
    }
    scratch.clear();
    scratch.extend(text.chars().map(narrow));
    scratch
}

pub(super) fn date_and_time(text: &str) -> Option<Typed> {
    let mut rest = Rest(text.as_bytes());
    let before_christ = rest.0.len() > 3 && rest.0[rest.0.len() - 3..].eq_ignore_ascii_case(b" bc");
    if before_christ {
        rest.0 = &rest.0[..rest.0.len() - 3];
    }
    let weekday = rest.word(words::weekday);
    if weekday.is_some() {
        rest.gap();
    }
    let (mut day, unordered, short_year) = rest.day()?;
    let date_length = text.len() - rest.0.len() - if before_christ { 3 } else { 0 };
    if day.year == 0 || (short_year && before_christ) {
        return None;
    }
    if before_christ {
        day.year = 1 - day.year;
    }
    let mut unordered = unordered;
    if weekday.is_some() && !short_year {
        // A weekday settles the order, or shows that the date is wrong.
        match (day.weekday() == weekday, unordered && day.swapped().weekday() == weekday) {
            (false, false) => return None,
            (false, true) => (day, unordered) = (day.swapped(), false),
            (true, fits_swapped) => unordered = fits_swapped,
        }
    }
    let (mut clock, mut offset) = (Clock::default(), None);
    if !rest.0.is_empty() {
        let _ = rest.eat("t") || rest.eat(",");
        rest.unit(&["at "]);
        (clock, offset) = rest.clock_and_offset()?;
    }
    Some(Typed { day, unordered: unordered && day.day != day.month, short_year, date_length, clock, offset })
}

pub(super) fn time(text: &str) -> Option<(Clock, Option<i32>)> {
    Rest(text.as_bytes()).clock_and_offset()
}

/// The seconds east of UTC of a text such as `Z`, `GMT+1` or `-05:00`.
pub(super) fn offset(text: &str) -> Option<i32> {
    let mut rest = Rest(text.as_bytes());
    rest.offset().filter(|_| rest.0.is_empty())
}

/// What is left to read.
struct Rest<'a>(&'a [u8]);

impl Rest<'_> {
    #[inline]
    fn eat(&mut self, word: &str) -> bool {
        let found = self.0.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word.as_bytes()));
        if found {
            self.0 = &self.0[word.len()..];
        }
        found
    }

    #[inline]
    fn need(&mut self, word: &str) -> Option<()> {
        self.eat(word).then_some(())
    }

    fn spaces(&mut self) {
        while self.eat(" ") {}
    }

    /// The digits that stand here.
    fn run(&self) -> usize {
        self.0.iter().take_while(|byte| byte.is_ascii_digit()).count()
    }

    /// The next so many bytes, at most nine, as a number.
    fn take(&mut self, count: usize) -> Option<u32> {
        let (digits, rest) = self.0.split_at_checked(count)?;
        self.0 = rest;
        digits.iter().try_fold(0, |sum, byte| byte.is_ascii_digit().then(|| sum * 10 + u32::from(byte - b'0')))
    }

    fn number(&mut self, least: usize, most: usize) -> Option<u32> {
        let count = self.run();
        (least..=most).contains(&count).then(|| self.take(count))?
    }

    /// The letters that stand here, if they are a word with a meaning.
    fn word<T>(&mut self, meaning: impl FnOnce(&str) -> Option<T>) -> Option<T> {
        let is_letter = |byte: &&u8| byte.is_ascii_alphabetic() || !byte.is_ascii();
        let (word, rest) = self.0.split_at(self.0.iter().take_while(is_letter).count());
        let meaning = meaning(str::from_utf8(word).ok().filter(|word| !word.is_empty())?)?;
        self.0 = rest;
        Some(meaning)
    }

    fn month_name(&mut self) -> Option<u32> {
        self.word(words::month)
    }

    /// Passes over the ending of `31st` or `1er`.
    fn ordinal(&mut self) {
        self.word(|word| ["st", "nd", "rd", "th", "er"].contains(&word).then_some(()));
    }

    /// What follows the year in `2024年1月31日(水)`.
    fn month_and_day(&mut self, year: u32) -> Option<(u32, u32, u32)> {
        self.unit(&["年", "년"]).then_some(())?;
        let month = self.number(1, 2).filter(|_| self.unit(&["月", "월"]))?;
        let day = self.number(1, 2).filter(|_| self.unit(&["日", "号", "일"]))?;
        if self.unit(&["星期", "周"]) {
            self.unit(&["一", "二", "三", "四", "五", "六", "日", "天"]).then_some(())?;
        } else {
            self.unit(&["(月)", "(火)", "(水)", "(木)", "(金)", "(土)", "(日)"]);
        }
        Some((year, month, day))
    }

    /// What stands between the parts of a date with a month's name.
    fn gap(&mut self) {
        let _ = self.eat("-") || self.eat("/") || self.eat(".") || self.eat(",");
        self.spaces();
    }

    fn separator(&mut self) -> Option<&'static str> {
        ["-", "/", "."].into_iter().find(|mark| self.eat(mark))
    }

    /// A year that ends a date. As in PostgreSQL, one of two digits lies between 1970 and 2069.
    fn last_year(&mut self, is_short: &mut bool) -> Option<u32> {
        // In `Jan 31 14:30` no year follows the day.
        *is_short = self.run() == 2 && self.0.get(2) != Some(&b':');
        if *is_short { self.take(2).map(|year| year + if year < 70 { 2000 } else { 1900 }) } else { self.number(4, 4) }
    }

    /// With whether day and month could be swapped, and whether the year has two digits.
    fn day(&mut self) -> Option<(Day, bool, bool)> {
        let (mut unordered, mut short_year) = (false, false);
        let (year, month, day) = match self.run() {
            8 | 14 => (self.take(4)?, self.take(2)?, self.take(2)?),
            count @ 4..=7 => {
                let year = self.take(count)?;
                match self.separator() {
                    Some(mark) if count == 4 || mark == "-" => {
                        let month = self.number(1, 2).or_else(|| self.month_name())?;
                        self.need(mark)?;
                        (year, month, self.number(1, 2)?)
                    }
                    None if count == 4 => self.month_and_day(year)?,
                    _ => return None,
                }
            }
            count @ (1 | 2) => {
                let day = self.take(count)?;
                self.ordinal();
                let mark = self.separator();
                self.spaces();
                let month = if let Some(month) = self.month_name() {
                    self.gap();
                    month
                } else {
                    unordered = true;
                    let month = self.number(1, 2)?;
                    self.need(mark?)?;
                    self.spaces();
                    month
                };
                (self.last_year(&mut short_year)?, month, day)
            }
            0 if let Some((_, origin)) = words::ERAS.iter().find(|(era, _)| self.eat(era)) => {
                let year = if self.eat("元") { 1 } else { self.number(1, 2).filter(|year| *year > 0)? };
                self.month_and_day(origin + year)?
            }
            0 => {
                let month = self.month_name()?;
                self.gap();
                let day = self.number(1, 2)?;
                self.ordinal();
                self.gap();
                (self.last_year(&mut short_year)?, month, day)
            }
            _ => return None,
        };
        Some((Day { year: year as i32, month, day }, unordered, short_year))
    }

    /// One of these words, with any spaces around it.
    fn unit(&mut self, names: &[&str]) -> bool {
        self.spaces();
        let found = names.iter().any(|name| self.eat(name));
        self.spaces();
        found
    }

    fn clock_and_offset(&mut self) -> Option<(Clock, Option<i32>)> {
        let clock = self.clock()?;
        let offset = if self.0.is_empty() { None } else { Some(self.offset()?) };
        // JavaScript and Go name the zone after its offset.
        let is_name = matches!(self.0, [b' ', b'(', .., b')'])
            || matches!(self.0, [b' ', name @ ..] if name.len() > 2 && name.iter().all(u8::is_ascii_uppercase));
        (self.0.is_empty() || is_name).then_some((clock, offset))
    }

    fn clock(&mut self) -> Option<Clock> {
        self.spaces();
        let mut afternoon = if self.run_starts() {
            None
        } else {
            self.half(&["上午", "午前", "오전"], &["下午", "午後", "오후"])
        };
        // Japan counts each half of the day from 0.
        let first_hour = u32::from(afternoon.is_none());
        let (mut hour, minute, second);
        let mut has_seconds = self.run() == 6;
        if has_seconds {
            (hour, minute, second) = (self.take(2)?, self.take(2)?, self.take(2)?);
        } else {
            hour = self.number(1, 2)?;
            if self.eat(":") {
                minute = self.number(2, 2)?;
                has_seconds = self.eat(":");
                second = if has_seconds { self.number(2, 2)? } else { 0 };
            } else if self.eat("h") {
                (minute, second) = (self.number(2, 2)?, 0);
            } else if afternoon.is_none()
                && let Some(half) = self.half(&AM, &PM)
            {
                (afternoon, minute, second) = (Some(half), 0, 0);
            } else {
                self.unit(&["时", "点", "時"]).then_some(())?;
                minute = self.number(1, 2).filter(|_| self.unit(&["分"]))?;
                second = if self.run() > 0 { self.number(1, 2).filter(|_| self.unit(&["秒"]))? } else { 0 };
            }
        }
        let (mut micros, mut nanos) = (0, 0);
        // `12:34.5` is how a spreadsheet shows minutes and seconds.
        if has_seconds && (self.eat(".") || self.eat(",")) {
            let count = Some(self.run().min(6)).filter(|count| *count > 0)?;
            micros = self.take(count)? * 10_u32.pow(6 - count as u32);
            for place in [100, 10, 1].into_iter().chain(std::iter::repeat(0)).take(self.run()) {
                nanos += self.take(1)? * place;
            }
        }
        self.spaces();
        if afternoon.is_none() && !self.0.is_empty() && !self.eat("uhr") {
            afternoon = self.half(&AM, &PM);
        }
        if let Some(afternoon) = afternoon {
            (first_hour..=12).contains(&hour).then_some(())?;
            hour = hour % 12 + if afternoon { 12 } else { 0 };
        }
        let valid = (hour < 24 && minute < 60 && second < 60) || (hour, minute, second, micros) == (24, 0, 0, 0);
        valid.then_some(Clock { seconds: hour * 3600 + minute * 60 + second, micros, nanos })
    }

    /// Whether the half of the day that is named here is the second.
    fn half(&mut self, first: &[&str], second: &[&str]) -> Option<bool> {
        if self.unit(first) { Some(false) } else { self.unit(second).then_some(true) }
    }

    fn run_starts(&self) -> bool {
        self.0.first().is_some_and(u8::is_ascii_digit)
    }

    /// `UTC+8` lies east of Greenwich, as people mean it. To PostgreSQL it would lie west.
    fn offset(&mut self) -> Option<i32> {
        if self.eat("z") || ((self.eat("utc") || self.eat("gmt")) && !matches!(self.0, [b'+' | b'-', ..])) {
            return Some(0);
        }
        let sign = if self.eat("-") { -1 } else { self.need("+").map(|()| 1)? };
        let (hours, minutes) = match self.run() {
            4 => (self.take(2)?, self.take(2)?),
            _ => (self.number(1, 2)?, if self.eat(":") { self.number(2, 2)? } else { 0 }),
        };
        let seconds = if self.eat(":") { self.number(2, 2)? } else { 0 };
        (hours < 16 && minutes < 60 && seconds < 60).then(|| sign * (hours * 3600 + minutes * 60 + seconds) as i32)
    }
}

pub(crate) fn days_since_1970(text: &str) -> Option<i64> {
    let typed = date_and_time(text).filter(|typed| !typed.unordered && typed.clock == Clock::default())?;
    typed.day.since_1970()
}

pub(crate) fn micros_of_day(text: &str) -> Option<i64> {
    time(text).map(|(clock, _)| micros(clock))
}

/// A time with an offset is counted in UTC.
pub(crate) fn micros_since_1970(text: &str) -> Option<i64> {
    let typed = date_and_time(text).filter(|typed| !typed.unordered)?;
    let seconds = typed.day.since_1970()? * 86_400 - i64::from(typed.offset.unwrap_or(0));
    seconds.checked_mul(1_000_000)?.checked_add(micros(typed.clock))
}

fn micros(clock: Clock) -> i64 {
    i64::from(clock.seconds) * 1_000_000 + i64::from(clock.micros)
}
