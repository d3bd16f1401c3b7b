//! Text that is read as it stands, though it probably meant something else before the file was saved.

use std::collections::HashSet;

use crate::problem::{Field, shorten};
use crate::values::is_abbreviated;

const ERRORS: [&str; 7] = ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"];
const NULLS: [&str; 7] = ["\\N", "NULL", "null", "NA", "N/A", "nan", "None"];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Doubt {
    Error,
    Abbreviated,
    Null,
}

/// The first cell of each sort in each column.
#[derive(Default)]
pub(super) struct CellWarnings {
    met: HashSet<(usize, Doubt)>,
    pub warnings: Vec<String>,
}

impl CellWarnings {
    /// Notes a text that its column takes.
    #[inline]
    pub fn taken(&mut self, column: usize, field: &Field, row: i64, text: &str) {
        let doubt = match text.as_bytes() {
            [b'#', ..] if ERRORS.contains(&text) => Doubt::Error,
            [_, b'.' | b',', .., b'E', b'+', _, _] if is_abbreviated(text) => Doubt::Abbreviated,
            b"\\N" => Doubt::Null,
            _ => return,
        };
        self.note(column, field, row, text, doubt);
    }

    /// Notes a text that fails its row.
    pub fn refused(&mut self, column: usize, field: &Field, row: i64, text: &str) {
        if NULLS.contains(&text) {
            self.note(column, field, row, text, Doubt::Null);
        }
    }

    fn note(&mut self, column: usize, field: &Field, row: i64, text: &str, doubt: Doubt) {
        if !self.met.insert((column, doubt)) {
            return;
        }
        let words = match doubt {
            Doubt::Error => "was read as text, but looks like a spreadsheet's error",
            Doubt::Abbreviated => "was read as it stands, but looks like a long number that a spreadsheet cut short",
            Doubt::Null => "is not NULL, unless --null names it",
        };
        self.warnings.push(format!("column {}: {} in row {row} {words}", shorten(&field.label), field.show(text)));
    }
}
