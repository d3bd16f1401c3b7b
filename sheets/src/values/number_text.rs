//! Numbers as people type them.

use super::DecimalMark;
use super::words::{is_currency, narrow};

/// Japanese books write a minus so.
pub(super) const TRIANGLES: [char; 2] = ['▲', '△'];
/// What stands for no cents, as in `199,-`.
const NO_CENTS: [&str; 4] = [",-", ".-", ":-", ",="];

/// A number's text without its sign, currency and exponent.
pub(super) struct Typed<'a> {
    pub negative: bool,
    pub currency: Option<&'a str>,
    /// Digits and marks.
    pub body: &'a [u8],
    pub exponent: i64,
    pub percent: bool,
}

/// The decimal marks under which a text is a number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Marks {
    /// It means the same under both.
    Any,
    Only(DecimalMark),
    /// It has one point or comma before three digits, and so two meanings.
    Lone(DecimalMark),
}

/// Splits a number's text, with `scratch` for the ASCII spelling of one that needs it.
pub(super) fn split<'a>(text: &'a str, scratch: &'a mut String) -> Option<Typed<'a>> {
    let mut text = text;
    let lacks_cents = |text: &str| {
        NO_CENTS
            .iter()
            .find_map(|dash| text.rfind(dash))
            .filter(|at| text[..*at].ends_with(|c: char| c.is_ascii_digit()))
    };
    if !text.is_ascii() || (text.contains(['-', '=']) && lacks_cents(text).is_some()) {
        scratch.clear();
        scratch.extend(text.chars().map(|c| match c {
            '\u{2019}' => '\'',
            '\u{2014}' | '▲' | '△' => '-',
            '\u{ffe5}' | '元' | '円' => '¥',
            '\u{ffe1}' => '£',
            _ => narrow(c),
        }));
        if let Some(at) = lacks_cents(scratch) {
            let end = scratch.len() - scratch[at + 1..].trim_start_matches(['-', '=']).len();
            // Whatever the mark is, it is none of those that group the digits before it.
            let (start, rest) = (scratch[..at].to_owned(), scratch.split_off(end));
            let cents = match (
                &scratch[at..=at],
                start.rfind([',', '.']).filter(|at| start[..*at].ends_with(|c: char| c.is_ascii_digit())),
            ) {
                (_, None) => "",
                (".", _) => ".00",
                _ => ",00",
            };
            *scratch = [&start, cents, &rest].concat();
        }
        text = scratch;
    }
    let is_bare = [text.bytes().next(), text.bytes().next_back()].iter().flatten().all(u8::is_ascii_digit);
    let has_dash = !is_bare && text.contains('-');
    let mut percent = !is_bare && take_percent(&mut text);
    let (negative, currency) = if is_bare { (false, None) } else { undress(&mut text) };
    percent = percent || (!is_bare && take_percent(&mut text));
    match currency {
        Some(_) if percent => return None,
        // The accounting format's zero.
        Some(_) if text.is_empty() && has_dash => text = "0",
        _ => {}
    }
    let (body, exponent) = match text.bytes().position(|byte| byte | 0x20 == b'e') {
        Some(at) => (&text[..at], i64::from(text[at + 1..].parse::<i32>().ok()?)),
        None => (text, 0),
    };
    Some(Typed { negative, currency, body: body.as_bytes(), exponent, percent })
}

/// Whether the text is a number with a currency.
pub(crate) fn is_amount(text: &str) -> bool {
    split(text, &mut String::new()).is_some_and(|typed| typed.currency.is_some() && typed.marks().is_some())
}

fn take_percent(text: &mut &str) -> bool {
    text.strip_suffix('%').map(|rest| *text = rest.trim_end_matches(' ')).is_some()
}

/// Takes off one sign and one currency, in either order.
fn undress<'a>(text: &mut &'a str) -> (bool, Option<&'a str>) {
    let sign = take_sign(text);
    let currency = take_currency(text);
    (sign.or_else(|| take_sign(text)) == Some(true), currency)
}

