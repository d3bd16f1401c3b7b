//! Headers that name no column, and whether one of them may be meant for a column that stays unfilled.

use std::collections::HashSet;

use serde_json::json;

use super::mismatch::listed;
use super::{ColumnSpec, Subject};
use crate::problem::Field;
use crate::read::Row;
use crate::values::Witnesses;
use crate::{Notice, Question, words};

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
    pub fn notice(&self, subject: &Subject, headers: &[String], wanted: &[&ColumnSpec]) -> Option<Notice> {
        let names = |with_values: bool| {
            let (found, mut met) = (self.0.iter().filter(|(_, values)| !with_values || values.any()), HashSet::new());
            found.map(|(place, _)| &headers[*place]).filter(|header| met.insert(*header)).collect::<Vec<_>>()
        };
        let (all, filled) = (names(false), names(true));
        if filled.is_empty() || wanted.is_empty() {
            return (!all.is_empty()).then(|| super::mismatch::unknown(subject, &all));
        }
        let (unknown, unfilled) = (listed(&filled), listed(&wanted.iter().map(|it| &it.name).collect::<Vec<_>>()));
        let message = words!(
            "the values under {unknown} would not be imported, while nothing fills {unfilled}",
            "{unknown} 下的值不会导入，而 {unfilled} 没有任何来源"
        );
        let advice = words!(
            "map a header with --header HEADER=COLUMN, or pass it over with --ignore HEADER",
            "请用 --header 表头=列名 指定对应关系，或用 --ignore 表头 跳过它"
        );
        // One of them may be meant for a sensitive column.
        let sensitive = wanted.iter().any(|column| column.sensitive);
        let cells = self.0.iter().filter(|(_, values)| values.any()).take(Question::CELLS);
        let cells =
            cells.flat_map(|(place, values)| values.cells(&Field { sensitive, ..Field::new(&headers[*place]) }));
        let pairs = filled.iter().flat_map(|header| wanted.iter().map(move |column| json!({ *header: column.name })));
        let offered = if filled.len() * wanted.len() <= MOST_ANSWERS { MOST_ANSWERS } else { 0 };
        let question = Question::about(cells.collect()).answers(pairs.take(offered));
        Some(Notice::new("unknown_columns", message).settled_by("headers", advice).ask(question))
    }
}
