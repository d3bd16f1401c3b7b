//! Users' text within a message.

const SHOWN_CHARS: usize = 60;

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
