//! What is left out of a header when it is compared, and of any text at its ends.

use unicode_normalization::{UnicodeNormalization, is_nfc};

/// A header or column name without its case, width, spaces, `_`, `-` and the `*` that marks it as required.
pub fn normalize(header: &str) -> String {
    let ignored = |c: char| c.is_whitespace() || matches!(c, '_' | '-' | '*' | '\u{200b}'..='\u{2015}' | '\u{feff}');
    let name: String = match header.is_ascii() {
        true => header.chars().filter(|c| !ignored(*c)).map(|c| c.to_ascii_lowercase()).collect(),
        false => header.nfkc().filter(|c| !ignored(*c)).flat_map(char::to_lowercase).collect(),
    };
    // A name made only of such marks must not equal a missing header.
    if name.is_empty() { header.trim().to_owned() } else { name }
}

/// The text without the white space and the invisible marks at its ends.
pub fn trim(text: &str) -> &str {
    let is_invisible = |c: char| {
        c.is_whitespace()
            || matches!(c, '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
            || matches!(c, '\u{2060}' | '\u{feff}' | '\u{61c}' | '\u{180e}')
    };
    let text = text.trim_start_matches(is_invisible);
    let trimmed = text.trim_end_matches(is_invisible);
    // In India's scripts a joiner shapes the last letter of a word.
    let is_shaped = trimmed.ends_with(|c| ('\u{900}'..='\u{dff}').contains(&c))
        && text[trimmed.len()..].starts_with(['\u{200c}', '\u{200d}']);
    &text[..trimmed.len() + if is_shaped { '\u{200d}'.len_utf8() } else { 0 }]
}

/// The text with its accents composed, if that is another.
pub fn composed(text: &str) -> Option<String> {
    (!text.is_ascii() && !is_nfc(text)).then(|| text.nfc().collect())
}

/// The texts that look the same as this one: with its accents composed, and as code points of their own.
pub fn other_forms(text: &str) -> impl Iterator<Item = String> {
    let decomposed = (!text.is_ascii()).then(|| text.nfd().collect::<String>()).filter(|form| form != text);
    composed(text).into_iter().chain(decomposed)
}
