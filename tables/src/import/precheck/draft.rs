//! A row on its way to a verdict.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use waybill_api::engine::Cause;
use waybill_api::engine::view::Stored;
use waybill_api::{Item, Outcome};
use waybill_sheets::Language;
use waybill_sheets::problem::{self, Fault, Problem};
use waybill_sheets::read::RowFault;
use waybill_sheets::rows::Digest;

use crate::files::{causes, receipt_problems, view};
use crate::import::ImportMode;
use crate::import::checked_row::Premises;
use crate::import::checked_row::{CheckedRow, Role};
use crate::import::line::{self, Value};
use crate::import::plan::Plan;

const DISPLAY_BYTES: usize = 8 << 10;
/// The most problems that are told of one row.
const MAX_PROBLEMS: usize = 100;
/// About what a problem and a typed cell take in memory, besides the cell's text.
const PROBLEM_BYTES: usize = 320;
const CELL_BYTES: usize = 64;

#[derive(Serialize, Deserialize)]
pub(super) struct Draft {
    pub no: i64,
    pub key: String,
    /// A cell that gave no value is NULL in it.
    pub line: String,
    /// What is wrong with the row as the file has it, in words and for programs.
    pub row_fault: Option<(String, waybill_api::Problem)>,
    problems: Vec<Problem>,
    /// The constraints that the row breaks as it is, where a trigger may yet mend it.
    pub doubts: Vec<(Vec<usize>, Fault)>,
    /// The columns whose values cannot be foreseen, so that no constraint on them is judged.
    pub unknown: Vec<usize>,
    /// NOT NULL columns with an empty cell, which a stored row may make up for.
    pub blanks: Vec<usize>,
    /// The columns that only a new row needs, and that the file or the record lacks.
    pub lacking: Vec<usize>,
    /// Other texts that a slot's cell stands for, if the stored row has just that text.
    pub spellings: Vec<(usize, String)>,
    /// The slots whose keys the record lacks, and so would erase.
    pub absent: Vec<usize>,
    /// What the file has, for the columns where the line has something else.
    pub typed: Vec<(usize, String)>,
    pub outcome: Outcome,
    /// Whether the probe had anything to tell of it.
    pub is_marked: bool,
    /// The values that the database spelt for [`Repeats`](super::repeats::Repeats).
    pub tokens: Vec<Option<String>>,
    /// References to the same table that no stored row satisfies.
    pub parents: Vec<Parent>,
    /// The columns whose lookups are to create a row, so that their keys are not known yet.
    pub uncreated: Vec<usize>,
    /// Where rows are removed or hand unique values on: the id of its stored row.
    #[serde(skip)]
    pub stored: Option<u128>,
    /// The stored rows that hold one of its unique values, and that the import may remove or change, with those columns.
    #[serde(skip)]
    pub holders: Vec<(Vec<usize>, u128)>,
    /// Whether it takes a unique value from a row that a sync removes first.
    #[serde(skip)]
    pub follows_removal: bool,
    /// For an insert: whether the table has its key.
    pub is_key_taken: bool,
    /// Whether the file is a result that says that the row was written.
    pub is_marked_written: bool,
    /// Whether an earlier task of its chain has written it, so that it is no item of this one.
    pub was_written: bool,
    /// Whether its doubts were left to the write.
    pub is_untried: bool,
    pub premises: Premises,
    pub role: Role,
}

/// A row that the file itself must bring.
#[derive(Serialize, Deserialize)]
pub(super) struct Parent {
    pub columns: Vec<usize>,
    pub claim: usize,
    pub token: usize,
    /// Whether the row fails without it.
    pub is_needed: bool,
}

impl Draft {
    pub fn new(no: i64, row_fault: Option<(String, waybill_api::Problem)>) -> Self {
        Self {
            no,
            key: String::new(),
            line: String::new(),
            row_fault,
            problems: Vec::new(),
            doubts: Vec::new(),
            unknown: Vec::new(),
            blanks: Vec::new(),
            lacking: Vec::new(),
            spellings: Vec::new(),
            absent: Vec::new(),
            typed: Vec::new(),
            outcome: Outcome::Inserted,
            is_marked: false,
            tokens: Vec::new(),
            parents: Vec::new(),
            uncreated: Vec::new(),
            stored: None,
            holders: Vec::new(),
            follows_removal: false,
            is_key_taken: false,
            is_marked_written: false,
            was_written: false,
            is_untried: false,
            premises: Premises::default(),
            role: Role::Write,
        }
    }

    /// Its number, as the tables of a whole file's keys hold it.
    pub fn row(&self) -> u32 {
        u32::try_from(self.no).unwrap_or(u32::MAX)
    }

    /// The value that it refers to. One with a NULL in it is no row's.
    pub fn digest_of(&self, parent: &Parent) -> Digest {
        Digest::of(self.tokens[parent.token].as_deref().unwrap_or_default(), parent.claim)
    }

    pub fn passes(&self) -> bool {
        self.row_fault.is_none() && self.problems.is_empty()
    }

