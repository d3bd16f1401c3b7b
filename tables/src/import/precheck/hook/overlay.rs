//! Lays a hook's answers over the rows, as they are read once more. All of it blocks.

use std::iter::Peekable;
use std::sync::Arc;

use serde_json::value::RawValue;
use waybill_api::Result;
use waybill_imports::calls::{Objection, cell_of};
use waybill_sheets::read::Cell;
use waybill_sheets::rows;
use waybill_sheets::values::ColumnReader;

use super::answers::{Answers, Change, Place, Said};
use super::question;
use crate::import::TEXT;
use crate::import::line;
use crate::import::plan::Plan;
use crate::import::precheck::records::Splitter;
use crate::import::precheck::row::Row;
use crate::import::precheck::speller::Speller;
use crate::import::rules::{plain_reader, read_plain};

pub(in crate::import::precheck) struct Overlay {
    answers: Arc<Answers>,
    said: Peekable<Box<dyn Iterator<Item = Result<Said>> + Send>>,
    /// For the table and then each child, one for each field of a line.
    readers: Vec<Vec<ColumnReader>>,
    /// Whether lines have fields that only the hook fills.
    has_own_slots: bool,
}

impl Overlay {
    pub fn new(answers: Arc<Answers>, splitter: &Splitter) -> Self {
        let (target, plan) = (&splitter.parent.target, &splitter.parent.plan);
        let readers = target.family().zip(plan.family()).map(|(target, plan)| {
            let of_slots = plan.slots.iter().map(|slot| match &target.rules[slot.column] {
                rules if rules.written.by.len() > 1 => plain_reader(&TEXT, &target.values),
                rules => rules.reader(&target.values),
            });
            of_slots.chain(plan.inputs.iter().map(|_| plain_reader(&TEXT, &target.values))).collect()
        });
        let said: Box<dyn Iterator<Item = _> + Send> = Box::new(answers.read());
        let has_own_slots = plan.family().flat_map(|plan| &plan.slots).any(|slot| slot.is_hooked);
        Self { answers, said: said.peekable(), readers: readers.collect(), has_own_slots }
    }

    pub fn apply(&mut self, splitter: &Splitter, row: &mut Row) -> Result<()> {
        let said = self.said.next_if(|said| !said.as_ref().is_ok_and(|said| said.no != row.no)).transpose()?;
        if said.is_none() && !self.has_own_slots && !self.answers.changes_keys {
            return Ok(());
        }
        let Speller { target, plan, .. } = &splitter.parent;
        let was_asked = !splitter.written.contains(row.no) && question::can_ask(target, row);
        let Said { changes, problems, skips, .. } =
            said.unwrap_or(Said { no: row.no, changes: Vec::new(), problems: Vec::new(), skips: false });
        let passes = was_asked && problems.is_empty() && !skips;
        let mut secrets = if problems.is_empty() { Vec::new() } else { secrets_of(plan, row) };
        if !changes.is_empty() {
            row.cells.digest = Some(row.digest(plan));
        }
        let mut children = std::mem::take(&mut row.members.children);
        self.change(&splitter.parent, row, (None, &changes), passes);
        for (place, (speller, rows)) in splitter.children.iter().zip(&mut children).enumerate() {
            for (nth, (row, speller)) in rows.iter_mut().flatten().zip(speller.iter().cycle()).enumerate() {
                self.change(speller, row, (Some((place, nth)), &changes), passes);
            }
        }
        row.members.children = children;
        row.key = splitter.parent.key_of(row);

        let is_key = |it: &Change| it.child.is_none() && plan.key.iter().any(|key| it.place == Place::Column(*key));
        if self.answers.changes_keys && !passes && !row.is_left_out() && !changes.iter().any(is_key) {
            row.cells.is_key_open = true;
        }
        secrets.extend(if problems.is_empty() { Vec::new() } else { secrets_of(plan, row) });
        problems.iter().for_each(|problem| object(plan, row, problem, &secrets));
        if skips && problems.is_empty() {
            row.skip();
        }
        Ok(())
    }

