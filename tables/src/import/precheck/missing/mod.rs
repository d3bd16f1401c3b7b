//! The stored rows that a sync's file lacks. They are items, after the file's own.

mod scan;
mod verdict;

use std::collections::HashSet;

use futures::TryStreamExt;
use waybill_api::{ErrorLimit, Items, Outcome, Result, Selected, Source};
use waybill_sheets::rows::FirstRows;
use waybill_sheets::{Notice, words};

use self::scan::Scan;
use self::verdict::{Missed, Since};
use super::constraints::Constraints;
use super::draft::Draft;
use super::ranks::Ranks;
use crate::batching::BLOCK_ROWS;
use crate::files;
use crate::import::checked_row::{CheckedRow, Role};
use crate::import::fixed::Fixed;
use crate::import::plan::Plan;
use crate::import::removal::Removals;
use crate::import::scope::ScopeFilter;
use crate::import::target::Target;

const MAX_MISSING: ErrorLimit = ErrorLimit::Percent(20.0);

pub(super) struct Missing<'a> {
    source: &'a Source,
    plan: &'a Plan,
    removals: &'a Removals,
    stamps: &'a [Fixed],
    limit: ErrorLimit,
    scan: Scan,
    /// The stored rows that the file has, with 1 for those that it changes.
    listed: FirstRows,
    /// The first row whose key cannot be read, and how many there are. Any missing row may be one of them.
    unread: Option<(i64, i64)>,
    /// For a file that is an edited export.
    pub since_export: Option<crate::import::version::Since>,
    last_row: i64,
    /// The rows that hold a unique value which a row of the file wants. After the survey, those of them that go.
    holders: HashSet<u128>,
}

impl<'a> Missing<'a> {
    pub async fn new(
        source: &'a Source,
        target: &'a Target,
        plan: &'a Plan,
        scope_filter: &ScopeFilter,
        removals: &'a Removals,
        constraints: &Constraints<'_>,
    ) -> Result<Self> {
        // A row's children, and the rows that an earlier task has missed, are known by ids that only the probe gives.
        let is_retry = source.earlier_items::<CheckedRow>(i64::MAX).await?.is_some();
        let with_lines = constraints.passes_unchanged(plan) && !removals.has_children() && !is_retry;
        Ok(Self {
            source,
            plan,
            removals,
            stamps: &target.shaping.stamps,
            limit: target.template.max_missing.unwrap_or(MAX_MISSING),
            scan: Scan::take(source, target, plan, scope_filter, with_lines).await?,
            listed: FirstRows::default(),
            unread: None,
            since_export: None,
            last_row: 0,
            holders: HashSet::new(),
        })
    }

    /// Settles the rows that are spelt just as a stored one, so that the probe passes them over.
    pub fn recognize(&mut self, drafts: &mut [Draft]) {
        let is_plain = |draft: &&mut Draft| draft.passes() && draft.doubts.is_empty() && draft.unknown.is_empty();
        let plain: Vec<&mut Draft> = drafts.iter_mut().filter(is_plain).collect();
        let met = self.scan.meet(plain.iter().map(|draft| draft.line.as_str()));
        plain
            .into_iter()
            .zip(met)
            .filter(|(_, is_met)| *is_met)
            .for_each(|(draft, _)| draft.outcome = Outcome::Unchanged);
    }

    /// A row that fails is in the file all the same.
    pub fn note(&mut self, drafts: &[Draft]) {
        self.listed.warm(drafts.iter().filter_map(|draft| Some(draft.stored?.into())));
        for draft in drafts {
            self.last_row = draft.no;
            if !draft.has_key(self.plan) {
                self.note_unread(draft);
            } else if let Some(id) = draft.stored.filter(|id| !self.changes(*id)) {
                self.listed.claim(id.into(), u32::from(draft.outcome == Outcome::Updated && draft.passes()));
            }
        }
    }

    pub fn survey(&mut self, drafts: &[Draft]) {
        self.note(drafts);
        let wanted = drafts.iter().filter(|draft| draft.passes()).flat_map(|draft| &draft.holders);
        self.holders.extend(wanted.map(|(_, holder)| *holder));
    }

