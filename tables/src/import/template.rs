//! The settings of a table import, as `waybill.toml` gives them.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{self, Deserializer, MapAccess, Visitor};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use waybill_sheets::ReadOptions;

use crate::catalog::name;

/// How files are loaded into one table. Deserializing finds every mistake that needs no database.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Template {
    /// The target: `name` or `schema.name`.
    #[serde(deserialize_with = "table")]
    pub table: String,
    /// What happens to a row whose key is already in the table.
    #[serde(default)]
    pub mode: ImportMode,
    /// The columns that identify a row. The default is the primary key.
    #[serde(default)]
    pub key: Vec<String>,
    /// The columns that take their values from the owner's scope, never from the file.
    #[serde(default)]
    pub scope: Vec<String>,
    /// The only columns that a file may set. The default is all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub only: Option<Vec<String>>,
    /// What an empty cell does to a stored value on update.
    #[serde(default)]
    pub blank: BlankCells,
    /// Whether the file may give values for identity columns.
    #[serde(default)]
    pub identity: bool,
    /// Rules for single columns, by column name.
    #[serde(default)]
    pub columns: BTreeMap<String, ColumnRules>,
    /// How files are read. Its keys stand among the others: see [`Template::reading_option`].
    #[serde(skip)]
    pub reading: ReadOptions,
}

/// The key of the reading option `columns`, whose own name the rules have.
const COLUMN_NAMES: &str = "column_names";

impl Template {
    /// The reading option that a template's key stands for, if any.
    pub fn reading_option(key: &str) -> Option<&str> {
        match key {
            COLUMN_NAMES => Some("columns"),
            "columns" => None,
            _ => ReadOptions::names().iter().any(|name| name == key).then_some(key),
        }
    }

    /// The snapshot that a task keeps.
    pub fn to_json(&self) -> serde_json::Result<Value> {
        let mut json = serde_json::to_value(self)?;
        for (name, value) in self.reading.params() {
            json[if name == "columns" { COLUMN_NAMES } else { &name }] = value;
        }
        Ok(json)
    }

    pub fn from_json(json: &Value) -> serde_json::Result<Self> {
        let (mut own, mut reading) = (Map::new(), Map::new());
        for (key, value) in Map::deserialize(json)? {
            match Self::reading_option(&key) {
                Some(option) => reading.insert(option.to_owned(), value),
                None => own.insert(key, value),
            };
        }
        Ok(Self { reading: ReadOptions::deserialize(reading)?, ..Self::deserialize(own)? })
    }
}

/// What happens to a row whose key is already in the table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ImportMode {
    /// It fails.
    #[default]
    Insert,
    /// It updates the stored row.
    Upsert,
    /// It leaves the stored row as it is.
    SkipExisting,
}

/// What an empty cell does to a stored value on update.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum BlankCells {
    /// It erases the value.
    #[default]
    Erase,
    /// It keeps the value.
    Keep,
}

/// What a template asks of one column, beyond what the table does.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ColumnRules {
    /// Further headers that stand for the column. A blank workbook shows the first.
    pub headers: Vec<String>,
    /// Whether an empty cell fails its row.
    pub required: bool,
    /// What is read in place of an empty cell or a missing column.
    #[serde(deserialize_with = "scalar")]
    pub default: Option<String>,
    /// A regular expression that the whole value must match.
    #[serde(deserialize_with = "pattern")]
    pub pattern: Option<String>,
    /// The pattern in words, for the message: "expected" stands before it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pattern_hint: Option<String>,
    /// The least value.
    #[serde(deserialize_with = "scalar")]
    pub min: Option<String>,
    /// The greatest value.
    #[serde(deserialize_with = "scalar")]
    pub max: Option<String>,
    /// The only values accepted. An empty list accepts any.
    #[serde(deserialize_with = "scalars", skip_serializing_if = "Option::is_none")]
    pub allowed: Option<Vec<String>>,
    /// Whether values are masked in messages, keys and display data.
    pub sensitive: bool,
    /// `table.column`: the cell is looked up there, and the key of the row found is stored.
    #[serde(deserialize_with = "lookup")]
    pub lookup: Option<String>,
}

impl ColumnRules {
    pub(crate) fn choices(&self) -> &[String] {
        self.allowed.as_deref().unwrap_or_default()
    }
}

/// Compiles a pattern that must match a whole value.
pub(crate) fn whole_match(pattern: &str) -> Result<regex::Regex, regex::Error> {
    // Alone first, as `a)|(b` would be valid once wrapped.
    regex::Regex::new(pattern)?;
    regex::Regex::new(&format!("^(?:{pattern})$"))
}

fn checked<'de, D: Deserializer<'de>>(
    input: D,
    mistake: impl Fn(&str) -> Option<String>,
) -> Result<Option<String>, D::Error> {
    let text = Option::<String>::deserialize(input)?;
    text.as_deref().and_then(mistake).map_or(Ok(text), |mistake| Err(de::Error::custom(mistake)))
}

fn table<'de, D: Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    let text = String::deserialize(input)?;
    match name::split(&text).as_deref() {
        Some([_] | [_, _]) => Ok(text),
        _ => Err(de::Error::custom(format!("{text:?} is no table name: write `table` or `schema.table`"))),
    }
}

fn lookup<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    checked(input, |text| {
        let valid = name::split(text).is_some_and(|parts| matches!(parts.len(), 2 | 3));
        (!valid).then(|| format!("{text:?} is no lookup: write `table.column` or `schema.table.column`"))
    })
}

fn pattern<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    checked(input, |text| {
        let error = whole_match(text).err()?.to_string();
        let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
        Some(format!("the pattern is no regular expression: {cause}"))
    })
}

fn scalar<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    Ok(Option::<Scalar>::deserialize(input)?.map(|scalar| scalar.0))
}

fn scalars<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Vec<String>>, D::Error> {
    Ok(Some(Vec::<Scalar>::deserialize(input)?.into_iter().map(|scalar| scalar.0).collect()))
}

/// A string, number, boolean or TOML date, as text.
struct Scalar(String);

impl<'de> Deserialize<'de> for Scalar {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(ScalarVisitor).map(Self)
    }
}

struct ScalarVisitor;

impl<'de> Visitor<'de> for ScalarVisitor {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string, number, boolean or date")
    }

    fn visit_str<E>(self, value: &str) -> Result<String, E> {
        Ok(value.to_owned())
    }

    fn visit_i64<E>(self, value: i64) -> Result<String, E> {
        Ok(value.to_string())
    }

    fn visit_u64<E>(self, value: u64) -> Result<String, E> {
        Ok(value.to_string())
    }

    fn visit_f64<E>(self, value: f64) -> Result<String, E> {
        Ok(value.to_string())
    }

    fn visit_bool<E>(self, value: bool) -> Result<String, E> {
        Ok(value.to_string())
    }

    // The toml crate hands over a date as a map with one private key.
    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<String, A::Error> {
        match map.next_key::<String>()? {
            Some(key) if key.starts_with("$__toml") => map.next_value(),
            _ => Err(de::Error::invalid_type(de::Unexpected::Map, &self)),
        }
    }
}
