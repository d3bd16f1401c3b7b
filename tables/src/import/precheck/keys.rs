//! The stage that holds each row against those before it: for repeated keys, and for parents in the same file.

use std::ops::Range;

use waybill_api::{Outcome, Result};
use waybill_imports::{Claimant, Row as _};
use waybill_sheets::problem::Fault;
use waybill_sheets::rows::Digest;

use super::claims::{Claims, Handovers, Merges};
use super::constraints::Constraints;
use super::parents::{Fate, Waiting};
use super::reloads::Reloads;
use super::rise::{Rise, Unfiled};
use super::row::Row;
use super::trial::Trial;
use crate::import::Duplicates;
use crate::import::checked_row::Role;
use crate::import::plan::Plan;

pub(super) struct Keys<'a> {
    plan: &'a Plan,
    claims: Claims,
    /// One for each claim, until any has ended.
    rises: Option<Vec<Rise>>,
    unfiled: Unfiled,
    merges: Merges,
    /// `None` where no row can free a unique value.
    handovers: Option<Handovers>,
    /// From the first row on whose parent has not come yet.
    waiting: Option<Waiting>,
    /// Whether a trigger may fix a repeated key.
    tries_repeats: bool,
    has_fixed_repeats: bool,
    /// The values of the row at hand in the unique indexes, each with the place of its claim.
    digests: Vec<(usize, Digest)>,
}

impl<'a> Keys<'a> {
    pub fn new(plan: &'a Plan, constraints: &Constraints<'_>, duplicates: Duplicates) -> Self {
        let has_triggers = plan.table.before_insert || plan.table.before_update;
        Self {
            plan,
            claims: Claims::new(constraints.claims.clone(), !plan.read.no_trim),
            rises: Some(vec![Rise::default(); constraints.claims.len()]),
            unfiled: Unfiled::default(),
            merges: Merges::new(duplicates),
            handovers: constraints.has_conflicts().then(Handovers::default),
            waiting: None,
            has_fixed_repeats: false,
            tries_repeats: has_triggers && constraints.claims.iter().any(|claim| !claim.matched),
            digests: Vec::new(),
        }
    }

    /// Whether a row that has a written row's key would find that row, where it must fail. A plain insert cannot.
    pub fn guards_written(&self) -> bool {
        self.claims.indexes.iter().any(|claim| claim.matched) && !self.merges.takes_last()
    }

    pub fn claim_written(&mut self, rows: &[Row], by: Claimant) {
        self.rises = None;
        for row in rows.iter().filter(|row| row.is_data()) {
            self.claims.digests(row, &mut self.digests);
            let Claims { indexes, first_rows, .. } = &mut self.claims;
            self.digests.retain(|(claim, digest)| indexes[*claim].matched && first_rows.get(*digest).is_none());
            self.digests.iter().for_each(|(_, digest)| first_rows.claim(*digest, by.number(row.no)));
            if !self.digests.is_empty() {
                self.merges.note(row);
            }
        }
    }

    pub fn needs_survey(&self) -> bool {
        self.merges.takes_last()
    }

    pub async fn survey(&mut self, mut rows: Vec<Row>, trial: &mut Trial<'_>) -> Result<()> {
        // Whether a row with conflicts gets its unique values is not known yet, so it must not take an earlier one's place.
        rows.retain(|row| self.needs_survey() && row.probed.conflicts.is_empty());
        for mut row in rows {
            if row.is_suspect() {
                trial.settle(&mut row, &[]).await?;
            }
            self.claims.digests(&row, &mut self.digests);
            self.claims.key_among(&self.digests).into_iter().for_each(|key| self.merges.survey(&row, key));
        }
        trial.rest().await
    }

