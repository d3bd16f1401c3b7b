//! What a task should look like, by the manual's rules and the twin's verdicts.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use waybill::{Detail, DetailStatus, Outcome, Status, Task, TaskId};

use crate::case::{Import, Limit};
use crate::mismatch::{Checked, agree, require};
use crate::twin::{Fate, Fates, Missed, Verdict};

pub struct Expected {
    pub id: TaskId,
    pub import: Rc<Import>,
    /// The first task of its chain of retries, and the next.
    pub root: usize,
    pub retry: Option<usize>,
    /// The first task that read its file, and the rows of that which were written from an earlier one.
    pub file: usize,
    pub written_before: Vec<i64>,
    /// The numbers of its rows.
    pub rows: Vec<i64>,
    /// For a sync, and whether a task before it has settled them.
    pub missed: Missed,
    pub inherits_missed: bool,
    /// How many syncs had written when it was last checked.
    pub syncs_before: usize,
    /// The rows that its precheck has left to others.
    pub passed_over: Fates,
    /// The rows that its write can insert, and never update.
    pub only_insertable: BTreeSet<i64>,
    /// The rows whose parents were stored at its precheck, so that they wait for no row of the file.
    pub children_of_stored: BTreeSet<i64>,
    pub confirm: bool,
    pub limit: Option<Limit>,
    pub status: Status,
    pub execution: i32,
    pub is_decided: bool,
    pub is_undone: bool,
    /// The rows that failed the precheck.
    pub rejected: Vec<i64>,
    /// The rows that were written, or failed at the write.
    pub settled: Fates,
}

/// A task as Waybill shows it, with its receipts by row number.
pub struct Seen {
    pub task: Task,
    pub prechecked: BTreeMap<i64, Detail>,
    pub processed: BTreeMap<i64, Detail>,
}

impl Expected {
    pub fn new(id: TaskId, import: &Rc<Import>, root: usize) -> Self {
        Self {
            id,
            import: import.clone(),
            syncs_before: 0,
            passed_over: Fates::new(),
            only_insertable: BTreeSet::new(),
            children_of_stored: BTreeSet::new(),
            root,
            retry: None,
            file: root,
            written_before: Vec::new(),
            rows: import.numbers(),
            missed: Missed::new(),
            inherits_missed: false,
            confirm: import.confirm,
            limit: import.limit.or(import.atomic.then_some(Limit::Rows(0))),
            status: Status::Queued,
            execution: 1,
            is_decided: false,
            is_undone: false,
            rejected: Vec::new(),
            settled: Fates::new(),
        }
    }

    /// A retry takes every row that was not written. If that is the whole file, the limit still stands.
    pub fn retried_as(&self, id: TaskId) -> Self {
        let is_whole = !self.is_decided || self.is_rolled_back();
        Self {
            rows: self.unwritten(),
            missed: self.missed.clone(),
            inherits_missed: self.inherits_missed || self.is_decided,
            limit: self.limit.filter(|_| is_whole),
            ..self.started_over_as(id)
        }
    }

    /// A retry that takes the whole file afresh, as none of it is written.
    pub fn started_over_as(&self, id: TaskId) -> Self {
        let (file, written_before) = (self.file, self.written_before.clone());
        let rows = self.import.numbers().into_iter().filter(|no| !written_before.contains(no)).collect();
        Self {
            rows,
            file,
            written_before,
            confirm: self.confirm,
            limit: self.limit,
            ..Self::new(id, &self.import, self.root)
        }
    }

    /// Whether the row was passed over for another, which was then not written.
    pub fn lacks_stand_in(&self, row: i64) -> bool {
        let is_written = |no: &i64| self.settled.get(no).is_some_and(|fate| !fate.is_failed());
        let has_its_key = |no: &i64| {
            self.import.numbers().contains(no) && self.import.row(*no).cell("id") == self.import.row(row).cell("id")
        };
        self.passed_over.contains_key(&row)
            && is_written(&row)
            && self.rows.iter().any(|no| has_its_key(no) && !self.rejected.contains(no) && !is_written(no))
    }

    pub fn is_rolled_back(&self) -> bool {
        self.import.atomic && self.settled.values().all(Fate::is_failed)
    }

    pub fn is_held(&self) -> bool {
        self.status == Status::Running
    }

    pub fn is_restartable(&self) -> bool {
        matches!(self.status, Status::Failed | Status::Cancelled)
    }

    pub fn has_only_failures(&self) -> bool {
        let failed = self.rejected.len() + self.settled.values().filter(|fate| fate.is_failed()).count();
        self.status == Status::Failed && failed == self.rows.len()
    }

    pub fn passes_limit(&self, failures: usize) -> bool {
        self.limit.is_some_and(|limit| limit.is_passed(failures, self.rows.len()))
    }

    pub fn unwritten(&self) -> Vec<i64> {
        self.rows.iter().copied().filter(|row| self.settled.get(row).is_none_or(Fate::is_failed)).collect()
    }

    pub fn pending(&self) -> Vec<i64> {
        self.selected().filter(|row| !self.settled.contains_key(row)).collect()
    }

    /// How many rows it inserted, updated or deleted.
    pub fn written(&self) -> usize {
        [Verdict::Inserted, Verdict::Updated, Verdict::Deleted]
            .iter()
            .map(|verdict| count(&self.settled, *verdict))
            .sum()
    }

