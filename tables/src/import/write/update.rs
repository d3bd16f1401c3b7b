//! Finds the stored rows of some lines, and updates those that differ.

use sqlx::{PgConnection, Row};
use waybill_api::Outcome;
use waybill_sheets::problem::Fault;

use super::{Writer, Written};
use crate::import::guarding::{Guarded, guarded};
use crate::import::incoming::Incoming;
use crate::import::refusal::Refusal;
use crate::import::undo_record::Record;
use crate::sql;

impl Writer<'_> {
    /// Marks the lines whose key is in the table.
    pub(super) async fn find(&self, tx: &mut PgConnection, lines: &[&str]) -> Result<Vec<Option<Written>>, Refusal> {
        let incoming = Incoming::new(self.plan, |column| self.plan.key.contains(&column));
        let (relation, table, same_key) = (incoming.relation(), self.plan.table.quoted(), incoming.same_key());
        let statement =
            format!("SELECT v.n FROM {relation} WHERE (SELECT true FROM {table} t WHERE {same_key} LIMIT 1)");
        let mut written = vec![None; lines.len()];
        for row in sql::query_with(&statement, &incoming.arrays(lines.iter().copied())).fetch_all(tx).await? {
            written[sql::place(&row)?] = Some(Outcome::Unchanged.into());
        }
        Ok(written)
    }

    /// Updates the stored rows that differ from their lines.
    ///
    /// `ON CONFLICT` would spend a sequence number and fire insert triggers for each, and cannot return the old row.
    pub(super) async fn update(&self, tx: &mut PgConnection, lines: &[&str]) -> Result<Vec<Option<Written>>, Refusal> {
        let plan = self.plan;
        let incoming = Incoming::new(plan, |_| true);
        let (relation, table, same_key) = (incoming.relation(), plan.table.quoted(), incoming.same_key());
        let carried = plan.key.iter().copied().chain(plan.updated());
        let carried = sql::list(carried.map(|column| format!("{} AS c{column}", incoming.updated(column))));
        let changed = sql::any(plan.updated().map(|column| incoming.changes(column)));
        let set = sql::list(plan.updated().map(|column| format!("{} = found.c{column}", plan.column(column).quoted())));
        let found = plan.same_key("t", |column| format!("found.c{column}"));
        let before = sql::text_array(plan.texts(&if self.undoable { plan.recorded() } else { Vec::new() }));
        let (after, guarded) = (self.undo_returning(), sql::text_array(plan.texts(&guarded(plan))));
        let statement = format!(
            "WITH found AS (
                 SELECT v.n, {changed} AS changed, {before} AS before, {guarded} AS old, {carried}
                 FROM {relation} JOIN {table} t ON {same_key} FOR NO KEY UPDATE OF t
             ), updated AS (
                 UPDATE {table} t SET {set} FROM found WHERE found.changed AND {found}
                 RETURNING found.n, {after} AS after, {guarded} AS new
             )
             SELECT n, changed, after, before, new, old FROM found LEFT JOIN updated USING (n)"
        );
        let mut written = vec![None; lines.len()];
        // sqlx finds a kept statement by its text, and this one must not serve once the table has been emptied.
        let statement = if self.is_large { format!("{statement} -- kept") } else { statement };
        let update = sql::query_with(&statement, &incoming.arrays(lines.iter().copied())).persistent(self.is_large);
        for row in update.fetch_all(tx).await? {
            let outcome = match (row.try_get(1)?, row.try_get(2)?) {
                (false, _) => Outcome::Unchanged.into(),
                (true, None) => Outcome::Filtered.into(),
                (true, Some(after)) => {
                    let undo = if self.undoable { Some(Record::new(after, Some(row.try_get(3)?))) } else { None };
                    let guarded = Some(Guarded { new: row.try_get(4)?, old: Some(row.try_get(5)?) });
                    Written { outcome: Outcome::Updated, key: None, undo, guarded }
                }
            };
            if written[sql::place(&row)?].replace(outcome).is_some() {
                let reason = "tables that inherit from this one hold several rows with this key".into();
                return Err(Refusal::Fault(plan.key.clone(), Fault::Refused { reason }));
            }
        }
        Ok(written)
    }
}
