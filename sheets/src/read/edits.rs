//! What an owner has changed in a file, which itself stays as it is.

use std::collections::{BTreeMap, BTreeSet};

use super::rules::Rules;
use super::{Cell, Mark, Result, Row};

#[derive(Debug, Default)]
pub struct Edits {
    /// The new texts, by row number and by the column's place.
    pub cells: BTreeMap<i64, BTreeMap<usize, String>>,
    /// The numbers of the rows that are left out.
    pub omitted: BTreeSet<i64>,
}

impl Edits {
    pub(super) fn apply(&self, row: &mut Row, rules: &Rules) -> Result<()> {
        for (column, text) in self.cells.get(&row.number.cast_signed()).into_iter().flatten() {
            row.marks.retain(|(marked, ..)| marked != column);
            row.set(*column, Cell::Empty);
            rules.put(row, *column, Cell::Text(text))?;
            row.add_mark(*column, Mark::Edited, "");
        }
        Ok(())
    }

    pub(super) fn omits(&self, row: &Row) -> bool {
        self.omitted.contains(&row.number.cast_signed())
    }
}
