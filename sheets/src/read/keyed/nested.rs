//! Keys beyond a record's own: those of nested objects, as in `address.city`, and those of the objects around it.

use std::collections::{HashMap, HashSet};

use waybill_messages::Message;

use super::Field;
use crate::read::json::value::{cause, members, unwrapped, with_cell};
use crate::read::{Cell, IsColumn, Result, Row, normalize};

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

const MOST_KEYS: usize = 4096;
/// What an API says of its own answer, and not of the records in it. As [`normalize`] spells them.
const ENVELOPE: &str = "id name title description status state message msg code error success ok result type kind object \
    version url href self count total size length page limit offset next previous took timestamp";

#[derive(Default)]
pub(in crate::read) struct Outer {
    keys: Vec<Key>,
    places: HashMap<String, HashMap<String, usize>>,
}

struct Key {
    /// The path of what holds both the value and the records, joined by points.
    holder: String,
    name: String,
    /// Whether that holds all the file's records.
    is_document: bool,
    /// Whether some holder has it twice.
    is_repeated: bool,
    /// Its one cell, for the record at hand.
    value: Option<Row>,
}

impl Outer {
    /// The place of a holder's key, unless there are too many.
    pub fn key(&mut self, holder: &str, name: &str, is_document: bool) -> Option<usize> {
        if let Some(place) = self.places.get(holder).and_then(|places| places.get(name)) {
            return Some(*place);
        } else if self.keys.len() == MOST_KEYS || name.len() > 4096 {
            return None;
        }
        self.places.entry(holder.to_owned()).or_default().insert(name.to_owned(), self.keys.len());
        self.keys.push(Key { holder: holder.into(), name: name.into(), is_document, is_repeated: false, value: None });
        Some(self.keys.len() - 1)
    }

    pub fn set(&mut self, key: Option<usize>, cell: Cell<'_>) {
        if let Some(key) = key.map(|place| &mut self.keys[place]) {
            key.is_repeated |= key.value.replace(Row::new(0, [cell])).is_some();
        }
    }

    /// Forgets a holder's values.
    pub fn leave(&mut self, holder: &str) {
        let places = self.places.entry(holder.to_owned()).or_default();
        places.values().for_each(|place| self.keys[*place].value = None);
    }

    pub fn value(&self, key: usize) -> Option<Cell<'_>> {
        self.keys[key].value.as_ref().map(|row| row.cell(0))
    }

    /// What the document says around all its records.
    pub fn of_document(&self) -> impl Iterator<Item = (&str, String)> {
        let keys = self.keys.iter().filter(|key| key.is_document);
        keys.filter_map(|key| Some((key.name.as_str(), key.value.as_ref()?.cell(0).to_string())))
    }

    /// The keys that become columns, each with its header. `own` are the records' own headers.
    ///
    /// A value of the whole document is like a title, and so is read only if it names a column.
    pub fn headers(&self, own: &[String], is_column: IsColumn, is_mapped: IsColumn) -> Vec<(usize, String)> {
        let mut taken: HashSet<String> = own.iter().map(|header| normalize(header)).collect();
        // A holder with no records in it is no value of the one around it.
        let is_holder = |key: &Key| {
            let mut ends = key.name.match_indices('.').map(|(end, _)| end).chain([key.name.len()]);
            ends.any(|end| self.places.contains_key(&format!("{}.{}", key.holder, &key.name[..end])))
        };
        let mut keys: Vec<_> =
            self.keys.iter().enumerate().filter(|(_, key)| !key.is_repeated && !is_holder(key)).collect();
        keys.sort_by_key(|(_, key)| std::cmp::Reverse(key.holder.len()));
        let header = |(place, key): (usize, &Key)| {
            let holder = key.holder.rsplit('.').next().filter(|holder| !holder.is_empty()).unwrap_or("parent");
            let [long, singular] =
                [holder, holder.trim_end_matches('s')].map(|holder| format!("{holder}.{}", key.name));
            let is_envelope = key.is_document && ENVELOPE.split(' ').any(|word| word == normalize(&key.name));
            let short = Some(&key.name).filter(|name| !is_envelope || is_mapped(name));
            let free = || {
                [Some(&long), Some(&singular), short].into_iter().flatten().filter(|it| !taken.contains(&normalize(it)))
            };
            let header = free()
                .find(|header| is_column(header))
                .or_else(|| free().find(|header| **header == key.name).or(free().next()).filter(|_| !key.is_document));
            let header = header?.clone();
            taken.insert(normalize(&header));
            Some((place, header))
        };
        keys.into_iter().filter_map(header).collect()
    }
}
