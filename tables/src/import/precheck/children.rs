//! The stage that checks the children of records, and holds them against the rows that their parents have.

use std::collections::HashSet;

use sqlx::PgConnection;
use waybill_api::{ChildPreview, Items, Outcome, Result, Source, engine};
use waybill_imports::{BLOCK_ROWS, Found};
use waybill_messages::{Diagnostic, Prompt};
use waybill_sheets::problem::{Fault, Reason};
use waybill_sheets::rows::{Digest, FirstRows};

use super::cells::Cells;
use super::constraints;
use super::erasures::Erasures;
use super::preview::Preview;
use super::probe::Probe;
use super::row::Row;
use crate::bisector::Bisector;
use crate::dependents::Dependents;
use crate::import::checked_row::CheckedRow;
use crate::import::children::{self, Branch, Child, Links, Pairing};
use crate::import::destination::Import;
use crate::import::plan::Plan;
use crate::import::{line, refusal};
use crate::sql;

pub(super) struct Children<'a> {
    source: &'a Source,
    plan: &'a Plan,
    tables: Vec<ChildTable<'a>>,
}

/// The stages of one child.
struct ChildTable<'a> {
    child: &'a Child,
    cells: Cells<'a>,
    probe: Probe<'a>,
    erasures: Erasures<'a>,
    preview: Preview<'a>,
    /// `None` if none of its rows can be deleted.
    dependents: Option<Dependents>,
    uniques: Vec<Unique>,
    first_rows: FirstRows,
    counts: ChildPreview,
    has_lines: bool,
    /// The first records that would lose stored rows.
    losers: Vec<i64>,
}

/// A unique index whose values the lines tell.
struct Unique {
    columns: Vec<usize>,
    slots: Vec<usize>,
    /// Whether it has the link too, so that only the rows of one record can clash.
    is_within_record: bool,
}

impl<'a> Children<'a> {
    pub async fn new(
        tx: &mut PgConnection,
        import: &'a Import,
        plan: &'a Plan,
        items: &mut Items<CheckedRow>,
    ) -> Result<Self> {
        let mut tables = Vec::new();
        for (child, own) in plan.children.iter().zip(&import.children) {
            let constraints = constraints::gather(tx, &own.target, &child.plan, &own.scope).await?;
            let caveats = super::caveats::of(&own.target, &child.plan, &constraints.unseen);
            caveats.into_iter().for_each(|caveat| engine::tell(items, caveat));
            let mut counts = ChildPreview::default();
            (counts.name, counts.table) = (child.name.clone(), child.plan.table.name.clone());
            tables.push(ChildTable {
                child,
                cells: Cells::new(own, &child.plan, constraints.matches),
                probe: Probe::new(&child.plan, constraints),
                erasures: Erasures::new(&import.source, &child.plan),
                preview: Preview::new(own, &child.plan),
                dependents: if own.target.deletes { Some(child.dependents(tx).await?) } else { None },
                uniques: uniques(&child.plan),
                first_rows: FirstRows::default(),
                counts,
                has_lines: false,
                losers: Vec::new(),
            });
        }
        Ok(Self { source: &import.source, plan, tables })
    }

    /// For records of which it is known whether their parents are stored.
    pub async fn check(&mut self, records: &mut [Row]) -> Result<()> {
        if self.tables.is_empty() {
            return Ok(());
        }
        let is_stored = |record: &Row| record.outcome != Outcome::Inserted && record.knows(&self.plan.key);
        let stored: Vec<usize> = (0..records.len()).filter(|place| is_stored(&records[*place])).collect();
        let lines: Vec<&str> = stored.iter().map(|place| records[*place].line.as_str()).collect();
        let mut links = vec![None; records.len()];
        stored.iter().zip(self.links(self.plan, &lines).await?).for_each(|(place, found)| links[*place] = found);
        for (place, table) in self.tables.iter_mut().enumerate() {
            let links: Vec<Option<&[String]>> = links.iter().map(|links| Some(&*links.as_ref()?[place])).collect();
            table.check(self.source, self.plan, place, records, &links).await?;
        }
        let is_changed = |it: &&mut Row| it.members.changes_children && it.outcome == Outcome::Unchanged;
        for record in records.iter_mut().filter(is_changed).filter(|_| self.plan.mode.updates()) {
            (record.outcome, record.members.keeps_parent) = (Outcome::Updated, true);
        }
        Ok(())
    }

