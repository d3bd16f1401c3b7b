//! The stages of a table's precheck, in their order. Each takes a block of rows, and may fail or change any of them.

use std::sync::Arc;

use waybill_api::{Items, Outcome, Result, Source, engine};
use waybill_imports::{self as imports, BLOCK_ROWS, Checks, Claimant, Origin, Scan, Written};
use waybill_messages::Diagnostic;
use waybill_sheets::read::ReadError;
use waybill_sheets::rows::{Digest, DigestMap};

use super::cells::Cells;
use super::children::Children;
use super::claims::Claim;
use super::constraints::Constraints;
use super::deletes::Deletes;
use super::erasures::Erasures;
use super::hook::WrittenKeys;
use super::keys::Keys;
use super::late_names::LateNames;
use super::missing::Missing;
use super::preview::Preview;
use super::probe::Probe;
use super::ranks::Ranks;
use super::reloads::Reloads;
use super::replaced::Replaced;
use super::row::Row;
use super::sequences::{Numbers, Sequences};
use super::stored::Stored;
use super::trial::Trial;
use super::versions::Versions;
use crate::import::checked_row::{CheckedRow, Role};
use crate::import::destination::Import;
use crate::import::line;
use crate::import::plan::Plan;
use crate::import::removal::Removals;

pub(super) struct Stages<'a> {
    import: &'a Arc<Import>,
    plan: &'a Plan,
    written_keys: WrittenKeys<'a>,
    numbers: Numbers<'a>,
    cells: Cells<'a>,
    /// `None` where it can spare no probe.
    stored: Option<Stored<'a>>,
    probe: Probe<'a>,
    missing: Option<Missing<'a>>,
    deletes: Option<Deletes<'a>>,
    replaced: Option<Replaced>,
    late_names: LateNames<'a>,
    children: Children<'a>,
    versions: Versions<'a>,
    erasures: Erasures<'a>,
    sequences: Sequences,
    trial: Trial<'a>,
    keys: Keys<'a>,
    reloads: Reloads<'a>,
    preview: Preview<'a>,
    ranks: Ranks,
    /// The names of the rows that lookups are to create.
    created: DigestMap<()>,
    /// Why the file is of no use, until one of its rows turns out to be stored.
    refusal_if_all_new: Option<ReadError>,
    last_row: i64,
}

/// What has been found out before the first row is checked.
pub(super) struct Groundwork<'a> {
    pub constraints: Constraints<'a>,
    pub children: Children<'a>,
    pub removals: Option<&'a Removals>,
    pub replaced: Option<Replaced>,
    pub refusal_if_all_new: Option<ReadError>,
}

