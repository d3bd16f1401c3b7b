//! What a survey of a column's cells has met.

use waybill_messages::{CitedCell, Message, Prompt};

use crate::problem::Field;

/// The cells of one sort that a survey has met.
#[derive(Clone, Debug, Default)]
pub(crate) struct Witnesses {
    pub count: u64,
    first: Vec<(u64, String)>,
}

impl Witnesses {
    pub fn add(&mut self, row: u64, text: impl std::fmt::Display) {
        self.count += 1;
        if self.first.len() < Prompt::CELLS {
            self.first.push((row, text.to_string()));
        }
    }

    pub fn cells(&self, field: &Field) -> Vec<CitedCell> {
        self.first.iter().map(|(row, text)| field.cite(row.cast_signed(), text)).collect()
    }

    /// Its text, unmasked.
    pub fn first(&self) -> Option<&str> {
        self.first.first().map(|(_, text)| text.as_str())
    }

    pub fn any(&self) -> bool {
        self.count > 0
    }

    pub fn cite(&self, field: &Field) -> Message {
        let (row, shown) = self.first.first().map(|(row, text)| (*row, field.show(text))).unwrap_or_default();
        message!(cell_in_row, shown, row)
    }
}

/// What a column's values say about its conventions.
#[derive(Clone, Debug, Default)]
pub(super) struct Evidence {
    pub day_first: Witnesses,
    pub month_first: Witnesses,
    pub either_order: Witnesses,
    /// Dates such as `25/03/14`, which could have the year first too.
    pub either_end: Witnesses,
    /// A bit for each first and each last number of those.
    pub end_numbers: [u32; 2],
    /// Whether some date with a short year cannot have it first.
    pub has_year_last: bool,
    /// Whether the column has a mark beside which a cross means no, or `▲` means up.
    pub has_opposite: bool,
    /// In a column of text: the date cells, and the texts that are no dates, with and without digits.
    pub date_cells: u64,
    pub codes: u64,
    pub words: u64,
    pub point: Witnesses,
    pub comma: Witnesses,
    /// Such as `1.234`.
    pub lone_point: Witnesses,
    /// Such as `1,234`.
    pub lone_comma: Witnesses,
    /// Whether some lone comma has other digits than `000` after it.
    pub lone_comma_splits: bool,
    /// Such as `1.000` or `1.250` in a column that keeps under three decimals, and would hold either meaning.
    pub padded_point: Witnesses,
}