    /// Counts the children of the records that are to be written, and shows some of their changes.
    pub async fn report(&mut self, records: &mut [Row], items: &mut Items<CheckedRow>) -> Result<()> {
        for (place, table) in self.tables.iter_mut().enumerate() {
            for record in records.iter_mut().filter(|record| record.passes() && record.outcome != Outcome::Filtered) {
                table.counts.delete += record.members.surplus.get(place).unwrap_or(&0);
                let is_compared = record.outcome == Outcome::Inserted || self.plan.mode.updates();
                let Some(Some(rows)) = record.members.children.get_mut(place).filter(|_| is_compared) else { continue };
                for row in rows.iter_mut() {
                    let ChildPreview { insert, update, unchanged, .. } = &mut table.counts;
                    *match row.outcome {
                        Outcome::Inserted => insert,
                        Outcome::Updated => update,
                        _ => unchanged,
                    } += 1;
                    row.key.extend((row.outcome == Outcome::Updated).then_some(&*record.key));
                }
                table.preview.sample(rows, items).await?;
            }
        }
        Ok(())
    }

    /// Counts the children of the stored rows that a sync deletes. The lines are those of the plan for removals.
    pub async fn count_removed(&mut self, plan: &Plan, lines: &[&str]) -> Result<()> {
        let links: Vec<Links> = self.links(plan, lines).await?.into_iter().flatten().collect();
        for (place, table) in self.tables.iter_mut().enumerate() {
            let branches: Vec<Branch<'_>> =
                links.iter().map(|links| Branch { link: &links[place], lines: &[] }).collect();
            let pairings = table.pair(self.source, &branches, false).await?;
            table.counts.delete += pairings.iter().flatten().map(|pairing| pairing.surplus.len() as i64).sum::<i64>();
        }
        Ok(())
    }

    /// Once the whole file has been checked.
    pub fn questions(&self) -> Vec<Diagnostic> {
        let emptied = self.tables.iter().filter(|table| !table.has_lines && table.losers.len() > 1).map(|table| {
            let message = message!(child_is_empty, name = table.child.name, row = table.losers[0]);
            Diagnostic::new("empty_column", message).advise(message!(child_is_empty_advice)).ask(Prompt::default())
        });
        emptied.chain(self.tables.iter().flat_map(|table| table.erasures.questions())).collect()
    }

    pub fn counts(&self) -> Vec<ChildPreview> {
        self.tables.iter().map(|table| table.counts.clone()).collect()
    }

    async fn links(&self, plan: &Plan, lines: &[&str]) -> Result<Vec<Option<Links>>> {
        if lines.is_empty() || self.tables.is_empty() {
            return Ok(Vec::new());
        }
        let mut tx = sql::reading(self.source, &plan.time_zone).await?;
        let links = children::links(&mut tx, plan, lines, "").await.map_err(|error| refusal::of_task(error, plan))?;
        tx.rollback().await?;
        Ok(links)
    }
}