    /// The ending of a task that nothing stopped.
    pub fn status_by_counts(&self) -> Status {
        match self.unwritten().len() {
            0 => Status::Succeeded,
            failed if failed == self.rows.len() => Status::Failed,
            _ => Status::PartialFailed,
        }
    }

    fn selected(&self) -> impl Iterator<Item = i64> {
        self.rows.iter().copied().filter(|row| self.is_decided && !self.rejected.contains(row))
    }

    pub fn compare(&self, seen: &Seen) -> Checked {
        let task = &seen.task;
        agree("the rows of a task", seen.prechecked.keys().collect::<Vec<_>>(), self.rows.iter().collect())?;
        agree("the rows that failed the precheck", &seen.rejected(), &self.rejected)?;
        agree("the selected rows", seen.processed.keys().copied().collect::<Vec<_>>(), self.selected().collect())?;
        for (row, detail) in &seen.processed {
            compare_receipt(detail, self.settled.get(row))?;
        }
        for detail in seen.prechecked.values().chain(seen.processed.values()) {
            let is_explained = detail.message.is_some() && !detail.problems.is_empty();
            require(is_explained == (detail.status == DetailStatus::Failed), "a reason", || format!("{detail:?}"))?;
        }
        require((task.status, task.hold.is_some()) == (self.status, self.is_held()), "the status", || {
            format!("{}, and should be {:?}", ending(task), self.status)
        })?;
        agree("the execution", task.execution, self.execution)?;

        let outcomes = [Verdict::Inserted, Verdict::Updated, Verdict::Unchanged, Verdict::Filtered, Verdict::Deleted];
        let outcomes = outcomes.map(|verdict| count(&self.settled, verdict) as i64);
        agree(
            "the outcomes' counts",
            [task.inserted, task.updated, task.unchanged, task.filtered, task.deleted],
            outcomes,
        )?;
        let (succeeded, processed) = (outcomes.iter().sum(), (self.rejected.len() + self.settled.len()) as i64);
        let counts = (Some(self.rows.len() as i64), processed, succeeded, processed - succeeded);
        agree(
            "total, processed, succeeded and failed",
            (task.total, task.processed, task.succeeded, task.failed),
            counts,
        )
    }
}

impl Seen {
    /// The good rows that the precheck has failed for repeating a row of which only the write shows that it is bad.
    pub fn repeats_of_unforeseen(&self, fates: &Fates) -> Vec<i64> {
        let is_unforeseen = |first: i64| {
            self.prechecked.get(&first).is_some_and(|it| it.message.is_none())
                && fates.get(&first).is_some_and(Fate::is_failed)
        };
        let first_of =
            |detail: &Detail| detail.message.as_ref()?.rsplit_once("repeats the key of row ")?.1.parse().ok();
        let repeats =
            self.prechecked.iter().filter(|(_, it)| it.problems.len() == 1 && first_of(it).is_some_and(is_unforeseen));
        repeats.map(|(row, _)| *row).filter(|row| fates.get(row).is_some_and(|fate| !fate.is_failed())).collect()
    }

    pub fn rejected(&self) -> Vec<i64> {
        self.prechecked.values().filter(|detail| detail.status == DetailStatus::Failed).map(|it| it.item_no).collect()
    }
}

pub fn count(fates: &Fates, verdict: Verdict) -> usize {
    fates.values().filter(|fate| fate.verdict == verdict).count()
}

/// What Waybill and the twin say of one row.
pub fn contrast(detail: &Detail, fate: Option<&Fate>) -> String {
    let twin = fate.map(|fate| (fate.verdict, &fate.key));
    let Detail { item_no, status, outcome, result_id, message, .. } = detail;
    format!("row {item_no} is {twin:?} in the twin, and {:?} in Waybill", (status, outcome, result_id, message))
}

/// What the counts and receipts leave unsaid.
pub fn ending(task: &Task) -> String {
    format!("task {} is {:?}, with {:?} and {:?}", task.id, task.status, task.error_message, task.warnings)
}

fn compare_receipt(detail: &Detail, fate: Option<&Fate>) -> Checked {
    let expected = match fate.map(|fate| fate.verdict) {
        None => (DetailStatus::Pending, None),
        Some(Verdict::Failed(_)) => (DetailStatus::Failed, None),
        Some(Verdict::Inserted) => (DetailStatus::Succeeded, Some(Outcome::Inserted)),
        Some(Verdict::Updated) => (DetailStatus::Succeeded, Some(Outcome::Updated)),
        Some(Verdict::Unchanged) => (DetailStatus::Succeeded, Some(Outcome::Unchanged)),
        Some(Verdict::Filtered) => (DetailStatus::Succeeded, Some(Outcome::Filtered)),
        Some(Verdict::Deleted) => (DetailStatus::Succeeded, Some(Outcome::Deleted)),
    };
    let describe = || contrast(detail, fate);
    require((detail.status, detail.outcome) == expected, "a receipt", describe)?;
    // A key may be spelt as in the file or as in the table. One with a NULL part is not shown.
    let plain = |key: &str| key.to_lowercase().replace(".0", "");
    let key = fate.and_then(|fate| fate.key.as_deref()).filter(|key| !key.ends_with(',')).map(plain);
    require(key.is_none() || detail.result_id.as_deref().map(plain) == key, "a receipt's key", describe)
}
