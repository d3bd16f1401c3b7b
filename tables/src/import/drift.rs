//! Holds a plan against the table as it is now. Either the write follows a change, or the task stops.

use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, PoisonError};

use serde::Deserialize;
use sqlx::{AssertSqlSafe, Executor, PgConnection, Row};
use waybill_api::{Result, Source};
use waybill_imports as imports;
use waybill_messages::{Diagnostic, Message};

use super::guarding::Guard;
use super::plan::Plan;
use super::refusal;
use super::scope::ScopeFilter;
use crate::catalog::{Column, STAMP, Table};
use crate::sql;

/// Above this size any query plan uses the table's indexes, and so may be kept.
const LARGE_BYTES: i64 = 8 << 20;

/// The precheck's plan, and the latest that was made from it.
#[derive(Deserialize)]
#[serde(transparent)]
struct Plans {
    stored: Arc<Plan>,
    #[serde(skip)]
    latest: Mutex<Option<Arc<Plan>>>,
    #[serde(skip)]
    lessons: Arc<Lessons>,
}

/// What a slice's batches learn from those before them.
#[derive(Default)]
pub(crate) struct Lessons {
    /// How many rows' old values have last filled a batch, or 0.
    pub fitting_rows: AtomicUsize,
    /// Whether keys have appeared in the table since the precheck.
    pub has_met_new_keys: AtomicBool,
}

/// What a batch writes by.
pub(crate) struct Current {
    pub plan: Arc<Plan>,
    pub is_large: bool,
    pub lessons: Arc<Lessons>,
}

/// Applies the task's settings, and keeps the table's definition from changing until the transaction ends. Returns
/// [`Plan::has_other_styles`].
pub(crate) async fn lock(tx: &mut PgConnection, plan: &Plan) -> Result<bool> {
    let table = plan.table.quoted();
    let lock = match plan.table.lockable {
        true => format!("LOCK ONLY {table} IN ROW EXCLUSIVE MODE"),
        // These take the same lock, and need a right to no more than one column.
        false if let Some(column) = plan.table.columns.iter().find(|column| column.can_update) => {
            format!("EXPLAIN UPDATE {table} SET {} = DEFAULT WHERE false", column.quoted())
        }
        false => format!("EXPLAIN INSERT INTO {table} DEFAULT VALUES"),
    };
    let (lookups, settings) = (plan.table.favour_lookups(), sql::settings(&plan.time_zone));
    let statements =
        sqlx::raw_sql(AssertSqlSafe(format!("{lookups}{settings}; {lock}; SELECT {}", sql::HAS_OTHER_STYLES)));
    let rows = tx.fetch_all(statements).await.map_err(|error| refusal::of_task(error, plan))?;
    Ok(rows.last().map(|row| row.try_get(0)).transpose()?.unwrap_or_default())
}

pub(crate) fn stored_plan(source: &Source) -> Result<&Plan> {
    Ok(&source.plan::<Plans>()?.stored)
}

/// Begins a batch's work on the table.
pub(crate) async fn current(tx: &mut PgConnection, source: &Source) -> Result<Current> {
    let plans: &Plans = source.plan()?;
    let latest = || plans.latest.lock().unwrap_or_else(PoisonError::into_inner);
    let mut plan = latest().clone().unwrap_or_else(|| plans.stored.clone());
    let (has_other_styles, is_large, mut has_changed) = look(tx, &plan).await?;
    for child in &plan.children {
        has_changed |= look(tx, &child.plan).await?.2;
    }
    if has_changed {
        let (mut fresh, scope_filter) = refresh(tx, &plans.stored, source, None).await?;
        for (child, stored) in fresh.children.iter_mut().zip(&plans.stored.children) {
            child.plan = refresh(tx, &stored.plan, source, Some((&fresh.table, &scope_filter))).await?.0;
        }
        plan = Arc::new(fresh);
        *latest() = Some(plan.clone());
    }
    if has_other_styles {
        Arc::make_mut(&mut plan).with_other_styles();
    }
    Ok(Current { plan, is_large, lessons: plans.lessons.clone() })
}

