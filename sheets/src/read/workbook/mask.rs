//! The number formats that carry meaning: `00000` makes a postcode of 2134, and `0%` makes 15% of 0.15.

use std::borrow::Cow;
use std::fmt::Write;

use chrono::Datelike;

use crate::read::Cell;

const LONGEST_FORMAT: usize = 255;
/// The code that stands for `[h]`, `[m]` and `[s]`.
const ELAPSED: char = '[';
/// From here on a number cell has lost digits.
const EXACT_BELOW: f64 = 1e15;

/// What a workbook says of a cell besides its value.
#[derive(Clone, Default)]
pub(super) struct Extras<'a> {
    /// What the sheet shows, where that means more than the value.
    pub shown: Option<String>,
    pub unit: Option<Cow<'a, str>>,
    pub is_yearless: bool,
    pub is_link: bool,
    pub is_total: bool,
}

pub(super) struct Mask {
    /// Each for the values up to its bound.
    sections: Vec<(f64, Vec<Token>)>,
    unit: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Token {
    Literal(char),
    Code(char),
}

use Token::{Code, Literal};

/// What a format makes of a number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Measure {
    Number,
    Date,
    Duration,
}

impl Measure {
    pub fn built_in(id: u32) -> Self {
        match id {
            46 | 79 => Self::Duration,
            14..=22 | 27..=36 | 45 | 47 | 50..=58 | 71..=81 => Self::Date,
            _ => Self::Number,
        }
    }

    pub fn of_format(format: &str) -> Self {
        let (_, tokens) = sections(format).swap_remove(0);
        let codes: String =
            tokens.iter().filter_map(|it| if let Code(code) = it { Some(code) } else { None }).collect();
        let codes = codes.replace("general", "");
        // These stand for eras and weekdays, and beside digits for an exponent or a unit.
        let is_era = codes.contains(['a', 'b', 'e', 'g']) && !codes.contains(['0', '#', '?', '@']);
        match codes.contains(ELAPSED) {
            true => Self::Duration,
            false if is_era || codes.contains(['y', 'm', 'd', 'h', 's']) => Self::Date,
            false => Self::Number,
        }
    }
}

impl Mask {
    /// The format with this id, which a workbook may have spelt out. `None` if it is only for looks.
    pub fn new(id: u32, format: Option<&str>) -> Option<Self> {
        let built_in = [(2, "0.00"), (9, "0%"), (10, "0.00%"), (16, "d-mmm"), (17, "mmm-yy")]
            .into_iter()
            .find(|(known, _)| *known == id);
        let mut sections =
            sections(format.or(built_in.map(|(_, format)| format)).filter(|format| format.len() <= LONGEST_FORMAT)?);
        if sections.iter().any(|(bound, _)| bound.is_nan()) {
            return None;
        }
        // What follows is for negative numbers, zero and text.
        sections.truncate(sections.iter().position(|(bound, _)| *bound == f64::INFINITY)? + 1);
        let tests = [is_percent, is_month, is_yearless, is_digit_mask, has_fixed_decimals];
        let carries_meaning = sections.iter().any(|(_, tokens)| tests.iter().any(|test| test(tokens)));
        let unit = if let [(_, tokens)] = &sections[..] { unit(tokens) } else { None };
        (carries_meaning || unit.is_some()).then_some(Self { sections, unit })
    }

