//! Turns names into the keys of the rows that bear them.

use sqlx::{PgConnection, Row};
use waybill_api::{Error, Result};
use waybill_sheets::problem::Fault;

use super::scope::{ScopeFilter, counterpart};
use crate::catalog::{Column, Table, name};
use crate::sql;

#[derive(Clone, Debug)]
pub(crate) struct Lookup {
    /// As the template gives it.
    text: String,
    other: Table,
    searched: usize,
    stored: usize,
}

impl Lookup {
    /// The lookup `text` for a column of `table`. It stores what the column's foreign key refers to, or else the other
    /// table's primary key.
    pub async fn resolve(
        tx: &mut PgConnection,
        text: &str,
        table: &Table,
        column: usize,
        scope: &[usize],
    ) -> Result<Self> {
        let name = &table.columns[column].name;
        let mut parts = name::split(text).unwrap_or_default();
        let searched = parts.pop().unwrap_or_default();
        let other = Table::find(tx, &parts).await?;
        let searched = other.column_named(&searched, &format!("the lookup of `{name}`"))?;
        let keys = table.foreign_keys.iter().filter(|key| key.other == other.oid);
        let referenced = keys.filter_map(|key| key.referenced_by(name)).find_map(|name| other.position(name));
        let scope: Vec<usize> = scope.iter().filter_map(|column| counterpart(table, *column, &other)).collect();
        let mut primary = other.primary_key().unwrap_or_default();
        primary.retain(|column| !scope.contains(column));
        let Some(stored) = referenced.or(primary.first().copied().filter(|_| primary.len() == 1)) else {
            return Err(Error::reject(format!(
                "the lookup of `{name}` has no key to store: give the column a foreign key to {other}, \
                 or that table a primary key of one column"
            )));
        };
        if ![searched, stored].iter().chain(&scope).all(|column| other.columns[*column].can_select) {
            return Err(Error::reject(format!("no permission for the lookup of `{name}`: GRANT SELECT ON {other}")));
        }
        Ok(Self { text: text.to_owned(), other, searched, stored })
    }

    pub fn searched(&self) -> &Column {
        &self.other.columns[self.searched]
    }

    /// The fault of a name whose key this column cannot hold.
    pub fn unfit_for(&self, column: &Column) -> Fault {
        Fault::LookupUnfit { lookup: self.text.clone(), type_name: column.declared.clone() }
    }

    /// Whether this column holds every key that can be found.
    pub fn always_fits(&self, column: &Column) -> bool {
        self.other.columns[self.stored].declared == column.declared
    }

    /// For each name, the key of the one row within the scope that has it.
    pub async fn find(
        &self,
        tx: &mut PgConnection,
        names: &[String],
        table: &Table,
        scope_filter: &ScopeFilter,
    ) -> sqlx::Result<Vec<Result<String, Fault>>> {
        let (searched, stored) = (self.searched(), self.other.columns[self.stored].of("o"));
        let statement = format!(
            "SELECT v.n, count(*), min(format('%s', {stored})) FROM {} JOIN {} o ON {}
             WHERE num_nulls({stored}) = 0 AND {} GROUP BY v.n",
            sql::unnest(1),
            self.other.quoted(),
            searched.equality().sql(&searched.of("o"), &format!("v.c0::{}", searched.base)),
            scope_filter.contain(table, &self.other, "o")
        );
        let mut keys = vec![Err(Fault::LookupNotFound { lookup: self.text.clone() }); names.len()];
        for row in sql::query(&statement).bind(names).fetch_all(tx).await? {
            keys[sql::place(&row)?] = match row.try_get::<i64, _>(1)? {
                1 => Ok(row.try_get(2)?),
                _ => Err(Fault::LookupAmbiguous { lookup: self.text.clone() }),
            };
        }
        Ok(keys)
    }
}
