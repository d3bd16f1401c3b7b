//! What a template says of a table whose rows belong to those of its own.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{ColumnRules, Only, RowRule};

/// A table whose rows are written, fail and are undone together with the row that they refer to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ChildTemplate {
    /// The child's table. It is required.
    #[serde(deserialize_with = "super::table")]
    pub table: String,
    /// Whether a record that is sent again drops the stored rows that it no longer has. It is required in a mode that
    /// updates.
    #[serde(default)]
    pub replace: Option<bool>,
    /// The columns of its foreign key to the parent. By default: its only such key.
    #[serde(default)]
    pub reference: Vec<String>,
    /// The columns that identify a row within its record. By default: a unique index that a file can fill, if there is
    /// one.
    #[serde(default)]
    pub key: Vec<String>,
    /// All the columns that a file may set. By default: if the parent has a list: its entries `NAME.column`, and the
    /// columns that have rules.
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
