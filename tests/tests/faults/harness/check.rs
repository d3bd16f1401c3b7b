//! The checker. It compares a plot's rows, writes, receipts, counts and export with how its file was made.
//!
//! It uses no code of the engine, not even its types.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};
use serde::Deserialize;
use serde_json::{Value, json};
use sqlx::PgExecutor;
use sqlx::types::Json;

use super::deck::Workload;
use super::sheet::Sheet;

const STEPS: [&str; 3] = ["entries", "stock", "report"];

#[derive(Deserialize)]
pub struct Evidence {
    tasks: Vec<Entry>,
    /// Table, line and amount.
    rows: Vec<(String, i64, i64)>,
    /// Table, line and what the trigger saw.
    writes: Vec<(String, i64, String)>,
    /// The file of the export that succeeded.
    #[serde(skip)]
    pub export: Option<String>,
}

#[derive(Deserialize)]
struct Entry {
    task: Task,
    /// Line, stage, status and outcome.
    receipts: Vec<(i64, String, String, Option<String>)>,
}

#[derive(Debug, Deserialize)]
pub struct Task {
    id: i64,
    kind: String,
    is_job: bool,
    link: Option<String>,
    step: Option<String>,
    status: String,
    hold: Option<String>,
    total: Option<i64>,
    selected_count: Option<i64>,
    processed: i64,
    succeeded: i64,
    failed: i64,
    inserted: i64,
    updated: i64,
    unchanged: i64,
    deleted: i64,
    preview: Option<Value>,
    result: Option<Value>,
    result_name: Option<String>,
    error_message: Option<String>,
    created_at: DateTime<Utc>,
    decided_at: Option<DateTime<Utc>>,
    finished_at: Option<DateTime<Utc>>,
}

impl Task {
    /// It was neither cancelled, nor stopped by a fault, nor is it held.
    fn is_complete(&self) -> bool {
        self.finished_at.is_some() && self.status != "cancelled" && self.error_message.is_none()
    }
}

impl Evidence {
    pub async fn gather(db: impl PgExecutor<'_>, sheet: Sheet) -> sqlx::Result<Self> {
        let query = sqlx::query_scalar(include_str!("evidence.sql")).bind(sheet.plot).bind(sheet.owner());
        query.bind(format!("{:?}", sheet.workload)).fetch_one(db).await.map(|Json(evidence)| evidence)
    }

    pub fn tasks(&self) -> Vec<&Task> {
        self.tasks.iter().map(|entry| &entry.task).collect()
    }

    /// The task whose file belongs in `export`.
    pub fn exporter(&self) -> Option<i64> {
        self.tasks().iter().find(|task| task.kind == "report" && task.status == "succeeded").map(|task| task.id)
    }

    /// What is wrong, while every task has ended or awaits confirmation. `is_over` says that nothing may be left to do.
    pub fn complaints(&self, sheet: Sheet, is_over: bool) -> Vec<String> {
        let mut checker = Checker { sheet, told: BTreeMap::new(), found: BTreeMap::new() };
        for entry in &self.tasks {
            match entry.task.kind.as_str() {
                _ if entry.task.is_job => checker.job(&entry.task, &self.tasks(), is_over),
                "report" => checker.export(&entry.task, self.export.as_deref()),
                _ => checker.import(entry),
            }
        }
        checker.tables(self);
        if is_over {
            checker.end(self);
        }
        let complaint = |(what, places): (&str, Vec<String>)| format!("{what}: {}, first {}", places.len(), places[0]);
        checker.found.into_iter().map(complaint).collect()
    }
}

struct Checker {
    sheet: Sheet,
    /// For each table and line, what the receipts say was done to it, oldest first.
    told: BTreeMap<(&'static str, i64), Vec<Deed>>,
    found: BTreeMap<&'static str, Vec<String>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Deed {
    Imported,
    Undone,
}

impl Checker {
    fn require(&mut self, holds: bool, complaint: &'static str, place: impl FnOnce() -> String) {
        if !holds {
            self.found.entry(complaint).or_default().push(place());
        }
    }

    fn deeds(&self, table: &'static str, n: i64) -> &[Deed] {
        self.told.get(&(table, n)).map_or(&[], Vec::as_slice)
    }

    /// The outcome of importing a good line.
    fn outcome(&self, table: &str, n: i64) -> &'static str {
        match self.sheet.stored(table, n) {
            stored if self.sheet.workload == Workload::Delete => stored.map_or("unchanged", |_| "deleted"),
            None => "inserted",
            Some(_) if self.sheet.is_missed(n) => "deleted",
            Some(amount) if amount == Sheet::amount(n) => "unchanged",
            Some(_) => "updated",
        }
    }

