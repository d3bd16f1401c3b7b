//! How items are spelt in a file.

use quick_xml::Writer as XmlWriter;
use quick_xml::events::BytesText;
use serde_json::{Map, Value};
use waybill_api::{Error, Result};
use waybill_sheets::read::needs_defusing;

use crate::parts::mistake;

#[derive(Clone, Debug)]
pub(super) enum Format {
    Csv,
    Jsonl,
    Json,
    Xml { root: String, record: String },
}

impl Format {
    pub fn extension(&self) -> &'static str {
        match self {
            Self::Csv => "csv",
            Self::Jsonl => "jsonl",
            Self::Json => "json",
            Self::Xml { .. } => "xml",
        }
    }

    /// What comes before the first item.
    pub fn opening(&self) -> Result<String> {
        Ok(match self {
            Self::Csv | Self::Jsonl => String::new(),
            Self::Json => "[".into(),
            Self::Xml { root, record } if is_name(root) && is_name(record) => {
                format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<{root}>\n")
            }
            Self::Xml { .. } => return Err(mistake(message!(xml_needs_names))),
        })
    }

    /// What comes after the last. The next batch writes over it.
    pub fn closing(&self) -> String {
        match self {
            Self::Csv | Self::Jsonl => String::new(),
            Self::Json => "\n]\n".into(),
            Self::Xml { root, .. } => format!("</{root}>\n"),
        }
    }

    /// `headers` are those of a CSV file so far.
    pub fn spell(&self, rows: &[Map<String, Value>], is_first: bool, headers: &mut Vec<String>) -> Result<Vec<u8>> {
        let mut out = if is_first { self.opening()?.into_bytes() } else { Vec::new() };
        for (place, row) in rows.iter().enumerate() {
            match self {
                Self::Csv => return csv_lines(rows, headers),
                Self::Jsonl => serde_json::to_writer(&mut out, row).map(|()| out.push(b'\n'))?,
                Self::Json => {
                    out.extend(if is_first && place == 0 { "\n" } else { ",\n" }.bytes());
                    serde_json::to_writer(&mut out, row)?;
                }
                Self::Xml { record, .. } => {
                    element(&mut out, record, &Value::Object(row.clone()))?;
                    out.push(b'\n');
                }
            }
        }
        Ok(out)
    }
}

/// A list is its element repeated, and a null is left out.
fn element(out: &mut Vec<u8>, name: &str, value: &Value) -> Result<()> {
    let is_forbidden = |c: char| (c < ' ' && !"\t\n\r".contains(c)) || matches!(c, '\u{fffe}' | '\u{ffff}');
    if !is_name(name) {
        return Err(Error::reject(message!(xml_field_name, name = quoted(&name))));
    }
    let text = match value {
        Value::Null => return Ok(()),
        Value::Array(values) => return values.iter().try_for_each(|value| element(out, name, value)),
        Value::Object(fields) => {
            out.extend(format!("<{name}>").bytes());
            fields.iter().try_for_each(|(name, value)| element(out, name, value))?;
            out.extend(format!("</{name}>").bytes());
            return Ok(());
        }
        Value::String(text) if text.contains(is_forbidden) => {
            return Err(Error::reject(message!(xml_control_character, name = quoted(&name))));
        }
        Value::String(text) => text.clone(),
        value => value.to_string(),
    };
    // A parser would read a bare carriage return as a line feed.
    let text = BytesText::from_escaped(quick_xml::escape::escape(text).replace('\r', "&#13;"));
    XmlWriter::new(out).create_element(name).write_text_content(text)?;
    Ok(())
}

fn is_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_alphabetic() || c.is_ascii_digit() || "_-.".contains(c))
}

fn csv_lines(rows: &[Map<String, Value>], headers: &mut Vec<String>) -> Result<Vec<u8>> {
    let defused = |text: &str| if needs_defusing(text.as_bytes()) { format!("'{text}") } else { text.to_owned() };
    let mut lines = csv::Writer::from_writer(Vec::new());
    for row in rows {
        if headers.is_empty() {
            headers.extend(row.keys().cloned());
            lines.write_record(headers.iter().map(|header| defused(header)))?;
        }
        if let Some(field) = row.keys().find(|field| !headers.contains(field)) {
            return Err(Error::reject(message!(csv_lacks_column, field = quoted(&field))));
        }
        lines.write_record(headers.iter().map(|header| match row.get(header) {
            None | Some(Value::Null) => String::new(),
            Some(Value::String(text)) => defused(text),
            Some(value) => value.to_string(),
        }))?;
    }
    Ok(lines.into_inner().map_err(|error| error.into_error())?)
}
