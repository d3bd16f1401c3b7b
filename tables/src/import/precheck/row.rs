//! A row on its way to a verdict.

use std::borrow::Cow;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};
use waybill_api::Outcome;
use waybill_imports::{Absent, Found, Origin, RowFailure};
use waybill_sheets::problem::{Fault, Reason};
use waybill_sheets::read::RowFault;
use waybill_sheets::rows::Digest;

use super::records::Members;
use crate::import::checked_row::{Premises, Role};
use crate::import::line::{self, Value};
use crate::import::plan::Plan;
use crate::import::rare::{Rare, empty};

/// The most problems that are told of one row.
const MAX_PROBLEMS: usize = 100;
/// About what a problem and a typed cell take in memory, besides the cell's text.
const PROBLEM_BYTES: usize = 320;
const CELL_BYTES: usize = 64;

#[derive(Serialize, Deserialize)]
pub(in crate::import) struct Row {
    pub no: i64,
    pub key: CompactString,
    /// A cell that gave no value is NULL in it.
    pub line: String,
    pub origin: Origin,
    pub state: State,
    /// What the write is expected to come to.
    pub outcome: Outcome,
    pub role: Role,
    /// Its place in the order of writing, where that is not the file's.
    pub rank: u32,
    /// Whether the [stored rows](super::stored) have shown its outcome.
    pub is_compared: bool,
    /// For a child: whether its parent is new, so that its line has no link yet.
    pub is_unlinked: bool,
    pub members: Rare<Members>,
    pub cells: Rare<CellNotes>,
    pub probed: Rare<Probed>,
    pub premises: Rare<Premises>,
}

empty!(CellNotes, Probed, Members);

#[derive(Serialize, Deserialize)]
pub(in crate::import) enum State {
    Passing,
    /// It breaks these constraints as it is, each in some columns, but a trigger may yet fix it.
    Suspect(Vec<(Vec<usize>, Fault)>),
    /// It was suspect, and no trial could be made. The write will tell.
    Untried,
    Failed(Box<RowFailure>),
}

/// What its line does not say of its cells.
#[derive(Default, Serialize, Deserialize)]
pub(in crate::import) struct CellNotes {
    /// The columns whose values cannot be foreseen, so that no constraint on them is tested.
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
    /// The columns whose lookups are to create a row, so that their keys are not known yet.
    pub uncreated: Vec<usize>,
    /// The row's [digest](Row::digest) before a hook changed it.
    #[serde(skip)]
    pub digest: Option<Digest>,
    /// Whether a hook might have given it another key, had it passed.
    pub is_key_open: bool,
    /// Whether a hook has [skipped](Row::skip) it.
    pub is_skipped: bool,
}

/// What the probe has found in the table.
#[derive(Default, Serialize, Deserialize)]
pub(in crate::import) struct Probed {
    /// Whether it has found anything.
    pub has_findings: bool,
    /// The values that the database spelt for the [claims](super::claims).
    pub tokens: Vec<Option<String>>,
    /// References to the same table that no stored row satisfies.
    pub parents: Vec<Parent>,
    /// Where rows are removed or hand unique values on: the id of its stored row.
    #[serde(skip)]
    pub stored: Option<u128>,
    /// The stored rows that have one of its unique values, and that the import may remove or change, with those columns.
    #[serde(skip)]
    pub conflicts: Vec<(Vec<usize>, u128)>,
    /// Whether it takes a unique value from a row that a sync removes first.
    #[serde(skip)]
    pub follows_removal: bool,
    /// For an insert: whether the table has its key.
    pub is_key_taken: bool,
}

/// A row that the file itself must bring.
#[derive(Serialize, Deserialize)]
pub(in crate::import) struct Parent {
    pub columns: Vec<usize>,
    pub claim: usize,
    pub token: usize,
    /// Whether the row fails without it.
    pub is_needed: bool,
}

impl waybill_imports::Row for Row {
    fn no(&self) -> i64 {
        self.no
    }

