//! Lines as a relation that statements can join, and the row that each would become.

use super::line::{self, Value};
use super::plan::Plan;
use crate::sql::{self, Texts};

/// The relation `v` over some fields of many lines. In its SQL, `t` is the stored row.
pub(crate) struct Incoming<'p> {
    plan: &'p Plan,
    /// Places in a line, ascending.
    slots: Vec<usize>,
}

impl<'p> Incoming<'p> {
    /// Takes the fields of the columns that are `wanted`, and of those from which they are derived.
    pub fn new(plan: &'p Plan, wanted: impl Fn(usize) -> bool) -> Self {
        let formulas = plan.slots.iter().filter_map(|slot| slot.formula.as_ref().filter(|_| wanted(slot.column)));
        let read: Vec<usize> = formulas.flat_map(|formula| formula.reads.iter().copied()).collect();
        let is_taken = |column: usize| wanted(column) || read.contains(&column);
        Self { plan, slots: (0..plan.slots.len()).filter(|slot| is_taken(plan.slots[*slot].column)).collect() }
    }

    /// The number of arrays.
    pub fn width(&self) -> usize {
        self.slots.len() + 1
    }

    pub fn relation(&self) -> String {
        sql::unnest(self.width())
    }

    /// An array for each field, then one that holds each line's [flags](Value::flag).
    pub fn arrays<'a>(&self, lines: impl IntoIterator<Item = &'a str>) -> Vec<Texts<'a>> {
        let mut arrays = vec![Texts::new(); self.width()];
        for line in lines {
            let mut flags = String::with_capacity(self.slots.len());
            let mut fields = line::fields(line).enumerate();
            for (array, slot) in arrays.iter_mut().zip(&self.slots) {
                let value =
                    fields.find(|(place, _)| place == slot).map_or(Value::Null, |(_, field)| Value::parse(field));
                flags.push(value.flag());
                array.push(value.text());
            }
            arrays[self.slots.len()].push(Some(flags.into()));
        }
        arrays
    }

    fn place(&self, column: usize) -> Option<usize> {
        self.slots.iter().position(|slot| self.plan.slots[*slot].column == column)
    }

    /// The line's value, or NULL if lines have none.
    pub fn given(&self, column: usize) -> String {
        let text = self.place(column).map_or("NULL".into(), |place| format!("v.c{place}"));
        format!("{text}::{}", self.plan.column(column).base)
    }

    fn flag(&self, column: usize) -> String {
        self.place(column).map_or("'d'".into(), |place| format!("substr(v.c{}, {}, 1)", self.slots.len(), place + 1))
    }

    /// The value in a new row. With `predicting`, a default that cannot be evaluated harmlessly is NULL.
    pub fn inserted(&self, column: usize, predicting: bool) -> String {
        let (facts, given) = (self.plan.column(column), self.given(column));
        if let Some(formula) = self.plan.formula(column) {
            return format!("{}::{}", formula.over(&self.plan.table, |read| self.inserted(read, true)), facts.base);
        }
        let default = if self.place(column).is_some() { facts.default_for_blank() } else { facts.default.as_deref() };
        match default.filter(|_| !(predicting && facts.volatile)) {
            Some(default) => {
                format!(
                    "CASE WHEN {} IN ('d', 'b') THEN ({default})::{} ELSE {given} END",
                    self.flag(column),
                    facts.base
                )
            }
            None => given,
        }
    }

    /// The value in the stored row after an update.
    pub fn updated(&self, column: usize) -> String {
        let facts = self.plan.column(column);
        if !self.plan.updated().any(|updated| updated == column) {
            facts.of("t")
        } else if let Some(formula) = self.plan.formula(column) {
            format!("{}::{}", formula.over(&self.plan.table, |read| self.updated(read)), facts.base)
        } else if self.plan.slots.iter().any(|slot| slot.column == column && slot.header.is_none()) {
            self.given(column)
        } else if self.plan.keep_blank {
            format!("CASE {} WHEN 't' THEN {} ELSE {} END", self.flag(column), self.given(column), facts.of("t"))
        } else if self.plan.keeps_blank_in(&[column]) {
            // A default is for a new row, and no stored value gives way to one.
            let (flag, given) = (self.flag(column), self.given(column));
            format!("CASE WHEN {flag} IN ('a', 'b', 'd') THEN {} ELSE {given} END", facts.of("t"))
        } else {
            self.inserted(column, false)
        }
    }

    /// Whether an update would change this column of the stored row.
    pub fn changes(&self, column: usize) -> String {
        let facts = self.plan.column(column);
        let differs = facts.differs(&facts.of("t"), &self.updated(column));
        match self.plan.slots.iter().any(|slot| slot.column == column && slot.creation.is_some()) {
            true => format!("({} = 'c' OR {differs})", self.flag(column)),
            false => differs,
        }
    }

    /// Whether the line has a value in this column, and another than the stored row.
    pub fn contradicts(&self, column: usize) -> String {
        let (facts, flag) = (self.plan.column(column), self.flag(column));
        let same = facts.equality().sql(&facts.of("t"), &format!("({})::{}", self.given(column), facts.sized));
        format!("({flag} = 'c' OR ({flag} = 't' AND NOT ({same})))")
    }

    /// Whether an update would change the stored row.
    pub fn changes_any(&self) -> String {
        sql::any(self.plan.compared().map(|column| self.changes(column)))
    }

    /// Whether the stored row has the line's key, within the scope.
    pub fn same_key(&self) -> String {
        self.plan.same_key("t", |column| self.inserted(column, true))
    }
}