    /// Whether the probe has tried every test on it, and found nothing.
    pub fn is_clean(&self) -> bool {
        self.passes() && !self.is_marked && self.doubts.is_empty()
    }

    /// Whether it passes, or would if its own key were not in the table.
    pub fn is_sound(&self) -> bool {
        let is_taken = |problem: &Problem| problem.codes().all(|(code, _)| code == Fault::KeyExists.code());
        self.passes() || (self.is_key_taken && self.row_fault.is_none() && self.problems.iter().all(is_taken))
    }

    /// Whether the values of these columns can be foreseen.
    pub fn knows(&self, columns: &[usize]) -> bool {
        self.has_read(columns) && !self.uncreated.iter().any(|column| columns.contains(column))
    }

    /// The same, where the name of a row that is yet to be created will do.
    pub fn has_read(&self, columns: &[usize]) -> bool {
        !self.unknown.iter().any(|column| columns.contains(column))
    }

    /// Whether it is certain which stored row it stands for, if any. A key that the database is to make is no row's.
    pub fn has_key(&self, plan: &Plan) -> bool {
        let is_made = |column: usize| {
            plan.slot(column)
                .is_some_and(|slot| matches!(line::value(&self.line, slot), Value::Default | Value::Lacking))
        };
        self.is_in_shape() && plan.key.iter().all(|column| self.has_read(&[*column]) || is_made(*column))
    }

    /// Whether its cells stand under their headers. Those of a row with a fault of its own may have shifted.
    pub fn is_in_shape(&self) -> bool {
        self.row_fault.is_none() || self.is_left_out()
    }

    pub fn is_left_out(&self) -> bool {
        self.row_fault.as_ref().is_some_and(|(_, problem)| problem.code == RowFault::Omitted.code())
    }

    /// Makes it a row that succeeds with nothing written.
    pub fn pass_over(&mut self, role: Role) {
        let outcome = if role == Role::Repeat { Outcome::Unchanged } else { Outcome::Filtered };
        let (key, line) = (std::mem::take(&mut self.key), std::mem::take(&mut self.line));
        *self = Self { key, line, outcome, role, was_written: self.was_written, ..Self::new(self.no, None) };
    }

    pub fn is_written(&self) -> bool {
        matches!(self.outcome, Outcome::Inserted | Outcome::Updated)
    }

    /// Whether a trigger stands between this row and the table's constraints.
    pub fn is_triggered(&self, plan: &Plan) -> bool {
        match self.outcome {
            Outcome::Inserted => plan.table.before_insert,
            Outcome::Updated => plan.table.before_update,
            _ => false,
        }
    }

    pub fn fail(&mut self, plan: &Plan, columns: &[usize], fault: Fault) {
        if self.problems.len() < MAX_PROBLEMS {
            self.problems.push(plan.problem(columns, |column| self.shown(plan, column), fault));
        }
    }

    /// Fails a value that breaks a rule of the template, before it is in the line.
    pub fn fail_value(&mut self, plan: &Plan, column: usize, value: &str, fault: Fault) {
        if self.problems.len() < MAX_PROBLEMS {
            self.problems.push(plan.problem(&[column], |_| Some(value.into()), fault));
        }
    }

    /// Fails a row whose own cell in a column of the scope has this text, and not the scope's value.
    pub fn fail_scope(&mut self, plan: &Plan, column: usize, typed: &str) {
        self.problems.push(Problem::cell(&plan.fields[column], typed, Fault::OtherScope));
    }

