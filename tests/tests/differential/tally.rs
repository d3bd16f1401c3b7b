//! How often each feature, action and verdict occurred, so that a run cannot pass by testing nothing.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use crate::case::{EXTRAS, Feature, Import, Key, Mode, Table, Unique};
use crate::twin::{CAUSES, Verdict};

const EVENTS: &[&str] = &[
    "blank = keep",
    "duplicates = merge",
    "duplicates = last",
    "row passed over as a duplicate",
    "id left to the sequence",
    "unique value handed on",
    "application writes in a hold",
    "sync overtaken",
    "retry with edits",
    "atomic",
    "atomic task rolled back",
    "rows missed",
    "more than a batch",
    "exact preview",
    "preview with a warning",
    "confirm",
    "cancel at the hold",
    "error limit in the precheck",
    "error limit at the write",
    "retry",
    "retry before the decision",
    "repeated retry",
    "restart before the decision",
    "restart after the decision",
    "repeated submission",
    "verb passed on to a retry",
    "task left as it is",
    "refusal of a verb that does not fit",
    "refusal after an undo",
    "correction",
    "correction with written rows",
    "undo of a chain",
    "undo of a job",
    "undo",
    "undo of an older task",
];

#[derive(Default)]
pub struct Tally(BTreeMap<String, u64>);

impl Tally {
    pub fn of_table(table: &Table) -> Self {
        let names = table_names(&[table.key], table.unique.as_slice(), &table.features);
        let columns = table.extras.iter().map(|column| format!("column {}", column.name));
        Self(names.chain(columns).map(|name| (name, 1)).collect())
    }

    pub fn note(&mut self, event: &str) {
        *self.0.entry(event.to_owned()).or_default() += 1;
    }

    pub fn note_import(&mut self, import: &Import) {
        self.note(&format!("mode {}", import.mode.name()));
        if import.atomic {
            self.note("atomic");
        }
        self.note(&format!("duplicates = {}", import.duplicates));
        if import.blank_keeps {
            self.note("blank = keep");
        }
    }

    pub fn note_verdict(&mut self, verdict: Verdict) {
        self.note(&verdict_name(verdict));
    }

    pub fn add(&mut self, other: Self) {
        for (name, count) in other.0 {
            *self.0.entry(name).or_default() += count;
        }
    }

    pub fn missing(&self) -> Vec<String> {
        let verdicts = [Verdict::Inserted, Verdict::Updated, Verdict::Unchanged, Verdict::Filtered, Verdict::Deleted];
        table_names(Key::ALL, Unique::ALL, Feature::ALL)
            .chain(EXTRAS.iter().map(|column| format!("column {}", column.name)))
            .chain(Mode::ALL.map(|mode| format!("mode {}", mode.name())))
            .chain(verdicts.into_iter().chain(CAUSES.map(Verdict::Failed)).map(verdict_name))
            .chain(EVENTS.iter().chain(&crate::records::EVENTS).map(|event| (*event).to_owned()))
            .filter(|name| !self.0.contains_key(name))
            .collect()
    }
}

fn table_names(keys: &[Key], uniques: &[Unique], features: &[Feature]) -> impl Iterator<Item = String> + use<> {
    let mut names: Vec<String> = keys.iter().map(|key| format!("key {key:?}")).collect();
    names.extend(uniques.iter().map(|unique| format!("index {unique:?}")));
    names.extend(features.iter().map(|feature| format!("table {feature:?}")));
    names.into_iter()
}

fn verdict_name(verdict: Verdict) -> String {
    match verdict {
        Verdict::Failed(cause) => format!("row failed: {cause}"),
        _ => format!("row {verdict:?}").to_lowercase(),
    }
}

impl Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|(name, count)| writeln!(f, "{count:>8}  {name}"))
    }
}
