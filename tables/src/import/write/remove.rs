//! Deletes stored rows, or marks those that a sync has missed. Nothing cascades.

use sqlx::{PgConnection, Row};
use waybill_api::Outcome;
use waybill_api::engine::SqlState;
use waybill_api::engine::sqlstate::details;
use waybill_sheets::problem::Fault;

use super::{Forecast, Writer, Written};
use crate::import::checked_row::Removal;
use crate::import::refusal::Refusal;
use crate::import::removal::Removals;
use crate::import::undo_record::{Kind, Record};
use crate::sql;

impl Writer<'_> {
    /// Its plan must be that of the `removals`. A row that is gone already counts as unchanged.
    pub(super) async fn remove(
        &self,
        tx: &mut PgConnection,
        removals: &Removals,
        rows: &[(&str, &Removal)],
    ) -> Result<Vec<Written>, Refusal> {
        let marks = !self.plan.deletes();
        let mut open: Vec<usize> = (0..rows.len()).collect();
        if marks || removals.dependents.cascade() {
            open = self.lock_removable(tx, removals, rows).await?;
        }
        let mut written = vec![Written::from(Outcome::Unchanged); rows.len()];
        let open_rows: Vec<(&str, &Removal)> = open.iter().map(|place| rows[*place]).collect();
        let removed = match marks {
            _ if open.is_empty() => Ok(Vec::new()),
            true => self.mark(tx, &open_rows).await,
            false => self.delete(tx, removals, &open_rows).await,
        };
        let removed = removed.map_err(|refused| refused.among(&open))?;
        open.into_iter().zip(removed).for_each(|(place, removed)| written[place] = removed);
        Ok(written)
    }

    /// Locks the rows, and gives those that are [removable](Self::removable).
    pub(super) async fn lock_removable(
        &self,
        tx: &mut PgConnection,
        removals: &Removals,
        rows: &[(&str, &Removal)],
    ) -> Result<Vec<usize>, Refusal> {
        // Only a statement that starts after the lock is granted sees the references that it waited for.
        let (incoming, table) = (removals.incoming(), self.plan.table.quoted());
        let (relation, same_key) = (incoming.relation(), incoming.same_key());
        let strength = if self.plan.deletes() { "UPDATE" } else { "NO KEY UPDATE" };
        let lock = format!("SELECT FROM {relation} JOIN {table} t ON {same_key} FOR {strength} OF t");
        sql::query_with(&lock, &incoming.arrays(rows.iter().map(|(line, _)| *line))).execute(&mut *tx).await?;
        self.removable(tx, removals, rows).await
    }

    /// The places of the rows that are there. It refuses them unless each is as it must be, with nothing hanging on it.
    async fn removable(
        &self,
        tx: &mut PgConnection,
        removals: &Removals,
        rows: &[(&str, &Removal)],
    ) -> Result<Vec<usize>, Refusal> {
        let lines: Vec<&str> = rows.iter().map(|(line, _)| *line).collect();
        let mut states = Vec::new();
        for (place, inspected) in removals.inspect(tx, &lines).await?.into_iter().enumerate() {
            let Some(mut inspected) = inspected else { continue };
            if rows[place].1.fingerprint.as_ref().is_some_and(|expected| *expected != inspected.fingerprint) {
                inspected.state.fault = Some(Fault::ChangedSinceMissed);
            }
            states.push((place, inspected.state));
        }
        let places = states.iter().map(|(place, _)| *place).collect();
        match removals.dependents.children_first().first_refused(states) {
            Some((place, fault)) => Err(Refusal::Fault(self.plan.key.clone(), fault).at(place)),
            None => Ok(places),
        }
    }

    async fn mark(&self, tx: &mut PgConnection, rows: &[(&str, &Removal)]) -> Result<Vec<Written>, Refusal> {
        let lines: Vec<&str> = rows.iter().map(|(line, _)| *line).collect();
        let mut written = self.write_once(tx, &lines, &vec![Forecast::Changed; lines.len()]).await?;
        for (written, (_, removal)) in written.iter_mut().zip(rows) {
            written.undo = written.undo.take().map(|undo| undo.with_kind(Kind::Updated { is_early: removal.is_early }));
        }
        Ok(written)
    }

    async fn delete(
        &self,
        tx: &mut PgConnection,
        removals: &Removals,
        rows: &[(&str, &Removal)],
    ) -> Result<Vec<Written>, Refusal> {
        let (plan, incoming) = (self.plan, removals.incoming());
        let mut arrays = incoming.arrays(rows.iter().map(|(line, _)| *line));
        let expected = format!("v.c{}", arrays.len());
        arrays.push(rows.iter().map(|(_, removal)| removal.fingerprint.as_deref().map(Into::into)).collect());
        let statement = format!(
            "DELETE FROM {} t USING {} WHERE {} AND CASE WHEN {expected} IS NULL THEN true ELSE {expected} = {} END
             RETURNING v.n, {}, {}",
            plan.table.quoted(),
            sql::unnest(arrays.len()),
            incoming.same_key(),
            plan.fingerprint(),
            self.undo_returning(),
            self.old_values(),
        );
        let deleted = async {
            let deleted = self.fetch_old_rows(tx, sql::query_with(&statement, &arrays), rows.len()).await?;
            self.check_deferred(tx).await?;
            Ok(deleted)
        };
        let mut written: Vec<Option<Written>> = vec![None; rows.len()];
        for row in deleted.await.map_err(|error| self.refusal_of_delete(error))? {
            let place = sql::place(&row)?;
            let Removal { is_early, order, .. } = *rows[place].1;
            let undo = Record::new(row.try_get(1)?, Some(row.try_get(2)?)).with_kind(Kind::Deleted { is_early, order });
            let deleted = Written { undo: self.undoable.then_some(undo), ..Outcome::Deleted.into() };
            if written[place].replace(deleted).is_some() {
                return Err(self.several_rows().at(place));
            }
        }

        // A row that is still there has changed, or a policy or a trigger has kept it.
        let left: Vec<usize> = (0..rows.len()).filter(|place| written[*place].is_none()).collect();
        if !left.is_empty() {
            let left_rows: Vec<(&str, &Removal)> = left.iter().map(|place| rows[*place]).collect();
            for kept in self.removable(tx, removals, &left_rows).await.map_err(|refused| refused.among(&left))? {
                let fault = match (plan.table.row_security, plan.table.triggers || plan.table.rules) {
                    (true, _) => Fault::RowSecurity,
                    (false, true) => {
                        written[left[kept]] = Some(Outcome::Filtered.into());
                        continue;
                    }
                    // Somebody has inserted it just now.
                    (false, false) => Fault::Unexplained,
                };
                return Err(Refusal::Fault(plan.key.clone(), fault).at(left[kept]));
            }
        }
        Ok(written.into_iter().map(|written| written.unwrap_or(Outcome::Unchanged.into())).collect())
    }

    pub(super) fn refusal_of_delete(&self, refused: Refusal) -> Refusal {
        let Refusal::Database(error) = refused else { return refused };
        match details(&error).filter(|_| SqlState::of(&error) == SqlState::ForeignKeyViolation) {
            Some(refusal) => {
                let table = refusal.table().unwrap_or_default().to_owned();
                Refusal::Fault(self.plan.key.clone(), Fault::Referenced { table })
            }
            None => error.into(),
        }
    }
}
