//! Finds the stored rows of some lines, and updates those that differ.

use std::collections::HashMap;

use sqlx::{PgConnection, Row};
use waybill_api::Outcome;

use super::{Writer, Written};
use crate::import::guarding::guarded;
use crate::import::incoming::Incoming;
use crate::import::refusal::Refusal;
use crate::import::undo_record::Record;
use crate::sql;

impl Writer<'_> {
    /// Finds the lines whose key is in the table.
    pub(super) async fn find(&self, tx: &mut PgConnection, lines: &[&str]) -> sqlx::Result<Vec<Option<Written>>> {
        let incoming = Incoming::of_key(self.plan);
        let (relation, table, same_key) = (incoming.relation(), self.plan.table.quoted(), incoming.same_key());
        let statement =
            format!("SELECT v.n FROM {relation} WHERE (SELECT true FROM {table} t WHERE {same_key} LIMIT 1)");
        hits(tx, (&statement, false), &incoming, lines, Outcome::Unchanged).await
    }

    /// Finds the lines that a stored row equals. Nothing is written to those, so they need no lock.
    pub(super) async fn find_equal(&self, tx: &mut PgConnection, lines: &[&str]) -> sqlx::Result<Vec<Option<Written>>> {
        let incoming = Incoming::new(self.plan, |_| true);
        let (relation, table, same_key) = (incoming.relation(), self.plan.table.quoted(), incoming.same_key());
        let changed = incoming.changes_any();
        let found = format!(
            "SELECT v.n FROM {relation} WHERE (SELECT NOT ({changed}) FROM {table} t WHERE {same_key} LIMIT 1)"
        );
        hits(tx, (&found, false), &incoming, lines, Outcome::Unchanged).await
    }

    /// Updates the stored rows that differ, with no look at them first.
    pub(super) async fn update_blindly(
        &self,
        tx: &mut PgConnection,
        lines: &[&str],
    ) -> sqlx::Result<Vec<Option<Written>>> {
        let incoming = Incoming::new(self.plan, |_| true);
        let (update, keeps_plan) =
            (format!("{} RETURNING v.n", self.plain_update(&incoming)), self.keep_plan(tx).await?);
        hits(tx, (&update, keeps_plan), &incoming, lines, Outcome::Updated).await
    }

    /// The same with their old values. A row that somebody changes meanwhile is left out.
    pub(super) async fn update_and_record(
        &self,
        tx: &mut PgConnection,
        lines: &[&str],
    ) -> Result<Vec<Option<Written>>, Refusal> {
        let (plan, incoming) = (self.plan, Incoming::new(self.plan, |_| true));
        let (table, same_key, before) = (plan.table.quoted(), incoming.same_key(), self.old_values());
        // A place names no partition.
        let in_partition = if plan.table.kind == 'p' { &same_key } else { "true" };
        let statement = format!(
            "UPDATE {table} t SET {} FROM (
                 SELECT v.*, t.ctid AS place, t.xmin AS version, {before} AS before FROM {} JOIN {table} t ON {same_key} OFFSET 0) v
             WHERE t.ctid = v.place AND t.xmin = v.version AND {in_partition} AND ({}) RETURNING v.n, {}, v.before",
            self.assignments(&incoming),
            incoming.relation(),
            incoming.changes_any(),
            self.undo_returning()
        );
        let update = sql::query_with(&statement, &incoming.arrays(lines.iter().copied()));
        let update = update.persistent(self.keep_plan(tx).await?);
        let mut written = vec![None; lines.len()];
        for row in self.fetch_old_rows(tx, update, lines.len()).await? {
            let undo = Some(Record::new(row.try_get(1)?, Some(row.try_get(2)?)));
            written[sql::place(&row)?] = Some(Written { undo, ..Outcome::Updated.into() });
        }
        Ok(written)
    }

    /// Whether the plan of a blind update is to be kept, as it is where planning each partition costs more than the rows do.
    /// It must then use the index of a partition that is still empty. Such a table has no trigger that this could slow.
    async fn keep_plan(&self, tx: &mut PgConnection) -> sqlx::Result<bool> {
        let is_partitioned = self.plan.table.kind == 'p';
        if is_partitioned {
            sql::run(tx, "SET LOCAL enable_seqscan = off; SET LOCAL plan_cache_mode = force_generic_plan").await?;
        }
        Ok(is_partitioned)
    }

    fn assignments(&self, incoming: &Incoming<'_>) -> String {
        let set = |column: usize| format!("{} = {}", self.plan.column(column).quoted(), incoming.updated(column));
        sql::list(self.plan.updated().map(set))
    }

    fn plain_update(&self, incoming: &Incoming<'_>) -> String {
        let (plan, relation, same_key) = (self.plan, incoming.relation(), incoming.same_key());

        let (table, set, changed) = (plan.table.quoted(), self.assignments(incoming), incoming.changes_any());
        format!("UPDATE {table} t SET {set} FROM {relation} WHERE {same_key} AND ({changed})")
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
        let changed = incoming.changes_any();
        let set = sql::list(plan.updated().map(|column| format!("{} = found.c{column}", plan.column(column).quoted())));
        let found = plan.same_key("t", |column| format!("found.c{column}"));
        let before = self.old_values();
        let (after, guarded) = (self.undo_returning(), sql::text_array(plan.texts(&guarded(plan))));
        // PostgreSQL runs no rule for an update inside WITH, so there it is a statement of its own.
        let updated = match plan.table.rules {
            false => format!(
                "UPDATE {table} t SET {set} FROM found WHERE found.changed AND {found} RETURNING found.n, {after}, {guarded}"
            ),
            true => "SELECT 0::int8, NULL::text[], NULL::text[] WHERE false".into(),
        };
        // Grouped and not joined, since the planner takes both for a few rows and would pair each with each.
        let statement = format!(
            "WITH found AS (
                 SELECT v.n, {changed} AS changed, {before} AS before, {guarded} AS old, {carried}
                 FROM {relation} JOIN {table} t ON {same_key} FOR NO KEY UPDATE OF t
             ), updated (n, after, new) AS ({updated})
             SELECT n, bool_or(changed), min(after), min(before) FILTER (WHERE changed), min(new), min(old), count(changed)
             FROM (SELECT n, changed, NULL::text[] AS after, before, NULL::text[] AS new, old FROM found
                   UNION ALL SELECT n, NULL, after, NULL, new, NULL FROM updated) both_sides GROUP BY n"
        );
        let mut written = vec![None; lines.len()];
        // sqlx finds a kept statement by its text, and this one must not serve once the table has been emptied.
        let statement = if self.is_large { format!("{statement} -- kept") } else { statement };
        let arrays = incoming.arrays(lines.iter().copied());
        let update = sql::query_with(&statement, &arrays).persistent(self.is_large);
        let (rows, mut apart) = (self.fetch_old_rows(tx, update, lines.len()).await?, HashMap::new());
        if plan.table.rules {
            let update = format!("{} RETURNING v.n, NULL, {after}, NULL, {guarded}", self.plain_update(&incoming));
            for row in sql::query_with(&update, &arrays).fetch_all(tx).await? {
                apart.insert(sql::place(&row)?, row);
            }
        }
        for row in rows {
            let updated = apart.get(&sql::place(&row)?).unwrap_or(&row);
            let outcome = match (row.try_get(1)?, updated.try_get(2)?) {
                (false, _) => Outcome::Unchanged.into(),
                (true, None) => Outcome::Filtered.into(),
                (true, Some(after)) => {
                    let undo = if self.undoable { Some(Record::new(after, Some(row.try_get(3)?))) } else { None };
                    let guarded = self.guarded_in((updated, 4), Some((&row, 5)))?;
                    Written { outcome: Outcome::Updated, key: None, undo, guarded }
                }
            };
            written[sql::place(&row)?] = Some(outcome);
            if row.try_get::<i64, _>(6)? > 1 {
                return Err(self.several_rows());
            }
        }
        Ok(written)
    }
}

/// Gives this outcome to the lines whose `v.n` the statement returns. Those are fetched as one value.
async fn hits(
    tx: &mut PgConnection,
    (statement, keeps_plan): (&str, bool),
    incoming: &Incoming<'_>,
    lines: &[&str],
    outcome: Outcome,
) -> sqlx::Result<Vec<Option<Written>>> {
    let statement = format!("WITH hit AS ({statement}) SELECT ARRAY(SELECT n FROM hit)");
    let query = sql::query_with(&statement, &incoming.arrays(lines.iter().copied()));
    let row = query.persistent(keeps_plan).fetch_one(tx).await?;
    let mut written = vec![None; lines.len()];
    row.try_get::<Vec<i64>, _>(0)?.into_iter().for_each(|n| written[n as usize - 1] = Some(outcome.into()));
    Ok(written)
}
