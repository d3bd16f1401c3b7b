use super::{Equality, Table};
use crate::sql;

/// How the columns of a key find a row.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct KeyMatch(Vec<Part>);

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
