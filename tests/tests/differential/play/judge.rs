//! Runs a task to its hold or its end, and judges its precheck, its preview and its write by the twin.

use std::collections::BTreeMap;

use waybill::{Detail, DetailQuery, DetailStatus, Stage, Status, Task, TaskId};

use super::Play;
use super::model::{Expected, Seen, contrast, count, ending};
use crate::case::{Feature, Import, Mode};
use crate::mismatch::{Checked, Mismatch, agree, require};
use crate::twin::{Fate, Fates, MissedRow, Verdict};

/// The changes that a preview shows.
const SAMPLE: usize = 20;

impl Play<'_> {
    pub(super) async fn drive(&self, task: &Task) -> Checked<Seen> {
        if tokio::time::timeout(waybill_tests::DEADLINE, self.service.drive(task)).await.is_err() {
            return Err(Mismatch::new("a hang", format!("{:?}", self.service.get(task.id, &self.owner).await?)));
        }
        self.see(task.id).await
    }

    pub(super) async fn see(&self, id: TaskId) -> Checked<Seen> {
        let task = self.service.get(id, &self.owner).await?;
        let page = self.service.details(id, &self.owner, DetailQuery::default().page(1, 1000)).await?;
        let receipts = page.details.into_iter().map(|detail| (detail.item_no, detail));
        let (prechecked, processed): (BTreeMap<_, _>, BTreeMap<_, _>) =
            receipts.partition(|(_, detail)| detail.stage == Stage::Validating);
        agree("the number of receipts", page.total as usize, prechecked.len() + processed.len())?;
        Ok(Seen { task, prechecked, processed })
    }

    /// Runs an execution that has just been created.
    pub(super) async fn execute(&mut self, index: usize, task: &Task) -> Checked {
        let seen = self.drive(task).await?;
        if self.tasks[index].is_decided && self.is_overtaken(index) {
            return self.judge_overtaken(index, &seen).await;
        } else if self.tasks[index].is_decided {
            self.tally.note("restart after the decision");
            return self.judge_write(index, &seen, 0, None).await;
        }
        if self.tasks[index].import.mode == Mode::Sync && !self.tasks[index].inherits_missed {
            self.number_missed(index, &seen).await?;
        }
        self.doubt_missed(index, &seen)?;
        self.tasks[index].syncs_before = self.syncs.len();
        let expected = &self.tasks[index];
        let mut others = expected.import.numbers();
        others.retain(|row| expected.import.mode != Mode::Insert && !expected.rows.contains(row));
        let earlier =
            self.tasks[..index].iter().filter(|task| task.file == expected.file && task.import.duplicates == "merge");
        earlier.for_each(|task| others.retain(|row| !task.lacks_stand_in(*row)));
        let mut fates = self.twin.try_rows(&expected.import, &expected.missed, &expected.rows, &others).await?;
        let mut losers = Vec::new();
        while let more @ [_, ..] = &seen.repeats_of_unforeseen(&fates)[..]
            && !self.twin.table.is_foreseeable()
        {
            losers.extend_from_slice(more);
            let rows: Vec<i64> = expected.rows.iter().copied().filter(|row| !losers.contains(row)).collect();
            fates = self.twin.try_rows(&expected.import, &expected.missed, &rows, &others).await?;
            fates.extend(losers.iter().map(|row| (*row, Fate::of(Verdict::Failed("unique")))));
        }
        self.judge_precheck(&seen, &fates, expected.import.mode)?;

        let expected = &mut self.tasks[index];
        expected.passed_over = fates.clone().into_iter().filter(|(_, fate)| fate.is_passed_over).collect();
        expected.rejected = seen.rejected();
        expected.only_insertable = self.twin.only_insertable(&expected.import).await?;
        expected.children_of_stored = self.twin.children_of_stored(&expected.import).await?;
        let rejected = expected.rejected.len();
        expected.rejected.iter().for_each(|row| self.tally.note_verdict(fates[row].verdict));
        if expected.passes_limit(rejected) {
            self.tally.note("error limit in the precheck");
            expected.status = Status::Failed;
        } else if expected.confirm && rejected < expected.rows.len() {
            expected.status = Status::Running;
        } else {
            return self.judge_write(index, &seen, rejected, Some(fates)).await;
        }
        expected.compare(&seen)?;
        self.compare_tables(0).await
    }

    /// Whether it is a sync, and another has written since it was checked.
    pub(super) fn is_overtaken(&self, index: usize) -> bool {
        let task = &self.tasks[index];
        task.import.mode == Mode::Sync && self.syncs[task.syncs_before..].iter().any(|root| *root != task.root)
    }

    pub(super) async fn judge_overtaken(&mut self, index: usize, seen: &Seen) -> Checked {
        self.tally.note("sync overtaken");
        agree("an overtaken sync", seen.task.error.as_ref().map(|error| &*error.code), Some("overtaken"))?;
        self.tasks[index].status = Status::Failed;
        self.tasks[index].compare(seen)?;
        self.compare_tables(0).await
    }

    /// Behind a trigger that changes keys, a sync may keep more rows than it must, but none that its file means may go.
    fn doubt_missed(&mut self, index: usize, seen: &Seen) -> Checked {
        let Expected { import, missed, rows, .. } = &mut self.tasks[index];
        for (no, MissedRow { key, is_doubted, .. }) in
            missed.iter_mut().filter(|(no, _)| rows.contains(no) && self.twin.table.may_change_keys())
        {
            let detail = seen.prechecked.get(no);
            *is_doubted = detail.is_some_and(|it| it.problems.iter().any(|problem| problem.code == "not_removed"));
            let is_meant = self.twin.table.has(Feature::LoweringTrigger)
                && import.rows.iter().any(|row| row.cell("id").to_lowercase() == *key);
            let goes = detail.is_some_and(|it| it.status != DetailStatus::Failed);
            require(!(is_meant && goes), "a row that a sync's file means", || format!("{key} would be removed"))?;
        }
        Ok(())
    }

    /// The rows that a sync misses are items after the file's own, in an order of Waybill's choosing.
    async fn number_missed(&mut self, index: usize, seen: &Seen) -> Checked {
        let expected = &mut self.tasks[index];
        let mut missing = self.twin.missing(&expected.import).await?;
        expected.rows = expected.import.numbers();
        expected.rows.retain(|no| !expected.written_before.contains(no));
        let extra = seen.prechecked.values().filter(|detail| !expected.rows.contains(&detail.item_no));
        let (keyed, unkeyed): (Vec<&Detail>, Vec<&Detail>) =
            extra.partition(|it| missing.contains_key(&it.idempotency_key));
        let known = |(key, then)| MissedRow { key, then, is_doubted: false };
        agree("the number of rows that a sync misses", keyed.len() + unkeyed.len(), missing.len())?;
        expected.missed = keyed
            .iter()
            .filter_map(|it| Some((it.item_no, known(missing.remove_entry(&it.idempotency_key)?))))
            .collect();
        // A key with a NULL part is not shown, so those rows are told apart by their order. Any that are gone were alike.
        require(missing.keys().all(|key| key.ends_with(',')), "the rows that a sync misses", || {
            format!("{missing:?}")
        })?;
        let (stored, mut missing) = (self.twin.keys_as_stored().await?, Vec::from_iter(missing));
        missing.sort_by_key(|(key, _)| stored.iter().position(|stored| stored == key));
        expected.missed.extend(unkeyed.iter().map(|detail| detail.item_no).zip(missing.into_iter().map(known)));
        expected.rows.extend(expected.missed.keys());
        if !expected.missed.is_empty() {
            self.tally.note("rows missed");
        }
        Ok(())
    }

    fn judge_precheck(&mut self, seen: &Seen, fates: &Fates, mode: Mode) -> Checked {
        let task = &seen.task;
        require(seen.prechecked.keys().eq(fates.keys()), "the rows of a task", || {
            format!("Waybill has {:?}, and should have {:?}: {}", seen.prechecked.keys(), fates.keys(), ending(task))
        })?;
        let warns = |words| task.warnings.iter().any(|warning| warning.contains(words));
        // A sync may have to keep a parent, and a row that a trigger may fix cannot be tried before its parent is there.
        let depends_on_parents =
            self.twin.table.has(Feature::SelfReference) && (mode == Mode::Sync || warns("their parents yet"));
        // Nor can one before the row whose unique value it takes has been removed.
        let awaits_removal = mode == Mode::Sync && warns("rows that they replace");
        let is_exact =
            (self.twin.table.is_foreseeable() && !depends_on_parents && !awaits_removal) || !warns("cannot foresee");
        for (detail, fate) in seen.prechecked.values().zip(fates.values()) {
            let describe = || contrast(detail, Some(fate));
            let is_rejected = detail.status == DetailStatus::Failed;
            require(fate.is_failed() || !is_rejected, "a good row that the precheck fails", describe)?;
            require(!fate.is_failed() || is_rejected || !is_exact, "a bad row that the precheck passes", describe)?;
        }
        let Some(preview) = &task.preview else {
            return require(task.hold.is_none(), "the preview", || "a held task has none".into());
        };
        let shown = [preview.insert, preview.update, preview.unchanged, preview.delete, preview.fail, preview.filter]
            .map(|count| count as usize);
        agree(
            "the preview's failures and total",
            (shown[4], shown.iter().sum()),
            (seen.rejected().len(), fates.len()),
        )?;
        let counts = [Verdict::Inserted, Verdict::Updated, Verdict::Unchanged, Verdict::Deleted]
            .map(|verdict| count(fates, verdict));
        if !is_exact {
            self.tally.note("preview with a warning");
            let covers = shown.iter().zip(counts).all(|(shown, count)| *shown >= count);
            return require(covers, "the preview's counts", || format!("{shown:?} does not cover {counts:?}"));
        }
        self.tally.note("exact preview");
        agree("the preview's counts", &shown[..4], &counts)?;
        // A cast to text drops the padding of `char`, which a preview may show. It spells control characters out.
        let unpadded = |value: &Option<String>| value.as_deref().map(|text| text.trim_end().to_owned());
        let spelt =
            |value: &Option<String>| value.as_deref().map(|text| text.replace('\n', "\\n").replace('\t', "\\t"));
        // The twin has the keys of owners, which are their first names in lower case. The preview has their names.
        let known = |column: &str, value: Option<String>| match column {
            "owner" => value.map(|name| name.to_lowercase().replace("rob", "bob")),
            _ => value,
        };
        let sample = preview.changes.iter().map(|it| {
            (it.item_no, (it.field.clone(), known(&it.field, unpadded(&it.old)), known(&it.field, unpadded(&it.new))))
        });
        let changes = fates.iter().filter(|(_, fate)| !fate.is_failed()).flat_map(|(row, fate)| {
            fate.changes.iter().map(|(column, old, new)| {
                (*row, (column.clone(), known(column, spelt(old)), known(column, spelt(new))))
            })
        });
        agree("the preview's changes", sample.collect::<Vec<_>>(), changes.take(SAMPLE).collect())
    }

    /// `failures` is how many this execution has counted already. `fates` may be given if the table is as it was then.
    pub(super) async fn judge_write(
        &mut self,
        index: usize,
        seen: &Seen,
        mut failures: usize,
        fates: Option<Fates>,
    ) -> Checked {
        let expected = &mut self.tasks[index];
        expected.is_decided = true;
        let (pending, written_before) = (expected.pending(), expected.written());
        let mut fates = match fates {
            Some(fates) => fates,
            None => {
                let (import, passed_over) =
                    (Import { duplicates: "fail", ..Import::clone(&expected.import) }, &expected.passed_over);
                // A row whose parent has gone since may come before the row that brings it again, as in plain SQL.
                let still = self.twin.children_of_stored(&import).await?;
                let has_failed = |row: &&i64| {
                    seen.processed.get(row).is_some_and(|it| it.problems.iter().any(|it| it.code == "foreign_key"))
                };
                let follows_parent = |row: i64| {
                    let is_parent = |other: &i64| import.row(*other).cell("id") == import.row(row).cell("parent");
                    pending.iter().any(|other| *other < row && is_parent(other))
                };
                // A row moves up before its child, or one that takes its unique value, and so may pass its own parent.
                let is_needed = |row: i64| {
                    let (id, code) = (
                        import.row(row).cell("id"),
                        format!("own{}", import.row(row).cell("id").trim_start_matches('k')),
                    );
                    let needs_it = |other: &i64| {
                        import.row(*other).cell("parent") == id || import.row(*other).cell("code") == code
                    };
                    pending.iter().any(|other| *other != row && needs_it(other))
                };
                let orphans = expected.children_of_stored.difference(&still).filter(has_failed);
                let orphans = orphans.filter(|row| !follows_parent(**row) || is_needed(**row));
                let mut known: Fates = orphans.map(|row| (*row, Fate::of(Verdict::Failed("no parent")))).collect();
                known.extend(passed_over.clone());
                let written: Vec<i64> = pending.iter().copied().filter(|row| !known.contains_key(row)).collect();
                self.twin.must_be_new.clone_from(&expected.only_insertable);
                let fates = self.twin.try_rows(&import, &expected.missed, &written, &[]).await?;
                self.twin.must_be_new.clear();
                fates.into_iter().chain(known).collect()
            }
        };
        // Where an error limit stops the write is the engine's choice. That it had cause to is checked below.
        let is_left = |row: &i64| seen.processed.get(row).is_some_and(|detail| detail.status == DetailStatus::Pending);
        fates.retain(|row, _| pending.contains(row) && !is_left(row));
        failures += fates.values().filter(|fate| fate.is_failed()).count();
        expected.settled.extend(fates.clone());
        if expected.passes_limit(failures) {
            self.tally.note("error limit at the write");
            expected.status = Status::Failed;
            if expected.import.atomic {
                self.tally.note("atomic task rolled back");
                require(expected.is_rolled_back(), "an atomic task that fails", || ending(&seen.task))?;
            }
        } else {
            require(expected.pending().is_empty(), "rows left pending", || ending(&seen.task))?;
            expected.status = expected.status_by_counts();
        }
        expected.compare(seen)?;

        fates.values().for_each(|fate| self.tally.note_verdict(fate.verdict));
        if fates.len() > 100 {
            self.tally.note("more than a batch");
        }
        self.twin.commit(fates.values()).await?;
        for (no, fate) in fates.iter().filter(|(no, _)| !expected.missed.contains_key(no)) {
            let row = expected.import.row(*no);
            self.owners.extend((!fate.is_failed()).then(|| row.cell("owner").to_lowercase()));
            if fate.is_passed_over {
                self.tally.note("row passed over as a duplicate");
            } else if fate.verdict == Verdict::Inserted && row.cell("id").is_empty() {
                self.tally.note("id left to the sequence");
                self.twin.renumber(*no, seen.processed[no].result_id.as_deref().unwrap_or("NULL")).await?;
            } else if fate.verdict == Verdict::Inserted
                && row.cell("handed") == "yes"
                && row.cell("code").starts_with("own")
            {
                self.tally.note("unique value handed on");
            }
        }
        let written = expected.written() - written_before;
        // Waybill goes by all that a task has written, when one of its executions ends.
        self.syncs.extend((expected.import.mode == Mode::Sync && expected.written() > 0).then_some(expected.root));
        let is_newest = self.history.last().is_some_and(|(newest, _)| *newest == index);
        if written > 0 && !is_newest {
            if expected.import.undoable && written_before == 0 {
                self.history.push((index, self.rows.clone()));
            } else {
                // No order of undos leads back past these rows.
                self.history.clear();
            }
        }
        self.compare_tables(written).await
    }
}