impl Checks for Stages<'_> {
    type Row = Row;
    type Item = CheckedRow;

    async fn check(&mut self, mut blocks: Vec<Vec<Row>>, items: &mut Items<CheckedRow>) -> Result<()> {
        self.written_keys.check(&mut blocks);
        self.numbers.reserve(&mut blocks).await?;
        self.compare(&mut blocks).await?;
        for mut rows in blocks {
            self.refusal_if_all_new.take_if(|_| rows.iter().any(|row| row.outcome != Outcome::Inserted));
            self.missing.iter_mut().for_each(|missing| missing.check(&mut rows));
            if let Some(deletes) = &self.deletes {
                deletes.check(&mut rows).await?;
            }
            self.late_names.check(&mut rows).await?;
            self.children.check(&mut rows).await?;
            self.versions.check(&mut rows).await?;
            self.erasures.note(&rows).await?;
            self.sequences.note(&rows);
            self.trial.try_together(&mut rows).await?;
            let rows = self.keys.claim(rows, &mut self.trial, &mut self.reloads).await?;
            self.report(rows, items).await?;
        }
        Ok(())
    }

    async fn survey(&mut self, mut scan: Scan<Row>) -> Result<Scan<Row>> {
        let frees_values = self.missing.is_some() && self.probe.has_conflicts();
        if !(self.keys.needs_survey() || frees_values || self.deletes.as_ref().is_some_and(Deletes::needs_survey)) {
            return Ok(scan);
        }
        while let Some(mut blocks) = scan.next().await {
            self.compare(&mut blocks).await?;
            for mut rows in blocks {
                self.missing.iter_mut().for_each(|missing| missing.survey(&rows));
                if let Some(deletes) = self.deletes.as_mut().filter(|deletes| deletes.needs_survey()) {
                    deletes.survey(&mut rows).await?;
                }
                self.keys.survey(rows, &mut self.trial).await?;
            }
        }
        scan.finish().await?;
        self.trial.untried = 0;
        self.deletes.iter_mut().for_each(Deletes::end_survey);
        if let Some(missing) = &mut self.missing {
            self.ranks.has_early_removals = missing.end_survey().await?;
        }
        self.scan(None).await
    }

    async fn review(&mut self, items: &mut Items<CheckedRow>) -> Result<Vec<Diagnostic>> {
        // Its headers probably stand for those columns, and its owner is offered a mapping.
        if let Some(refusal) = self.refusal_if_all_new.take() {
            return Err(refusal.into());
        }
        self.sequences.check(&self.import.source, self.plan).await?;
        let notices = self.reloads.notices(items).await?.into_iter();
        Ok(notices
            .chain(self.erasures.questions())
            .chain(self.children.questions())
            .chain(self.versions.warning())
            .collect())
    }

    async fn finish(&mut self, rows: u64, items: &mut Items<CheckedRow>) -> Result<()> {
        self.check_length(rows)?;
        let mut held = self.keys.release()?;
        while let Some(rows) = self.keys.settle(held.by_ref().take(BLOCK_ROWS / 10), &mut self.trial).await? {
            self.report(rows, items).await?;
        }
        if let untried @ 1.. = self.trial.untried {
            engine::tell(items, Diagnostic::new("unforeseen", message!(untried_rows, untried)));
        }
        if self.keys.depends_on_order() {
            items.keep_order();
        }
        engine::findings(items).created = self.created.len() as i64;
        if let Some(missing) = self.missing.take() {
            missing.finish(self.versions.since, (self.ranks, &mut self.children), items).await?;
        }
        engine::findings(items).children = self.children.counts();
        match self.replaced.take() {
            Some(replaced) => replaced.report(self.last_row, items).await,
            None => Ok(()),
        }
    }

    async fn scan(&self, earlier: Option<&Source>) -> Result<Scan<Row>> {
        let Some(source) = earlier else { return self.import.scan().await };
        let (parser, cancel) = imports::open(source, &Import::resolve(source, self.import.limits).await?).await?;
        Ok(Scan::start((parser.in_columns_of(self.plan), cancel)))
    }

    fn digest(&self, row: &Row) -> Digest {
        row.digest(self.plan)
    }

    fn guards_written_keys(&self) -> bool {
        self.keys.guards_written()
    }

    async fn claim_written(&mut self, mut blocks: Vec<Vec<Row>>, by: Claimant) -> Result<()> {
        for rows in &mut blocks {
            self.cells.check(rows).await?;
        }
        self.probe.check(&self.import.source, &mut blocks).await?;
        blocks.iter().for_each(|rows| self.keys.claim_written(rows, by));
        Ok(())
    }

    fn has_unkeyed_rows(&self) -> bool {
        self.reloads.has_unkeyed_rows()
    }

    fn is_quiet(&self, code: &str) -> bool {
        self.import.target.template.quiet.iter().any(|quiet| quiet == code)
    }
}

