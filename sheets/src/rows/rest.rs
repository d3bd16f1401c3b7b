//! The cells under the headers that name no column, for a column that keeps them all.

use std::collections::HashSet;

use serde_json::Value;

use crate::read::{Cell, Mark, Row, letters};
use crate::values::{ColumnReader, ColumnType, LonePoint, Reading, ValueOptions};
use crate::write::undefuse;

/// The place of each such header, with its key.
pub(super) struct Rest(Vec<(usize, String)>, ColumnReader);

impl Rest {
    pub fn new(places: &[usize], headers: &[String], values: &ValueOptions) -> Self {
        let mut met = HashSet::new();
        let key = |place: &usize| match &headers[*place] {
            header if met.insert(header) => (*place, header.clone()),
            header => (*place, format!("{header} ({})", letters(*place))),
        };
        Self(places.iter().map(key).collect(), ColumnReader::new(ColumnType::new("text", -1, &[]), values))
    }

    pub fn first_place(&self) -> Option<usize> {
        self.0.first().map(|(place, _)| *place)
    }

    /// Appends a JSON array of an object with the cells that have values, and a list of the keys of those that are empty.
    pub fn read(&mut self, row: &Row, is_result: bool, out: &mut String) -> Reading {
        let (mut values, mut empty) = (Vec::new(), Vec::new());
        for (place, key) in self.0.iter().filter(|(place, _)| row.mark(*place, Mark::Absent).is_none()) {
            let (cell, mut text) =
                (if is_result { undefuse(row.shown(*place)) } else { row.shown(*place) }, String::new());
            let json = match (cell, self.1.read_alone(cell, LonePoint::Decimal, &mut text)) {
                (Cell::Json(json), _) => json.to_owned(),
                (_, Reading::Null) => {
                    empty.push(key.as_str());
                    continue;
                }
                (Cell::Number { .. } | Cell::Decimal(_) | Cell::Bool(_), Reading::Value) => cell.to_string(),
                (_, Reading::Value) => Value::from(text).to_string(),
                (_, refused) => return refused,
            };
            values.push(format!("{}:{json}", Value::from(key.as_str())));
        }
        out.push_str(&format!("[{{{}}},{}]", values.join(","), Value::from(empty)));
        Reading::Value
    }
}