    /// Finds out which of the holders go. Returns whether any does.
    pub async fn end_survey(&mut self) -> Result<bool> {
        // The rows are noted again when they are judged.
        let (wanted, unread) = (std::mem::take(&mut self.holders), self.unread.take());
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
        self.holders = going.filter_map(|verdict| verdict.id).filter(|id| wanted.contains(id)).collect();
        Ok(!self.holders.is_empty())
    }

    /// Forgets the holders of the row's unique values that go.
    pub fn check(&self, draft: &mut Draft) {
        draft.follows_removal = draft.holders.extract_if(.., |(_, holder)| self.holders.contains(holder)).count() > 0;
    }

    /// Whether a trigger may give a new row the key of a stored one, which only a trial shows.
    pub fn doubts_key(&self, draft: &Draft) -> bool {
        draft.outcome == Outcome::Inserted && self.scan.rows > 0 && self.plan.has_triggered_key()
    }

    /// Notes a row that may stand for any stored one, unless its owner has left it out.
    pub fn note_unread(&mut self, draft: &Draft) {
        if !draft.is_left_out() {
            self.unread.get_or_insert((draft.no, 0)).1 += 1;
        }
    }

    /// Reports the rows that are missing, once the whole file has been noted.
    pub async fn finish(self, ranks: Ranks, items: &mut Items<CheckedRow>) -> Result<()> {
        let missing = || self.scan.rows(|id| !self.lists(id));
        let (count, earlier) = (missing()?.count() as i64, self.earlier().await?);
        let unread = self.unread.map_or(0, |(_, rows)| rows);
        self.check_limit(earlier.as_ref().map_or(count, |earlier| count.min(earlier.len() as i64)) - unread)?;
        if let Some(earlier) = earlier {
            let left = count - self.report(earlier, ranks, items).await?;
            let message = words!(
                "rows that the file lacks, and that stay as the first task did not miss them: {left}; a new sync removes them",
                "有 {left} 行不在文件中，但最初的任务没有判定它们缺失，因此保留；重新同步可将其移除"
            );
            if left > 0 {
                items.tell(files::bilingual(Notice::new("nothing_removed", message)));
            }
            return Ok(());
        }
        let (mut missing, mut no) = (missing()?, self.last_row + 1);
        let at_once = if self.removals.has_children() { usize::MAX } else { BLOCK_ROWS };
        loop {
            let missed = self.missed(missing.by_ref().take(at_once).collect::<Result<_>>()?, no).await?;
            if missed.is_empty() {
                return Ok(());
            }
            no += missed.len() as i64;
            self.report(missed, ranks, items).await?;
        }
    }

    fn check_limit(&self, count: i64) -> Result<()> {
        let (limit, stored) = (self.limit, self.scan.rows);
        if count <= limit.allowed(stored) {
            return Ok(());
        }
        let message = words!(
            "the file lacks {count} of the {stored} stored rows, over the limit of {limit}; nothing was written",
            "已有的 {stored} 行中有 {count} 行不在文件中，超过了上限 {limit}，没有写入任何数据"
        );
        let advice = words!("if the file is whole, raise --max-missing", "如果文件完整，请调高 --max-missing");
        Err(files::abort(Notice::new("max_missing", message).advise(advice)))
    }

    /// Returns how many of the rows are still there.
    async fn report(&self, missed: Vec<Missed>, ranks: Ranks, items: &mut Items<CheckedRow>) -> Result<i64> {
        let mut there = 0;
        for mut verdict in self.judge(missed).await? {
            there += i64::from(verdict.id.is_some());
            verdict.removal.is_early = verdict.id.is_some_and(|id| self.holders.contains(&id));
            let rank =
                ranks.of_missing(u32::try_from(verdict.no - self.last_row).unwrap_or(u32::MAX), &verdict.removal);
            items.push(self.item(verdict, rank)).await?;
        }
        Ok(there)
    }

    /// For a retry: the rows that its first precheck missed, under the same numbers.
    async fn earlier(&self) -> Result<Option<Vec<Missed>>> {
        let Some(earlier) = self.source.earlier_items(self.last_row + 1).await? else { return Ok(None) };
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
