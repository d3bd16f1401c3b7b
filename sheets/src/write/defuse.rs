//! Keeps a spreadsheet from running the text of a CSV file as a formula.

use crate::read::{Cell, unguarded};

/// Whether the text would lose a `'` to [`undefuse`].
pub(super) fn looks_defused(text: &str) -> bool {
    let apostrophes = text.len() - text.trim_start_matches('\'').len();
    apostrophes > 0 && unguarded(&text[apostrophes - 1..]).is_some()
}

/// A cell of a result file as it was in the input. Apply it to the cells of a file that has an
/// [added header](super::is_added_header).
pub fn undefuse(cell: Cell<'_>) -> Cell<'_> {
    match cell {
        Cell::Text(text) if looks_defused(text) => Cell::Text(&text[1..]),
        _ => cell,
    }
}
