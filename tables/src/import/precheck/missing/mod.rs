//! The stored rows that a sync's file lacks. They are items, after the file's own.

mod scan;
mod verdict;

use std::collections::HashSet;

use futures::TryStreamExt;
use waybill_api::{ErrorLimit, Items, Outcome, Result, Selected, Source, engine};
use waybill_imports::{self as imports, BLOCK_ROWS, earlier_items};
use waybill_messages::Diagnostic;
use waybill_sheets::Numbers;
use waybill_sheets::problem::Fault;
use waybill_sheets::rows::FirstRows;

use self::scan::Scan;
use self::verdict::{Missed, Since};
use super::children::Children;
use super::ranks::Ranks;
use super::row::{Row, State};
use super::stored::Stored;
use crate::import::checked_row::{CheckedRow, Role};
use crate::import::destination::Import;
use crate::import::fixed::Fixed;
use crate::import::plan::Plan;
use crate::import::removal::Removals;
use crate::import::version;

const MAX_MISSING: ErrorLimit = ErrorLimit::Percent(20.0);

pub(super) struct Missing<'a> {
    source: &'a Source,
    plan: &'a Plan,
    removals: &'a Removals,
    audit: &'a [Fixed],
    written: Option<&'a Numbers>,
    limit: ErrorLimit,
    scan: Scan,
    /// The stored rows that the file has, with 1 for those that it changes.
    listed: FirstRows,
    /// The first row whose key cannot be read, and how many there are. Any missing row may be one of them.
    unread: Option<(i64, i64)>,
    /// For a file that is an edited export.
    since_export: Option<version::Since>,
    last_row: i64,
    /// The rows that hold a unique value which a row of the file wants. After the survey, those of them that go.
    conflicts: HashSet<u128>,
}

impl<'a> Missing<'a> {
    pub async fn new(
        import: &'a Import,
        plan: &'a Plan,
        removals: &'a Removals,
        stored: &mut Option<Stored<'_>>,
    ) -> Result<Self> {
        let Import { source, target, .. } = import;
        // A row's children, and the rows that an earlier task has missed, are known by ids that only the probe gives.
        let is_retry = earlier_items::<CheckedRow>(source, i64::MAX).await?.is_some();
        stored.take_if(|_| removals.dependents.has_children() || is_retry);
        Ok(Self {
            source,
            plan,
            removals,
            audit: &target.shaping.audit,
            written: import.written.get(),
            limit: target.template.max_missing.unwrap_or(MAX_MISSING),
            scan: Scan::take(import, plan, stored.as_mut()).await?,
            listed: FirstRows::default(),
            unread: None,
            since_export: None,
            last_row: 0,
            conflicts: HashSet::new(),
        })
    }

    /// Notes that the file has the stored row at this place of the scan.
    pub fn meet(&mut self, place: usize) {
        self.scan.is_met[place] = true;
    }

    /// A row that fails is in the file all the same.
    fn note(&mut self, rows: &[Row]) {
        self.listed.warm(rows.iter().filter_map(|row| Some(row.probed.stored?.into())));
        for row in rows {
            self.last_row = self.last_row.max(row.last_no());
            if !row.has_key(self.plan) {
                self.note_unread(row);
            } else if let Some(id) = row.probed.stored.filter(|id| !self.changes(*id)) {
                self.listed.claim(id.into(), u32::from(row.outcome == Outcome::Updated && row.passes()));
            }
        }
    }

    pub fn survey(&mut self, rows: &[Row]) {
        self.note(rows);
        let wanted = rows.iter().filter(|row| row.passes()).flat_map(|row| &row.probed.conflicts);
        self.conflicts.extend(wanted.map(|(_, holder)| *holder));
    }

    /// Finds out which of the holders go. Returns whether any does.
    pub async fn end_survey(&mut self) -> Result<bool> {
        // The rows are noted again when they are judged.
        let (wanted, unread) = (std::mem::take(&mut self.conflicts), self.unread.take());
        if wanted.is_empty() || unread.is_some() {
            return Ok(false);
        }
        let missed = match self.earlier().await? {
            Some(earlier) => earlier,
            None => {
                let scanned = self.scan.rows(|id| wanted.contains(&id) && !self.lists(id))?.collect::<Result<_>>()?;
                self.missed(scanned, 0).await?
            }
        };
        let going =
            self.judge(missed).await?.into_iter().filter(|verdict| verdict.fault.is_none() && !verdict.has_children);
        self.conflicts = going.filter_map(|verdict| verdict.id).filter(|id| wanted.contains(id)).collect();
        Ok(!self.conflicts.is_empty())
    }

    /// Notes the stored rows that these list, and drops their conflicts with rows that go.
    pub fn check(&mut self, rows: &mut [Row]) {
        self.note(rows);
        for row in rows {
            if !row.probed.conflicts.is_empty() {
                let freed = row.probed.conflicts.extract_if(.., |(_, stored)| self.conflicts.contains(stored)).count();
                row.probed.follows_removal = freed > 0;
            }
            if self.may_get_stored_key(row) {
                row.suspect(&self.plan.key, Fault::KeyExists);
            }
        }
    }

