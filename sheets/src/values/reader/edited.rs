//! Reads the cells of an edited row as their file is spelt. Where the file does not tell, nothing is guessed.

use super::moments::has_far_short_year;
use super::{ColumnReader, Reading};
use crate::problem::{Fault, Field};
use crate::read::Cell;
use crate::values::evidence::Evidence;
use crate::values::moment_text::Typed;
use crate::values::number_text::Marks;
use crate::values::words::narrow;
use crate::values::{DateOrder, DecimalMark, LonePoint, moment_text, number_text, settle};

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

impl ColumnReader {
    /// For a number cell, which has one meaning: text that has only that meaning among this column's texts.
    pub fn spell_number(&self, cell: Cell<'_>) -> Option<String> {
        if !self.column_type.is_number() || !matches!(cell, Cell::Number { .. } | Cell::Decimal(_)) {
            return None;
        }
        let text = cell.to_string();
        let (whole, fraction) = text.split_once('.')?;
        let mark = if self.decimal == Some(DecimalMark::Comma) { ',' } else { '.' };
        let like_a_group = fraction.len() == 3 && fraction.bytes().all(|byte| byte.is_ascii_digit());
        Some(format!("{whole}{mark}{fraction}{}", if like_a_group { "0" } else { "" }))
    }

    /// For a text that the settled column reads in one of two ways: a spelling with only that meaning.
    pub fn spell_out(&mut self, text: &str) -> Option<String> {
        if self.column_type.is_number() {
            let Marks::Lone(used) = number_text::split(text.trim(), &mut self.scratch)?.marks()? else { return None };
            let is_mark = |c: char| matches!(narrow(c), '.' | ',');
            let end = text.char_indices().rfind(|(_, c)| c.is_numeric()).map(|(at, c)| at + c.len_utf8())?;
            return Some(match self.decimal? {
                mark if mark != used => text.replace(is_mark, ""),
                // It has to be typed again, so its owner should see what they typed.
                DecimalMark::Point if self.read(Cell::Text(text), &mut String::new()) != Reading::Value => return None,
                _ => format!("{}0{}", &text[..end], &text[end..]),
            });
        }
        let narrow = moment_text::narrowed(text.trim(), &mut self.scratch);
        // With a date format, every file of the task is read alike.
        let is_open = |typed: &Typed| typed.unordered && self.column_type.has_date() && self.date_format.is_none();
        // A century that was too doubtful to take must not be written out as if it had been typed.
        let typed = moment_text::date_and_time(narrow).filter(is_open).filter(|typed| !has_far_short_year(typed))?;
        let day = if self.date_order? == DateOrder::Mdy { typed.day.swapped() } else { typed.day };
        let mut spelt = String::new();
        day.write(&mut spelt);
        day.exists().then(|| spelt + &narrow[typed.date_length..])
    }
}
