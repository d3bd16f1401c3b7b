//! Comparing keys as their index does. A bare `=` would go by the search path and the column's collation.

use serde::{Deserialize, Serialize};

/// When an index, a foreign key or a type takes two values for the same.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Equality {
    operator: String,
    /// `pg_type.typname` of what the operator takes.
    operand: String,
    collation: Option<String>,
    /// Whether different texts can be equal under the collation.
    loose: bool,
}

impl Equality {
    pub fn of_type(operator: Option<&str>) -> Self {
        Self { operator: operator.unwrap_or("=").to_owned(), ..Self::default() }
    }

    /// That of a column, as far as [`spelling`](Self::spelling) needs it. Any collation may be loose.
    pub fn of_column(type_name: &str, collation: Option<String>) -> Self {
        Self { operand: type_name.to_owned(), loose: collation.is_some(), collation, ..Self::of_type(None) }
    }

    pub fn sql(&self, left: &str, right: &str) -> String {
        let collation = self.collation.as_ref().map(|name| format!(" COLLATE {name}")).unwrap_or_default();
        format!("(({left}){collation} {} ({right}))", self.operator)
    }

    /// The same, for an index in which NULL equals NULL. `IS NOT DISTINCT FROM` could not use it.
    pub fn sql_with_nulls(&self, left: &str, right: &str) -> String {
        format!("({} OR (({left}) IS NULL AND ({right}) IS NULL))", self.sql(left, right))
    }

    /// Whether texts that differ can be equal.
    pub fn is_loose(&self) -> bool {
        self.loose || self.operand == "citext"
    }

    /// SQL for a value in a form whose text is the same for equal values.
    pub fn spelling(&self, value: &str) -> String {
        match (&*self.operand, &self.collation) {
            // Equal texts have no common spelling under such a collation, but they hash alike.
            (_, Some(collation)) if self.loose => {
                let hash = |seed| format!("hashtextextended({value}::text COLLATE {collation}, {seed})");
                format!("ARRAY[{}, {}]", hash(1), hash(2))
            }
            ("interval", _) => format!("justify_interval({value})"),
            ("citext", _) => format!("lower({value}::text COLLATE \"default\")"),
            ("numeric", _) => format!("trim_scale({value})"),
            ("bpchar", _) => format!("{value}::text"),
            _ => value.to_owned(),
        }
    }
}
