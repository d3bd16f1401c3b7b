//! Booleans, enum labels, UUIDs and arrays.

use serde_json::value::RawValue;

use super::width::narrow;

/// The most dimensions of a PostgreSQL array.
const MAX_DIMENSIONS: usize = 6;

/// With what spreadsheets save in German, French and Spanish, and pandas for a column with gaps.
const TRUE: [&str; 14] =
    ["true", "t", "1", "yes", "y", "是", "on", "1.0", "wahr", "ja", "vrai", "oui", "verdadero", "はい"];
const FALSE: [&str; 14] =
    ["false", "f", "0", "no", "n", "否", "off", "0.0", "falsch", "nein", "faux", "non", "falso", "いいえ"];

pub(super) fn boolean(text: &str) -> Option<bool> {
    let is = |word: &&str| text.chars().map(|c| narrow(c).to_ascii_lowercase()).eq(word.chars());
    TRUE.iter().zip(&FALSE).find_map(|(yes, no)| if is(yes) { Some(true) } else { is(no).then_some(false) })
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
