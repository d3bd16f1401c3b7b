//! Names for new columns.

use std::collections::HashSet;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use crate::read::normalize;

const NAME_BYTES: usize = 63;
/// Every table of PostgreSQL has these.
const SYSTEM_COLUMNS: [&str; 6] = ["tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"];

/// `Order No.` and `orderNo` become `order_no`. It is empty if the text has no letter or digit.
pub fn snake_case(text: &str) -> String {
    let chars: Vec<char> = text.nfkc().collect();
    let mut name = String::new();
    for (at, c) in chars.iter().copied().enumerate() {
        let is_part = c.is_alphanumeric() || is_combining_mark(c);
        let follows_lower = at > 0 && chars[at - 1].is_lowercase();
        if (!is_part || (c.is_uppercase() && follows_lower)) && !name.is_empty() && !name.ends_with('_') {
            name.push('_');
        }
        name.extend(c.to_lowercase().filter(|_| is_part));
    }
    if name.starts_with(|c: char| c.is_ascii_digit()) {
        name.insert(0, '_');
    }
    cut(&name, NAME_BYTES).to_owned()
}

/// The name, with a number if headers could not tell it from one that is taken.
pub(super) fn unique(wanted: &str, taken: &mut HashSet<String>) -> String {
    let mut name = if SYSTEM_COLUMNS.contains(&wanted) { format!("{wanted}_") } else { wanted.to_owned() };
    let mut number = 1;
    while !taken.insert(normalize(&name)) {
        number += 1;
        let suffix = format!("_{number}");
        name = format!("{}{suffix}", cut(wanted, NAME_BYTES - suffix.len()));
    }
    name
}

fn cut(name: &str, bytes: usize) -> &str {
    name[..name.floor_char_boundary(bytes)].trim_end_matches('_')
}
