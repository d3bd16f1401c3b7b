//! Takes the rows of a file to their verdicts, a block at a time.

use waybill_api::{Items, Outcome, Result, Source};
use waybill_sheets::problem::Fault;
use waybill_sheets::rows::{Digest, DigestMap};
use waybill_sheets::{Notice, words};

use super::constraints::Constraints;
use super::deletes::Deletes;
use super::draft::Draft;
use super::duplicates::Merger;
use super::erasures::Erasures;
use super::examiner::Examiner;
use super::handovers::Handovers;
use super::missing::Missing;
use super::preview::Preview;
use super::ranks::Ranks;
use super::reloads::Reloads;
use super::repeats::Repeats;
use super::sequences::Sequences;
use super::trial::Trial;
use super::versions::Versions;
use super::waiting::{Fate, Waiting};
use super::written::OF_EARLIER_FILE;
use crate::batching::BLOCK_ROWS;
use crate::files;
use crate::import::checked_row::CheckedRow;
use crate::import::checked_row::Role;
use crate::import::plan::Plan;
use crate::import::scope::ScopeFilter;
use crate::import::target::Target;
use crate::import::{ImportMode, line};

pub(super) struct Judge<'a> {
    source: &'a Source,
    plan: &'a Plan,
    examiner: Examiner<'a>,
    repeats: Repeats,
    merger: Merger,
    handovers: Handovers,
    versions: Versions<'a>,
    erasures: Erasures<'a>,
    sequences: Sequences,
    reloads: Reloads<'a>,
    trial: Trial<'a>,
    preview: Preview<'a>,
    waiting: Option<Waiting>,
    pub deletes: Option<Deletes<'a>>,
    pub missing: Option<Missing<'a>>,
    ranks: Ranks,
    /// The names of the rows that lookups are to create.
    created: DigestMap<()>,
    /// Whether a trigger may mend a repeated key.
    tries_repeats: bool,
    pub has_met_stored_row: bool,
    /// Those of the row at hand.
    digests: Vec<(usize, Digest)>,
}

impl<'a> Judge<'a> {
    pub fn new(
        source: &'a Source,
        target: &'a Target,
        plan: &'a Plan,
        scope_filter: &'a ScopeFilter,
        constraints: Constraints<'a>,
        reloads: Reloads<'a>,
    ) -> Self {
        let has_triggers = plan.table.before_insert || plan.table.before_update;
        Self {
            source,
            plan,
            tries_repeats: has_triggers && constraints.claims.iter().any(|claim| !claim.matched),
            repeats: Repeats::new(constraints.claims.clone(), !plan.read.no_trim),
            examiner: Examiner::new(source, target, plan, scope_filter, constraints),
            merger: Merger::new(target.template.duplicates),
            handovers: Handovers::default(),
            versions: Versions::new(source, plan),
            erasures: Erasures::new(source, plan),
            sequences: Sequences::new(plan),
            reloads,
            trial: Trial::new(source, plan),
            preview: Preview::new(plan, target, scope_filter, source.options().confirm),
            waiting: None,
            deletes: None,
            missing: None,
            ranks: Ranks::default(),
            created: DigestMap::default(),
            has_met_stored_row: false,
            digests: Vec::new(),
        }
    }

    /// Whether a row that has a written row's key would find that row, where it must fail. A plain insert cannot.
    pub fn keeps_written_keys(&self) -> bool {
        self.repeats.claims.iter().any(|claim| claim.matched) && !self.merger.takes_last()
    }

    /// Lets rows that an earlier task has written claim their keys, each under this number.
    pub async fn claim_written(&mut self, mut blocks: Vec<Vec<Draft>>, number: fn(&Draft) -> u32) -> Result<()> {
        blocks.retain(|drafts| !drafts.is_empty());
        self.examiner.examine(&mut blocks, None).await?;
        for draft in blocks.iter().flatten().filter(|draft| draft.row_fault.is_none()) {
            self.repeats.digests(draft, &mut self.digests);
            let mut is_first = false;
            for (claim, digest) in &self.digests {
                if self.repeats.claims[*claim].matched && self.repeats.first_rows.get(*digest).is_none() {
                    self.repeats.first_rows.claim(*digest, number(draft));
                    is_first = true;
                }
            }
            if is_first {
                self.merger.note(draft);
            }
        }
        Ok(())
    }