    /// An import, a retry or an undo. Its items are the lines that the tasks before it have left for it.
    fn import(&mut self, Entry { task, receipts }: &Entry) {
        let (id, is_complete, is_undo) = (task.id, task.is_complete(), task.link.as_deref() == Some("undo"));
        let table = if task.kind.ends_with("entries") { "entries" } else { "stock" };
        let is_item = |n: &i64| match self.deeds(table, *n) {
            [Deed::Imported] => is_undo && self.outcome(table, *n) != "unchanged",
            deeds => !is_undo && deeds.is_empty(),
        };
        let items: BTreeSet<i64> = self.sheet.numbers().filter(is_item).collect();
        let (mut verdicts, mut results) = (BTreeMap::new(), BTreeMap::new());
        for (n, stage, status, outcome) in receipts {
            let place = || format!("line {n} of task {id}");
            let stage = if stage == "validating" { &mut verdicts } else { &mut results };
            let earlier = stage.insert(*n, outcome.as_deref().unwrap_or(status));
            self.require(earlier.is_none(), "receipts repeated", place);
            self.require(items.contains(n), "items that are not the task's", place);
            if outcome.is_some() {
                self.told.entry((table, *n)).or_default().push(if is_undo { Deed::Undone } else { Deed::Imported });
            }
        }
        for &n in &items {
            let (verdict, result) = (verdicts.get(&n).copied(), results.get(&n).copied());
            let place = || format!("line {n} of task {id}, with {verdict:?} and {result:?}");
            let fate = match () {
                () if is_undo => "updated",
                () if !Sheet::is_good(n) || (task.link.is_none() && self.sheet.lacks_shelf(n)) => "failed",
                () => self.outcome(table, n),
            };
            let wrong_verdict = if Sheet::is_unreadable(n) { "succeeded" } else { "failed" };
            let may_be_either = fate == "failed" && !Sheet::is_unreadable(n);
            self.require(verdict != Some(wrong_verdict) || may_be_either, "wrong verdicts", place);
            self.require(result.is_none_or(|result| result == fate || result == "pending"), "wrong results", place);
            let is_selected = verdict == Some("succeeded") && task.decided_at.is_some();
            self.require(result.is_some() == is_selected, "wrong selection", place);
            self.require(!is_complete || (verdict.is_some() && result != Some("pending")), "items unfinished", place);
        }

        let count = |of: &BTreeMap<i64, &str>, word| of.values().filter(|found| **found == word).count() as i64;
        let [inserted, updated, unchanged, deleted] =
            ["inserted", "updated", "unchanged", "deleted"].map(|word| count(&results, word));
        let (succeeded, failed) =
            (inserted + updated + unchanged + deleted, count(&verdicts, "failed") + count(&results, "failed"));
        let place = || format!("task {id}");
        let is_total = |total| total == items.len() as i64 && total == verdicts.len() as i64;
        self.require(task.total.map_or(!is_complete, is_total), "wrong total", place);
        self.require(task.selected_count.unwrap_or(0) == results.len() as i64, "wrong selected_count", place);
        let counts =
            [task.inserted, task.updated, task.unchanged, task.deleted, task.succeeded, task.failed, task.processed];
        let are_true = counts == [inserted, updated, unchanged, deleted, succeeded, failed, succeeded + failed];
        self.require(are_true || task.finished_at.is_none(), "wrong counts", place);
        let is_half = succeeded > 0 && count(&results, "pending") > 0;
        self.require(!is_half || !self.sheet.workload.is_atomic(), "half an atomic import", place);
        let status = match (succeeded, failed) {
            (_, 0) => "succeeded",
            (0, _) => "failed",
            _ => "partial_failed",
        };
        let is_stopped = task.status == "cancelled" || task.finished_at.is_none();
        self.require(is_stopped || (is_complete && task.status == status), "wrong status", place);
        self.require(!is_complete || failed == 0 || task.result_name.is_some(), "no result file", place);

        if task.hold.as_deref() == Some("confirmation") {
            let foreseen = |n: &i64| if Sheet::is_unreadable(*n) { "failed" } else { self.outcome(table, *n) };
            let words = [("insert", "inserted"), ("update", "updated"), ("unchanged", "unchanged"), ("fail", "failed")];
            let is_shown = |(key, word)| {
                let count = items.iter().filter(|n| foreseen(n) == word).count();
                task.preview.as_ref().is_some_and(|preview| preview[key] == count)
            };
            self.require(words.into_iter().all(is_shown), "wrong preview", place);
            self.require(task.decided_at.is_none(), "decided before the confirmation", place);
        }
    }

    fn export(&mut self, task: &Task, file: Option<&str>) {
        let place = || format!("task {}", task.id);
        if task.status == "cancelled" {
            self.require(task.result_name.is_none() && task.succeeded == 0, "a cancelled export has a result", place);
            return;
        }
        let lines = self.sheet.exported();
        self.require(task.status == "succeeded", "wrong status", place);
        self.require((task.total, task.succeeded, task.failed) == (Some(1), 1, 0), "wrong counts", place);
        self.require(task.result == Some(json!({ "rows": lines.len() - 1, "format": "csv" })), "wrong result", place);
        self.require(file.is_some_and(|file| file.ends_with('\n') && file.lines().eq(&lines)), "wrong file", place);
    }

