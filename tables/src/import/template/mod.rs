//! The settings of a table import, as `waybill.toml` gives them.

mod child;
mod column;

use std::collections::BTreeMap;

use serde::de::{self, Deserializer};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;
use waybill_api::ErrorLimit;
use waybill_imports::ImportMode;
use waybill_messages::Message;
use waybill_sheets::ReadOptions;

pub use self::child::ChildTemplate;
pub(crate) use self::column::whole_match;
pub use self::column::{ColumnRules, Create};
use crate::sql;

/// How files are loaded into one table. Deserializing finds every mistake that needs no database.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Template {
    /// The target, as `name` or `schema.name`. It is required.
    #[serde(deserialize_with = "table")]
    pub table: String,
    /// One of the modes. The default is `insert`.
    #[serde(default)]
    pub mode: ImportMode,
    /// The columns that identify a row. Those of the scope are added. By default: the primary key.
    #[serde(default)]
    pub key: Vec<String>,
    /// The unique index that identifies a row, by its name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key_index: Option<String>,
    /// What becomes of rows that repeat a key: `fail`, `merge` or `last`. The default is `fail`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub duplicates: Duplicates,
    /// What a sync does to the rows that the file lacks. The default deletes them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub missing: Option<Assignments>,
    /// What a sync sets in the rows that the file has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub present: Option<Assignments>,
    /// For the mode `replace`, the columns whose values say which stored rows go. By default: all rows of the scope go.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub replace_by: Vec<String>,
    /// The most rows that a sync may remove, or their share of the scope's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Value)]
    pub max_missing: Option<ErrorLimit>,
    /// The fewest rows that a file may have.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub min_rows: Option<u64>,
    /// A list of conditions that each row must meet. Each has a `check` in SQL and a `message`. NULL passes, as it does
    /// in a CHECK constraint.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<RowRule>,
    /// The columns that are filled from the owner's scope. `[]` shares the table among all scopes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scope: Option<Vec<String>>,
    /// All the columns that a file may set, or `"*"` for every column. By default: every column, but it is required
    /// over HTTP.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Value)]
    pub only: Option<Only>,
    /// What an empty cell does to a stored value in an update: `erase` or `keep`. The default is `erase`.
    #[serde(default)]
    pub blank: BlankCells,
    /// Whether new rows may bring values for identity columns. The default is `false`.
    #[serde(default)]
    pub identity: bool,
    /// Rules for single columns, by the column's name.
    #[serde(default)]
    pub columns: BTreeMap<String, ColumnRules>,
    /// Headers that fill no column. `sql`, `on_insert` and `rules` read them as text, by their names in double quotes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inputs: Vec<String>,
    /// The tables that belong to this one, each under a name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub children: BTreeMap<String, ChildTemplate>,
    /// The codes of warnings about the file that are not given, such as `loose_header`. It silences no question.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub quiet: Vec<String>,
    /// Your own code, which sees each row.
    #[serde(default, skip_serializing_if = "is_default")]
    pub hook: bool,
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

    /// The key that stands for a reading option.
    pub fn reading_key(option: &str) -> &str {
        if option == "columns" { COLUMN_NAMES } else { option }
    }

    pub fn reading_keys() -> Vec<String> {
        ReadOptions::names().iter().map(|name| Self::reading_key(name).to_owned()).collect()
    }

    /// Why its keys do not go together.
    pub(crate) fn conflict(&self) -> Option<Message> {
        let is_for_sync = self.missing.is_some() || self.present.is_some() || self.max_missing.is_some();
        if is_for_sync && !self.mode.removes_missing() {
            Some(message!(sync_keys))
        } else if self.present.as_ref().is_some_and(|present| present.0.is_empty()) {
            Some(message!(present_malformed))
        } else if self.key_index.is_some() && !self.key.is_empty() {
            Some(message!(key_named_twice))
        } else if !self.replace_by.is_empty() && !self.mode.replaces() {
            Some(message!(replace_by_needs_replace))
        } else if !self.children.is_empty() && (self.mode.replaces() || self.duplicates != Duplicates::Fail) {
            Some(message!(children_conflict))
        } else {
            None
        }
    }

    /// The columns to which `only` limits a file, if it does.
    pub(crate) fn listed(&self) -> Option<&[String]> {
        if let Some(Only::Columns(names)) = &self.only { Some(names) } else { None }
    }

    /// Whether a row's key is held against stored rows, or joins it with others of the file.
    pub(crate) fn compares_keys(&self) -> bool {
        self.mode.finds_rows() || self.duplicates != Duplicates::Fail || !self.children.is_empty()
    }

    /// Whether it deletes stored rows.
    pub(crate) fn deletes(&self) -> bool {
        let marks = self.missing.as_ref().is_some_and(|missing| !missing.0.is_empty());
        self.mode.deletes_found() || self.mode.replaces() || (self.mode.removes_missing() && !marks)
    }

    /// The snapshot that a task keeps.
    pub fn to_json(&self) -> serde_json::Result<Value> {
        let mut json = serde_json::to_value(self)?;
        for (name, value) in self.reading.params() {
            json[Self::reading_key(&name)] = value;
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

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// What an empty cell does to a stored value on update.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum BlankCells {
    /// It erases the value.
    #[default]
    Erase,
    /// It keeps the value.
    Keep,
}

/// What happens to rows of a file that have the same key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Duplicates {
    /// The first wins, and the others fail.
    #[default]
    Fail,
    /// Those that say the same as the first count as unchanged, and the others fail.
    Merge,
    /// The last wins.
    Last,
}

/// A condition that each row must meet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RowRule {
    /// SQL over the row's columns.
    pub check: String,
    /// What a row that breaks it is told.
    pub message: String,
}

fn table<'de, D: Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    let text = String::deserialize(input)?;
    match sql::split(&text).as_deref() {
        Some([_] | [_, _]) => Ok(text),
        _ => Err(de::Error::custom(message!(not_a_table_name, text = quoted(&text)).english())),
    }
}

const SET: &str = "set:";
const DELETE: &str = "delete";

/// `set:active=false,left_at={now}`: columns with their values, of which an empty one is NULL. `delete` has none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Assignments(pub(crate) Vec<(String, String)>);

impl TryFrom<String> for Assignments {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let pair = |pair: &str| pair.split_once('=').map(|(name, value)| (name.trim().into(), value.trim().into()));
        let pairs = match text.strip_prefix(SET) {
            Some(pairs) => pairs.split(',').map(pair).collect(),
            None => (text == DELETE).then(Vec::new),
        };
        pairs.map(Self).ok_or_else(|| message!(assignments_malformed, text = quoted(&text)).english())
    }
}

impl From<Assignments> for String {
    fn from(Assignments(pairs): Assignments) -> Self {
        let pairs: Vec<String> = pairs.iter().map(|(name, value)| format!("{name}={value}")).collect();
        if pairs.is_empty() { DELETE.into() } else { format!("{SET}{}", pairs.join(",")) }
    }
}

const ALL: &str = "*";

/// The columns that a file may set.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "Value")]
pub enum Only {
    /// `"*"`, which opens them all on purpose.
    All,
    Columns(Vec<String>),
}

impl TryFrom<Value> for Only {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let columns = || Vec::deserialize(&value).map(Self::Columns).or(Err(message!(only_malformed).english()));
        if value == ALL { Ok(Self::All) } else { columns() }
    }
}

impl From<Only> for Value {
    fn from(only: Only) -> Self {
        match only {
            Only::All => ALL.into(),
            Only::Columns(columns) => columns.into(),
        }
    }
}
