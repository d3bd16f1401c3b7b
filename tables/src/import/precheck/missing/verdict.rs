//! Whether each row that a sync has missed can be removed, and its item.

use sqlx::Row as _;
use waybill_api::{Item, Outcome, Result, engine};
use waybill_imports::{BLOCK_ROWS, RowFailure};
use waybill_ledger::NOT_IN_THE_FILE;
use waybill_sheets::problem::Fault;

use super::Missing;
use super::scan::Scanned;
use crate::dependents::RowState;
use crate::import::checked_row::{CheckedRow, Removal, Role};
use crate::import::receipt_key::key_in;
use crate::import::{line, refusal};
use crate::sql;

/// A row that the file lacks.
pub(super) struct Missed {
    pub no: i64,
    /// Of the plan for removals.
    pub line: String,
    pub since: Since,
}

/// By what a change since it was missed shows.
pub(super) enum Since {
    Version(String),
    /// For a retry.
    Fingerprint(Option<String>),
}

pub(super) struct Verdict {
    pub no: i64,
    pub line: String,
    /// `None` if it is gone already, or if the file turns out to list it.
    pub id: Option<u128>,
    pub fault: Option<Fault>,
    pub has_children: bool,
    pub removal: Removal,
}

impl Missing<'_> {
    /// Numbers the rows from `first_no` on.
    pub(super) async fn missed(&self, scanned: Vec<Scanned>, first_no: i64) -> Result<Vec<Missed>> {
        let plan = &self.removals.plan;
        let mut missed = Vec::with_capacity(scanned.len());
        for block in scanned.chunks(BLOCK_ROWS) {
            let identities = block.iter().map(|row| Some(row.identity.as_str().into())).collect();
            let split = format!("SELECT v.c0::text[] FROM {} ORDER BY v.n", sql::unnest(1));
            let keys = sql::query_with(&split, &[identities]).fetch_all(self.source.db()).await?;
            for (row, key) in block.iter().zip(keys) {
                let key: Vec<Option<String>> = key.try_get(0)?;
                let value = |column: usize| match plan.key.iter().position(|part| *part == column) {
                    Some(part) => key.get(part)?.as_deref(),
                    None => plan.missing.iter().chain(self.audit).find(|it| it.column == column)?.value.as_deref(),
                };
                let line = line::from_texts(plan.slots.iter().map(|slot| value(slot.column)));
                missed.push(Missed {
                    no: first_no + missed.len() as i64,
                    line,
                    since: Since::Version(row.version.clone()),
                });
            }
        }
        Ok(missed)
    }

    /// In the same order. Where the table refers to itself, these must be all the rows that go.
    pub(super) async fn judge(&self, missed: Vec<Missed>) -> Result<Vec<Verdict>> {
        let (plan, mut inspections) = (&self.removals.plan, Vec::new());
        for block in missed.chunks(BLOCK_ROWS) {
            let lines: Vec<&str> = block.iter().map(|row| row.line.as_str()).collect();
            let mut tx = sql::reading(self.source, &plan.time_zone).await?;
            inspections
                .extend(self.removals.inspect(&mut tx, &lines).await.map_err(|error| refusal::of_task(error, plan))?);
            tx.rollback().await?;
        }
        let (mut verdicts, mut states) = (Vec::new(), Vec::<(usize, RowState)>::new());
        for (Missed { no, line, since }, inspected) in missed.into_iter().zip(inspections) {
            let mut verdict =
                Verdict { no, line, id: None, fault: None, has_children: false, removal: Removal::default() };
            if let Some(mut inspected) = inspected.filter(|inspected| !self.lists(inspected.state.id)) {
                verdict.removal.fingerprint = match since {
                    Since::Version(version) => (version == inspected.version).then(|| inspected.fingerprint.clone()),
                    Since::Fingerprint(fingerprint) => fingerprint,
                };
                if verdict.removal.fingerprint != Some(inspected.fingerprint) {
                    inspected.state.fault = Some(Fault::ChangedSinceMissed);
                } else if let Some((row, _)) = self.unread {
                    inspected.state.fault = Some(Fault::MaybeListed { row });
                } else if self.since_export.is_some_and(|since| since.includes(&inspected.version)) {
                    inspected.state.fault = Some(Fault::NewerThanExport);
                }
                let id = inspected.state.id;
                (verdict.id, verdict.has_children) =
                    (Some(id), inspected.state.children.iter().any(|child| *child != id));
                // A row that the file changes may be about to refer to another.
                inspected.state.children.retain(|child| !self.changes(*child));
                states.push((verdicts.len(), inspected.state));
            }
            verdicts.push(verdict);
        }
        for (place, turn) in self.removals.dependents.children_first().turns(states) {
            match turn {
                Ok(turn) => {
                    verdicts[place].removal.order = if self.removals.dependents.has_children() { turn } else { 0 }
                }
                Err(fault) => verdicts[place].fault = Some(fault),
            }
        }
        Ok(verdicts)
    }

    pub(super) fn item(&self, verdict: Verdict, rank: u32) -> Item<CheckedRow> {
        let (plan, Verdict { no, line, id, fault, removal, .. }) = (&self.removals.plan, verdict);
        let key = plan
            .key_slots()
            .and_then(|slots| key_in(&line, &slots))
            .map_or_else(|| format!("missing {no}"), Into::into);
        let problem = fault.map(|fault| plan.problem(&plan.key, |column| plan.value(&line, column), fault));
        let role = if id.is_some() { Role::Remove(removal.into()) } else { Role::Gone };
        let row = CheckedRow::of(line, role);
        let removed = if plan.deletes() { Outcome::Deleted } else { Outcome::Updated };
        let (mut item, rank) = match (problem, id) {
            (Some(reason), _) => (
                engine::with_data(RowFailure::from(vec![reason]).into_item(no, key, self.source.language()), Some(row)),
                0,
            ),
            (None, None) => (Item::pass(no, key, row).expect(Outcome::Unchanged), 0),
            (None, Some(_)) => (Item::pass(no, key, row).expect(removed), rank),
        };
        let raw = engine::raw(&mut item);
        (raw.rank, raw.is_missing) = (rank, true);
        item.location(NOT_IN_THE_FILE)
    }
}
