//! Text in a database whose encoding lacks some characters. The ledger spells those as `{U+0141}`, and gives them back.

use std::fmt::Write;

use serde::Serialize;
use serde::de::DeserializeOwned;
use waybill_api::engine::Repertoire;

const MARK: &str = "{U+";

/// The value with all its texts fit to be bound. A spelling needs no quoting in JSON or in a quoted array element.
pub(crate) fn escaped<T: Serialize + DeserializeOwned>(repertoire: Repertoire, value: T) -> T {
    if repertoire.narrow_encoding().is_none() {
        return value;
    }
    rewritten(value, |json| {
        let mut escaped = String::with_capacity(json.len());
        for (at, character) in json.char_indices() {
            // Text that only looks like a spelling must come back as it was.
            if repertoire.holds(character) && !json[at..].starts_with(MARK) {
                escaped.push(character);
            } else {
                let _ = write!(escaped, "{MARK}{:04X}}}", u32::from(character));
            }
        }
        escaped
    })
}

/// The value as it was before it was [`escaped`].
pub(crate) fn restored<T: Serialize + DeserializeOwned>(repertoire: Repertoire, value: T) -> T {
    if repertoire.narrow_encoding().is_none() { value } else { unescaped(value) }
}

/// [`restored`], for a value that is known to come from such a database.
pub(crate) fn unescaped<T: Serialize + DeserializeOwned>(value: T) -> T {
    rewritten(value, |json| {
        let mut parts = json.split(MARK);
        let mut restored = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let spelt = part.split_once('}').and_then(|(digits, rest)| {
                let character = char::from_u32(u32::from_str_radix(digits, 16).ok()?)?;
                (character == '{' || !character.is_ascii()).then_some((character, rest))
            });
            let _ = match spelt {
                Some((character, rest)) => write!(restored, "{character}{rest}"),
                None => write!(restored, "{MARK}{part}"),
            };
        }
        restored
    })
}

fn rewritten<T: Serialize + DeserializeOwned>(value: T, rewrite: impl FnOnce(&str) -> String) -> T {
    let Ok(json) = serde_json::to_string(&value) else { return value };
    let rewritten = rewrite(&json);
    if rewritten == json { value } else { serde_json::from_str(&rewritten).unwrap_or(value) }
}
