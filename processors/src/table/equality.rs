//! Comparing keys as their index does. A bare `=` would go by the search path and the column's collation.

use serde::{Deserialize, Serialize};

use super::catalog::Table;
use super::sql;

/// When an index, a foreign key or a type takes two values for the same.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Equality {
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

/// How the columns of a key find a row.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct KeyMatch(Vec<Part>);

#[derive(Clone, Debug, PartialEq)]
struct Part {
    equality: Equality,
    takes_null: bool,
}

impl KeyMatch {
    /// For the columns of these names. Those that their unique index lacks, such as a scope's, compare by their type.
    pub fn new<'n>(table: &Table, names: impl IntoIterator<Item = &'n String>) -> Self {
        let key: Vec<usize> = names.into_iter().filter_map(|name| table.position(name)).collect();
        let unique = table.unique_within(&key).map(|place| &table.uniques[place]);
        let part = |place: &usize| {
            let column = &table.columns[*place];
            let indexed = unique.and_then(|unique| {
                let term = unique.columns.iter().position(|name| *name == column.name)?;
                Some((unique.equalities.get(term)?.clone(), unique.nulls_equal))
            });
            let (equality, nulls_equal) = indexed.unwrap_or_else(|| (column.equality(), false));
            Part { equality, takes_null: nulls_equal && !column.not_null }
        };
        Self(key.iter().map(part).collect())
    }

    /// Whether NULL is a value like any other in this part of the key.
    pub fn takes_null(&self, part: usize) -> bool {
        self.0[part].takes_null
    }

    /// SQL for whether each pair is equal. The stored value comes first.
    pub fn sql(&self, pairs: impl IntoIterator<Item = (String, String)>) -> String {
        sql::all(self.0.iter().zip(pairs).map(|(part, (stored, given))| match part.takes_null {
            true => part.equality.sql_with_nulls(&stored, &given),
            false => part.equality.sql(&stored, &given),
        }))
    }
}
