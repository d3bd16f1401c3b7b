use std::borrow::Cow;

use serde_json::Value;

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
                if text.bytes().any(|byte| byte == b'"' || byte == b'\\') {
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
