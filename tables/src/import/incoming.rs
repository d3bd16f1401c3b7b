//! Lines as a relation that statements can join, and the row that each would become.

use super::line::{self, Value};
use super::plan::Plan;
use super::shaping::Formula;
use crate::sql::{self, Texts};

/// The flags of most lines, which then need no copy.
const ALL_TEXT: &str = "tttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttt";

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
        let slots = (0..plan.slots.len()).filter(|slot| is_taken(plan.slots[*slot].column));
        Self { plan, slots: slots.chain((0..plan.inputs.len()).map(|input| plan.slots.len() + input)).collect() }
    }

    /// Takes the fields of the key.
    pub fn of_key(plan: &'p Plan) -> Self {
        Self::new(plan, |column| plan.key.contains(&column))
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
        let (lines, mut flags) = (lines.into_iter(), String::new());
        let mut arrays: Vec<Texts<'_>> = (0..self.width()).map(|_| Texts::with_capacity(lines.size_hint().0)).collect();
        for line in lines {
            flags.clear();
            let mut fields = line::fields(line).enumerate();
            for (array, slot) in arrays.iter_mut().zip(&self.slots) {
                let value =
                    fields.find(|(place, _)| place == slot).map_or(Value::Null, |(_, field)| Value::parse(field));
                flags.push(value.flag());
                array.push(value.text());
            }
            let usual = ALL_TEXT.get(..flags.len()).filter(|usual| *usual == flags);
            arrays[self.slots.len()].push(Some(usual.map_or_else(|| flags.clone().into(), Into::into)));
        }
        arrays
    }

    fn place(&self, column: usize) -> Option<usize> {
        self.slots.iter().position(|slot| self.plan.slots.get(*slot).is_some_and(|slot| slot.column == column))
    }

    /// A formula's value in the row whose columns have these values.
    pub fn derived(&self, formula: &Formula, value: impl Fn(usize) -> String) -> String {
        formula.over(&self.plan.table, value, |input| self.input(input), "v.n")
    }

    fn input(&self, input: usize) -> String {
        format!("v.c{}", self.slots.len() - self.plan.inputs.len() + input)
    }

    /// The line's value, or NULL if lines have none.
    pub fn given(&self, column: usize) -> String {
        let text = self.place(column).map_or("NULL".into(), |place| format!("v.c{place}"));
        self.plan.column(column).read(&text)
    }

    fn flag(&self, column: usize) -> String {
        self.place(column).map_or("'d'".into(), |place| format!("substr(v.c{}, {}, 1)", self.slots.len(), place + 1))
    }

    /// The relation with the [drawn](Plan::drawn) values too, so that a formula reads the one that is stored.
    pub fn relation_for_insert(&self) -> String {
        match &self.plan.drawn()[..] {
            [] => self.relation(),
            drawn => {
                let values =
                    drawn.iter().map(|column| format!("{} AS d{column}", self.given_or_default(*column, false)));
                format!("(SELECT v.*, {} FROM {} ORDER BY v.n OFFSET 0) v", sql::list(values), self.relation())
            }
        }
    }

    /// The value in a new row. With `predicting`, a default that cannot be evaluated harmlessly is NULL. Without, it is
    /// SQL for the [relation of an insert](Self::relation_for_insert).
    pub fn inserted(&self, column: usize, predicting: bool) -> String {
        match self.plan.formula(column) {
            Some(formula) if formula.is_for_insert && predicting => format!("NULL::{}", self.plan.column(column).base),
            Some(formula) => {
                let value = self.derived(formula, |read| self.inserted(read, predicting));
                format!("{value}::{}", self.plan.column(column).base)
            }
            None if !predicting && self.plan.drawn().contains(&column) => format!("v.d{column}"),
            None => self.given_or_default(column, predicting),
        }
    }

    fn given_or_default(&self, column: usize, predicting: bool) -> String {
        let (facts, given, flag) = (self.plan.column(column), self.given(column), self.flag(column));
        let default =
            if self.place(column).is_some() { self.plan.open_default(column) } else { facts.default.as_deref() };
        match default.filter(|_| !(predicting && facts.volatile)) {
            Some(default) => {
                format!("CASE WHEN {flag} IN ('d', 'b', 'n') THEN ({default})::{} ELSE {given} END", facts.base)
            }
            None => given,
        }
    }

    /// A column of the row after the write. Where lines are `matched`, `s.found` says whether that is the row `t`.
    pub fn written(&self, place: usize, matched: bool) -> String {
        let column = self.plan.column(place);
        let value = match &column.formula {
            Some(formula) => self.over(&column.reads, formula, matched),
            None if matched => {
                let stored = if self.plan.mode.updates() { self.updated(place) } else { column.of("t") };
                format!("CASE WHEN s.found THEN {stored} ELSE {} END", self.inserted(place, true))
            }
            None => self.inserted(place, true),
        };
        format!("({value})::{}", column.sized)
    }

    /// An expression from the catalog, which reads these columns, in the row that is [written](Self::written).
    pub fn over(&self, names: &[String], expression: &str, matched: bool) -> String {
        let named = self.plan.table.positions(names).unwrap_or_default().into_iter().map(|place| {
            let column = self.plan.column(place);
            format!("{}{} AS {}", self.written(place, matched), column.collate(), column.quoted())
        });
        format!("(SELECT {expression} FROM (SELECT {}) r)", sql::list(named))
    }

    /// The value in the stored row after an update.
    pub fn updated(&self, column: usize) -> String {
        let facts = self.plan.column(column);
        if !self.plan.updated().any(|updated| updated == column) {
            facts.of("t")
        } else if let Some(formula) = self.plan.formula(column) {
            let value = format!("{}::{}", self.derived(&formula.for_update(), |read| self.updated(read)), facts.base);
            let keeps = self.plan.keep_blank || self.plan.keeps_absent();
            match sql::list(formula.inputs().map(|input| self.input(input))) {
                inputs if inputs.is_empty() || !keeps => value,
                inputs => format!("CASE num_nonnulls({inputs}) WHEN 0 THEN {} ELSE {value} END", facts.of("t")),
            }
        } else if self.plan.slots.iter().any(|slot| slot.column == column && !slot.is_given()) {
            self.given(column)
        } else if self.plan.keep_blank {
            format!("CASE {} WHEN 't' THEN {} ELSE {} END", self.flag(column), self.given(column), facts.of("t"))
        } else if self.plan.keeps_blank_in(&[column]) {
            // A default is for a new row, and no stored value gives way to one.
            let (flag, given) = (self.flag(column), self.given(column));
            format!("CASE WHEN {flag} IN ('a', 'b', 'd') THEN {} ELSE {given} END", facts.of("t"))
        } else {
            self.given(column)
        }
    }

    /// Whether an update would change this column of the stored row.
    pub fn changes(&self, column: usize) -> String {
        let facts = self.plan.column(column);
        let differs = facts.differs(&facts.of("t"), &self.updated(column));
        match self.plan.slots.iter().any(|slot| slot.column == column && slot.names_new_rows()) {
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

    /// A statement for `v.n` and these texts of its stored row, for each line that has one, in their order. `lock` is a
    /// clause such as `FOR UPDATE`.
    pub fn stored_texts(&self, texts: impl IntoIterator<Item = String>, lock: &str) -> String {
        let (table, texts, same_key) = (self.plan.table.quoted(), sql::text_array(texts), self.same_key());
        let stored = format!("SELECT {texts} AS texts FROM {table} t WHERE {same_key} LIMIT 1 {lock}");
        format!("SELECT v.n, s.texts FROM {}, LATERAL ({stored}) s ORDER BY v.n", self.relation())
    }

    /// Whether the stored row has the line's key, within the scope.
    pub fn same_key(&self) -> String {
        self.plan.same_key("t", |column| self.inserted(column, true))
    }
}
