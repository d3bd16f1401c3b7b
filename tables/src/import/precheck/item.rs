//! A row with its verdict, as the engine and the owner get it.

use std::borrow::Cow;

use waybill_api::{Item, Language, Outcome, engine};
use waybill_imports::view::{self, Stored};
use waybill_sheets::problem::{self, Reason};

use super::row::{Row, State};
use crate::import::checked_row::{CheckedRow, ChildLine, ChildLines};
use crate::import::line::{self, Value};
use crate::import::plan::Plan;
use crate::import::rare::Rare;

const DISPLAY_BYTES: usize = 8 << 10;

/// More runs of rows than a location has room for.
const SHOWN_RUNS: usize = 100;

impl Row {
    #[inline]
    pub fn into_item(self, plan: &Plan, language: Language) -> Item<CheckedRow> {
        let display = (!self.passes()).then(|| self.display(plan));
        let Self { no, key, line, outcome, role, premises, mut members, .. } = self;
        let mut children = Rare::<ChildLines>::default();
        if !members.children.is_empty() {
            let has_rows = members.rows.count() > 1;
            let line = |row: Row| ChildLine {
                no: has_rows.then_some(row.no),
                names: row.premises.names.clone(),
                line: row.line,
            };
            let lines = |rows: Option<Vec<Row>>| rows.map(|rows| rows.into_iter().map(line).collect());
            children.0 = std::mem::take(&mut members.children).into_iter().map(lines).collect();
        }
        let mut item = match self.state {
            State::Failed(failure) => failure.into_item(no, key, language),
            _ => {
                let (is_new, is_unchanged) = (outcome == Outcome::Inserted, outcome == Outcome::Unchanged);
                let row = CheckedRow { line, is_new, is_unchanged, role, premises, children };
                engine::passed(no, key, row).expect(outcome)
            }
        };
        let raw = engine::raw(&mut item);
        raw.rank = self.rank;
        if members.rows.count() > 1 {
            let (notes, runs) = (raw.notes_mut(), members.rows.ranges().iter().map(|rows| [rows.start, rows.end - 1]));
            notes.rows = runs.collect();
            let run =
                |[first, last]: &[i64; 2]| if first == last { first.to_string() } else { format!("{first}-{last}") };
            notes.location = Some(format!("rows {}", crate::sql::list(notes.rows.iter().take(SHOWN_RUNS).map(run))));
        }
        if let Some(display) = display.filter(|display| !display.is_empty()) {
            raw.notes_mut().display = Some(display);
        }
        item
    }

    /// What a slot comes to, before any lookup.
    pub fn stored_value(&self, plan: &Plan, slot: usize) -> Stored {
        let (column, field) = plan.field_of(slot);
        let is_own = |problem: &Reason| problem.codes().any(|(_, name)| name == Some(&field.name));
        let value = match line::value(&self.line, slot) {
            value if column.is_none() => value.text().map_or(Stored::Empty, |text| Stored::Value(text.into())),
            _ if self.reasons().iter().any(is_own) => {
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

    fn display(&self, plan: &Plan) -> String {
        let mut display = String::new();
        for (slot, value) in plan.slots.iter().zip(line::values(&self.line)) {
            if display.len() >= DISPLAY_BYTES {
                break;
            }
            let typed = self.typed(slot.column).map(Cow::Borrowed);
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
