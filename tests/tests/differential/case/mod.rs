//! A case: a table, its stored rows, and what is done with it. It prints as its own reproduction.

mod columns;
mod ddl;
mod table;

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use serde_json::{Value, json};

pub use self::columns::{Column, EXTRAS};
pub use self::table::{Feature, Key, Table, Unique};

/// The scope of every import into a table that has one.
pub const TENANT: &str = "1";
/// Where the sequence of a serial key starts, which is past all stored rows.
pub const FIRST_DRAWN: usize = 2000;
pub const RULE: &str = "NOT (qty = 20 AND note = 'NULL')";

#[derive(Clone)]
pub struct Case {
    pub table: Table,
    pub stored: Vec<Row>,
    pub steps: Vec<Step>,
}

/// Cells by column. One that is missing is empty, and one whose column the table or file lacks is passed over.
#[derive(Clone, Default)]
pub struct Row(pub BTreeMap<&'static str, String>);

#[derive(Clone)]
pub struct Step {
    pub action: Action,
    /// What is done if the action leads to a hold.
    pub answer: Answer,
}

/// A number counts back from the newest task, and wraps round, so that any step can be dropped from a case.
#[derive(Clone)]
pub enum Action {
    Import(Import),
    /// Takes away the causes of failure that lie outside the file.
    Fix,
    Retry(usize),
    /// Retries the newest task, with new cells in its failed rows.
    Edit,
    /// Uploads a corrected file for the newest task.
    Correct,
    Restart(usize),
    /// Submits the task's file again, under the same instance key.
    Resubmit(usize),
    /// Answers the oldest hold that was left.
    Answer,
    /// Takes back the newest task that wrote, or all of its import.
    Undo {
        is_whole: bool,
    },
    /// Runs these as one job, and takes that back.
    Job(Vec<Import>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Answer {
    Confirm,
    FixAndConfirm,
    /// The application first changes stored rows, and a name that is looked up.
    MeddleAndConfirm,
    Cancel,
    Leave,
}

#[derive(Clone)]
pub struct Import {
    pub mode: Mode,
    pub duplicates: &'static str,
    pub blank_keeps: bool,
    pub confirm: bool,
    pub undoable: bool,
    pub atomic: bool,
    pub limit: Option<Limit>,
    /// The columns that the file lacks.
    pub omitted: Vec<&'static str>,
    pub rows: Vec<Row>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    Insert,
    Upsert,
    SkipExisting,
    Update,
    Delete,
    Sync,
}

#[derive(Clone, Copy, Debug)]
pub enum Limit {
    Rows(usize),
    Percent(usize),
}

impl Row {
    pub fn cell(&self, column: &str) -> &str {
        self.0.get(column).map_or("", String::as_str)
    }

    pub fn set(&mut self, column: &'static str, cell: impl Into<String>) {
        self.0.insert(column, cell.into());
    }
}

impl Mode {
    pub const ALL: [Self; 6] = [Self::Insert, Self::Upsert, Self::SkipExisting, Self::Update, Self::Delete, Self::Sync];

    pub fn name(self) -> &'static str {
        match self {
            Self::Insert => "insert",
            Self::Upsert => "upsert",
            Self::SkipExisting => "skip-existing",
            Self::Update => "update",
            Self::Delete => "delete",
            Self::Sync => "sync",
        }
    }

    pub fn updates(self) -> bool {
        matches!(self, Self::Upsert | Self::Update | Self::Sync)
    }

    pub fn deletes(self) -> bool {
        matches!(self, Self::Delete | Self::Sync)
    }
}

impl Limit {
    pub fn is_passed(self, failures: usize, total: usize) -> bool {
        match self {
            Self::Rows(rows) => failures > rows,
            Self::Percent(percent) => failures * 100 > percent * total,
        }
    }
}

impl Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rows(rows) => write!(f, "{rows}"),
            Self::Percent(percent) => write!(f, "{percent}%"),
        }
    }
}