/// [Locks](lock) the table. Returns whether the styles are others, whether it is large, and whether it has changed.
async fn look(tx: &mut PgConnection, plan: &Plan) -> Result<(bool, bool, bool)> {
    let has_other_styles = lock(tx, plan).await?;
    let look = format!(
        "SELECT {STAMP}, pg_relation_size(c.oid) > {LARGE_BYTES} FROM pg_class c WHERE c.oid = $1::text::regclass"
    );
    let (stamp, is_large): (String, bool) =
        sqlx::query_as(AssertSqlSafe(look)).bind(plan.table.quoted()).fetch_one(&mut *tx).await?;
    Ok((has_other_styles, is_large, plan.table.stamp != Some(stamp)))
}

/// A child's is given its parent's table and scope.
async fn refresh(
    tx: &mut PgConnection,
    stored: &Plan,
    source: &Source,
    parent: Option<(&Table, &ScopeFilter)>,
) -> Result<(Plan, ScopeFilter)> {
    let (then, undoable) = (&stored.table, source.options().undoable);
    let changed = |how: Message| {
        let message = message!(table_changed, then, how);
        imports::abort(Diagnostic::new("table_changed", message))
    };
    let now = Table::named(tx, Some(&then.schema), &then.name).await?;
    // Restoring a dump gives each table a new number.
    let mut now = now
        .filter(|now| now.oid == then.oid || now.ledger_oid != then.ledger_oid)
        .ok_or_else(|| changed(message!(table_replaced)))?;
    // The plan names columns by their places, and leaves new ones to their defaults.
    let mut columns = Vec::new();
    for (place, old) in then.columns.iter().enumerate() {
        let is_read = stored.slots.iter().flat_map(|slot| &slot.formula).any(|formula| formula.reads.contains(&place));
        let is_referred = stored.children.iter().any(|child| child.parent_columns.contains(&place));
        let is_used = undoable || stored.mode.removes_missing() || stored.mode.replaces() || is_read || is_referred;
        let is_used = is_used || stored.slot(place).is_some() || stored.key.contains(&place);
        columns.push(match now.position(&old.name).map(|place| &now.columns[place]) {
            Some(new) if !is_used || holds_the_same(old, new) => new.clone(),
            Some(new) => {
                return Err(changed(message!(column_changed, new_name = new.name, declared = old.declared)));
            }
            None if is_used => return Err(changed(message!(column_lost, old_name = old.name))),
            None => Column { default: None, sequence: None, ..old.clone() },
        });
    }
    if let Some(new) = now.columns.iter().find(|new| then.position(&new.name).is_none() && !new.generated)
        && undoable
        && (stored.deletes() || stored.mode.replaces() || !stored.link.is_empty())
    {
        return Err(changed(message!(column_added, new_name = new.name)));
    }
    now.columns = columns;
    let mut plan = Plan { table: now, recorded: Some(stored.recorded()), ..stored.clone() };
    let (now, key) = (&plan.table, &plan.key);
    let key_match = |table| plan.key_match(table, key, plan.key_index.as_deref());
    let compares_otherwise = then.stamp.is_some() && key_match(now) != key_match(then);
    if plan.mode.finds_rows() && (plan.key_unique().is_none() || compares_otherwise) {
        return Err(changed(message!(key_index_gone)));
    } else if undoable
        && !stored.lacks_row_id()
        && !plan.mode.replaces()
        && (plan.row_id() != stored.row_id() || now.unique_within(&plan.row_id()).is_none())
    {
        return Err(changed(message!(undo_key_gone)));
    } else if undoable && now.triggers && !then.triggers && plan.updated().next().is_some() {
        return Err(changed(message!(trigger_added)));
    }
    let scope_filter = match parent {
        Some((parent, scope_filter)) => scope_filter.of_child(parent, now),
        None => ScopeFilter::of(tx, now, &plan.scope, source.scope()).await?,
    };
    plan.guards = Guard::all(tx, &plan, &scope_filter).await?;
    Ok((plan, scope_filter))
}

/// Whether values that were checked for the one column mean the same in the other.
fn holds_the_same(old: &Column, new: &Column) -> bool {
    (&old.declared, &old.sized, old.generated, old.identity) == (&new.declared, &new.sized, new.generated, new.identity)
}
