//! What only all the lines of a file together can tell of each.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::Delimited;
use crate::read::guards::Guards;
use crate::read::look::{Look, Looks, is_labels};
use crate::read::{Result, Row, footer};

pub(super) struct Survey {
    /// How many cells most rows have.
    pub usual_cells: usize,
    /// Whether its writer seems to give each row all its cells.
    pub is_mostly_whole: bool,
    pub guards: Guards,
    looks: Looks,
}

impl Survey {
    pub fn of(mut rows: Delimited) -> Result<Self> {
        let (width, mut row, mut first) = (rows.records.width, Row::default(), Vec::new());
        let (mut counts, mut guards) = (HashMap::<usize, u64>::new(), Guards::default());
        let (mut whole, mut short, mut keeps_empty_ends) = (0_u64, 0, false);
        // Two short lines in a row that would make one whole record.
        let (mut pairs, mut open) = (0, None);
        let (mut above, mut is_below_table) = (None, false);
        while let Some(shape) = rows.records.next_row(&mut row, rows.header_row)? {
            // Labels below a blank line may start another table, whose lines say nothing of this one's.
            is_below_table |= above.replace(row.number).is_some_and(|above| above + 1 < row.number)
                && shape.cells < width
                && is_labels(&row);
            *counts.entry(shape.cells).or_default() += 1;
            *(if shape.cells < width { &mut short } else { &mut whole }) +=
                u64::from(!is_below_table && !footer::is_note(&row));
            keeps_empty_ends |= shape.cells >= width && row.slots.len() < width;
            if open.take().is_some_and(|cells| cells + shape.cells == width + 1 && shape.cells < width) {
                pairs += 1;
            } else if shape.cells < width {
                open = Some(shape.cells);
            }
            guards.see(&row, width);
            if first.len() < Looks::ROWS && row.bytes() < 64 << 10 {
                first.push(row.clone());
            }
        }
        let usual = counts.into_iter().max_by_key(|(cells, rows)| (*rows, Reverse(*cells)));
        let looks = Looks::of(&first);
        let is_only_broken = short == 2 * pairs && whole >= pairs && !looks.column(0).is_typed();
        let is_mostly_whole = whole > short || (whole == short && keeps_empty_ends) || is_only_broken;
        Ok(Self { usual_cells: usual.map_or(0, |(cells, _)| cells), is_mostly_whole, guards, looks })
    }

    /// Whether a short line starts with what is left of a value, and not as the records do.
    pub fn is_remainder(&self, row: &Row) -> bool {
        let is_footer = footer::is_note(row) || (footer::is_sum(row) && row.filled() > 1) || footer::is_row_count(row);
        let is_odd = match (self.looks.column(0), Look::of(row.cell(0))) {
            (usual, own) if usual.is_typed() => own != usual && own != Look::Empty,
            _ => self.is_mostly_whole,
        };
        is_odd && !is_footer
    }

    /// Whether the cell is text, of which a line break may have taken a part.
    pub fn may_be_split(&self, row: &Row, column: usize) -> bool {
        Look::of(row.cell(column)).is_label() && !self.looks.column(column).is_typed()
    }
}
