//! The spelling under which headers and column names are compared.

use unicode_normalization::UnicodeNormalization;

/// A header or column name without its case, width, spaces, `_`, `-` and the `*` that marks it as required.
pub fn normalize(header: &str) -> String {
    let ignored = |c: char| c.is_whitespace() || matches!(c, '_' | '-' | '*' | '\u{200b}'..='\u{2015}' | '\u{feff}');
    let name: String = header.nfkc().filter(|c| !ignored(*c)).flat_map(char::to_lowercase).collect();
    // A name made only of such marks must not equal a missing header.
    if name.is_empty() { header.trim().to_owned() } else { name }
}