    fn bytes(&self) -> usize {
        let CellNotes { typed, spellings, blanks, absent, lacking, .. } = &*self.cells;
        let typed: usize = typed.iter().chain(spellings).map(|(_, typed)| typed.len() + CELL_BYTES).sum();
        let columns = blanks.len() + absent.len() + lacking.len();
        self.line.len()
            + self.members.bytes()
            + typed
            + self.reasons().len() * PROBLEM_BYTES
            + columns * size_of::<usize>()
    }

    fn is_data(&self) -> bool {
        self.own_fault().is_none()
    }

    fn passes(&self) -> bool {
        self.passes()
    }

    fn origin(&mut self) -> &mut Origin {
        &mut self.origin
    }
}

impl Row {
    pub fn new(no: i64, fault: Option<&RowFault>) -> Self {
        let (key, line, members, cells, probed, premises) = Default::default();
        let state = fault.map_or(State::Passing, |fault| State::Failed(Box::new(fault.into())));
        let (origin, outcome, role) = (Origin::New, Outcome::Inserted, Role::Write);
        Self {
            no,
            key,
            line,
            origin,
            state,
            outcome,
            role,
            rank: 0,
            is_compared: false,
            is_unlinked: false,
            members,
            cells,
            probed,
            premises,
        }
    }

    /// The number of a record's last row.
    pub fn last_no(&self) -> i64 {
        self.members.rows.ranges().last().map_or(self.no, |rows| rows.end - 1)
    }

    /// Fails a record for what is wrong with a later row of it as the file has it.
    pub fn take_own_fault(&mut self, row: &mut Self) {
        let State::Failed(failure) = &mut row.state else { return };
        let Some((mut problem, message)) = failure.of_row.clone() else { return };
        problem.row = Some(row.no);
        match &mut self.state {
            State::Failed(own) => _ = own.of_row.get_or_insert((problem, message)),
            state => {
                *state = State::Failed(RowFailure { of_row: Some((problem, message)), reasons: Vec::new() }.into())
            }
        }
    }

    /// The same for a row that says that it is another scope's.
    pub fn take_scope_faults(&mut self, row: &Self) {
        let is_it = |reason: &&Reason| reason.codes().any(|(code, _)| code == Fault::OtherScope.code());
        row.reasons().iter().filter(is_it).for_each(|reason| self.fail_in(row.no, reason.clone()));
    }

    /// Fails a record for all that is wrong with one of its children. What a trigger may fix is left to the write.
    pub fn take_reasons(&mut self, child: &mut Self) {
        if let State::Failed(failure) = std::mem::replace(&mut child.state, State::Passing) {
            failure.reasons.into_iter().for_each(|reason| self.fail_in(child.no, reason));
        }
    }

    pub fn fail_in(&mut self, row: i64, mut reason: Reason) {
        reason.row = Some(row).filter(|_| self.members.rows.count() > 1);
        self.fail_for(reason);
    }

    /// What the file has in this column, where the line has something else.
    pub fn typed(&self, column: usize) -> Option<&str> {
        self.cells.typed.iter().find(|(place, _)| *place == column).map(|(_, typed)| typed.as_str())
    }

    /// Its number, as the tables of a whole file's keys hold it.
    pub fn number(&self) -> u32 {
        u32::try_from(self.no).unwrap_or(u32::MAX)
    }

    /// The value that it refers to. One with a NULL in it is no row's.
    pub fn digest_of(&self, parent: &Parent) -> Digest {
        Digest::of(self.probed.tokens[parent.token].as_deref().unwrap_or_default(), parent.claim)
    }

    pub fn passes(&self) -> bool {
        !matches!(self.state, State::Failed(_))
    }

    pub fn is_suspect(&self) -> bool {
        matches!(self.state, State::Suspect(_))
    }

    pub fn reasons(&self) -> &[Reason] {
        if let State::Failed(failure) = &self.state { &failure.reasons } else { &[] }
    }

    /// The code of what is wrong with it as the file has it.
    fn own_fault(&self) -> Option<&str> {
        let State::Failed(failure) = &self.state else { return None };
        failure.of_row.as_ref().map(|(problem, _)| &*problem.code)
    }

