//! Booleans, enum labels, UUIDs and arrays.

use std::collections::HashMap;

use serde_json::value::RawValue;

use super::words::narrow;
use crate::read::trim;

/// The most dimensions of a PostgreSQL array.
const MAX_DIMENSIONS: usize = 6;

/// With what spreadsheets save in German, French and Spanish, and pandas for a column with gaps.
const TRUE: [&str; 16] =
    ["true", "t", "1", "yes", "y", "是", "on", "1.0", "wahr", "ja", "vrai", "oui", "verdadero", "はい", "checked", "☑"];
const FALSE: [&str; 16] = [
    "false",
    "f",
    "0",
    "no",
    "n",
    "否",
    "off",
    "0.0",
    "falsch",
    "nein",
    "faux",
    "non",
    "falso",
    "いいえ",
    "unchecked",
    "☐",
];
const LIST_MARKS: [char; 7] = [',', ';', '|', '\n', '，', '；', '、'];

pub(super) fn is_tick(text: &str) -> bool {
    // The last is the mark that asks for an emoji's colours.
    matches!(text.trim_end_matches('\u{fe0f}'), "✓" | "✔" | "✅" | "☑" | "√" | "🗸" | "🗹")
}

/// A cross is a tick, unless its column has a mark beside which it means no.
pub(super) fn is_cross(text: &str) -> bool {
    matches!(text, "x" | "X" | "ｘ" | "Ｘ")
}

pub(super) fn opposes_cross(text: &str) -> bool {
    is_tick(text) || matches!(text, "o" | "O" | "○" | "v" | "V")
}

pub(super) fn boolean(text: &str) -> Option<bool> {
    let is = |word: &&str| text.chars().map(|c| narrow(c).to_ascii_lowercase()).eq(word.chars());
    TRUE.iter()
        .zip(&FALSE)
        .find_map(|(yes, no)| if is(yes) { Some(true) } else { is(no).then_some(false) })
        .or_else(|| is_tick(text).then_some(true))
}

/// The label that is this text, or else the only one that differs from it in case or in the space around it.
pub(super) fn label<'a>(labels: &'a [String], text: &str) -> Option<&'a String> {
    fn folded(text: &str) -> impl Iterator<Item = char> {
        text.trim().chars().flat_map(char::to_lowercase)
    }
    labels.iter().find(|label| *label == text).or_else(|| {
        let mut alike = labels.iter().filter(|label| folded(label).eq(folded(text)));
        alike.next().filter(|_| alike.next().is_none())
    })
}

/// Appends a UUID in lower case. As in PostgreSQL it may have braces, and a hyphen after any four digits.
pub(super) fn uuid(text: &str, out: &mut String) -> Option<()> {
    let bare = text.strip_prefix('{').and_then(|text| text.strip_suffix('}')).unwrap_or(text);
    let mut rest = bare.as_bytes();
    for group in 0..8 {
        if group > 0 {
            rest = rest.strip_prefix(b"-").unwrap_or(rest);
        }
        let (digits, after) = rest.split_at_checked(4).filter(|(four, _)| four.iter().all(u8::is_ascii_hexdigit))?;
        if (2..6).contains(&group) {
            out.push('-');
        }
        out.extend(digits.iter().map(|digit| char::from(digit.to_ascii_lowercase())));
        rest = after;
    }
    rest.is_empty().then_some(())
}

/// Appends a JSON array as an array literal. Numbers keep all their digits.
pub(super) fn array(json: &str, depth: usize, out: &mut String) -> Option<()> {
    let elements: Vec<&RawValue> = serde_json::from_str(json).ok().filter(|_| depth < MAX_DIMENSIONS)?;
    out.push('{');
    for (index, element) in elements.into_iter().map(RawValue::get).enumerate() {
        if index > 0 {
            out.push(',');
        }
        match element.as_bytes().first()? {
            b'[' => array(element, depth + 1, out)?,
            b'n' => out.push_str("NULL"),
            b'"' => quote(&serde_json::from_str::<String>(element).ok()?, out),
            _ => quote(element, out),
        }
    }
    out.push('}');
    Some(())
}

/// Appends a JSON object as the literal of a composite type, unless it has a key that is none of these fields.
pub(super) fn composite(json: &str, fields: &[(String, bool)], out: &mut String) -> Option<()> {
    let mut members: HashMap<String, &RawValue> = serde_json::from_str(json).ok()?;
    out.push('(');
    for (index, (name, is_array)) in fields.iter().enumerate() {
        out.push_str(if index > 0 { "," } else { "" });
        match members.remove(name).map_or("null", RawValue::get) {
            "null" => {}
            list if *is_array && list.starts_with('[') => {
                let mut literal = String::new();
                array(list, 0, &mut literal)?;
                quote(&literal, out);
            }
            text if text.starts_with('"') => quote(&serde_json::from_str::<String>(text).ok()?, out),
            other => quote(other, out),
        }
    }
    out.push(')');
    members.is_empty().then_some(())
}

/// Appends a list such as `a, b` as an array literal, unless it is unclear where its items end.
pub(super) fn list(text: &str, out: &mut String) -> Option<()> {
    let mut marks = LIST_MARKS.into_iter().filter(|mark| text.contains(*mark));
    let mark = marks.next().unwrap_or(',');
    if marks.next().is_some() || text.contains('"') {
        return None;
    }
    out.push('{');
    for (index, item) in text.split(mark).map(trim).filter(|item| !item.is_empty()).enumerate() {
        out.push_str(if index > 0 { "," } else { "" });
        quote(item, out);
    }
    out.push('}');
    Some(())
}

fn quote(element: &str, out: &mut String) {
    out.push('"');
    for c in element.chars() {
        if matches!(c, '"' | '\\') {
            out.push('\\');
        }
        out.push(c);
    }
    out.push('"');
}