impl ChildTable<'_> {
    /// It is the child at this place of the `parent` plan. `links` are those of the stored records.
    async fn check(
        &mut self,
        source: &Source,
        parent: &Plan,
        place: usize,
        records: &mut [Row],
        links: &[Option<&[String]>],
    ) -> Result<()> {
        let (child, mut rows, mut counts) = (self.child, Vec::new(), Vec::new());
        for (record, link) in records.iter_mut().zip(links) {
            let own = record.members.children.get_mut(place).and_then(Option::take);
            let own = own.map(|own| without_repeats(own, &child.plan));
            counts.push(own.as_ref().map(Vec::len));
            rows.extend(own.into_iter().flatten().map(|mut row| {
                match link {
                    // It will not be written, so no constraint bears on it.
                    Some(_) if parent.mode.found() == Found::Skip => row.outcome = Outcome::Unchanged,
                    Some(link) => row.line = child.linked(&row.line, link),
                    None => (row.is_compared, row.is_unlinked) = (true, true),
                }
                row
            }));
        }
        self.has_lines |= !rows.is_empty();
        let (mut blocks, mut unchecked) = (Vec::new(), rows.into_iter().peekable());
        while unchecked.peek().is_some() {
            let mut block: Vec<Row> = unchecked.by_ref().take(BLOCK_ROWS).collect();
            self.cells.check(&mut block).await?;
            blocks.push(block);
        }
        for some in blocks.chunks_mut(3) {
            self.probe.check(source, some).await?;
        }
        for block in &blocks {
            self.erasures.note(block).await?;
        }
        let mut rows = blocks.into_iter().flatten();
        for (record, count) in records.iter_mut().zip(counts) {
            let Some(count) = count else { continue };
            let mut own: Vec<Row> = rows.by_ref().take(count).collect();
            self.claim(record, &mut own);
            own.iter_mut().for_each(|row| record.take_reasons(row));
            record.members.children[place] = Some(own);
        }
        self.compare(source, parent, place, records, links).await
    }

    /// Fails the rows that repeat a unique value, and else lets the record's rows claim theirs.
    fn claim(&mut self, record: &Row, rows: &mut [Row]) {
        if self.uniques.is_empty() {
            return;
        }
        let mut own = waybill_sheets::rows::DigestMap::<(u32, bool)>::default();
        for row in rows.iter_mut() {
            for (place, unique) in self.uniques.iter().enumerate() {
                let Some(value) = line::named_fields(&row.line, &unique.slots) else { continue };
                let digest = Digest::of(&value, place);
                match own.get(&digest).map(|(first, _)| *first).or_else(|| self.first_rows.get(digest)) {
                    Some(first_row) => row.breaks(
                        &self.child.plan,
                        &unique.columns,
                        Fault::KeyRepeated { first_row: first_row.into() },
                    ),
                    None => _ = own.insert(digest, (row.number(), unique.is_within_record)),
                }
            }
        }
        if record.passes() && rows.iter().all(Row::passes) {
            let shared = own.into_iter().filter(|(_, (_, is_within_record))| !is_within_record);
            shared.for_each(|(digest, (row, _))| self.first_rows.claim(digest, row));
        }
    }

    /// Finds what would become of the stored rows of the records that pass.
    async fn compare(
        &mut self,
        source: &Source,
        parent: &Plan,
        place: usize,
        records: &mut [Row],
        links: &[Option<&[String]>],
    ) -> Result<()> {
        let mut stored: Vec<(&mut Row, &[String])> = Vec::new();
        for (record, link) in records.iter_mut().zip(links).filter(|(record, _)| record.passes()) {
            let has_lines = matches!(record.members.children.get(place), Some(Some(_)));
            match link {
                Some(link) if parent.deletes_all() || (has_lines && parent.mode.updates()) => {
                    stored.push((record, link))
                }
                Some(_) => {}
                None => record.members.changes_children |= has_lines,
            }
        }
        let rows_of = |record: &'_ Row| {
            record.members.children.get(place).into_iter().flatten().flatten().map(|row| row.line.clone()).collect()
        };
        let lines: Vec<Vec<String>> = stored.iter().map(|(record, _)| rows_of(record)).collect();
        let lines: Vec<Vec<&str>> = lines.iter().map(|lines| lines.iter().map(String::as_str).collect()).collect();
        let branches: Vec<Branch<'_>> =
            stored.iter().zip(&lines).map(|((_, link), lines)| Branch { link, lines }).collect();
        let drops = self.child.replaces || parent.deletes_all();
        let pairings = self.pair(source, &branches, drops).await?;
        for ((record, _), pairing) in stored.into_iter().zip(pairings) {
            let pairing = match pairing {
                Ok(pairing) => pairing,
                Err(fault) => {
                    record.fail_for(Reason::row(fault));
                    continue;
                }
            };
            let (no, members) = (record.no, &mut *record.members);
            let surplus = if drops { pairing.surplus.len() } else { 0 };
            members.surplus.resize(parent.children.len(), 0);
            members.surplus[place] = surplus as i64;
            members.changes_children |= surplus > 0;
            self.losers.extend((surplus > 0 && self.losers.len() < 2 && !parent.deletes_all()).then_some(no));
            let rows = members.children.get_mut(place).into_iter().flatten().flatten();
            for (row, is_stored) in rows.zip(pairing.is_stored) {
                if is_stored && !self.child.is_keyed() {
                    row.outcome = Outcome::Unchanged;
                }
                members.changes_children |= row.is_written();
            }
        }
        Ok(())
    }

    /// Where the surplus `is_dropped`, a record fails if something refers to that.
    async fn pair(
        &self,
        source: &Source,
        branches: &[Branch<'_>],
        is_dropped: bool,
    ) -> Result<Vec<Result<Pairing, Fault>>> {
        let (child, mut pairings, mut bisector) = (self.child, Vec::new(), Bisector::new(branches.len()));
        let of_task = |error| refusal::of_task(error, &child.plan);
        while let Some(part) = bisector.next_part() {
            let mut tx = sql::reading(source, &child.plan.time_zone).await?;
            let Some(paired) = child.pair(&mut tx, &branches[part.clone()], false).await.map_err(of_task)? else {
                pairings.extend((part.len() == 1).then(|| Err(children::too_large())));
                bisector.failed(part, None);
                continue;
            };
            let mut obstacles = Vec::new().into_iter();
            if let Some(dependents) = self.dependents.as_ref().filter(|_| is_dropped) {
                let surplus: Vec<&str> = paired.iter().flat_map(|it| &it.surplus).map(String::as_str).collect();
                obstacles = child.obstacles(&mut tx, dependents, &surplus).await.map_err(of_task)?.into_iter();
            }
            tx.rollback().await?;
            for pairing in paired {
                let obstacle = obstacles.by_ref().take(pairing.surplus.len()).fold(None, Option::or);
                pairings.push(obstacle.map_or(Ok(pairing), Err));
            }
            bisector.passed(part);
        }
        Ok(pairings)
    }
}

/// A cell that is split may be repeated in each row of its record, and may name a value twice.
fn without_repeats(mut rows: Vec<Row>, plan: &Plan) -> Vec<Row> {
    if plan.is_split {
        let mut met = HashSet::new();
        rows.retain(|row| !row.passes() || met.insert(Digest::of(&row.line, 0)));
    }
    rows
}

fn uniques(plan: &Plan) -> Vec<Unique> {
    let plain = plan.table.uniques.iter().filter(|unique| unique.plain);
    let unique = |all: Vec<usize>| {
        let columns: Vec<usize> = all.iter().copied().filter(|column| !plan.link.contains(column)).collect();
        let slot = |column: &usize| plan.slot(*column).filter(|_| plan.formula(*column).is_none());
        let is_within_record = plan.link.iter().all(|column| all.contains(column));
        let slots = columns.iter().map(slot).collect::<Option<_>>()?;
        (is_within_record || columns.len() == all.len()).then_some(Unique { columns, slots, is_within_record })
    };
    plain.filter_map(|index| unique(plan.table.positions(&index.columns)?)).collect()
}
