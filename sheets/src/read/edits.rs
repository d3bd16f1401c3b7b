//! What an owner has changed in a file, which itself stays as it is.

use std::collections::BTreeMap;

use super::rules::Rules;
use super::{Cell, Mark, Result, Row, RowFault};

/// All that a task and those before it have changed in their file.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Edits {
    /// The new texts, by row number and by the column's place.
    pub cells: BTreeMap<i64, BTreeMap<usize, String>>,
    /// The numbers of the rows that are left out.
    pub omitted: crate::Numbers,
}

impl Edits {
    /// Whoever edits a malformed row has seen its cells, so it is then read as they stand.
    pub(super) fn apply(&self, row: &mut Row, rules: &Rules, has_stray: bool) -> Result<()> {
        let cells = self.cells.get(&row.number.cast_signed());
        if cells.is_none() && !self.omits(row) {
            return Ok(());
        }
        if row.fault.take_if(|fault| fault.may_shift_cells()).is_some() || has_stray {
            for column in 0..row.slots.len() {
                if !row.cell(column).is_empty() {
                    row.add_mark(column, Mark::Shifted, "");
                }
            }
        }
        for (column, text) in cells.into_iter().flatten() {
            row.marks.retain(|(marked, ..)| marked != column);
            row.set(*column, Cell::Empty);
            rules.put(row, *column, Cell::Text(text))?;
            row.add_mark(*column, Mark::Edited, "");
        }
        Ok(())
    }

    pub(super) fn fault(&self, row: &Row) -> Option<RowFault> {
        self.omits(row).then_some(RowFault::Omitted)
    }

    fn omits(&self, row: &Row) -> bool {
        self.omitted.contains(row.number.cast_signed())
    }
}
