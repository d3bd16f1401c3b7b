//! A row's key as its receipt spells it.

use std::borrow::Cow;

use compact_str::CompactString;
use waybill_api::engine::{MAX_KEY_CHARS, is_fit_key};

use super::line;
use crate::sql;

/// A key as receipts give it: one value as it is, several as a line of CSV. `None` if it cannot serve as one.
pub(crate) fn key_text<'a>(parts: impl ExactSizeIterator<Item = Option<Cow<'a, str>>>) -> Option<String> {
    let composite = parts.len() > 1;
    let mut key = String::new();
    for (place, part) in parts.enumerate() {
        let part = part?;
        key.push_str(if place > 0 { "," } else { "" });
        if composite && part.contains([',', '"']) {
            key.push_str(&sql::ident(&part));
        } else if composite {
            key.push_str(&part);
        } else {
            key = part.into_owned();
        }
    }
    is_fit_key(&key).then_some(key)
}

/// The key in these fields of a line.
#[inline]
pub(crate) fn key_in(line: &str, slots: &[usize]) -> Option<CompactString> {
    let is_plain =
        |key: &&str| (1..=MAX_KEY_CHARS).contains(&key.len()) && key.bytes().all(|byte| byte >= b' ' && byte != b'\\');
    if let [slot] = slots
        && let Some(key) = line::field(line, *slot).filter(is_plain)
    {
        return Some(key.into());
    }
    key_text(slots.iter().map(|slot| line::value(line, *slot).text())).map(Into::into)
}