    pub fn extras(&self, cell: Cell<'_>) -> Extras<'_> {
        Extras {
            shown: self.show(cell),
            unit: self.unit.as_deref().filter(|_| matches!(cell, Cell::Number { .. })).map(Into::into),
            is_yearless: matches!(cell, Cell::DateTime(_))
                && self.sections.iter().all(|(_, tokens)| is_yearless(tokens)),
            ..Extras::default()
        }
    }

    fn show(&self, cell: Cell<'_>) -> Option<String> {
        match cell {
            Cell::Number { value, .. } if value.abs() < EXACT_BELOW => {
                let (_, tokens) = self.sections.iter().find(|(bound, _)| value <= *bound)?;
                match is_percent(tokens) {
                    true => Some(digits(tokens, value * 100.0)),
                    false if has_fixed_decimals(tokens) => with_zeros(value, decimals(tokens)),
                    // A mask would round a fraction away.
                    false => {
                        (is_digit_mask(tokens) && value >= 0.0 && fits(tokens, value)).then(|| digits(tokens, value))
                    }
                }
            }
            Cell::DateTime(moment) => {
                let (_, tokens) = self.sections.first().filter(|(_, tokens)| is_month(tokens))?;
                let mut shown = String::new();
                for run in tokens.chunk_by(|one, other| one == other && matches!(one, Code(_))) {
                    let _ = match (run[0], run.len()) {
                        (Code('y'), ..3) => write!(shown, "{:02}", moment.year() % 100),
                        (Code('y'), _) => write!(shown, "{}", moment.year()),
                        (Code('m'), width @ ..3) => write!(shown, "{:0width$}", moment.month()),
                        (Code('m'), width) => write!(shown, "{}", moment.format(if width == 3 { "%b" } else { "%B" })),
                        (Code(mark) | Literal(mark), count) => write!(shown, "{}", mark.to_string().repeat(count)),
                    };
                }
                Some(shown)
            }
            _ => None,
        }
    }
}

/// At least one. A condition that is no upper bound gives NaN.
fn sections(format: &str) -> Vec<(f64, Vec<Token>)> {
    let (mut sections, mut chars) = (vec![(f64::INFINITY, Vec::new())], format.chars());
    while let (Some(next), Some((bound, tokens))) = (chars.next(), sections.last_mut()) {
        match next {
            ';' => sections.push((f64::INFINITY, Vec::new())),
            '"' => tokens.extend(chars.by_ref().take_while(|c| *c != '"').map(Literal)),
            '\\' => tokens.extend(chars.next().map(Literal)),
            // Padding and filling.
            '_' | '*' => _ = chars.next(),
            '[' => {
                let inside: String = chars.by_ref().take_while(|c| *c != ']').collect();
                if let Some(most) = inside.strip_prefix("<=") {
                    *bound = most.parse().unwrap_or(f64::NAN);
                } else if let Some(above) = inside.strip_prefix('<') {
                    *bound = above.parse().map_or(f64::NAN, f64::next_down);
                } else if inside.starts_with(['>', '=']) {
                    *bound = f64::NAN;
                } else if ["h", "hh", "m", "mm", "s", "ss"].contains(&inside.to_lowercase().as_str()) {
                    tokens.push(Code(ELAPSED));
                } else if let Some(currency) = inside.strip_prefix('$') {
                    tokens.extend(currency.chars().take_while(|c| *c != '-').map(Literal));
                }
            }
            _ if next.is_ascii_alphabetic() || "0#?.,%/@".contains(next) => {
                tokens.push(Code(next.to_ascii_lowercase()))
            }
            _ => tokens.push(Literal(next)),
        }
    }
    sections
}

fn has_only(tokens: &[Token], codes: &str) -> bool {
    tokens.iter().all(|token| !matches!(token, Code(code) if !codes.contains(*code)))
}

fn is_digit(token: &Token) -> bool {
    matches!(token, Code('0' | '#'))
}

fn is_percent(tokens: &[Token]) -> bool {
    tokens.contains(&Code('%')) && has_only(tokens, "0#.,%")
}

fn is_month(tokens: &[Token]) -> bool {
    tokens.contains(&Code('y')) && has_only(tokens, "ym./,")
}

fn is_yearless(tokens: &[Token]) -> bool {
    tokens.contains(&Code('d')) && tokens.contains(&Code('m')) && has_only(tokens, "dm./,")
}

/// Whether it is as plain as `0.00`, under which clause 4.1 and clause 4.10 differ.
fn has_fixed_decimals(tokens: &[Token]) -> bool {
    matches!(tokens, [Code('0'), Code('.'), zeros @ ..] if !zeros.is_empty() && zeros.iter().all(|token| *token == Code('0')))
}

/// The number with so many decimals, if the last of them is a zero and none is lost.
fn with_zeros(value: f64, decimals: usize) -> Option<String> {
    let fewer = 10_f64.powi(decimals as i32 - 1);
    ((value * fewer).round() / fewer == value).then(|| format!("{value:.decimals$}"))
}

/// The words and currency signs around a number. After a comma that scales it, they only say how it is shown.
fn unit(tokens: &[Token]) -> Option<String> {
    let after_digits = tokens.iter().rposition(is_digit).map_or(&[][..], |last| &tokens[last + 1..]);
    let is_number = has_only(tokens, "0#?.,") || has_only(tokens, "genral");
    let literals = tokens.iter().filter_map(|token| if let Literal(mark) = token { Some(*mark) } else { None });
    unit_in(literals).filter(|_| is_number && after_digits.first() != Some(&Code(',')))
}

fn unit_in(marks: impl Iterator<Item = char>) -> Option<String> {
    let is_part = |mark: &char| {
        !mark.is_whitespace() && (mark.is_alphabetic() || *mark == '$' || !mark.is_ascii()) && !"−’▲△▼".contains(*mark)
    };
    Some(marks.filter(is_part).take(32).collect::<String>()).filter(|unit| !unit.is_empty())
}

/// Whether it pads with zeros, or has marks between its digits that do not just group thousands.
fn is_digit_mask(tokens: &[Token]) -> bool {
    let (whole, _) = split(tokens);
    let (Some(first), Some(last)) = (whole.iter().position(is_digit), whole.iter().rposition(is_digit)) else {
        return false;
    };
    let is_padded = whole.iter().filter(|token| **token == Code('0')).count() > 1;
    let has_marks =
        whole[first..last].iter().any(|token| matches!(token, Literal(mark) if !" \u{a0}'.,".contains(*mark)));
    has_only(tokens, "0#.") && (is_padded || has_marks)
}

/// Before the decimal point, and from it on.
fn split(tokens: &[Token]) -> (&[Token], &[Token]) {
    tokens.split_at(tokens.iter().position(|token| *token == Code('.')).unwrap_or(tokens.len()))
}

fn decimals(tokens: &[Token]) -> usize {
    split(tokens).1.iter().filter(|token| is_digit(token)).count().min(15)
}

fn fits(tokens: &[Token], value: f64) -> bool {
    format!("{value:.*}", decimals(tokens)).parse() == Ok(value)
}

/// Puts a number's digits into the places of a format.
fn digits(tokens: &[Token], value: f64) -> String {
    let (decimals, (whole_tokens, fraction_tokens)) = (decimals(tokens), split(tokens));
    // A spreadsheet rounds its 15 digits, and a half away from zero.
    let scaled = value.abs() * 10_f64.powi(decimals as i32);
    let scaled = format!("{:.0}", format!("{scaled:.14e}").parse().unwrap_or(scaled).round());
    let scaled = format!("{scaled:0>decimals$}");
    let (whole, fraction) = scaled.split_at(scaled.len() - decimals);
    let (mut whole, first) = (whole.trim_start_matches('0').chars().rev(), whole_tokens.iter().position(is_digit));
    let mut reversed = Vec::new();
    for (place, token) in whole_tokens.iter().enumerate().rev() {
        match *token {
            Code(',') => {}
            Code(code @ ('0' | '#')) => reversed.extend(whole.next().or((code == '0').then_some('0'))),
            Code(mark) | Literal(mark) => reversed.push(mark),
        }
        if Some(place) == first {
            reversed.extend(whole.by_ref());
        }
    }
    let mut shown: String = (value < 0.0).then_some('-').into_iter().chain(reversed.into_iter().rev()).collect();
    let mut rest = fraction;
    for token in fraction_tokens {
        match *token {
            Code(code @ ('0' | '#')) => {
                let is_shown = code == '0' || rest.bytes().any(|digit| digit != b'0');
                shown.push_str(rest.split_at_checked(1).filter(|_| is_shown).map_or("", |(digit, _)| digit));
                rest = rest.get(1..).unwrap_or_default();
            }
            Code(mark) | Literal(mark) => shown.push(mark),
        }
    }
    shown.trim().to_owned()
}

/// For OpenDocument, which saves each cell's shown text in place of a format.
pub(super) fn extras_of_shown(cell: Cell<'_>, shown: &str) -> Extras<'static> {
    let mut extras = Extras { shown: says_more(cell, shown).then(|| shown.to_owned()), ..Extras::default() };
    match cell {
        Cell::Number { value, .. } => {
            let digits = shown.trim_matches(|c: char| !c.is_ascii_digit());
            let plain = shown.replace(',', ".");
            if plain.contains('.') && plain.ends_with('0') && plain.parse() == Ok(value) {
                extras.shown.get_or_insert(plain);
            }
            // The other sections of a format have words of their own, and a scaled number has fewer digits.
            let whole = format!("{:.0}", value.trunc());
            let is_first_section =
                value > 0.0 && digits.replace(|c: char| !c.is_ascii_digit(), "").len() >= whole.len();
            let around = shown.split_once(digits).filter(|_| is_first_section);
            extras.unit =
                around.and_then(|(before, after)| unit_in(before.chars().chain(after.chars()))).map(Into::into);
        }
        Cell::DateTime(_) => {
            let parts = shown.split(|c: char| !c.is_alphanumeric()).filter(|part| !part.is_empty());
            extras.is_yearless = extras.shown.is_none() && parts.count() == 2 && !shown.contains(':');
        }
        _ => {}
    }
    extras
}

/// Whether the shown text means more than the value.
fn says_more(cell: Cell<'_>, shown: &str) -> bool {
    match cell {
        Cell::Number { .. } if shown.ends_with('%') => true,
        Cell::Number { value, .. } if value.fract() == 0.0 && (0.0..EXACT_BELOW).contains(&value) => {
            let digits: String = shown.chars().filter(char::is_ascii_digit).collect();
            let between = shown.trim_matches(|c: char| !c.is_ascii_digit());
            let is_padded = between.starts_with('0') && between.as_bytes().get(1).is_some_and(u8::is_ascii_digit);
            digits.parse() == Ok(value) && (is_padded || between.contains(['-', ')', '/']))
        }
        Cell::DateTime(moment) => {
            let is_part = |c: char| c.is_ascii_digit() || (c.is_alphabetic() && !"年月".contains(c));
            let parts: Vec<&str> = shown.split(|c| !is_part(c)).filter(|part| !part.is_empty()).collect();
            let is_year = |part: &&str| {
                part.parse().is_ok_and(|number: i32| {
                    let is_other = [moment.day(), moment.month()].contains(&number.unsigned_abs());
                    number == moment.year() || (number == moment.year() % 100 && !is_other)
                })
            };
            parts.len() <= 2 && !shown.contains(':') && parts.iter().any(is_year)
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_format_that_carries_meaning_shows_its_value_and_any_other_does_not() {
        let phone = r"[<=9999999]###\-####;\(###\)\ ###\-####";
        for (format, value, shown) in [
            ("00000", 501.0, Some("00501")),
            ("000", 12345.0, Some("12345")),
            (r"00000\-0000", 21340001.0, Some("02134-0001")),
            (r#""INV-"0000"#, 7.0, Some("INV-0007")),
            (phone, 5550100.0, Some("555-0100")),
            (phone, 2125550100.0, Some("(212) 555-0100")),
            ("000.00", 7.5, Some("007.50")),
            ("0.0%", 0.075, Some("7.5%")),
            ("0%", 0.145, Some("15%")),
            ("0.00%;[Red]-0.00%", -0.0005, Some("-0.05%")),
            ("0.00", 4.1, Some("4.10")),
            ("0.00", 4.15, None),
            ("0.0", 4.15, None),
            ("00000", 1.5, None),
            ("00000", 1e15, None),
            ("#,##0.00", 1234.5, None),
            (r"#\ ##0", 1234.0, None),
            (r#"0" kg""#, 3.0, None),
            ("General", 3.0, None),
        ] {
            let cell = Cell::Number { value, computed: false };
            assert_eq!(Mask::new(164, Some(format)).and_then(|mask| mask.show(cell)).as_deref(), shown, "{format}");
        }
        let march = Cell::from_serial(45352.0, false);
        let show = |id, format| Mask::new(id, format).and_then(|mask| mask.show(march));
        assert_eq!(show(17, None).as_deref(), Some("Mar-24"));
        assert_eq!(show(164, Some(r#"[$-804]yyyy"年"m"月";@"#)).as_deref(), Some("2024年3月"));
        assert_eq!(show(164, Some("yyyy-mm-dd")), None);
    }
}