    pub fn has_unkeyed_rows(&self) -> bool {
        self.reloads.has_unkeyed_rows()
    }

    /// Whether a verdict may depend on rows further down, so that the whole file must be read once before.
    pub fn needs_survey(&self) -> bool {
        self.merger.takes_last()
            || (self.missing.is_some() && self.examiner.has_holders())
            || self.deletes.as_ref().is_some_and(Deletes::needs_survey)
    }

    pub async fn survey(&mut self, mut blocks: Vec<Vec<Draft>>) -> Result<()> {
        self.examiner.examine(&mut blocks, self.missing.as_mut()).await?;
        for mut drafts in blocks {
            self.missing.iter_mut().for_each(|missing| missing.survey(&drafts));
            if let Some(deletes) = self.deletes.as_mut().filter(|deletes| deletes.needs_survey()) {
                deletes.survey(&mut drafts).await?;
            }
            if !self.merger.takes_last() {
                continue;
            }
            for mut draft in drafts {
                // Whether it gets its unique values is not known yet, so it must not take an earlier row's place.
                if !draft.holders.is_empty() {
                    continue;
                } else if draft.passes() && !draft.doubts.is_empty() {
                    self.trial.settle(&mut draft, &[]).await?;
                }
                self.repeats.digests(&draft, &mut self.digests);
                self.repeats.key_among(&self.digests).into_iter().for_each(|key| self.merger.survey(&draft, key));
            }
            self.trial.rest().await?;
        }
        Ok(())
    }

    pub async fn end_survey(&mut self) -> Result<()> {
        self.trial.untried = 0;
        self.deletes.iter_mut().for_each(Deletes::end_survey);
        if let Some(missing) = &mut self.missing {
            self.ranks.has_early_removals = missing.end_survey().await?;
        }
        Ok(())
    }

    pub async fn judge(&mut self, mut blocks: Vec<Vec<Draft>>, items: &mut Items<CheckedRow>) -> Result<()> {
        self.examiner.examine(&mut blocks, self.missing.as_mut()).await?;
        self.has_met_stored_row |= self.plan.mode != ImportMode::Insert
            && blocks.iter().flatten().any(|draft| draft.outcome != Outcome::Inserted);
        for mut drafts in blocks {
            if let Some(missing) = &mut self.missing {
                drafts.iter_mut().for_each(|draft| missing.check(draft));
                missing.note(&drafts);
                for draft in drafts.iter_mut().filter(|draft| missing.doubts_key(draft)) {
                    draft.doubts.push((self.plan.key.clone(), Fault::KeyExists));
                }
            }

            if let Some(deletes) = &self.deletes {
                deletes.check(&mut drafts).await?;
            }
            self.versions.check(&mut drafts).await?;
            self.erasures.note(&drafts).await?;
            self.sequences.note(&drafts);
            self.judge_block(drafts, items).await?;
        }
        Ok(())
    }

    /// The warnings and questions that only all the file's rows together can raise.
    pub async fn notices(&self, items: &mut Items<CheckedRow>) -> Result<Vec<Notice>> {
        self.sequences.check(self.source, self.plan).await?;
        let mut notices = self.reloads.notices(items).await?;
        notices.extend(self.erasures.questions().into_iter().chain(self.versions.warning()));
        Ok(notices)
    }