impl Import {
    /// The rows' numbers, as a spreadsheet shows them.
    pub fn numbers(&self) -> Vec<i64> {
        (2..).take(self.rows.len()).collect()
    }

    pub fn row(&self, number: i64) -> &Row {
        &self.rows[number as usize - 2]
    }

    pub fn has(&self, column: &Column) -> bool {
        column.name != "tenant_id" && !column.is_filled && !self.omitted.contains(&column.name)
    }

    pub fn file(&self, table: &Table) -> String {
        let names: Vec<&str> = table.columns().iter().filter(|column| self.has(column)).map(|it| it.name).collect();
        let mut file = csv::Writer::from_writer(Vec::new());
        file.write_record(&names).unwrap();
        for row in &self.rows {
            file.write_record(names.iter().map(|name| row.cell(name))).unwrap();
        }
        String::from_utf8(file.into_inner().unwrap()).unwrap()
    }

    fn describe(&self, f: &mut fmt::Formatter<'_>, table: &Table) -> fmt::Result {
        let (Self { confirm, undoable, atomic, limit, .. }, template) = (self, self.template(table, "public"));
        writeln!(f, "import {template}, confirm {confirm}, undoable {undoable}, atomic {atomic}, limit {limit:?}")?;
        write!(f, "{}", self.file(table))
    }

    pub fn template(&self, table: &Table, schema: &str) -> Value {
        let shaping = [
            (
                Feature::Lookup,
                "owner",
                json!({ "lookup": format!("{schema}.owners.name"), "create": table.has(Feature::CreatingLookup) }),
            ),
            (Feature::Map, "grade", json!({ "map": { "Good": "G", "Poor": "P" } })),
            (Feature::Stamp, "source", json!({ "set": self.mode.name() })),
            (Feature::Formula, "double", json!({ "sql": "qty * 2" })),
        ];
        let columns =
            shaping.into_iter().filter(|(feature, ..)| table.has(*feature)).map(|(_, name, rules)| (name, rules));
        json!({
            "columns": BTreeMap::from_iter(columns),
            "rules": Vec::from_iter(table.has(Feature::Rule).then(|| json!({ "check": RULE, "message": "against the rule" }))),
            "duplicates": self.duplicates,
            "table": format!("{schema}.t"),
            "mode": self.mode.name(),
            "key": table.key.columns(),
            "scope": Vec::from_iter(table.has(Feature::Scope).then_some("tenant_id")),
            "blank": if self.blank_keeps { "keep" } else { "erase" },
            // The same rows come again on purpose, and a short file may well have an empty column.
            "accept": ["same_file", "empty_column"],
            "max_missing": (self.mode == Mode::Sync).then_some("100%"),
        })
    }
}

impl Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "-- after lab.sql\n{}", self.table.create_target(&self.stored))?;
        for (number, Step { action, answer }) in (1..).zip(&self.steps) {
            write!(f, "step {number} (at a hold: {answer:?}): ")?;
            match action {
                Action::Import(import) => import.describe(f, &self.table),
                Action::Job(imports) => {
                    writeln!(f, "run and undo a job of these imports")?;
                    imports.iter().try_for_each(|import| import.describe(f, &self.table))
                }
                Action::Correct => writeln!(f, "upload a corrected file for the newest task"),
                Action::Fix => writeln!(f, "add site 9"),
                Action::Retry(back) => writeln!(f, "retry the task {back} before the newest"),
                Action::Edit => writeln!(f, "retry the newest task with edits"),
                Action::Restart(back) => writeln!(f, "restart the task {back} before the newest"),
                Action::Resubmit(back) => writeln!(f, "submit again the file of the task {back} before the newest"),
                Action::Answer => writeln!(f, "answer the oldest hold"),
                Action::Undo { is_whole: false } => writeln!(f, "undo the newest task that wrote"),
                Action::Undo { is_whole: true } => writeln!(f, "undo the import of the newest task that wrote"),
            }?;
        }
        Ok(())
    }
}
