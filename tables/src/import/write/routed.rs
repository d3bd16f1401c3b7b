//! Rows that a trigger stores in an inheriting table, and that PostgreSQL then does not count as inserted.

use sqlx::{PgConnection, Row};
use waybill_api::Outcome;
use waybill_messages::message;
use waybill_sheets::problem::Fault;

use super::{Writer, Written};
use crate::import::guarding::{Guarded, guarded};
use crate::import::incoming::Incoming;
use crate::import::refusal::Refusal;
use crate::import::undo_record::Record;
use crate::sql;

const INSERTED: &str = "
    WITH RECURSIVE family AS (SELECT $1::text::regclass::oid UNION SELECT inhrelid FROM family JOIN pg_inherits ON inhparent = oid)
    SELECT sum(pg_stat_get_xact_tuples_inserted(oid))::int8 FROM family";

impl Writer<'_> {
    /// How many rows this transaction has put into the table and its heirs, if a trigger may route any.
    pub(super) async fn count_routed(&self, tx: &mut PgConnection) -> sqlx::Result<Option<i64>> {
        match self.plan.table.inherited && self.plan.table.before_insert {
            true => sqlx::query_scalar(INSERTED).bind(self.plan.table.quoted()).fetch_one(tx).await,
            false => Ok(None),
        }
    }

    /// The results of lines that have all been stored. An undo and a scope need each one's row.
    pub(super) async fn routed(&self, tx: &mut PgConnection, lines: &[&str]) -> Result<Vec<Written>, Refusal> {
        let (plan, incoming) = (self.plan, Incoming::new(self.plan, |_| true));
        if !self.undoable && plan.guards.is_empty() {
            return Ok(vec![Outcome::Inserted.into(); lines.len()]);
        }
        let statement = format!(
            "SELECT v.n, {}, {} FROM {} JOIN {} t ON {} ORDER BY v.n",
            self.undo_returning(),
            sql::text_array(plan.texts(&guarded(plan))),
            incoming.relation(),
            plan.table.quoted(),
            if plan.key.is_empty() { "false".into() } else { incoming.same_key() }
        );
        let rows = sql::query_with(&statement, &incoming.arrays(lines.iter().copied())).fetch_all(tx).await?;
        if !rows.iter().map(|row| sql::place(row).ok()).eq((0..lines.len()).map(Some)) {
            return Err(Refusal::Fault(Vec::new(), Fault::Refused { reason: message!(refused_routed) }));
        }
        let written = |row: sqlx::postgres::PgRow| {
            let undo = if self.undoable { Some(Record::new(row.try_get(1)?, None)) } else { None };
            Ok(Written { undo, guarded: Some(Guarded { new: row.try_get(2)?, old: None }), ..Outcome::Inserted.into() })
        };
        rows.into_iter().map(written).collect()
    }
}
