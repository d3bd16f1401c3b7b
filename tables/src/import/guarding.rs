//! Keeps written rows within the task's scope, whatever the precheck could see and whatever triggers did to them.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use sqlx::PgConnection;
use waybill_api::Result;
use waybill_imports as imports;
use waybill_sheets::problem::Fault;

use super::plan::Plan;
use super::scope::{ScopeFilter, counterpart};
use crate::catalog::{ForeignKey, Table};
use crate::sql::{self, Texts};

/// The values that a write left in the [`guarded`] columns of one row.
#[derive(Clone, Default)]
pub(crate) struct Guarded {
    pub new: Vec<Option<String>>,
    /// For an update. What it leaves as it was is not the import's doing.
    pub old: Option<Vec<Option<String>>>,
}

/// The columns that any of the plan's guards speaks of, ascending.
pub(crate) fn guarded(plan: &Plan) -> Vec<usize> {
    BTreeSet::from_iter(plan.guards.iter().flat_map(|guard| guard.columns.iter().copied())).into_iter().collect()
}

impl Guard {
    /// Refuses the import if the role cannot tell whose rows a foreign key refers to.
    pub async fn all(tx: &mut PgConnection, plan: &Plan, scope_filter: &ScopeFilter) -> Result<Vec<Self>> {
        let (table, mut guards) = (&plan.table, Vec::new());
        if scope_filter.is_empty() {
            return Ok(guards);
        }
        if (table.before_insert || table.before_update) && !plan.scope.is_empty() {
            let inside = scope_filter.contain(table, table, "t");
            let named = plan.scope.iter().zip(values(plan, &plan.scope));
            let row = sql::list(named.map(|(column, value)| format!("{value} AS {}", plan.column(*column).quoted())));
            let holds = format!("(SELECT {inside} FROM (SELECT {row}) t)");
            guards.push(Self { columns: plan.scope.clone(), holds, fault: Fault::OutsideScope });
        }
        for key in &table.foreign_keys {
            let other = Table::load(tx, key.other).await?;
            guards.extend(Self::of_foreign_key(plan, scope_filter, key, &other)?);
        }
        Ok(guards)
    }

    fn of_foreign_key(
        plan: &Plan,
        scope_filter: &ScopeFilter,
        key: &ForeignKey,
        other: &Table,
    ) -> Result<Option<Self>> {
        let table = &plan.table;
        let Some(columns) = table.positions(&key.columns).filter(|it| *it != plan.link) else { return Ok(None) };
        let scoped = scope_filter.in_other(table, other).into_iter();
        let scoped: Vec<usize> = scoped.filter_map(|(column, _)| other.position(&column.name)).collect();
        // A key that includes the scope's columns stays within it by itself.
        let is_paired = |theirs: usize| {
            let mut own = plan.scope.iter().filter(|column| counterpart(table, **column, other) == Some(theirs));
            own.any(|column| key.referenced_by(&plan.column(*column).name) == Some(&other.columns[theirs].name))
        };
        let is_set = |column: &usize| {
            let facts = plan.column(*column);
            plan.slot(*column).is_some() || facts.default.is_some() || facts.generated
        };
        let may_be_set = table.before_insert || table.before_update || columns.iter().any(is_set);
        if scoped.iter().copied().all(is_paired) || !may_be_set {
            return Ok(None);
        }
        let mut read = other.positions(&key.other_columns).unwrap_or_default();
        read.extend(scoped);
        if !other.can_read(read.iter().copied()) {
            let (name, columns) = (&key.name, sql::list(read.iter().map(|column| other.columns[*column].quoted())));
            let message = message!(no_right_to_guard, name);
            return Err(imports::abort_for(
                "permission",
                message,
                format!("GRANT SELECT ({columns}) ON {}", other.quoted()),
            ));
        }
        let values = values(plan, &columns);
        let rows = format!("SELECT FROM {} o WHERE {}", other.only(), key.refers(other, &values));
        // A row whose scope column is NULL is shared. One that a policy hides may be anybody's.
        let inside = format!("EXISTS ({rows} AND ({}) IS NOT FALSE)", scope_filter.contain(table, other, "o"));
        let dangling = if key.lax { format!(" OR NOT EXISTS ({rows})") } else { String::new() };
        let holds = format!("num_nulls({}) > 0 OR {inside}{dangling}", sql::list(&values));
        Ok(Some(Self { columns, holds, fault: Fault::ForeignKey { table: key.other_name.clone() } }))
    }

    /// Whether it holds for all these rows. Ask after the write, when each referenced row is there and locked.
    pub async fn holds(&self, tx: &mut PgConnection, plan: &Plan, rows: &[&Guarded]) -> sqlx::Result<bool> {
        let guarded = guarded(plan);
        let places: Vec<usize> = self.columns.iter().filter_map(|column| guarded.binary_search(column).ok()).collect();
        let changed = rows
            .iter()
            .filter(|row| row.old.as_ref().is_none_or(|old| places.iter().any(|place| old[*place] != row.new[*place])));
        let distinct: BTreeSet<Vec<Option<&str>>> =
            changed.map(|row| places.iter().map(|place| row.new[*place].as_deref()).collect()).collect();
        if distinct.is_empty() {
            return Ok(true);
        }
        let array = |place: usize| distinct.iter().map(|values| values[place].map(Into::into)).collect();
        let arrays: Vec<Texts<'_>> = (0..places.len()).map(array).collect();
        let statement = format!("SELECT FROM {} WHERE ({}) IS NOT TRUE LIMIT 1", sql::unnest(arrays.len()), self.holds);
        Ok(sql::query_with(&statement, &arrays).fetch_optional(tx).await?.is_none())
    }
}

fn values(plan: &Plan, columns: &[usize]) -> Vec<String> {
    columns.iter().enumerate().map(|(place, column)| format!("v.c{place}::{}", plan.column(*column).base)).collect()
}

/// A condition on some columns of each row that is written, which keeps it within the task's scope.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Guard {
    pub columns: Vec<usize>,
    /// SQL for whether it holds. The columns' values are `v.c0`, `v.c1` and so on, as text.
    pub holds: String,
    pub fault: Fault,
}