    /// Notes the rows of which no trial has shown what key a trigger gives them, or that a hook has given none. That
    /// includes those which an earlier file has written. What this file has written came after its first precheck, and so is not among the missing.
    pub fn note_verdicts(&mut self, rows: &[Row]) {
        for row in rows.iter().filter(|row| matches!(row.state, State::Untried | State::Failed(_))) {
            let is_own = self.written.is_some_and(|written| written.contains(row.no));
            let awaits_hook = row.cells.is_key_open && row.outcome == Outcome::Inserted && self.scan.rows > 0;
            if !is_own && row.has_key(self.plan) && (awaits_hook || self.may_get_stored_key(row)) {
                self.note_unread(row);
            }
        }
    }

    /// Whether a trigger may give a new row the key of a stored one, which only a trial shows.
    fn may_get_stored_key(&self, row: &Row) -> bool {
        row.outcome == Outcome::Inserted && self.scan.rows > 0 && self.plan.has_triggered_key()
    }

    /// Notes a row that may stand for any stored one, unless its owner has left it out.
    fn note_unread(&mut self, row: &Row) {
        if !row.is_left_out() || row.cells.is_key_open {
            self.unread.get_or_insert((row.no, 0)).1 += 1;
        }
    }

    /// Reports the rows that are missing, once the whole file has been noted.
    pub async fn finish(
        mut self,
        since_export: Option<version::Since>,
        (ranks, children): (Ranks, &mut Children<'_>),
        items: &mut Items<CheckedRow>,
    ) -> Result<()> {
        self.since_export = since_export;
        let missing = || self.scan.rows(|id| !self.lists(id));
        let (count, earlier) = (missing()?.count() as i64, self.earlier().await?);
        let unread = self.unread.map_or(0, |(_, rows)| rows);
        self.check_limit(earlier.as_ref().map_or(count, |earlier| count.min(earlier.len() as i64)) - unread)?;
        if let Some(earlier) = earlier {
            let left = count - self.report(earlier, (ranks, children), items).await?;
            let message = message!(missing_rows_stay, left);
            // The rows that its task has written may only seem missing, under the keys that a hook gave them.
            if left > 0 && self.plan.answers_digest.is_none() {
                engine::tell(items, Diagnostic::new("nothing_removed", message));
            }
            return Ok(());
        }
        let (mut missing, mut no) = (missing()?, self.last_row + 1);
        let at_once = if self.removals.dependents.has_children() { usize::MAX } else { BLOCK_ROWS };
        loop {
            let missed = self.missed(missing.by_ref().take(at_once).collect::<Result<_>>()?, no).await?;
            if missed.is_empty() {
                return Ok(());
            }
            no += missed.len() as i64;
            self.report(missed, (ranks, &mut *children), items).await?;
        }
    }

    fn check_limit(&self, count: i64) -> Result<()> {
        let (limit, stored) = (self.limit, self.scan.rows);
        if count <= limit.allowed(stored) {
            return Ok(());
        }
        let message = message!(max_missing, count, stored, limit);
        let advice = message!(max_missing_advice);
        Err(imports::abort(Diagnostic::new("max_missing", message).advise(advice)))
    }

    /// Returns how many of the rows are still there.
    async fn report(
        &self,
        missed: Vec<Missed>,
        (ranks, children): (Ranks, &mut Children<'_>),
        items: &mut Items<CheckedRow>,
    ) -> Result<i64> {
        let (mut there, verdicts) = (0, self.judge(missed).await?);
        let deleted = verdicts.iter().filter(|verdict| verdict.fault.is_none() && self.plan.deletes());
        children.count_removed(&self.removals.plan, &Vec::from_iter(deleted.map(|it| it.line.as_str()))).await?;
        for mut verdict in verdicts {
            there += i64::from(verdict.id.is_some());
            verdict.removal.is_early = verdict.id.is_some_and(|id| self.conflicts.contains(&id));
            let rank =
                ranks.of_missing(u32::try_from(verdict.no - self.last_row).unwrap_or(u32::MAX), &verdict.removal);
            items.push(self.item(verdict, rank)).await?;
        }
        Ok(there)
    }

    /// For a retry: the rows that its first precheck missed, under the same numbers.
    async fn earlier(&self) -> Result<Option<Vec<Missed>>> {
        let Some(earlier) = earlier_items(self.source, self.last_row + 1).await? else { return Ok(None) };
        let missed = earlier.map_ok(|Selected::<CheckedRow> { no, data, .. }| {
            let fingerprint = if let Role::Remove(removal) = data.role { removal.fingerprint } else { None };
            Missed { no, line: data.line, since: Since::Fingerprint(fingerprint) }
        });
        missed.try_collect().await.map(Some)
    }

    fn lists(&self, id: u128) -> bool {
        self.listed.get(id.into()).is_some()
    }

    fn changes(&self, id: u128) -> bool {
        self.listed.get(id.into()) == Some(1)
    }
}