impl<'a> Stages<'a> {
    pub async fn new(
        import: &'a Arc<Import>,
        plan: &'a Plan,
        Groundwork { mut constraints, children, removals, replaced, refusal_if_all_new }: Groundwork<'a>,
        written: &Written,
    ) -> Result<Self> {
        let late_names = LateNames::new(import, plan, constraints.claims.len());
        constraints.claims.extend(plan.slots.iter().any(|slot| slot.late_search.is_some()).then(Claim::of_number));
        let source = &import.source;
        let can_compare = constraints.passes_unchanged(plan) && !plan.mode.deletes_found();
        let mut stored = can_compare.then(|| Stored::new(import, plan, constraints.table_bytes));
        let missing = match removals.filter(|_| plan.mode.removes_missing()) {
            Some(removals) => Some(Missing::new(import, plan, removals, &mut stored).await?),
            None => None,
        };
        let keys = Keys::new(plan, &constraints, import.target.template.duplicates);
        Ok(Self {
            import,
            plan,
            written_keys: WrittenKeys::new(import, plan, keys.guards_written()).await?,
            numbers: Numbers::new(import, plan),
            cells: Cells::new(import, plan, constraints.matches),
            stored,
            missing,
            deletes: removals.filter(|_| plan.mode.deletes_found()).map(|removals| Deletes::new(source, removals)),
            replaced,
            late_names,
            children,
            last_row: 0,
            versions: Versions::new(source, plan),
            erasures: Erasures::new(source, plan),
            sequences: Sequences::new(plan),
            trial: Trial::new(source, plan),
            keys,
            reloads: Reloads::new(import, plan, &constraints.claims, written).await?,
            probe: Probe::new(plan, constraints),
            preview: Preview::new(import, plan),
            ranks: Ranks::default(),
            created: DigestMap::default(),
            refusal_if_all_new,
        })
    }

    /// Asks the database all that it can say of single rows. The blocks are probed side by side.
    async fn compare(&mut self, blocks: &mut [Vec<Row>]) -> Result<()> {
        for rows in blocks.iter_mut() {
            self.cells.check(rows).await?;
        }
        if let Some(stored) = &mut self.stored {
            stored.read_if_due(blocks).await?;
            for rows in blocks.iter_mut() {
                stored.compare(rows, |place| self.missing.iter_mut().for_each(|missing| missing.meet(place)));
            }
        }
        self.probe.check(&self.import.source, blocks).await
    }

    /// Hands the engine these verdicts.
    async fn report(&mut self, mut rows: Vec<Row>, items: &mut Items<CheckedRow>) -> Result<()> {
        self.trial.rest().await?;
        self.missing.iter_mut().for_each(|missing| missing.note_verdicts(&rows));
        rows.retain(|row| row.origin != Origin::Written);
        rows.iter_mut().filter(|row| row.cells.is_skipped).for_each(|row| row.pass_over(Role::Superseded));
        self.last_row = rows.last().map_or(self.last_row, |row| row.no);
        self.preview.sample(&rows, items).await?;
        self.children.report(&mut rows, items).await?;
        for mut row in rows {
            row.rank = if row.passes() { self.ranks.of_row(row.number(), row.rank, &row.role) } else { 0 };
            if row.passes() && row.is_written() {
                self.note_created(0, self.plan, &row);
                for (place, (child, rows)) in self.plan.children.iter().zip(&row.members.children).enumerate() {
                    rows.iter().flatten().for_each(|row| self.note_created(place + 1, &child.plan, row));
                }
            }
            items.push(row.into_item(self.plan, self.import.source.language())).await?;
        }
        Ok(())
    }

    /// `table` tells the plans of a record apart.
    fn note_created(&mut self, table: usize, plan: &Plan, row: &Row) {
        for slot in row.cells.uncreated.iter().filter_map(|column| plan.slot(*column)) {
            if let Some(name) = line::field(&row.line, slot).filter(|_| plan.slots[slot].creation.is_some()) {
                self.created.insert(Digest::of(name, table << 16 | slot), ());
            }
        }
    }

    fn check_length(&self, rows: u64) -> Result<()> {
        let asked = self.import.target.template.min_rows.filter(|_| !self.plan.is_result).unwrap_or(0);
        match asked.max((self.plan.mode.removes_missing() || self.plan.mode.replaces()).into()) {
            least if rows < least => Err(imports::abort(Diagnostic::new("min_rows", message!(min_rows, rows, least)))),
            _ => Ok(()),
        }
    }
}
