//! Reads a file's rows into lines, and finds what is wrong with single cells. All of it blocks.

use std::sync::Arc;

use serde_json::json;
use tokio::sync::mpsc;
use waybill_api::{Error, Problem, Result};
use waybill_sheets::problem::{Fault, shorten};
use waybill_sheets::rows::{self, RowReader};
use waybill_sheets::{Cancelled, Hint, Language};

use super::draft::Draft;
use crate::batching::{BLOCK_BYTES, BLOCK_ROWS};
use crate::import::ImportMode;
use crate::import::line::{self, Value};
use crate::import::plan::{self, Plan};
use crate::import::scope::ScopeFilter;
use crate::import::target::Target;

pub(super) struct LineReader {
    rows: RowReader,
    target: Arc<Target>,
    plan: Plan,
    language: Language,
    /// For each slot: what stands for an empty cell or a missing column.
    fillers: Vec<Option<String>>,
    key_slots: Vec<usize>,
    line: String,
    value: String,
}

impl LineReader {
    pub fn new(rows: RowReader, target: Arc<Target>, plan: Plan, scope: &ScopeFilter, language: Language) -> Self {
        let filler = |column| scope.value(column).map(str::to_owned).or_else(|| target.rules[column].default.clone());
        let fillers = plan.slots.iter().map(|slot| filler(slot.column)).collect();
        let key_slots = plan.key_slots().unwrap_or_default();
        Self { rows, target, plan, language, fillers, key_slots, line: String::new(), value: String::new() }
    }

    /// Sends every row, unless nobody listens any more, and returns the warnings.
    pub fn send_all(mut self, blocks: &mpsc::Sender<Vec<Draft>>) -> Result<Vec<String>> {
        let (mut block, mut bytes) = (Vec::with_capacity(BLOCK_ROWS), 0);
        while self.rows.advance()? {
            let draft = self.draft()?;
            bytes += draft.bytes();
            block.push(draft);
            if block.len() == BLOCK_ROWS || bytes > BLOCK_BYTES {
                let full = std::mem::replace(&mut block, Vec::with_capacity(BLOCK_ROWS));
                blocks.blocking_send(full).or(Err(Cancelled))?;
                bytes = 0;
            }
        }
        if !block.is_empty() {
            blocks.blocking_send(block).or(Err(Cancelled))?;
        }
        Ok(self.rows.finish())
    }

    fn draft(&mut self) -> Result<Draft> {
        let row = self.rows.row();
        let fault = row.fault().map(|fault| (fault.message(self.language), Problem::new(fault.code())));
        let mut draft = Draft::new(row.number() as i64, fault);
        if self.rows.holds_data() {
            self.line.clear();
            for slot in 0..self.plan.slots.len() {
                self.append(slot, &mut draft)?;
                self.line.push('\t');
            }
            self.line.pop();
            draft.line = self.line.clone();
        } else {
            draft.line = line::from_texts(self.plan.slots.iter().map(|_| None));
            draft.unknown = (0..self.plan.table.columns.len()).collect();
        }
        // Taken before any lookup, so that it depends on the file alone.
        draft.key = plan::key_in(&draft.line, &self.key_slots).unwrap_or_else(|| format!("row {}", draft.no));
        Ok(draft)
    }

    fn append(&mut self, slot: usize, draft: &mut Draft) -> Result<()> {
        let (plan, column) = (&self.plan, self.plan.slots[slot].column);
        let rules = &self.target.rules[column];
        self.value.clear();
        match self.rows.read(column, &mut self.value)? {
            rows::Value::Text if !plan.slots[slot].inserted && plan.mode == ImportMode::Insert => {
                return Err(numbered(&plan.fields[column].label, draft.no));
            }
            rows::Value::Text => {
                if rules.restricts() {
                    for fault in rules.faults(&mut self.value) {
                        draft.fail_value(plan, column, &self.value, fault);
                    }
                }
                Value::Text(self.value.as_str().into()).write(&mut self.line);
            }
            rows::Value::Fault(fault) => {
                draft.fail_cell(plan, column, self.rows.cell(column).to_string(), fault);
                Value::Null.write(&mut self.line);
            }
            rows::Value::Empty => self.append_blank(slot, draft),
        }
        Ok(())
    }

    fn append_blank(&mut self, slot: usize, draft: &mut Draft) {
        let (plan, column) = (&self.plan, self.plan.slots[slot].column);
        let facts = plan.column(column);
        let value = match &self.fillers[slot] {
            Some(text) if plan.keep_blank && plan.slots[slot].updated => Value::Fallback(text.into()),
            Some(text) => Value::Text(text.into()),
            None if self.target.is_always_required(column) => {
                draft.fail_cell(plan, column, String::new(), Fault::Required);
                Value::Null
            }
            None if facts.default_for_blank().is_some() => {
                draft.unknown.extend(facts.volatile.then_some(column));
                Value::Default
            }
            None => {
                draft.blanks.extend(facts.not_null.then_some(column));
                Value::Null
            }
        };
        value.write(&mut self.line);
    }
}

fn numbered(label: &str, row: i64) -> Error {
    let message = format!(
        "row {row} has a value for \"{}\", which the database numbers itself: \
         leave the column out, or keep the file's values with --identity",
        shorten(label)
    );
    Error::abort(message).data(json!(Hint::Identity))
}
