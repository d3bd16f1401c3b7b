//! JSON values as cells.

use std::borrow::Cow;
use std::fmt;

use chrono::{DateTime, SecondsFormat};
use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;
use waybill_messages::Message;

use crate::read::error::excerpt;
use crate::read::rules::Rules;
use crate::read::{Cell, Mark, Result, Row};

/// A member takes many times its bytes in memory. So many can only be repeats, or too many columns.
pub(super) const MOST_MEMBERS: usize = 1 << 18;

#[derive(Deserialize)]
struct Str<'a>(#[serde(borrow)] Cow<'a, str>);

/// An object's members or an array's elements in order, repeats included, with numbers as they were written.
pub(in crate::read) fn members(json: &str) -> serde_json::Result<Vec<(Cow<'_, str>, &str)>> {
    let mut input = serde_json::Deserializer::from_str(json);
    let members = input.deserialize_any(Members)?;
    input.end().map(|()| members)
}

/// Passes on the cell that a valid value is. It fails for a string with half of a surrogate pair.
pub(in crate::read) fn with_cell<T>(json: &str, take: impl FnOnce(Cell<'_>) -> T) -> serde_json::Result<T> {
    Ok(match json.as_bytes().first() {
        Some(b'"') => take(Cell::Text(&serde_json::from_str::<Str>(json)?.0)),
        Some(b'{' | b'[') => take(Cell::Json(json)),
        Some(b'n') | None => take(Cell::Empty),
        Some(b't' | b'f') => take(Cell::Bool(json == "true")),
        _ => take(Cell::Decimal(json)),
    })
}

/// Adds a cell to a row, with what only JSON tells of it.
pub(in crate::read) fn put(row: &mut Row, column: usize, cell: Cell<'_>, rules: &Rules) -> Result<()> {
    match cell {
        Cell::Json(json) if let Some((text, is_number)) = unwrapped(json) => {
            row.add_mark(column, Mark::Json, json);
            return rules.put(row, column, if is_number { Cell::Decimal(&text) } else { Cell::Text(&text) });
        }
        Cell::Text(_) | Cell::Empty => row.add_mark(column, Mark::Json, ""),
        _ => {}
    }
    if cell == Cell::Text("") {
        row.add_mark(column, Mark::Quoted, "");
    }
    rules.put(row, column, cell)
}

/// The value in one of MongoDB's wrappers, and whether it is a number.
pub(in crate::read) fn unwrapped(json: &str) -> Option<(String, bool)> {
    json.strip_prefix('{').filter(|rest| rest.len() < 200)?.trim_start().strip_prefix("\"$")?;
    let [(key, value)] = &members(json).ok()?[..] else { return None };
    let text = serde_json::from_str::<String>(value).ok();
    match (&**key, text) {
        ("$oid" | "$uuid" | "$date", Some(text)) => Some((text, false)),
        ("$numberInt" | "$numberLong" | "$numberDouble" | "$numberDecimal", Some(text)) => {
            let is_number = text.ends_with(|c: char| c.is_ascii_digit());
            Some((text, is_number))
        }
        ("$date", None) => {
            let millis = unwrapped(value).map_or_else(|| value.parse(), |(text, _)| text.parse()).ok()?;
            Some((DateTime::from_timestamp_millis(millis)?.to_rfc3339_opts(SecondsFormat::AutoSi, true), false))
        }
        _ => None,
    }
}

/// The library counts lines from the record's start, which would mislead.
pub(in crate::read) fn cause(error: &serde_json::Error) -> Message {
    let message = error.to_string();
    let cause = excerpt(message.split(" at line ").next().unwrap_or(&message));
    message!(json_invalid, cause)
}

struct Members;

impl<'de> Visitor<'de> for Members {
    type Value = Vec<(Cow<'de, str>, &'de str)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&message!(an_object_or_array).english())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> std::result::Result<Self::Value, A::Error> {
        let mut members = Vec::with_capacity(16);
        while let Some((Str(key), value)) = map.next_entry::<_, &RawValue>()? {
            members.extend((members.len() <= MOST_MEMBERS).then(|| (key, value.get())));
        }
        Ok(members)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> std::result::Result<Self::Value, A::Error> {
        let mut elements = Vec::new();
        while let Some(value) = seq.next_element::<&RawValue>()? {
            elements.extend((elements.len() <= MOST_MEMBERS).then(|| (Cow::default(), value.get())));
        }
        Ok(elements)
    }
}
