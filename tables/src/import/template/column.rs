//! What a template says of single columns.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Not;

use serde::de::{self, Deserializer, MapAccess, Visitor};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use waybill_messages::Message;
use waybill_sheets::values::ColumnType;
use waybill_sheets::write::BlankColumn;

use crate::import::TEXT;
use crate::placeholders::Query;
use crate::sql;

/// What a template asks of one column, beyond what the table does.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ColumnRules {
    /// Further headers that stand for the column. The blank workbook shows the first.
    pub headers: Vec<String>,
    /// The file must have the column, and an empty cell fails its row.
    pub required: bool,
    /// The value for an empty cell or a missing column. It never replaces a stored value.
    #[serde(deserialize_with = "scalar")]
    #[schema(value_type = Value)]
    pub default: Option<String>,
    /// A regular expression that the whole value must match. A number or a date is matched as PostgreSQL would get it,
    /// such as `2024-01-31`.
    #[serde(deserialize_with = "pattern")]
    pub pattern: Option<String>,
    /// The pattern in words, such as `SO- and a number`. A row's message shows this, and never the expression.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pattern_hint: Option<String>,
    /// The least value.
    #[serde(deserialize_with = "scalar")]
    #[schema(value_type = Value)]
    pub min: Option<String>,
    /// The greatest value.
    #[serde(deserialize_with = "scalar")]
    #[schema(value_type = Value)]
    pub max: Option<String>,
    /// The only values that are taken, in any case. The template's spelling is stored.
    #[serde(deserialize_with = "scalars", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Vec<Value>)]
    pub allowed: Option<Vec<String>>,
    /// Masks the values in messages, keys, previews and receipts. The uploaded file, the result workbook and the old
    /// values of an undoable import still hold them.
    pub sensitive: bool,
    /// The `table.column` in which the cell is looked up. With `by`, it is the table alone.
    #[serde(deserialize_with = "lookup")]
    pub lookup: Option<String>,
    /// Pairs columns of the other table with headers of the file, for a lookup by several cells.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub by: BTreeMap<String, String>,
    /// Makes the lookup match in any case.
    #[serde(skip_serializing_if = "Not::not")]
    pub ignore_case: bool,
    /// Makes the lookup create a row for a name that it does not find. It is `true`, or a table of that row's other
    /// columns, each with SQL over the searched ones.
    #[serde(skip_serializing_if = "Create::is_off")]
    pub create: Create,
    /// Turns words, in any case, into codes. Any other cell is read as it stands, so add `allowed` to refuse it.
    #[serde(deserialize_with = "scalar_map", skip_serializing_if = "BTreeMap::is_empty")]
    #[schema(value_type = BTreeMap<String, Value>)]
    pub map: BTreeMap<String, String>,
    /// A fixed text, which may hold `{owner}`, `{task}`, `{file}` and `{now}`. The column is never read from the file,
    /// and this value alone makes no row an update.
    #[serde(deserialize_with = "scalar", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Value)]
    pub set: Option<String>,
    /// An expression over the row's other columns. If the file lacks one of them, an update uses its stored value. The
    /// column cannot be part of the key. With `:cell` it reads the column's own cell as text, and then takes `headers`
    /// and `required`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sql: Option<String>,
    /// An expression that fills the column in a new row alone. It may give another value each time, so the precheck does not test it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_insert: Option<String>,
    /// Makes a `jsonb` column keep the cells of all headers that name no column, as one object. An update leaves the
    /// stored keys that the file lacks, and an empty cell removes its key.
    #[serde(skip_serializing_if = "Not::not")]
    pub rest: bool,
    /// For one column of a child: the separator between the values of a cell, each of which gives a row. A JSON array
    /// is split into its elements.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub split: Option<String>,
}

/// Whether a lookup creates the row that it does not find.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(untagged, expecting = "expected true, false, or a table of columns with SQL for their values")]
pub enum Create {
    Switch(bool),
    /// It does, with this SQL for further columns.
    With(BTreeMap<String, String>),
}

impl Default for Create {
    fn default() -> Self {
        Self::Switch(false)
    }
}

