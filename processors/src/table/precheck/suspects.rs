//! Text that is read as it stands, though it probably meant something else before the file was saved.

use std::collections::HashSet;

use crate::problem::{Field, shorten};
use crate::values::is_abbreviated;

const ERRORS: [&str; 7] = ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"];
const NULLS: [&str; 7] = ["\\N", "NULL", "null", "NA", "N/A", "nan", "None"];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Suspicion {
    Error,
    Abbreviated,
    Null,
}

/// The first cell of each sort in each column.
#[derive(Default)]
pub(super) struct Suspects {
    met: HashSet<(usize, Suspicion)>,
    pub warnings: Vec<String>,
}

impl Suspects {
    /// Notes a text that its column takes.
    #[inline]
    pub fn taken(&mut self, column: usize, field: &Field, row: i64, text: &str) {
        let suspicion = match text.as_bytes() {
            [b'#', ..] if ERRORS.contains(&text) => Suspicion::Error,
            [_, b'.' | b',', .., b'E', b'+', _, _] if is_abbreviated(text) => Suspicion::Abbreviated,
            b"\\N" => Suspicion::Null,
            _ => return,
        };
        self.note(column, field, row, text, suspicion);
    }

    /// Notes a text that fails its row.
    pub fn refused(&mut self, column: usize, field: &Field, row: i64, text: &str) {
        if NULLS.contains(&text) {
            self.note(column, field, row, text, Suspicion::Null);
        }
    }

    fn note(&mut self, column: usize, field: &Field, row: i64, text: &str, suspicion: Suspicion) {
        if !self.met.insert((column, suspicion)) {
            return;
        }
        let doubt = match suspicion {
            Suspicion::Error => "was read as text, but looks like a spreadsheet's error",
            Suspicion::Abbreviated => {
                "was read as it stands, but looks like a long number that a spreadsheet cut short"
            }
            Suspicion::Null => "is not NULL, unless --null names it",
        };
        self.warnings.push(format!("column {}: {} in row {row} {doubt}", shorten(&field.label), field.show(text)));
    }
}