    /// A step may have several tasks, but only where those before the last were cancelled.
    fn job(&mut self, job: &Task, tasks: &[&Task], is_over: bool) {
        let (mut next, mut before) = (0, None::<&Task>);
        for &task in tasks.iter().filter(|task| task.step.is_some()) {
            let place = || format!("task {}", task.id);
            let index = STEPS.iter().position(|step| task.step.as_deref() == Some(step)).unwrap();
            self.require(index >= next, "steps that ran twice", place);
            let follows = before.is_none_or(|before| before.finished_at.is_some_and(|end| end <= task.created_at));
            self.require(index <= next && follows, "steps that began too early", place);
            (next, before) = (index + usize::from(task.is_complete()), Some(task));
        }
        let lacks_file =
            job.error_message.as_ref().is_some_and(|text| text.contains("stock cannot start: cannot read"));
        let is_right = match job.status.as_str() {
            "partial_failed" => next == STEPS.len(),
            "failed" => !is_over && lacks_file && next == 1,
            status => !is_over && status == "cancelled",
        };
        self.require(is_right, "wrong status", || format!("job {}", job.id));
    }

    /// The rows and the writes must be just what the receipts say.
    fn tables(&mut self, evidence: &Evidence) {
        let mut found = BTreeMap::<(&str, i64), (Vec<i64>, Vec<&str>)>::new();
        for (table, n, amount) in &evidence.rows {
            found.entry((table, *n)).or_default().0.push(*amount);
        }
        for (table, n, action) in &evidence.writes {
            found.entry((table, *n)).or_default().1.push(action);
        }
        for table in ["entries", "stock"] {
            for n in self.sheet.numbers() {
                let (amounts, mut actions) = found.remove(&(table, n)).unwrap_or_default();
                let (deeds, outcome) = (self.deeds(table, n), self.outcome(table, n));
                let action = |deed: &Deed| match (deed, outcome) {
                    (Deed::Imported, "inserted") => Some("INSERT"),
                    (Deed::Undone, "inserted") | (Deed::Imported, "deleted") => Some("DELETE"),
                    _ => (outcome == "updated").then_some("UPDATE"),
                };
                let mut due: Vec<&str> = deeds.iter().filter_map(action).collect();
                let is_imported = deeds.last() == Some(&Deed::Imported);
                let amount = if is_imported {
                    (outcome != "deleted" && self.sheet.workload != Workload::Delete).then(|| Sheet::amount(n))
                } else {
                    self.sheet.stored(table, n)
                };
                // A writer saves a row before it has a receipt. That each gets one is checked at the end.
                let is_ahead = self.sheet.workload == Workload::Saved && deeds.is_empty() && Sheet::is_good(n);
                if is_ahead && actions == ["INSERT"] && amounts == [Sheet::amount(n)] {
                    continue;
                }
                let is_told_twice = deeds.windows(2).any(|pair| pair[0] == pair[1]);
                due.sort_unstable();
                actions.sort_unstable();
                let complaint = match () {
                    () if due.is_empty() && !actions.is_empty() => "rows with no receipt",
                    () if is_told_twice || amounts.len() > 1 || actions.len() > due.len() => "rows written twice",
                    () if actions.len() < due.len() || (amounts.is_empty() && amount.is_some()) => "rows lost",
                    () => "rows altered",
                };
                let is_right = !is_told_twice && actions == due && amounts == amount.as_slice();
                self.require(is_right, complaint, || {
                    format!("line {n} of {table}, with {amounts:?} after {actions:?}")
                });
            }
        }
        for (table, n) in found.into_keys() {
            self.require(false, "rows invented", || format!("line {n} of {table}"));
        }
    }

    /// Whatever the tasks did on the way, the workload has done all that it set out to do.
    fn end(&mut self, evidence: &Evidence) {
        let workload = self.sheet.workload;
        let tables: &[&'static str] = match workload {
            Workload::Insert | Workload::Retry | Workload::Pause | Workload::Saved => &["entries"],
            Workload::Hooked => &["stock"],
            Workload::Upsert | Workload::Atomic | Workload::Sync | Workload::Undo | Workload::Confirm => &["stock"],
            Workload::Update | Workload::Delete | Workload::Shaped | Workload::Records | Workload::Replace => {
                &["stock"]
            }
            Workload::Job => &["entries", "stock"],
            Workload::Export => &[],
        };
        for table in tables {
            for n in self.sheet.numbers().filter(|n| Sheet::is_good(*n)) {
                let is_undone = workload == Workload::Undo && self.outcome(table, n) != "unchanged";
                let last = if is_undone { Deed::Undone } else { Deed::Imported };
                let is_done = self.deeds(table, n).last() == Some(&last);
                self.require(is_done, "rows left out", || format!("line {n} of {table}"));
            }
        }
        let exports = matches!(workload, Workload::Export | Workload::Job);
        self.require(evidence.exporter().is_some() == exports, "no export", || "of the plot".into());
    }
}