impl Create {
    pub(crate) fn is_off(&self) -> bool {
        *self == Self::Switch(false)
    }
}

impl ColumnRules {
    pub(crate) fn choices(&self) -> &[String] {
        self.allowed.as_deref().unwrap_or_default()
    }

    /// The column as a workbook offers it.
    pub(crate) fn blank_column(
        &self,
        header: String,
        column_type: ColumnType,
        required: bool,
        hint: Option<String>,
    ) -> BlankColumn {
        let words = self.map.keys().filter(|_| !self.choices().is_empty());
        let unmapped = self.choices().iter().filter(|choice| !self.map.values().any(|value| value == *choice));
        // The cells of a column with a map hold words, whatever those stand for.
        let holds_words = !self.map.is_empty() || self.split.is_some();
        BlankColumn {
            header,
            column_type: if holds_words { TEXT } else { column_type },
            required: required && self.split.is_none(),
            choices: words.chain(unmapped).filter(|_| self.split.is_none()).cloned().collect(),
            hint,
        }
    }

    /// Whether its `sql` reads its own cell.
    pub(crate) fn reads_cell(&self) -> bool {
        self.sql.as_deref().and_then(|sql| Query::parse(sql).ok()).is_some_and(|query| !query.slots().is_empty())
    }

    /// Whether its value is what the file's cell says, and not worked out.
    pub(crate) fn is_read_as_it_stands(&self) -> bool {
        self.set.is_none() && self.sql.is_none() && self.on_insert.is_none() && !self.rest
    }

    /// Why its keys do not go together.
    pub(crate) fn conflict(&self) -> Option<Message> {
        let bare = Self { sensitive: self.sensitive, ..Self::default() };
        let Self { set, sql, on_insert, rest, headers, lookup, by, ignore_case, create, required, .. } = self.clone();
        let (with_cell, creates) = (Self { sql: sql.clone(), headers, required, ..bare.clone() }, !create.is_off());
        let alone = [
            Self { set, ..bare.clone() },
            Self { sql, ..bare.clone() },
            Self { on_insert, ..bare.clone() },
            Self { rest, ..bare.clone() },
        ];
        if self.reads_cell() {
            (*self != with_cell).then(|| message!(cell_takes_no_rules))
        } else if !self.is_read_as_it_stands() && !alone.contains(self) {
            Some(message!(set_takes_no_rules))
        } else if self.allowed.as_ref().is_some_and(Vec::is_empty) {
            Some(message!(allowed_empty))
        } else if lookup.is_none() && (ignore_case || creates || !by.is_empty()) {
            Some(message!(needs_lookup))
        } else if !by.is_empty() && *self != (Self { lookup, by, ignore_case, create, required, ..bare }) {
            Some(message!(by_takes_no_rules))
        } else {
            None
        }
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
    mistake: impl Fn(&str) -> Option<Message>,
) -> Result<Option<String>, D::Error> {
    let text = Option::<String>::deserialize(input)?;
    text.as_deref().and_then(mistake).map_or(Ok(text), |mistake| Err(de::Error::custom(mistake.english())))
}

fn lookup<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    checked(input, |text| {
        let valid = sql::split(text).is_some_and(|parts| parts.len() <= 3);
        (!valid).then(|| message!(not_a_lookup, text = quoted(&text)))
    })
}

fn pattern<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    checked(input, |text| {
        let error = whole_match(text).err()?.to_string();
        let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
        Some(message!(pattern_malformed, cause))
    })
}

fn scalar<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    Ok(Option::<Scalar>::deserialize(input)?.map(|scalar| scalar.0))
}

fn scalars<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Vec<String>>, D::Error> {
    Ok(Some(Vec::<Scalar>::deserialize(input)?.into_iter().map(|scalar| scalar.0).collect()))
}

fn scalar_map<'de, D: Deserializer<'de>>(input: D) -> Result<BTreeMap<String, String>, D::Error> {
    Ok(BTreeMap::<String, Scalar>::deserialize(input)?.into_iter().map(|(word, scalar)| (word, scalar.0)).collect())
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
