//! The keys of nested objects, which are headers such as `address.city` where one of them names a column.

use std::collections::{HashMap, HashSet};

use waybill_messages::Message;

use super::Field;
use crate::read::json::value::{cause, members, unwrapped, with_cell};
use crate::read::{Cell, IsColumn, Result};

/// An object that is used as a map may have new keys in every record.
const MOST_PATHS: usize = 10_000;

#[derive(Default)]
pub(in crate::read) struct Nested {
    /// Whether each path that was met names a column.
    is_column: HashMap<String, bool>,
    /// The paths of the objects that have a column somewhere in them.
    opened: HashSet<String>,
}

impl Nested {
    /// Looks for columns in a value, and says whether it has one.
    pub fn explore(&mut self, path: &str, json: &str, is_column: IsColumn) -> bool {
        if !self.is_column.contains_key(path) && self.is_column.len() < MOST_PATHS && path.len() <= 4096 {
            self.is_column.insert(path.to_owned(), is_column(path));
        }
        let Some(is_own) = self.is_column.get(path).copied() else { return false };
        for (key, value) in object(json).unwrap_or_default() {
            if self.explore(&format!("{path}.{key}"), value, is_column) && !self.opened.contains(path) {
                self.opened.insert(path.to_owned());
            }
        }
        is_own || self.opened.contains(path)
    }

    pub fn opened(&self) -> usize {
        self.opened.len()
    }

    #[inline]
    pub fn is_opened(&self, path: &str) -> bool {
        !self.opened.is_empty() && self.opened.contains(path)
    }

    /// Passes on the fields that a cell stands for. An object that is `null` makes every path in it so.
    /// If a value is malformed, says how.
    pub fn flatten(&self, path: &str, cell: Cell<'_>, field: Field<'_>) -> Result<Option<Message>> {
        let inner = match cell {
            _ if !self.is_opened(path) => return field(path, cell).map(|()| None),
            Cell::Json(json) => object(json),
            _ => None,
        };
        let is_column = |path: &str| self.is_column.get(path) == Some(&true);
        if is_column(path) || (inner.is_none() && !cell.is_empty()) {
            field(path, cell)?;
        }
        if cell.is_empty() {
            let is_within = |other: &&String| other.strip_prefix(path).is_some_and(|rest| rest.starts_with('.'));
            let mut within: Vec<&String> = self.is_column.keys().filter(is_within).filter(|it| is_column(it)).collect();
            within.sort();
            within.into_iter().try_for_each(|path| field(path, Cell::Empty))?;
        }
        for (key, value) in inner.unwrap_or_default() {
            let own = format!("{path}.{key}");
            // What is stored whole leaves no header unknown.
            if !is_column(path) || is_column(&own) || self.is_opened(&own) {
                match with_cell(value, |cell| self.flatten(&own, cell, field)) {
                    Ok(Ok(None)) => {}
                    Ok(other) => return other,
                    Err(error) => return Ok(Some(cause(&error))),
                }
            }
        }
        Ok(None)
    }
}

fn object(json: &str) -> Option<Vec<(std::borrow::Cow<'_, str>, &str)>> {
    (json.starts_with('{') && unwrapped(json).is_none()).then(|| members(json).ok())?
}