/// Whether the sign is a minus. Accountants write that `(12)` or `12-`.
fn take_sign(text: &mut &str) -> Option<bool> {
    let bracketed = || text.strip_prefix('(')?.strip_suffix(')');
    let minus = text.strip_prefix('-').or_else(|| text.strip_suffix('-')).or_else(bracketed);
    *text = minus.or_else(|| text.strip_prefix('+'))?;
    Some(minus.is_some())
}

fn take_currency<'a>(text: &mut &'a str) -> Option<&'a str> {
    let is_number = |c: char| c.is_ascii_digit() || "+-(),".contains(c);
    let (start, end) = (text.find(is_number).unwrap_or(text.len()), text.rfind(is_number).map_or(0, |at| at + 1));
    // In `$.50` the point is the number's, and in `Rs.50` the currency's.
    let start =
        start - usize::from(text[..start].strip_suffix('.').is_some_and(|sign| !sign.ends_with(char::is_alphabetic)));
    let splits = [(&text[..start], &text[start..]), (&text[end..], &text[..end])];
    let (currency, rest) = splits
        .into_iter()
        .map(|(sign, rest)| (sign.trim_matches([' ', '.']), rest))
        .find(|(sign, _)| is_currency(sign))?;
    *text = rest.trim_matches(' ');
    Some(currency)
}

/// Whether it is how a spreadsheet shows, and saves to CSV, a number of 12 or more digits: `1.38001E+11`.
pub(crate) fn is_abbreviated(text: &str) -> bool {
    let [b'1'..=b'9', b'.' | b',', decimals @ .., b'E', b'+', tens @ b'1'..=b'9', ones @ b'0'..=b'9'] = text.as_bytes()
    else {
        return false;
    };
    (1..=5).contains(&decimals.len()) && decimals.iter().all(u8::is_ascii_digit) && [*tens, *ones] != *b"10"
}

impl Typed<'_> {
    /// The digits before the decimal mark, still grouped, and those after it.
    pub(super) fn parts(&self, mark: DecimalMark) -> Option<(&[u8], &[u8])> {
        let (decimal, group) = if mark == DecimalMark::Point { (b'.', b',') } else { (b',', b'.') };
        let (whole, fraction) = match self.body.iter().position(|byte| *byte == decimal) {
            Some(at) => (&self.body[..at], &self.body[at + 1..]),
            None => (self.body, &[][..]),
        };
        let whole_is_sound = match whole.iter().find(|byte| !byte.is_ascii_digit()) {
            None => !whole.is_empty() || !fraction.is_empty(),
            Some(&used) => self.exponent == 0 && [group, b' ', b'\''].contains(&used) && is_grouped(whole, used),
        };
        (whole_is_sound && fraction.iter().all(u8::is_ascii_digit)).then_some((whole, fraction))
    }

    pub(super) fn marks(&self) -> Option<Marks> {
        match (self.parts(DecimalMark::Point), self.parts(DecimalMark::Comma)) {
            (None, None) => None,
            (Some(_), None) => Some(Marks::Only(DecimalMark::Point)),
            (None, Some(_)) => Some(Marks::Only(DecimalMark::Comma)),
            (Some((_, [_, ..])), Some(_)) => Some(Marks::Lone(DecimalMark::Point)),
            (Some(_), Some((_, [_, ..]))) => Some(Marks::Lone(DecimalMark::Comma)),
            (Some(_), Some(_)) => Some(Marks::Any),
        }
    }
}

/// Whether the digits stand in threes (`1,234,567`) or in the Indian way (`12,34,567`).
fn is_grouped(whole: &[u8], mark: u8) -> bool {
    let groups = || whole.split(|byte| *byte == mark);
    let middle_is = |size: usize| {
        groups().next().is_some_and(|first| (1..=size).contains(&first.len()) && first[0] != b'0')
            && groups().skip(1).take(groups().count() - 2).all(|group| group.len() == size)
    };
    groups().flatten().all(u8::is_ascii_digit)
        && groups().next_back().is_some_and(|last| last.len() == 3)
        && (middle_is(3) || (mark == b',' && middle_is(2)))
}