    async fn judge_block(&mut self, mut drafts: Vec<Draft>, items: &mut Items<CheckedRow>) -> Result<()> {
        self.trial.try_together(&mut drafts).await?;
        let (mut digests, mut ends) = (Vec::with_capacity(drafts.len()), Vec::with_capacity(drafts.len()));
        for draft in &drafts {
            self.repeats.digests(draft, &mut self.digests);
            digests.extend_from_slice(&self.digests);
            ends.push(digests.len());
        }
        self.repeats.first_rows.warm(digests.iter().map(|(_, digest)| *digest));
        let (mut judged, mut start) = (Vec::with_capacity(drafts.len()), 0);
        for (mut draft, end) in drafts.into_iter().zip(ends) {
            self.digests.clear();
            self.digests.extend_from_slice(&digests[std::mem::replace(&mut start, end)..end]);
            let givers = self.handovers.givers(self.plan, &mut draft);
            let key = self.repeats.key_among(&self.digests);
            // A row that would fail does so, though a later one has its key.
            if draft.passes() && !draft.doubts.is_empty() && self.merger.role(&draft, key) == Some(Role::Superseded) {
                self.trial.settle(&mut draft, &givers).await?;
            }
            let role = self.merger.role(&draft, key);
            let role = role.or_else(|| self.reloads.passes_over(&draft, &self.digests).then_some(Role::Superseded));
            let has_claimed = match role {
                Some(role) => {
                    draft.pass_over(role);
                    self.digests.clear();
                    true
                }
                None => {
                    let has_claimed = self.claim(&mut draft, givers.clone()).await?;
                    if has_claimed && self.examiner.has_holders() {
                        self.handovers.note(&draft);
                    }
                    if has_claimed || (draft.is_key_taken && draft.is_sound()) {
                        self.merger.note(&draft);
                    }
                    has_claimed
                }
            };
            if self.waiting.is_none() && !self.has_parents(&draft, true) {
                self.waiting = Some(Waiting::new()?);
            }
            match &mut self.waiting {
                Some(waiting) => {
                    waiting.push(&draft, self.digests.iter().map(|(_, digest)| *digest), has_claimed, givers)?
                }
                None if has_claimed => judged.push((draft, 0)),
                None => judged.push((self.fail_repeats(draft), 0)),
            }
        }
        self.report(judged, items).await
    }

    /// Judges the rows that had to wait for the end of the file, and those that it lacks.
    pub async fn finish(mut self, items: &mut Items<CheckedRow>) -> Result<()> {
        let mut judged = Vec::new();
        let waited = self.waiting.take().map(|waiting| waiting.settle(&mut self.repeats)).transpose()?;
        for waited in waited.into_iter().flatten() {
            judged.push(match waited? {
                (draft, Fate::Loads { rank }) => (draft, rank),
                (draft, Fate::Orphaned) => (self.fail_orphan(draft).await?, u32::MAX),
                (draft, Fate::Fails) => (self.fail_repeats(draft), 0),
            });
            if judged.len() == BLOCK_ROWS / 10 {
                self.report(std::mem::take(&mut judged), items).await?;
            }
        }
        self.report(judged, items).await?;
        let untried = self.trial.untried;
        let message = words!(
            "the precheck cannot foresee whether a trigger mends some rows that break a constraint, \
             as the table was locked, cannot be written here, or does not have their parents yet: {untried}",
            "数据表被锁定、在此不可写或尚无上级行，预检无法判断触发器能否修正 {untried} 个违反约束的行"
        );
        if untried > 0 {
            items.tell(files::bilingual(Notice::new("unforeseen", message)));
        }
        if self.handovers.has_any {
            items.keep_order();
        }
        items.expect_created(self.created.len() as i64);
        match self.missing {
            Some(mut missing) => {
                missing.since_export = self.versions.since;
                missing.finish(self.ranks, items).await
            }
            None => Ok(()),
        }
    }

    /// Settles the row's doubts, and lets it claim its keys unless it fails or an earlier row has one of them.
    /// A trial writes it after the `rivals` that give it their unique values.
    async fn claim(&mut self, draft: &mut Draft, mut rivals: Vec<u32>) -> Result<bool> {
        let mut is_repeat = false;
        for (claim, digest) in &self.digests {
            let Some(first_row) = self.repeats.first_rows.get(*digest) else { continue };
            let claim = &self.repeats.claims[*claim];
            if claim.matched || !draft.is_triggered(self.plan) {
                is_repeat = true;
            } else if self.plan.reads_any(&claim.columns) {
                draft.doubts.push((claim.columns.clone(), repeat_of(first_row)));
                rivals.extend(Some(first_row).filter(|row| !rivals.contains(row)));
            }
        }
        if draft.passes() && !draft.doubts.is_empty() {
            self.trial.settle(draft, &rivals).await?;
        }
        if is_repeat || !draft.passes() {
            return Ok(false);
        }
        // What a trigger makes of a repeated key is not known, and a row that it drops has none.
        let repeats = &mut self.repeats;
        let is_dropped = draft.outcome == Outcome::Filtered;
        let is_triggered = is_dropped || draft.is_triggered(self.plan);
        self.digests.retain(|(claim, digest)| {
            (!is_dropped || repeats.claims[*claim].matched)
                && (!is_triggered || repeats.first_rows.get(*digest).is_none())
        });
        self.digests.iter().for_each(|(_, digest)| repeats.first_rows.claim(*digest, draft.row()));
        if self.tries_repeats {
            self.trial.remember(draft)?;
        }
        Ok(true)
    }

