//! Headers that name no column, and whether one of them may be meant for a column that stays unfilled.

use std::collections::HashSet;

use serde_json::json;
use waybill_messages::{Diagnostic, Prompt, message};

use super::mismatch::listed;
use super::{ColumnSpec, Schema};
use crate::problem::Field;
use crate::read::Row;
use crate::values::Witnesses;

/// Beyond so many pairs of a header and a column, buttons are no help.
const MOST_ANSWERS: usize = 6;

/// Each header's place, with the values under it.
pub(super) struct UnknownHeaders(Vec<(usize, Witnesses)>);

impl UnknownHeaders {
    pub fn new(places: Vec<usize>) -> Self {
        Self(places.into_iter().map(|place| (place, Witnesses::default())).collect())
    }

    #[inline]
    pub fn see(&mut self, row: &Row) {
        for (place, values) in &mut self.0 {
            if row.fault().is_none() && !row.cell(*place).is_empty() {
                values.add(row.number(), row.cell(*place));
            }
        }
    }

    /// A question if they hold values while columns are `wanted`, and otherwise a warning.
    pub fn notice(&self, schema: &Schema, headers: &[String], wanted: &[&ColumnSpec]) -> Option<Diagnostic> {
        let names = |with_values: bool| {
            let (found, mut met) = (self.0.iter().filter(|(_, values)| !with_values || values.any()), HashSet::new());
            found.map(|(place, _)| &headers[*place]).filter(|header| met.insert(*header)).collect::<Vec<_>>()
        };
        let (all, filled) = (names(false), names(true));
        if filled.is_empty() || wanted.is_empty() {
            return (!all.is_empty()).then(|| super::mismatch::unknown(schema, &all));
        }
        let (unknown, unfilled) = (listed(&filled), listed(&wanted.iter().map(|it| &it.name).collect::<Vec<_>>()));
        let message = message!(unknown_columns, unknown, unfilled);
        let advice = message!(unknown_columns_advice);
        // One of them may be meant for a sensitive column.
        let sensitive = wanted.iter().any(|column| column.sensitive);
        let cells = self.0.iter().filter(|(_, values)| values.any()).take(Prompt::CELLS);
        let cells =
            cells.flat_map(|(place, values)| values.cells(&Field { sensitive, ..Field::new(&headers[*place]) }));
        let pairs = filled.iter().flat_map(|header| wanted.iter().map(move |column| json!({ *header: column.name })));
        let offered = if filled.len() * wanted.len() <= MOST_ANSWERS { MOST_ANSWERS } else { 0 };
        let question = Prompt::about(cells.collect()).answers(pairs.take(offered));
        Some(Diagnostic::new("unknown_columns", message).settled_by("headers", advice).ask(question))
    }
}