    /// Whether the probe has tried every test on it, and found nothing.
    pub fn is_clean(&self) -> bool {
        matches!(self.state, State::Passing) && !self.probed.has_findings
    }

    /// Whether it passes, or would if its own key were not in the table.
    pub fn is_sound(&self) -> bool {
        let is_taken = |problem: &Reason| problem.codes().all(|(code, _)| code == Fault::KeyExists.code());
        self.passes() || (self.probed.is_key_taken && self.own_fault().is_none() && self.reasons().iter().all(is_taken))
    }

    /// Whether the values of these columns can be foreseen.
    pub fn knows(&self, columns: &[usize]) -> bool {
        self.has_read(columns) && !self.cells.uncreated.iter().any(|column| columns.contains(column))
    }

    /// The same, where the name of a row that is yet to be created will do.
    pub fn has_read(&self, columns: &[usize]) -> bool {
        !self.cells.unknown.iter().any(|column| columns.contains(column))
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
        self.own_fault().is_none() || self.is_left_out()
    }

    pub fn is_left_out(&self) -> bool {
        self.own_fault() == Some(RowFault::Omitted.code())
    }

    /// Makes it a row that a hook has skipped. Like one that is left out, it fails until it is reported, and so takes
    /// no key from another.
    pub fn skip(&mut self) {
        (self.state, self.cells.is_skipped) = (State::Failed(Box::new((&RowFault::Omitted).into())), true);
    }

    /// Of its cells alone, by which it is known in another file. What a template sets may differ from task to task.
    pub fn digest(&self, plan: &Plan) -> Digest {
        self.cells.digest.unwrap_or_else(|| {
            let mut text = self.cells_in_file(plan);
            for (child, rows) in plan.children.iter().zip(&self.members.children) {
                rows.iter().flatten().for_each(|row| text.extend(["\n", &row.cells_in_file(&child.plan)]));
            }
            Digest::of(&text, 0)
        })
    }

    fn cells_in_file(&self, plan: &Plan) -> String {
        let is_read = |place: usize| plan.slots.get(place).is_none_or(|slot| slot.header.is_some());
        let fields = line::fields(&self.line).enumerate().filter(|(place, _)| is_read(*place));
        fields.flat_map(|(_, field)| [field, "\t"]).collect()
    }

    /// Makes it a row that succeeds with nothing written.
    pub fn pass_over(&mut self, role: Role) {
        let outcome = if role == Role::Repeat { Outcome::Unchanged } else { Outcome::Filtered };
        let (key, line) = (std::mem::take(&mut self.key), std::mem::take(&mut self.line));
        let mut members = std::mem::take(&mut self.members);
        if !members.children.is_empty() {
            (members.children, members.surplus) = Default::default();
        }
        *self = Self { key, line, outcome, role, members, origin: self.origin, ..Self::new(self.no, None) };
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
        self.fail_for(plan.problem(columns, |column| self.shown(plan, column), fault));
    }

    pub fn fail_for(&mut self, reason: Reason) {
        match &mut self.state {
            State::Failed(failure) => {
                let is_told =
                    failure.reasons.len() >= MAX_PROBLEMS || failure.reasons.iter().any(|it| it.repeats(&reason));
                failure.reasons.extend((!is_told).then_some(reason));
            }
            state => *state = State::Failed(Box::new(vec![reason].into())),
        }
    }

    /// Notes a broken constraint that a trigger may fix.
    pub fn suspect(&mut self, columns: &[usize], fault: Fault) {
        match &mut self.state {
            State::Failed(_) => {}
            State::Suspect(violations) => violations.push((columns.to_vec(), fault)),
            state => *state = State::Suspect(vec![(columns.to_vec(), fault)]),
        }
    }

    /// Fails a value that breaks a rule of the template, before it is in the line.
    pub fn fail_value(&mut self, plan: &Plan, column: usize, value: &str, fault: Fault) {
        self.fail_for(plan.problem(&[column], |_| Some(value.into()), fault));
    }

    /// Fails a row whose own cell in a column of the scope has this text, and not the scope's value.
    pub fn fail_scope(&mut self, plan: &Plan, column: usize, typed: &str) {
        self.fail_for(Reason::cell(&plan.fields[column], typed, Fault::OtherScope));
    }

