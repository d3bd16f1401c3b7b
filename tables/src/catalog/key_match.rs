use serde::{Deserialize, Serialize};

use super::{Table, Unique, expression};
use crate::sql::{self, ident};

/// How the columns of a key find a row.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct KeyMatch {
    parts: Vec<Part>,
    /// The index's terms that are no bare columns.
    expressions: Vec<(String, Comparison)>,
    /// Of a partial index, with the columns that it may read.
    predicate: Option<(String, Vec<String>)>,
}

#[derive(Clone, Debug, PartialEq)]
struct Part {
    name: String,
    collate: String,
    /// `None` if only expressions read it.
    comparison: Option<Comparison>,
}

#[derive(Clone, Debug, PartialEq)]
struct Comparison {
    equality: Equality,
    takes_null: bool,
}

impl KeyMatch {
    /// For the columns of these names. Those that their unique index lacks, such as a scope's, compare by their type.
    pub fn new<'n>(table: &Table, names: impl IntoIterator<Item = &'n String>, index: Option<&str>) -> Self {
        let key: Vec<usize> = names.into_iter().filter_map(|name| table.position(name)).collect();
        let unique = table.unique_of_key(&key, index).map(|place| &table.uniques[place]);
        let terms = || unique.into_iter().flat_map(|unique| unique.terms.iter().zip(&unique.equalities));
        let is_bare = |term: &String, name: &String| term == name || *term == ident(name);
        let nulls_equal = unique.is_some_and(|unique| unique.nulls_equal);
        let indexed = unique.filter(|unique| !unique.plain).map(Unique::key_columns).unwrap_or_default();
        let part = |place: &usize| {
            let column = &table.columns[*place];
            let comparison = match terms().find(|(term, _)| is_bare(term, &column.name)) {
                Some((_, equality)) => {
                    Some(Comparison { equality: equality.clone(), takes_null: nulls_equal && !column.not_null })
                }
                None if indexed.contains(&column.name) => None,
                None => Some(Comparison { equality: column.equality(), takes_null: false }),
            };
            Part { name: column.name.clone(), collate: column.collate(), comparison }
        };
        let expressions = terms().filter(|(term, _)| !table.columns.iter().any(|column| is_bare(term, &column.name)));
        Self {
            parts: key.iter().map(part).collect(),
            expressions: expressions
                .map(|(term, equality)| {
                    (term.clone(), Comparison { equality: equality.clone(), takes_null: nulls_equal })
                })
                .collect(),
            predicate: unique.and_then(|unique| Some((unique.predicate.clone()?, unique.columns.clone()))),
        }
    }

    /// Whether NULL is a value like any other in this part of the key.
    pub fn takes_null(&self, part: usize) -> bool {
        self.parts[part].comparison.as_ref().is_some_and(|comparison| comparison.takes_null)
    }

    /// SQL for whether the row `alias` has a key. Each pair is a column of that row, and the key's value for it.
    pub fn sql(&self, alias: &str, pairs: impl IntoIterator<Item = (String, String)>) -> String {
        let pairs: Vec<(&Part, (String, String))> = self.parts.iter().zip(pairs).collect();
        let pair = |name: &str| pairs.iter().find(|(part, _)| part.name == name);
        let stored = |name: &str| format!("{alias}.{}", ident(name));
        let columns =
            pairs.iter().filter_map(|(part, (stored, given))| Some(part.comparison.as_ref()?.sql(stored, given)));
        let expressions = self.expressions.iter().map(|(term, comparison)| {
            let given = |name: &str| pair(name).map(|(part, (_, given))| format!("(({given}){})", part.collate));
            comparison.sql(
                &expression::substitute(term, |name| pair(name).map(|_| stored(name))),
                &expression::substitute(term, given),
            )
        });
        let predicate = self.predicate.iter().map(|(predicate, read)| {
            let column = |name: &str| read.iter().any(|read| read == name).then(|| stored(name));
            format!("({})", expression::substitute(predicate, column))
        });
        sql::all(columns.chain(expressions).chain(predicate))
    }

    /// SQL for whether the row `alias`, whose key's columns are these, can be found by any key.
    pub fn covers(&self, alias: &str, columns: impl IntoIterator<Item = String>) -> String {
        self.sql(alias, columns.into_iter().map(|column| (column.clone(), column)))
    }
}

impl Comparison {
    fn sql(&self, stored: &str, given: &str) -> String {
        if self.takes_null { self.equality.sql_with_nulls(stored, given) } else { self.equality.sql(stored, given) }
    }
}

/// When an index, a foreign key or a type takes two values for the same.
/// A bare `=` would go by the search path and the column's collation.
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
