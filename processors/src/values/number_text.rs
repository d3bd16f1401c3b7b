//! Numbers as people type them.

use super::{DecimalMark, narrow};

/// A number's text without its sign, currency and exponent.
pub(super) struct Typed<'a> {
    pub negative: bool,
    pub currency: Option<char>,
    /// Digits and marks.
    pub body: &'a [u8],
    pub exponent: i64,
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
    if !text.is_ascii() {
        scratch.clear();
        scratch.extend(text.chars().map(|c| match c {
            '\u{2019}' => '\'',
            '\u{ffe5}' | '元' | '円' => '¥',
            '\u{ffe1}' => '£',
            _ => narrow(c),
        }));
        text = scratch;
    }
    let mut negative = take_sign(&mut text);
    let mut currency = None;
    if let Some(sign) = text.chars().next().filter(|c| is_currency(*c)) {
        (currency, text) = (Some(sign), text[sign.len_utf8()..].trim_start());
        negative = negative.or_else(|| take_sign(&mut text));
    } else if let Some(sign) = text.chars().next_back().filter(|c| is_currency(*c)) {
        (currency, text) = (Some(sign), text[..text.len() - sign.len_utf8()].trim_end());
    }
    let (body, exponent) = match text.bytes().position(|byte| byte | 0x20 == b'e') {
        Some(at) => (&text[..at], i64::from(text[at + 1..].parse::<i32>().ok()?)),
        None => (text, 0),
    };
    Some(Typed { negative: negative == Some(true), currency, body: body.as_bytes(), exponent })
}

fn take_sign(text: &mut &str) -> Option<bool> {
    let negative = text.starts_with('-');
    *text = text.strip_prefix(['-', '+'])?;
    Some(negative)
}

fn is_currency(c: char) -> bool {
    matches!(c, '$' | '£' | '¥' | '฿' | '\u{20a0}'..='\u{20c0}')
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