    /// Returns the rows whose verdicts are certain, and keeps those that must wait for the end of the file.
    pub async fn claim(
        &mut self,
        mut rows: Vec<Row>,
        trial: &mut Trial<'_>,
        reloads: &mut Reloads<'_>,
    ) -> Result<Vec<Row>> {
        let (mut digests, mut spans) = (Vec::with_capacity(rows.len()), Vec::with_capacity(rows.len()));
        for row in &rows {
            self.claims.digests_noting(row, &mut self.digests, self.rises.as_deref_mut().unwrap_or_default());
            spans.push(digests.len()..digests.len() + self.digests.len());
            digests.extend_from_slice(&self.digests);
        }
        self.rises.take_if(|rises| !rises.iter().all(Rise::holds));
        if self.are_independent(&rows) {
            self.claim_unseen(&mut rows, &digests, spans, reloads);
            return Ok(rows);
        }
        self.unfiled.file_in(&mut self.claims.first_rows);
        self.claims.first_rows.reserve(digests.iter().map(|(_, digest)| *digest));
        let mut certain = 0;
        for (row, span) in rows.iter_mut().zip(spans) {
            self.digests.clear();
            self.digests.extend_from_slice(&digests[span]);
            let givers = self.handovers.as_mut().map(|it| it.givers(self.plan, row)).unwrap_or_default();
            let key = self.claims.key_among(&self.digests);
            // A row that would fail does so, though a later one has its key.
            if row.is_suspect() && self.merges.role(row, key) == Some(Role::Superseded) {
                trial.settle(row, &givers).await?;
            }
            let role = self.merges.role(row, key);
            let has_claimed = match role.or_else(|| reloads.passes_over(row, &self.digests).then_some(Role::Superseded))
            {
                Some(role) => {
                    row.pass_over(role);
                    self.digests.clear();
                    true
                }
                None => self.claim_row(row, givers.clone(), trial).await?,
            };
            if self.waiting.is_none() && !self.has_parents(row, true) {
                self.waiting = Some(Waiting::new()?);
            }
            match &mut self.waiting {
                Some(waiting) => waiting.push(row, self.digests.iter().map(|(_, it)| *it), has_claimed, givers)?,
                None if has_claimed => {}
                None => self.fail_repeats(row),
            }
            certain += usize::from(self.waiting.is_none());
        }
        rows.truncate(certain);
        Ok(rows)
    }

    /// Whether these rows repeat no value, and need to know nothing else of other rows.
    fn are_independent(&self, rows: &[Row]) -> bool {
        let is_plain =
            |row: &Row| !row.is_suspect() && row.outcome != Outcome::Filtered && row.probed.parents.is_empty();
        self.rises.is_some()
            && self.waiting.is_none()
            && self.handovers.is_none()
            && !self.tries_repeats
            && self.merges.fails_repeats()
            && rows.iter().all(is_plain)
    }

    /// Claims the values of such rows. Each row has a span of the `digests`.
    fn claim_unseen(
        &mut self,
        rows: &mut [Row],
        digests: &[(usize, Digest)],
        spans: Vec<Range<usize>>,
        reloads: &mut Reloads<'_>,
    ) {
        let mut claims = Vec::with_capacity(digests.len());
        for (row, span) in rows.iter_mut().zip(spans) {
            let own = &digests[span];
            if reloads.passes_over(row, own) {
                row.pass_over(Role::Superseded);
            } else if row.passes() {
                claims.extend(own.iter().map(|(_, digest)| (*digest, row.number())));
            }
        }
        self.unfiled.add(claims);
    }

    /// The rows that have waited, once the file has ended.
    pub fn release(&mut self) -> Result<impl Iterator<Item = Result<(Row, Fate)>> + use<>> {
        Ok(self.waiting.take().map(|waiting| waiting.settle(&mut self.claims)).transpose()?.into_iter().flatten())
    }

    /// Gives those their verdicts. `None` if there are none.
    pub async fn settle(
        &mut self,
        released: impl Iterator<Item = Result<(Row, Fate)>>,
        trial: &mut Trial<'_>,
    ) -> Result<Option<Vec<Row>>> {
        let mut rows = Vec::new();
        for released in released {
            rows.push(match released? {
                (row, Fate::Loads { rank }) => Row { rank, ..row },
                (row, Fate::Orphaned) => Row { rank: u32::MAX, ..self.fail_orphan(row, trial).await? },
                (mut row, Fate::Fails) => {
                    self.fail_repeats(&mut row);
                    row
                }
            });
        }
        Ok(Some(rows).filter(|rows| !rows.is_empty()))
    }

    /// Whether a row takes a unique value from another, or repeats one that a trigger may fix.
    pub fn depends_on_order(&self) -> bool {
        self.has_fixed_repeats || self.handovers.as_ref().is_some_and(|handovers| handovers.has_any)
    }

