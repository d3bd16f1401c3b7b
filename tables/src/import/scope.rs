//! The trusted values that confine an import to one tenant.

use std::collections::BTreeSet;
use std::sync::Arc;

use sqlx::PgConnection;
use waybill_api::{Error, Result, Scope, Source};
use waybill_messages::Message;

use crate::catalog::{Column, ForeignKey, Table, column};
use crate::sql;

/// The scope's columns with their values.
#[derive(Clone, Debug, Default)]
pub(crate) struct ScopeFilter {
    values: Vec<(usize, String)>,
    /// For a child, which is within its parent's scope though it may have no such column itself.
    parent: Option<Arc<(Table, ScopeFilter)>>,
}

/// The tables whose scope an import keeps to, each with its scope's columns.
#[derive(Clone)]
pub(crate) struct Scoping<'a>(Vec<(&'a Table, &'a [usize])>);

impl<'a> Scoping<'a> {
    pub fn of(table: &'a Table, columns: &'a [usize]) -> Self {
        Self(vec![(table, columns)])
    }

    #[must_use]
    pub fn and(mut self, other: Option<Self>) -> Self {
        self.0.extend(other.into_iter().flat_map(|other| other.0));
        self
    }

    /// The scope's columns of another table.
    pub fn columns_in(&self, other: &Table) -> Vec<usize> {
        let of = |(table, columns): &(&'a Table, &'a [usize])| {
            columns.iter().filter_map(|column| counterpart(table, *column, other)).collect::<Vec<_>>()
        };
        BTreeSet::from_iter(self.0.iter().flat_map(of)).into_iter().collect()
    }
}

impl ScopeFilter {
    /// Refuses a scope that lacks one of the columns, or whose value does not fit it.
    pub async fn of(tx: &mut PgConnection, table: &Table, columns: &[usize], scope: &Scope) -> Result<Self> {
        let mut values = Vec::new();
        for place in columns {
            let column = &table.columns[*place];
            let name = &column.name;
            let Some(value) = scope_value(scope, name) else {
                return Err(Error::reject(message!(import_needs_scope, name)));
            };
            if value.contains('\0') || !column::invalid(tx, column, vec![Some(value.into())]).await?.is_empty() {
                return Err(Error::reject(message!(scope_invalid, name, declared = column.declared)));
            }
            values.push((*place, value.to_owned()));
        }
        Ok(Self { values, parent: None })
    }

    pub fn of_child(&self, table: &Table, child: &Table) -> Self {
        let paired = |(column, value): &(usize, String)| Some((counterpart(table, *column, child)?, value.clone()));
        let parent = (!self.is_empty()).then(|| Arc::new((table.clone(), self.clone())));
        Self { values: self.values.iter().filter_map(paired).collect(), parent }
    }

    pub fn is_empty(&self) -> bool {
        self.values.is_empty() && self.parent.is_none()
    }

    pub fn value(&self, column: usize) -> Option<&str> {
        self.values.iter().find(|(place, _)| *place == column).map(|(_, value)| value.as_str())
    }

    /// SQL for whether the row `alias` of `other` is within the scope. A table with no scope column is shared.
    pub fn contain(&self, table: &Table, other: &Table, alias: &str) -> String {
        sql::all(self.in_other(table, other).into_iter().map(|(column, value)| column.holds(alias, value)))
    }

    /// The scope's columns of `other`, with their values.
    pub fn in_other<'a>(&'a self, table: &Table, other: &'a Table) -> Vec<(&'a Column, &'a str)> {
        let paired = |(column, value): &'a (usize, String)| {
            Some((&other.columns[counterpart(table, *column, other)?], &**value))
        };
        let mut columns: Vec<(&Column, &str)> = self.values.iter().filter_map(paired).collect();
        for inherited in self.parent.iter().flat_map(|parent| parent.1.in_other(&parent.0, other)) {
            columns.extend(columns.iter().all(|(column, _)| column.name != inherited.0.name).then_some(inherited));
        }
        columns
    }
}

pub(crate) fn scope_value<'s>(scope: &'s Scope, column: &str) -> Option<&'s str> {
    let in_other_case = || scope.iter().find(|(name, _)| name.to_lowercase() == column).map(|(_, value)| value);
    scope.get(column).or_else(in_other_case).map(String::as_str).filter(|value| !value.is_empty())
}

/// The column of `other` that means what a scope column of `table` does: by a foreign key between the two, by its
/// name, or by a foreign key to the same place.
pub(crate) fn counterpart(table: &Table, column: usize, other: &Table) -> Option<usize> {
    let name = &table.columns[column].name;
    let paired = |key: &ForeignKey| other.position(key.referenced_by(name)?);
    let to_other = table.foreign_keys.iter().filter(|key| key.other == other.oid && !key.to_self).find_map(paired);
    to_other.or_else(|| other.position(name)).or_else(|| {
        let own = table.foreign_keys.iter().find(|key| key.columns == [name.as_str()])?;
        let alike = |key: &&ForeignKey| key.other == own.other && key.other_columns == own.other_columns;
        other.position(other.foreign_keys.iter().find(alike)?.columns.first()?)
    })
}

/// Refuses a caller whose scope has a name that `matters`. When a template is checked, for no owner and with all the
/// names that callers are known to have, it warns.
pub(crate) fn refuse(source: &Source, matters: impl Fn(&str) -> bool, how: Message) -> Result<()> {
    let names: Vec<&String> = source.scope().keys().filter(|name| matters(name)).collect();
    if names.is_empty() {
        return Ok(());
    }
    let message = message!(kind_unscoped, names = crate::sql::list(&names), list = quoted(&names), how);
    let validation = waybill_imports::Validation::of(source);
    if validation.is_of_request() {
        return Err(Error::reject(message));
    }
    validation.findings().warnings.push(message);
    Ok(())
}

/// The same for a table, to which a name matters if one of its columns has it.
pub(crate) fn refuse_for_table<'c>(source: &Source, columns: impl Iterator<Item = &'c String> + Clone) -> Result<()> {
    refuse(
        source,
        |name| columns.clone().any(|column| column.to_lowercase() == name.to_lowercase()),
        Message::default(),
    )
}

/// The same for SQL, which may read anything.
pub(crate) fn refuse_for_sql(source: &Source) -> Result<()> {
    refuse(source, |_| true, message!(use_scope_in_sql))
}
