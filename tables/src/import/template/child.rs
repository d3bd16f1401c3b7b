//! What a template says of a table whose rows belong to those of its own.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{ColumnRules, Only, RowRule};

/// A table whose rows are written, fail and are undone together with the row that they refer to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ChildTemplate {
    /// `name` or `schema.name`.
    #[serde(deserialize_with = "super::table")]
    pub table: String,
    /// Whether a record that is sent again drops the stored rows that it no longer has.
    #[serde(default)]
    pub replace: Option<bool>,
    /// The columns of its foreign key to the parent, where it has several.
    #[serde(default)]
    pub reference: Vec<String>,
    /// The columns that identify a row within its record. The default is a unique index that a file can fill.
    #[serde(default)]
    pub key: Vec<String>,
    /// The only columns that a file may set.
    #[serde(default)]
    #[schema(value_type = Value)]
    pub only: Option<Only>,
    /// Headers that fill no column, for `sql` to read.
    #[serde(default)]
    pub inputs: Vec<String>,
    /// Rules for single columns, by column name.
    #[serde(default)]
    pub columns: BTreeMap<String, ColumnRules>,
    /// Conditions that each row must meet.
    #[serde(default)]
    pub rules: Vec<RowRule>,
}
