//! A row's values as JSON, and back.

use std::borrow::Cow;

use serde_json::Value;
use serde_json::value::RawValue;
use waybill_sheets::read::Cell;
use waybill_sheets::values::{ColumnType, rfc3339};

/// JavaScript would round a greater number.
const SAFE_INTEGER: u64 = (1 << 53) - 1;

/// A JSON object that is being written.
pub struct Values(String);

impl Values {
    pub fn with_capacity(bytes: usize) -> Self {
        let mut json = String::with_capacity(bytes);
        json.push('{');
        Self(json)
    }

    /// Adds what a column's reader has made of a cell.
    pub fn push(&mut self, name: &str, column_type: &ColumnType, text: Option<&str>) {
        let Some(text) = text else { return self.push_json(name, "null") };
        let is_literal = match column_type {
            ColumnType::Integer { .. } => text.parse::<i64>().is_ok_and(|it| it.unsigned_abs() <= SAFE_INTEGER),
            ColumnType::Real | ColumnType::Double => text.parse::<serde_json::Number>().is_ok(),
            ColumnType::Boolean => matches!(text, "true" | "false"),
            ColumnType::Json => serde_json::from_str::<&RawValue>(text).is_ok(),
            _ => false,
        };
        let text: Cow<'_, str> = match column_type {
            // Outside its strings these are only white space, and within them they cannot stand.
            ColumnType::Json if is_literal => text.replace(['\n', '\r'], " ").into(),
            ColumnType::Timestamp(_) => text.replacen(' ', "T", 1).into(),
            ColumnType::TimestampTz(_) => rfc3339(text).map_or(text.into(), Cow::Owned),
            _ => text.into(),
        };
        self.push_json(name, if is_literal { &text } else { "" });
        if !is_literal {
            push_string(&text, &mut self.0);
        }
    }

    pub fn push_json(&mut self, name: &str, json: &str) {
        self.0.push_str(if self.0.len() > 1 { "," } else { "" });
        push_string(name, &mut self.0);
        self.0.extend([":", json]);
    }

    pub fn finish(self) -> String {
        self.0 + "}"
    }
}

pub(super) fn push_string(text: &str, json: &mut String) {
    if text.bytes().any(|byte| byte < b' ' || byte == b'"' || byte == b'\\') {
        json.push_str(&Value::from(text).to_string());
    } else {
        json.extend(["\"", text, "\""]);
    }
}

/// Hands `read` the cell that a JSON value stands for in a column of this type.
pub fn cell_of<T>(value: &RawValue, column_type: &ColumnType, read: impl FnOnce(Cell<'_>) -> T) -> T {
    let json = value.get();
    match json.as_bytes().first() {
        Some(b'n') => read(Cell::Empty),
        _ if *column_type == ColumnType::Json => read(Cell::Json(json)),
        // Half a surrogate pair is JSON, and yet no text.
        Some(b'"') => read(serde_json::from_str::<String>(json).as_deref().map_or(Cell::Error(json), Cell::Text)),
        Some(b'[' | b'{') => read(Cell::Json(json)),
        Some(first @ (b't' | b'f')) => read(Cell::Bool(*first == b't')),
        _ => read(Cell::Decimal(json)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_typed_where_every_language_keeps_them_exact() {
        let mut values = Values::with_capacity(0);
        for (name, type_name, text) in [
            ("a", "int8", "-9007199254740991"),
            ("b", "int8", "9007199254740992"),
            ("c", "numeric", "1.10"),
            ("d", "float8", "NaN"),
            ("e", "bool", "true"),
            ("f", "jsonb", "{\"x\":\n1}"),
            ("g", "timestamptz", "2024-07-01 12:00:00 Europe/Berlin"),
            ("\"", "text", "a\n\\"),
        ] {
            values.push(name, &ColumnType::new(type_name, -1, &[]), Some(text));
        }
        let expected = r#"{"a":-9007199254740991,"b":"9007199254740992","c":"1.10","d":"NaN","e":true,"f":{"x": 1},"g":"2024-07-01T10:00:00Z","\"":"a\n\\"}"#;
        assert_eq!(values.finish(), expected);
    }
}
