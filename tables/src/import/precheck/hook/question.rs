//! Which rows a hook is asked about, and what it is shown of them.

use serde_json::json;
use waybill_imports::Row as _;
use waybill_imports::calls::{SentRow, Values};
use waybill_sheets::problem::{Fault, Reason};

use crate::import::plan::Plan;
use crate::import::precheck::row::Row;
use crate::import::shaping::Input;
use crate::import::target::Target;
use crate::import::{TEXT, line};
use crate::sql;

/// Whether all its cells could be read. A key that it lacks, the hook may yet give.
pub(super) fn can_ask(target: &Target, row: &Row) -> bool {
    let may_be_given = |name: &str| {
        let column = target.table.position(name).filter(|_| target.children.is_empty());
        column.is_some_and(|column| !target.rules[column].written.required)
    };
    let is_open = |reason: &Reason| {
        reason.codes().all(|(code, name)| code == Fault::Required.code() && name.is_some_and(may_be_given))
    };
    let mut children = row.members.children.iter().flatten().flatten();
    row.is_data() && row.reasons().iter().all(is_open) && children.all(Row::passes)
}

pub(super) fn of(target: &Target, plan: &Plan, row: &Row) -> SentRow {
    let mut values = values_of(target, plan, row);
    for ((child, own), rows) in plan.children.iter().zip(&target.children).zip(&row.members.children) {
        if let Some(rows) = rows {
            let objects = rows.iter().map(|row| values_of(&own.target, &child.plan, row).finish());
            values.push_json(&child.name, &format!("[{}]", sql::join(objects, ",")));
        }
    }
    SentRow { item_no: row.no, key: row.key.to_string(), values: values.finish() }
}

fn values_of(target: &Target, plan: &Plan, row: &Row) -> Values {
    let mut values = Values::with_capacity(2 * row.line.len() + 16 * plan.slots.len());
    for (place, value) in line::values(&row.line).enumerate() {
        if matches!(value, line::Value::Absent { .. } | line::Value::Lacking) {
            continue;
        }
        match plan.slots.get(place) {
            Some(slot) if slot.header.is_some() || slot.has_default => {
                let (name, text) = (&plan.column(slot.column).name, value.text());
                match text.as_deref().filter(|_| target.rules[slot.column].written.by.len() > 1) {
                    Some(name_parts) => {
                        let parts: Vec<_> = line::values(name_parts).map(line::Value::text).collect();
                        values.push_json(name, &json!(parts).to_string());
                    }
                    None => values.push(name, &slot.read_as, text.as_deref()),
                }
            }
            Some(_) => {}
            None => {
                if let Some(name) = input_name(target, plan, place - plan.slots.len()) {
                    values.push(name, &TEXT, value.text().as_deref());
                }
            }
        }
    }
    values
}

/// What a hook knows an input by, if the file has it.
pub(super) fn input_name<'t>(target: &'t Target, plan: &Plan, input: usize) -> Option<&'t str> {
    plan.inputs.get(input)?.header?;
    match &target.shaping.inputs[input] {
        Input::Header(header) => Some(header),
        Input::Cell(column) => Some(&target.table.columns[*column].name),
        Input::Rest(_) => None,
    }
}
