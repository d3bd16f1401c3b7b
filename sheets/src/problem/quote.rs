//! Users' text within a message.

const SHOWN_CHARS: usize = 60;
const SHOWN_CHOICES: usize = 20;

/// The start of a user's text on one line, with control characters spelt out.
pub fn shorten(text: &str) -> String {
    let mut short = String::new();
    let mut chars = text.chars();
    for c in chars.by_ref().take(SHOWN_CHARS) {
        if c.is_control() { short.extend(c.escape_debug()) } else { short.push(c) }
    }
    if chars.next().is_some() {
        short.push('…');
    }
    short
}

/// With its number, since it may be invisible.
pub(super) fn named(character: char) -> String {
    format!("\"{}\" (U+{:04X})", shorten(&character.to_string()), u32::from(character))
}

pub(super) fn list(choices: &[String], comma: &str) -> String {
    let mut shown: Vec<String> = choices.iter().take(SHOWN_CHOICES).map(|choice| shorten(choice)).collect();
    if choices.len() > SHOWN_CHOICES {
        shown.push("…".into());
    }
    shown.join(comma)
}
