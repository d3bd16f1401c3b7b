//! Text as the ledger stores it. A character that the database's encoding lacks is spelt as `{U+0141}`, and given back.

use std::borrow::Cow;
use std::fmt::Write;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use waybill_api::engine::Repertoire;
use waybill_api::{Language, Notice};
use waybill_messages::{Diagnostic, Message};

use crate::Ledger;

pub(crate) const NAME_CHARS: usize = 255;
pub(crate) const MESSAGE_CHARS: usize = 2048;

/// Text as the ledger keeps it: at most `max_chars` characters, and no NUL, which PostgreSQL cannot hold.
pub fn clip(text: &str, max_chars: usize) -> Cow<'_, str> {
    let too_long = text.len() > max_chars && text.chars().nth(max_chars).is_some();
    if !too_long && !text.contains('\0') {
        return text.into();
    }
    let kept = text.chars().take(max_chars - usize::from(too_long));
    kept.map(|c| if c == '\0' { '\u{fffd}' } else { c }).chain(too_long.then_some('…')).collect::<String>().into()
}

/// A value that `jsonb` accepts.
pub(crate) fn jsonb(value: &impl serde::Serialize) -> Value {
    fn scrub(value: Value) -> Value {
        let clean = |text: &str| clip(text, usize::MAX).into_owned();
        match value {
            Value::String(text) => clean(&text).into(),
            Value::Array(values) => values.into_iter().map(scrub).collect(),
            Value::Object(fields) => fields.into_iter().map(|(name, value)| (clean(&name), scrub(value))).collect(),
            other => other,
        }
    }
    serde_json::to_value(value).map(scrub).unwrap_or_default()
}

/// A PostgreSQL array literal, or `None` if every element is null. Arrays of arrays cannot be bound any other way.
pub(crate) fn array_literal<S: AsRef<str>>(elements: impl Iterator<Item = Option<S>> + Clone) -> Option<String> {
    elements.clone().find(Option::is_some)?;
    let mut literal = String::with_capacity(2048);
    for element in elements {
        literal.push(if literal.is_empty() { '{' } else { ',' });
        match element.as_ref().map(AsRef::as_ref) {
            None => literal.push_str("NULL"),
            Some(text) => {
                literal.push('"');
                if text.bytes().fold(false, |needs, byte| needs | (byte == b'"') | (byte == b'\\')) {
                    literal.push_str(&text.replace('\\', r"\\").replace('"', r#"\""#));
                } else {
                    literal.push_str(text);
                }
                literal.push('"');
            }
        }
    }
    literal.push('}');
    Some(literal)
}

impl Ledger {
    /// The notice in this language: as one line, and as JSON.
    pub(crate) fn stored(&self, notice: &Diagnostic, language: Option<Language>) -> (String, Value) {
        let language = language.unwrap_or_default();
        self.stored_as_is(notice.notice(language), language)
    }

    /// For a statement that finds the task's language itself, with `waybill.in_language`.
    pub(crate) fn in_each_language(&self, message: &Message) -> Value {
        let words =
            |language: Language| (language.as_str(), clip(&message.in_language(language), MESSAGE_CHARS).into_owned());
        self.escaped(jsonb(&Value::from_iter(Language::all().map(words))))
    }

    pub(crate) fn stored_as_is(&self, mut notice: Notice, language: Language) -> (String, Value) {
        let line = clip(&notice.line(language), MESSAGE_CHARS).into_owned();
        for text in notice.advice.iter_mut().chain([&mut notice.message]) {
            *text = clip(text, MESSAGE_CHARS).into_owned();
        }
        self.escaped((line, jsonb(&notice)))
    }
}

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
