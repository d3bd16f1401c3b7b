//! What a survey of a column's cells has met.

use crate::problem::Field;

/// The cells of one sort that a survey has met.
#[derive(Clone, Debug, Default)]
pub(super) struct Witnesses {
    pub count: u64,
    first: Option<(u64, String)>,
}

impl Witnesses {
    pub fn add(&mut self, row: u64, text: &str) {
        self.count += 1;
        self.first.get_or_insert_with(|| (row, text.to_owned()));
    }

    pub fn any(&self) -> bool {
        self.count > 0
    }

    pub fn cite(&self, field: &Field) -> String {
        self.first.as_ref().map(|(row, text)| format!("{} in row {row}", field.show(text))).unwrap_or_default()
    }
}

/// What a column's values say about its conventions.
#[derive(Clone, Debug, Default)]
pub(super) struct Evidence {
    pub day_first: Witnesses,
    pub month_first: Witnesses,
    pub either_order: Witnesses,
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