    /// Notes that the row breaks a constraint of the table.
    ///
    /// Behind a trigger that only makes it suspect. And what the file has no hand in is left to the trigger.
    pub fn breaks(&mut self, plan: &Plan, columns: &[usize], fault: Fault) {
        if !self.is_triggered(plan) {
            self.fail(plan, columns, fault);
        } else if plan.reads_any(columns) {
            self.suspect(columns, fault);
        }
    }

    /// Fails a cell that gives no value.
    pub fn fail_cell(&mut self, plan: &Plan, column: usize, typed: String, fault: Fault) {
        self.cells.typed.push((column, typed));
        self.cells.unknown.push(column);
        self.fail(plan, &[column], fault);
    }

    /// Draws what follows from the row being stored or not: for its mode, and for its empty cells in NOT NULL columns.
    pub fn settle(&mut self, plan: &Plan) {
        match (plan.mode.found(), plan.mode.absent(), self.outcome) {
            (Found::Delete, ..) => {
                self.outcome = if self.probed.stored.is_some() { Outcome::Deleted } else { Outcome::Unchanged };
                self.role = Role::Remove(Box::default());
            }
            (_, Absent::Fail, Outcome::Inserted) => {
                if self.passes() || self.knows(&plan.key) {
                    self.fail(plan, &plan.key, Fault::KeyUnknown);
                }
                self.outcome = Outcome::Unchanged;
            }
            _ => {}
        }
        let erases = plan.mode.updates() && !plan.keep_blank;
        if !self.cells.blanks.is_empty() && self.is_written() && (self.outcome == Outcome::Inserted || erases) {
            let mut blanks = std::mem::take(&mut self.cells.blanks);
            blanks.retain(|blank| self.outcome == Outcome::Inserted || plan.updated().any(|column| column == *blank));
            for column in blanks {
                self.cells.unknown.push(column);
                self.breaks(plan, &[column], Fault::Required);
            }
        }
        // With a bad key it is not known whether the row is new.
        if !self.cells.lacking.is_empty()
            && self.outcome == Outcome::Inserted
            && (self.passes() || self.knows(&plan.key))
        {
            for column in std::mem::take(&mut self.cells.lacking) {
                self.cells.unknown.push(column);
                self.fail(
                    plan,
                    &[column],
                    if plan.reads_any(&[column]) { Fault::Required } else { Fault::ColumnLacking },
                );
            }
        }
    }

    /// Drops all that is noted of a field's cell, which is about to get another value.
    pub fn forget(&mut self, plan: &Plan, field: usize) {
        self.cells.spellings.retain(|(slot, _)| *slot != field);
        self.cells.absent.retain(|slot| *slot != field);
        if let Some(slot) = plan.slots.get(field) {
            self.cells.lacking.retain(|column| *column != slot.column);
            self.clear(plan, slot.column);
        }
    }

    /// Gives a cell the stored row's text, against which nothing can be said.
    pub fn restore(&mut self, plan: &Plan, slot: usize, text: &str) {
        self.set(slot, &Value::Text(text.into()));
        self.clear(plan, plan.slots[slot].column);
    }

    fn clear(&mut self, plan: &Plan, column: usize) {
        if let State::Failed(failure) = &mut self.state {
            failure.reasons.retain(|reason| reason.codes().all(|(_, name)| name != Some(&plan.fields[column].name)));
            if failure.reasons.is_empty() && failure.of_row.is_none() {
                self.state = State::Passing;
            }
        }
        self.cells.typed.retain(|(typed, _)| *typed != column);
        let CellNotes { unknown, blanks, .. } = &mut *self.cells;
        for columns in [unknown, blanks] {
            columns.retain(|other| *other != column);
        }
    }

    pub fn set(&mut self, slot: usize, value: &Value<'_>) {
        self.line = line::with_value(&self.line, slot, value);
    }

    pub fn shown(&self, plan: &Plan, column: usize) -> Option<Cow<'_, str>> {
        self.typed(column).map(Into::into).or_else(|| plan.value(&self.line, column))
    }
}
