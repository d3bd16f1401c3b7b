//! Doubts about a file that only its owner can settle.

use serde_json::Value;

use crate::problem::{Field, MASK, shorten};

/// The codes of the questions and the failed rows for which an owner may take a file as it stands.
pub const ACCEPTABLE: [&str; 32] = [
    "same_file",
    "unknown_columns",
    "other_sheets",
    "empty_column",
    "absent_erases",
    "hidden_rows",
    "rows_above_header",
    "unclear_header",
    "row_counter",
    "single_quotes",
    "links",
    "rows_in_cell",
    "backslashes",
    "swapped_dates",
    "merged_amount",
    "mixed_percent",
    "error_text",
    "abbreviated_number",
    "null_marker",
    "short_year",
    "ambiguous_hour",
    "future_year",
    "code_as_date",
    "hex_text",
    "mixed_currency",
    "mixed_unit",
    "broken_line",
    "second_table",
    "short_rows",
    "totals_row",
    "footnote",
    "changed_since",
];

/// What makes a [`Notice`](crate::Notice) stop its task, unless its code is accepted.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Question {
    /// The name of the column that it is about, if that is one.
    pub column: Option<String>,
    /// The first of the cells at issue.
    pub cells: Vec<CitedCell>,
    /// Values of the notice's option that would settle it.
    pub answers: Vec<Value>,
}

/// A cell as it may be shown.
#[derive(Clone, Debug, PartialEq)]
pub struct CitedCell {
    pub row: u64,
    pub header: String,
    pub value: String,
}

impl Question {
    /// The most cells that one cites.
    pub const CELLS: usize = 5;

    pub fn about(cells: Vec<CitedCell>) -> Self {
        Self { cells, ..Self::default() }
    }

    #[must_use]
    pub fn answers(self, answers: impl IntoIterator<Item = impl Into<Value>>) -> Self {
        Self { answers: answers.into_iter().map(Into::into).collect(), ..self }
    }
}

impl CitedCell {
    pub fn new(row: u64, field: &Field, value: &str) -> Self {
        let value = if field.sensitive && !value.is_empty() { MASK.to_owned() } else { shorten(value) };
        Self { row, header: shorten(&field.label), value }
    }
}