    /// Lets the row claim its values, unless it fails or an earlier row has one of them. A trial writes it after the
    /// `earlier` rows that give it their unique values.
    async fn claim_row(&mut self, row: &mut Row, mut earlier: Vec<u32>, trial: &mut Trial<'_>) -> Result<bool> {
        let mut is_repeat = false;
        for (claim, digest) in &self.digests {
            let Some(first_row) = self.claims.first_rows.get(*digest) else { continue };
            let claim = &self.claims.indexes[*claim];
            if claim.matched || !row.is_triggered(self.plan) {
                is_repeat = true;
            } else if self.plan.reads_any(&claim.columns) {
                row.suspect(&claim.columns, Claimant::fault(first_row));
                earlier.extend(Some(first_row).filter(|number| !earlier.contains(number)));
            }
        }
        if row.is_suspect() {
            trial.settle(row, &earlier).await?;
        }
        let has_claimed = !is_repeat && row.passes();
        self.has_fixed_repeats |= has_claimed && !earlier.is_empty();
        if has_claimed || (row.probed.is_key_taken && row.is_sound()) {
            self.merges.note(row);
        }
        if !has_claimed {
            return Ok(false);
        }
        // What a trigger makes of a repeated key is not known, and a row that it drops has none.
        let Claims { indexes, first_rows, .. } = &mut self.claims;
        let is_dropped = row.outcome == Outcome::Filtered;
        let is_triggered = is_dropped || row.is_triggered(self.plan);
        self.digests.retain(|(claim, digest)| {
            (!is_dropped || indexes[*claim].matched) && (!is_triggered || first_rows.get(*digest).is_none())
        });
        self.digests.iter().for_each(|(_, digest)| first_rows.claim(*digest, row.number()));
        self.handovers.iter_mut().for_each(|handovers| handovers.note(row));
        if self.tries_repeats {
            trial.remember(row)?;
        }
        Ok(true)
    }

    /// Whether the parents that the row needs, or `all` that it names, are among the rows that have claimed their keys.
    fn has_parents(&self, row: &Row, all: bool) -> bool {
        let mut parents = row.probed.parents.iter().filter(|parent| all || parent.is_needed);
        parents.all(|parent| self.claims.first_rows.get(row.digest_of(parent)).is_some())
    }

    /// Adds the repeated keys and the missing parents to the problems of a row that does not load.
    fn fail_repeats(&mut self, row: &mut Row) {
        self.claims.digests(row, &mut self.digests);
        let is_triggered = row.is_triggered(self.plan);
        for digests in self.digests.chunk_by(|one, next| one.0 == next.0) {
            let mut first_rows = digests.iter().filter_map(|(_, digest)| self.claims.first_rows.get(*digest));
            let first_row = first_rows.find(|first_row| *first_row != row.number());
            let claim = &self.claims.indexes[digests[0].0];
            if let Some(first_row) = first_row.filter(|_| claim.matched || !is_triggered) {
                row.fail(self.plan, &claim.columns, Claimant::fault(first_row));
            }
        }
        if !is_triggered {
            self.fail_parents(row);
        }
        if row.passes() {
            // The row that had its key was orphaned after this one had been passed over for another.
            row.fail(self.plan, &[], Fault::Refused { reason: message!(shares_keys_with_failed) });
        }
    }

    async fn fail_orphan(&mut self, mut row: Row, trial: &mut Trial<'_>) -> Result<Row> {
        if row.is_triggered(self.plan) {
            let parents = std::mem::take(&mut row.probed.parents);
            parents.iter().for_each(|parent| row.suspect(&parent.columns, self.parent_missing()));
            trial.settle(&mut row, &[]).await?;
            return Ok(row);
        }
        self.fail_parents(&mut row);
        if row.passes() {
            // Its parent's key was free when this row's turn came.
            let columns = row.probed.parents.first().map(|parent| parent.columns.clone()).unwrap_or_default();
            row.fail(self.plan, &columns, self.parent_missing());
        }
        Ok(row)
    }

    fn fail_parents(&mut self, row: &mut Row) {
        if self.has_parents(row, false) {
            return;
        }
        self.claims.digests(row, &mut self.digests);
        let is_missing = |digest: Digest| {
            self.claims.first_rows.get(digest).is_none() && self.digests.iter().all(|(_, own)| *own != digest)
        };
        let missing = row.probed.parents.iter().filter(|parent| parent.is_needed && is_missing(row.digest_of(parent)));
        for columns in missing.map(|parent| parent.columns.clone()).collect::<Vec<_>>() {
            row.fail(self.plan, &columns, self.parent_missing());
        }
    }

    fn parent_missing(&self) -> Fault {
        Fault::ParentMissing { table: self.plan.table.name.clone() }
    }
}