    /// Notes that the row breaks a constraint of the table.
    ///
    /// Behind a trigger that is only a doubt. And what the file has no hand in is left to the trigger.
    pub fn breaks(&mut self, plan: &Plan, columns: &[usize], fault: Fault) {
        if !self.is_triggered(plan) {
            self.fail(plan, columns, fault);
        } else if plan.reads_any(columns) {
            self.doubts.push((columns.to_vec(), fault));
        }
    }

    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        let typed: usize = self.typed.iter().chain(&self.spellings).map(|(_, typed)| typed.len() + CELL_BYTES).sum();
        self.line.len()
            + typed
            + self.problems.len() * PROBLEM_BYTES
            + (self.blanks.len() + self.absent.len() + self.lacking.len()) * size_of::<usize>()
    }

    /// Fails a cell that gives no value.
    pub fn fail_cell(&mut self, plan: &Plan, column: usize, typed: String, fault: Fault) {
        self.typed.push((column, typed));
        self.unknown.push(column);
        self.fail(plan, &[column], fault);
    }

    /// Draws what follows from the row being stored or not: for its mode, and for its empty cells in NOT NULL columns.
    pub fn settle(&mut self, plan: &Plan) {
        match (plan.mode, self.outcome) {
            (ImportMode::Delete, _) => {
                self.outcome = if self.stored.is_some() { Outcome::Deleted } else { Outcome::Unchanged };
                self.role = Role::Remove(Box::default());
            }
            (ImportMode::Update, Outcome::Inserted) => {
                if self.passes() || self.knows(&plan.key) {
                    self.fail(plan, &plan.key, Fault::KeyUnknown);
                }
                self.outcome = Outcome::Unchanged;
            }
            _ => {}
        }
        let erases = plan.mode.updates() && !plan.keep_blank;
        if self.is_written() && (self.outcome == Outcome::Inserted || erases) {
            let mut blanks = std::mem::take(&mut self.blanks);
            blanks.retain(|blank| self.outcome == Outcome::Inserted || plan.updated().any(|column| column == *blank));
            for column in blanks {
                self.unknown.push(column);
                self.breaks(plan, &[column], Fault::Required);
            }
        }
        // With a bad key it is not known whether the row is new.
        if !self.lacking.is_empty() && self.outcome == Outcome::Inserted && (self.passes() || self.knows(&plan.key)) {
            for column in std::mem::take(&mut self.lacking) {
                self.unknown.push(column);
                self.fail(
                    plan,
                    &[column],
                    if plan.reads_any(&[column]) { Fault::Required } else { Fault::ColumnLacking },
                );
            }
        }
    }

    /// Gives a cell the stored row's text, against which nothing can be said.
    pub fn restore(&mut self, plan: &Plan, slot: usize, text: &str) {
        let column = plan.slots[slot].column;
        self.set(slot, &Value::Text(text.into()));
        self.problems.retain(|problem| problem.codes().all(|(_, name)| name != Some(&plan.fields[column].name)));
        self.typed.retain(|(typed, _)| *typed != column);
        for columns in [&mut self.unknown, &mut self.blanks] {
            columns.retain(|other| *other != column);
        }
    }

    pub fn set(&mut self, slot: usize, value: &Value<'_>) {
        self.line = line::with_value(&self.line, slot, value);
    }

    pub fn into_item(self, plan: &Plan, language: Language) -> Item<CheckedRow> {
        if self.passes() {
            let (is_new, is_unchanged) = (self.outcome == Outcome::Inserted, self.outcome == Outcome::Unchanged);
            let row = CheckedRow { line: self.line, is_new, is_unchanged, role: self.role, premises: self.premises };
            return Item::pass(self.no, self.key, row).expect(self.outcome);
        }
        let display = self.display(plan);
        let of_row = self.row_fault.iter().map(|(message, _)| message.clone());
        let of_cells = (!self.problems.is_empty()).then(|| problem::message(&self.problems, language));
        let separator = if language == Language::Chinese { "；" } else { "; " };
        let message = of_row.chain(of_cells).collect::<Vec<_>>().join(separator);
        let problems =
            self.row_fault.iter().map(|(_, problem)| problem.clone()).chain(receipt_problems(&self.problems));
        let item = problems.fold(Item::fail(self.no, self.key, message), Item::problem);
        let of_row = self.row_fault.into_iter().map(|(message, problem)| Cause { problem, message, value: None });
        let item = of_row.chain(causes(&self.problems, language)).fold(item, Item::cause);
        if display.is_empty() { item } else { item.display(display) }
    }

    /// What a slot comes to, before any lookup.
    pub fn stored_value(&self, plan: &Plan, slot: usize) -> Stored {
        let field = &plan.fields[plan.slots[slot].column];
        let is_own = |problem: &Problem| problem.codes().any(|(_, name)| name == Some(&field.name));
        let value = match line::value(&self.line, slot) {
            _ if self.problems.iter().any(is_own) => {
                Stored::Failed(self.shown(plan, plan.slots[slot].column).unwrap_or_default().into())
            }
            Value::Null | Value::Default | Value::Lacking if plan.keep_blank && plan.slots[slot].updated => {
                Stored::Kept
            }
            Value::Null => Stored::Empty,
            Value::Default | Value::Lacking => Stored::Default,
            Value::Absent { .. } | Value::Fallback(_) => Stored::Kept,
            Value::Text(name) if plan.slots[slot].looked_up => Stored::Value(name.replace('\t', ", ")),
            Value::Text(text) | Value::Uncreated(text) => Stored::Value(text.into()),
        };
        view::shown(field, value)
    }

    fn shown(&self, plan: &Plan, column: usize) -> Option<Cow<'_, str>> {
        match self.typed.iter().find(|(place, _)| *place == column) {
            Some((_, typed)) => Some(typed.into()),
            None => plan.value(&self.line, column),
        }
    }

    fn display(&self, plan: &Plan) -> String {
        let mut display = String::new();
        for (slot, value) in plan.slots.iter().zip(line::values(&self.line)) {
            if display.len() >= DISPLAY_BYTES {
                break;
            }
            let typed = self.typed.iter().find(|(column, _)| *column == slot.column).map(|(_, typed)| typed.into());
            let value = typed.or(value.text()).filter(|value| slot.header.is_some() && !value.is_empty());
            if let Some(value) = value {
                let field = &plan.fields[slot.column];
                let comma = if display.is_empty() { "" } else { ", " };
                display += &format!("{comma}{}={}", problem::shorten(&field.label), field.show(&value));
            }
        }
        display
    }
}