    /// Whether the parents that the row needs, or `all` that it names, are among the rows that have claimed their keys.
    fn has_parents(&mut self, draft: &Draft, all: bool) -> bool {
        let mut parents = draft.parents.iter().filter(|parent| all || parent.is_needed);
        parents.all(|parent| self.repeats.first_rows.get(draft.digest_of(parent)).is_some())
    }

    /// Adds the repeated keys and the missing parents to the problems of a row that does not load.
    fn fail_repeats(&mut self, mut draft: Draft) -> Draft {
        self.repeats.digests(&draft, &mut self.digests);
        let is_triggered = draft.is_triggered(self.plan);
        for digests in self.digests.chunk_by(|one, next| one.0 == next.0) {
            let mut first_rows = digests.iter().filter_map(|(_, digest)| self.repeats.first_rows.get(*digest));
            let first_row = first_rows.find(|first_row| *first_row != draft.row());
            let claim = &self.repeats.claims[digests[0].0];
            if let Some(first_row) = first_row.filter(|_| claim.matched || !is_triggered) {
                draft.fail(self.plan, &claim.columns, repeat_of(first_row));
            }
        }
        if !is_triggered {
            self.fail_parents(&mut draft);
        }
        if draft.passes() {
            // Its rival was orphaned after this row had been passed over for another.
            draft.fail(self.plan, &[], Fault::Refused { reason: "it shares its keys with rows that fail".into() });
        }
        draft
    }

    async fn fail_orphan(&mut self, mut draft: Draft) -> Result<Draft> {
        let table = || self.plan.table.name.clone();
        if draft.is_triggered(self.plan) {
            let parents = std::mem::take(&mut draft.parents);
            let missing = parents.into_iter().map(|parent| (parent.columns, Fault::ParentMissing { table: table() }));
            draft.doubts.extend(missing);
            self.trial.settle(&mut draft, &[]).await?;
            return Ok(draft);
        }
        self.fail_parents(&mut draft);
        if draft.passes() {
            // Its parent's key was free when this row's turn came.
            let columns = draft.parents.first().map(|parent| parent.columns.clone()).unwrap_or_default();
            draft.fail(self.plan, &columns, Fault::ParentMissing { table: self.plan.table.name.clone() });
        }
        Ok(draft)
    }

    fn fail_parents(&mut self, draft: &mut Draft) {
        if self.has_parents(draft, false) {
            return;
        }
        self.repeats.digests(draft, &mut self.digests);
        let is_missing = |digest: Digest| {
            self.repeats.first_rows.get(digest).is_none() && self.digests.iter().all(|(_, own)| *own != digest)
        };
        let missing = draft.parents.iter().filter(|parent| parent.is_needed && is_missing(draft.digest_of(parent)));
        for columns in missing.map(|parent| parent.columns.clone()).collect::<Vec<_>>() {
            draft.fail(self.plan, &columns, Fault::ParentMissing { table: self.plan.table.name.clone() });
        }
    }

    /// Hands the engine these verdicts, each with its rank.
    async fn report(&mut self, mut judged: Vec<(Draft, u32)>, items: &mut Items<CheckedRow>) -> Result<()> {
        self.trial.rest().await?;
        judged.retain(|(draft, _)| !draft.was_written);
        self.preview.sample(self.source, &judged, items).await?;
        for (draft, rank) in judged {
            let is_in_doubt = |missing: &&mut Missing<'_>| {
                (draft.is_untried || !draft.passes()) && draft.has_key(self.plan) && missing.doubts_key(&draft)
            };
            if let Some(missing) = self.missing.as_mut().filter(is_in_doubt) {
                missing.note_unread(&draft);
            }
            let rank = if draft.passes() { self.ranks.of_row(draft.row(), rank, &draft.role) } else { 0 };
            for column in draft.uncreated.iter().filter(|_| draft.passes() && draft.is_written()) {
                let name = self.plan.slot(*column).and_then(|slot| line::field(&draft.line, slot));
                self.created.insert(Digest::of(name.unwrap_or_default(), *column), ());
            }
            items.push(draft.into_item(self.plan, files::language(self.source)).rank(rank)).await?;
        }
        Ok(())
    }
}

fn repeat_of(first_row: u32) -> Fault {
    if first_row == OF_EARLIER_FILE { Fault::KeyWritten } else { Fault::KeyRepeated { first_row: first_row.into() } }
}
