//! The stored rows that a file replaces, known all together by a digest, since they need have no key.

use serde::{Deserialize, Serialize};
use sqlx::{PgConnection, Row};
use waybill_api::engine::SqlState;
use waybill_api::engine::sqlstate::details;
use waybill_api::{Error, Result};
use waybill_imports as imports;
use waybill_messages::{Diagnostic, Message};

use super::plan::Plan;
use super::refusal::{self, Refusal};
use crate::catalog::{Referrer, Table};
use crate::sql;

/// The first half of the advisory lock under which a table's rows are replaced.
const REPLACEMENT_LOCKS: i32 = 0x5742_5250;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Replacement {
    /// SQL for whether the row `t` is one of them.
    pub condition: String,
    pub rows: RowSet,
}

/// How many rows there are, and the sum of their fingerprints.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct RowSet {
    count: i64,
    sum: u64,
}

impl RowSet {
    /// Takes an [undo's fingerprint](Plan::undo_fingerprint).
    pub fn add(&mut self, fingerprint: &str) {
        self.count += 1;
        self.sum = self.sum.wrapping_add(u64::from_str_radix(fingerprint, 16).unwrap_or(0));
    }

    /// Of the rows of a statement that gives each one's hash.
    async fn of(tx: &mut PgConnection, rows: &str) -> sqlx::Result<Self> {
        let statement = format!("WITH r (hash) AS ({rows}) SELECT count(*), coalesce(sum(hash), 0)::text FROM r");
        let row = sql::query(&statement).fetch_one(tx).await?;
        Ok(Self { count: row.try_get(0)?, sum: row.try_get::<&str, _>(1)?.parse::<i128>().unwrap_or(0) as u64 })
    }
}

impl Replacement {
    /// Refuses a table from which a delete would cascade.
    pub async fn check_referrers(tx: &mut PgConnection, table: &Table) -> Result<()> {
        match Referrer::all(tx, table).await?.into_iter().find(|key| key.cascades_deletes) {
            Some(Referrer { name, .. }) => Err(referenced(&name, table)),
            None => Ok(()),
        }
    }

    /// Whether the table has just those rows.
    pub async fn is_stored(&self, tx: &mut PgConnection, plan: &Plan) -> sqlx::Result<bool> {
        let rows = format!("SELECT {} FROM {} t WHERE {}", plan.row_hash(), plan.table.quoted(), self.condition);
        Ok(RowSet::of(tx, &rows).await? == self.rows)
    }

    /// Deletes them, unless this transaction has done so. If they are not as they were, the task fails with this message.
    pub async fn clear(&self, tx: &mut PgConnection, plan: &Plan, changed: Message) -> Result<()> {
        let is_done = "SELECT WHERE current_setting('waybill.has_replaced', true) = 'on'";
        if sql::query(is_done).fetch_optional(&mut *tx).await?.is_some() {
            return Ok(());
        }
        // Two that replace rows of which there are none yet would otherwise both write theirs.
        let (table, oid) = (&plan.table, plan.table.oid);
        let lock = format!("SELECT pg_advisory_xact_lock({REPLACEMENT_LOCKS}, {oid}::oid::int4)");
        sql::run(tx, &format!("{lock}; SET LOCAL waybill.has_replaced = 'on'")).await?;
        Self::check_referrers(tx, table).await?;
        let delete = format!("DELETE FROM {} t WHERE {} RETURNING {}", table.quoted(), self.condition, plan.row_hash());
        let deleted = RowSet::of(tx, &delete).await.map_err(|error| match details(&error) {
            Some(refusal) if SqlState::of(&error) == SqlState::ForeignKeyViolation => {
                referenced(refusal.table().unwrap_or_default(), table)
            }
            _ => match Refusal::from(error).into_fault(plan) {
                Ok((_, fault)) => imports::abort_for("table", message!(cannot_use_table, table), fault.message()),
                Err(error) => refusal::of_task(error, plan),
            },
        })?;
        if deleted == self.rows { Ok(()) } else { Err(imports::abort(Diagnostic::new("table_changed", changed))) }
    }
}

fn referenced(name: &str, table: &Table) -> Error {
    imports::abort(Diagnostic::new("referenced", message!(replaced_rows_referenced, name, table)))
}
