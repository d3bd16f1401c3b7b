//! Tests again, at the write, what the precheck has established and others may have changed since.

use std::borrow::Cow;
use std::collections::HashMap;

use sqlx::{PgConnection, Row};
use waybill_sheets::problem::Fault;

use super::Writer;
use crate::import::checked_row::SpooledRow;
use crate::import::incoming::Incoming;
use crate::import::line;
use crate::import::refusal::Refusal;
use crate::import::version::{self, Edit};
use crate::sql;

impl Writer<'_> {
    /// Refuses the rows whose premises no longer hold, and moves sequences past the numbers that are taken.
    pub(super) async fn uphold(&self, tx: &mut PgConnection, rows: &[&SpooledRow<'_>]) -> Result<(), Refusal> {
        self.check_versions(tx, rows).await?;
        self.check_names(tx, rows.iter().map(|row| (row.line, &row.premises.names[..]))).await?;
        if let Some(row) = rows.iter().find(|row| !row.premises.taken.is_empty()) {
            for taken in row.premises.taken.chunk_by(|one, other| one.0 == other.0) {
                self.advance(tx, taken[0].0, taken.iter().map(|(_, value)| *value).collect()).await?;
            }
        }
        Ok(())
    }

    /// It leaves the stored rows of an export's edits locked.
    async fn check_versions(&self, tx: &mut PgConnection, rows: &[&SpooledRow<'_>]) -> Result<(), Refusal> {
        let edits = rows.iter().enumerate();
        let changes_children = |row: &SpooledRow<'_>| !self.plan.children.is_empty() && !row.is_unchanged;
        let edits = edits.filter_map(|(place, row)| {
            let version = row.premises.version.as_deref()?;
            Some((place, Edit { line: row.line, version, changes_children: changes_children(row) }))
        });
        let (places, edits): (Vec<usize>, Vec<_>) = edits.unzip();
        if edits.is_empty() {
            return Ok(());
        }
        match version::compare(tx, self.plan, &edits, true).await?.0.iter().position(|row| row.is_stale) {
            Some(stale) => Err(Refusal::Fault(self.plan.key.clone(), Fault::ChangedSinceExport).at(places[stale])),
            None => Ok(()),
        }
    }

    /// Each line comes with the [names](crate::import::checked_row::Premises::names) that were looked up for it.
    pub(super) async fn check_names<'r>(
        &self,
        tx: &mut PgConnection,
        rows: impl Iterator<Item = (&'r str, &'r [(usize, String)])> + Clone + Send,
    ) -> Result<(), Refusal> {
        for (field, slot) in self.plan.slots.iter().enumerate() {
            let Some(recheck) = &slot.recheck else { continue };
            let mut first_rows: HashMap<(&str, Cow<'_, str>), usize> = HashMap::new();
            for (place, (line, names)) in rows.clone().enumerate() {
                let name = names.iter().find(|(slot, _)| *slot == field);
                if let Some(((_, name), key)) = name.zip(line::value(line, field).text()) {
                    first_rows.entry((name, key)).or_insert(place);
                }
            }
            let (pairs, places): (Vec<_>, Vec<usize>) = first_rows.into_iter().unzip();
            if !pairs.is_empty()
                && let Some(place) = recheck.stale(tx, &pairs).await?.into_iter().map(|pair| places[pair]).min()
            {
                return Err(Refusal::Fault(vec![slot.column], recheck.fault()).at(place));
            }
        }
        Ok(())
    }

    /// Refuses the lines that would break a rule of the template. It leaves their stored rows locked.
    pub(super) async fn check_rules(&self, tx: &mut PgConnection, lines: &[&str]) -> Result<(), Refusal> {
        let (plan, table) = (self.plan, &self.plan.table);
        if plan.rules.is_empty() || self.is_trial {
            return Ok(());
        }
        let (incoming, matched) = (Incoming::new(plan, |_| true), plan.mode.finds_rows());
        let (mut stored, mut is_written) = (String::new(), "true".to_owned());
        if matched {
            let (lock, same_key) = (if plan.mode.updates() { "FOR NO KEY UPDATE" } else { "" }, incoming.same_key());
            stored = format!(
                "LEFT JOIN LATERAL (SELECT *, tableoid FROM {} t WHERE {same_key} LIMIT 1 {lock}) t ON true
                 CROSS JOIN LATERAL (SELECT t.tableoid IS NOT NULL AS found) s",
                table.quoted()
            );
            is_written = format!("CASE WHEN s.found THEN {} ELSE {} END", incoming.changes_any(), plan.mode.inserts());
        }
        let broken = plan.rules.iter().enumerate().map(|(place, (rule, _))| {
            format!(
                "WHEN NOT {}::boolean THEN {place}",
                incoming.derived(rule, |column| incoming.written(column, matched))
            )
        });
        let statement = format!(
            "SELECT * FROM (SELECT v.n, CASE WHEN NOT ({is_written}) THEN NULL {} END AS rule FROM {} {stored} OFFSET 0) r
             WHERE rule IS NOT NULL ORDER BY n LIMIT 1",
            sql::join(broken, " "),
            incoming.relation()
        );
        let query = sql::query_with(&statement, &incoming.arrays(lines.iter().copied()));
        let Some(row) = query.fetch_optional(tx).await? else { return Ok(()) };
        let (rule, message) = &plan.rules[row.try_get::<i32, _>(1)? as usize];
        let fault = Fault::Rule { message: message.clone() };
        Err(Refusal::Fault(plan.underived(rule.sources(table)), fault).at(sql::place(&row)?))
    }
}
