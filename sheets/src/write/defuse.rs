//! Keeps a spreadsheet from running the text of a CSV file as a formula.

use crate::read::Cell;

const FULL_WIDTH_STARTS: [&str; 4] = ["＝", "＋", "－", "＠"];

/// Whether the text needs a `'` before it. A plain negative number does not.
pub fn needs_defusing(text: &[u8]) -> bool {
    let start = text.trim_ascii_start();
    match start {
        _ if matches!(text, [b'\t' | b'\r', ..]) => true,
        [b'=' | b'+' | b'@', ..] => true,
        [b'-', rest @ ..] => rest.is_empty() || !rest.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'.' | b',')),
        [0xef, ..] => FULL_WIDTH_STARTS.iter().any(|sign| start.starts_with(sign.as_bytes())),
        _ => false,
    }
}

/// Whether the text would lose a `'` to [`undefuse`].
pub(super) fn looks_defused(text: &str) -> bool {
    text.starts_with('\'') && needs_defusing(text.trim_start_matches('\'').as_bytes())
}

/// A cell of a result file as it was in the input. Apply it to the cells of a file that has an
/// [added header](super::is_added_header).
pub fn undefuse(cell: Cell<'_>) -> Cell<'_> {
    match cell {
        Cell::Text(text) if looks_defused(text) => Cell::Text(&text[1..]),
        _ => cell,
    }
}