    /// Gives the line of the parent, or of this `child`, what the hook has set and what it has left open.
    fn change(
        &mut self,
        speller: &Speller,
        row: &mut Row,
        (child, changes): (Option<(usize, usize)>, &[Change]),
        passes: bool,
    ) {
        let (plan, changes) = (&speller.plan, changes.iter().filter(|change| change.child == child));
        let readers = &mut self.readers[child.map_or(0, |(place, _)| place + 1)];
        for (place, slot) in plan.slots.iter().enumerate().filter(|(_, slot)| slot.is_hooked) {
            match changes.clone().any(|change| change.place == Place::Column(slot.column)) {
                true => {}
                false if passes => speller.leave_open(row, place),
                false => row.cells.unknown.push(slot.column),
            }
        }
        for Change { place, value, .. } in changes {
            let (field, is_list) = match *place {
                // A delete has no use for any column but the key's.
                Place::Column(column) => (plan.slot(column), speller.target.rules[column].written.by.len() > 1),
                Place::Input(input) => (Some(plan.slots.len() + input), false),
            };
            let Some(field) = field else { continue };
            let (reader, mut text) = (&mut readers[field], String::new());
            let read = match name_of_parts(value).filter(|_| is_list) {
                Some(name) => read_plain(reader, Cell::Text(&name), &mut text),
                None => cell_of(value, &reader.column_type().clone(), |cell| read_plain(reader, cell, &mut text)),
            };
            if let rows::Value::Fault(_) = read {
                text = cell_of(value, &TEXT, |cell| cell.to_string());
            }
            speller.put(row, field, read, text);
        }
    }
}

/// What a lookup by several cells searches for.
fn name_of_parts(list: &RawValue) -> Option<String> {
    let parts: Vec<&RawValue> = serde_json::from_str(list.get()).ok()?;
    let parts: Vec<String> = parts.into_iter().map(|part| cell_of(part, &TEXT, |cell| cell.to_string())).collect();
    Some(line::from_texts(parts.iter().map(|part| Some(part.as_str()))))
}

fn secrets_of(plan: &Plan, record: &Row) -> Vec<String> {
    let children = plan.children.iter().zip(&record.members.children);
    let rows = children.flat_map(|(child, rows)| rows.iter().flatten().map(move |row| (&child.plan, row)));
    let mut secrets = Vec::new();
    for (plan, row) in rows.chain([(plan, record)]) {
        let values = line::values(&row.line).take(plan.slots.len() + plan.inputs.len()).enumerate();
        let values = values.filter(|(place, _)| plan.field_of(*place).1.sensitive);
        secrets.extend(values.filter_map(|(_, value)| value.text()).map(String::from));
    }
    secrets
}

/// Fails the record. A field of a child is named as in `lines.0.quantity`.
fn object(plan: &Plan, record: &mut Row, problem: &Objection, secrets: &[String]) {
    let name = problem.field.as_deref().unwrap_or_default();
    let of_child = || {
        let (child, rest) = name.split_once('.')?;
        let (nth, name) = rest.split_once('.')?;
        let place = plan.children.iter().position(|own| own.name == child)?;
        let row = record.members.children.get(place)?.as_ref()?.get(nth.parse::<usize>().ok()?)?;
        Some((&plan.children[place].plan, row, format!("{child}.{name}")))
    };
    let (own, row, name) = of_child().unwrap_or((plan, record, name.to_owned()));
    let unqualified = name.split_once('.').filter(|_| !own.link.is_empty()).map_or(&*name, |(_, name)| name);
    let cell = match own.fields.iter().position(|field| field.name == name) {
        Some(column) => Some((&own.fields[column], own.value(&row.line, column))),
        None => own
            .inputs
            .iter()
            .position(|input| input.field.name == unqualified)
            .map(|input| (&own.inputs[input].field, line::value(&row.line, own.slots.len() + input).text())),
    };
    let cell = cell.as_ref().map(|(field, value)| (*field, value.as_deref().unwrap_or_default()));
    let (no, reason) = (row.no, problem.reason(cell, secrets));
    record.fail_in(no, reason);
}
