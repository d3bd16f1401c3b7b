//! Reads the cells of an edited row as their file is spelt. Where the file does not tell, nothing is guessed.

use super::{ColumnReader, Reading};
use crate::problem::{Fault, Field};
use crate::read::Cell;
use crate::values::evidence::Evidence;
use crate::values::{DateOrder, DecimalMark, LonePoint, settle};

/// A date order and a decimal mark, as far as an option or a value of the file tells them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Conventions {
    pub(super) date_order: Option<DateOrder>,
    pub(super) decimal: Option<DecimalMark>,
}

impl Conventions {
    /// Those on which the columns of a surveyed file agree.
    pub fn shared<'r>(readers: impl Iterator<Item = &'r ColumnReader>) -> Self {
        let known: Vec<Self> = readers.map(ColumnReader::conventions).collect();
        Self {
            date_order: unanimous(known.iter().filter_map(|known| known.date_order)),
            decimal: unanimous(known.iter().filter_map(|known| known.decimal)),
        }
    }
}

fn unanimous<T: PartialEq>(mut votes: impl Iterator<Item = T>) -> Option<T> {
    votes.next().filter(|first| votes.all(|vote| vote == *first))
}

impl ColumnReader {
    /// A copy of this surveyed reader for one cell of an edited row. `file` stands in where the column tells nothing.
    #[must_use]
    pub fn for_edit(&self, file: Conventions) -> Self {
        let Evidence { has_opposite, date_cells, codes, words, .. } = *self.evidence;
        let evidence = Box::new(Evidence { has_opposite, date_cells, codes, words, ..Evidence::default() });
        let own = self.conventions();
        let (date_order, decimal) = (own.date_order.or(file.date_order), own.decimal.or(file.decimal));
        Self { date_order, decimal, evidence, met_point: false, ..self.clone() }
    }

    /// Reads a cell that nothing but itself can settle. It is never `Unsettled`.
    pub fn read_alone(&mut self, cell: Cell<'_>, lone_point: LonePoint, out: &mut String) -> Reading {
        match self.read(cell, out) {
            Reading::Unsettled => self.survey(0, cell),
            reading => return reading,
        }
        match settle([(&Field::new(""), &mut *self)], lone_point)[..] {
            [] => self.read(cell, out),
            _ if self.column_type.has_date() => Reading::Fault(Fault::EitherOrder),
            _ => Reading::Fault(Fault::EitherMark),
        }
    }

    fn conventions(&self) -> Conventions {
        let seen = &self.evidence;
        let has_order = seen.day_first.any() || seen.month_first.any();
        let has_mark = [&seen.point, &seen.comma, &seen.lone_point, &seen.lone_comma].iter().any(|cells| cells.any());
        Conventions {
            date_order: self.given.date_order.or(self.date_order.filter(|_| has_order)),
            decimal: self.given.decimal.or(self.decimal.filter(|_| has_mark)),
        }
    }
}
