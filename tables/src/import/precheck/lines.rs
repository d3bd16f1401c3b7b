//! Reads a file's rows into lines, and finds what is wrong with single cells. All of it blocks.

use std::sync::Arc;

use serde_json::json;
use tokio::sync::mpsc;
use waybill_api::engine::view::{Sample, SampleRow};
use waybill_api::{Error, Problem, Result};
use waybill_sheets::Question;
use waybill_sheets::problem::{Fault, shorten};
use waybill_sheets::read::{Mark, ReadError, other_forms, trim, unguarded};
use waybill_sheets::rows::{self, RowReader};
use waybill_sheets::values::ColumnType;
use waybill_sheets::{Cancelled, Hint, Language, Notice, words};

use super::draft::Draft;
use crate::batching::{BLOCK_BYTES, BLOCK_ROWS};
use crate::files::view::SAMPLE_ROWS;
use crate::import::ImportMode;
use crate::import::line::{self, Value};
use crate::import::plan::{self, Plan};
use crate::import::rules::spell;
use crate::import::scope::ScopeFilter;
use crate::import::target::Target;
use crate::{files, sql};

pub(in crate::import) struct LineReader {
    rows: RowReader,
    target: Arc<Target>,
    plan: Plan,
    language: Language,
    /// For each slot: what stands for an empty cell or a missing column.
    fillers: Vec<Option<String>>,
    /// For each column, those of the row reader that give its value.
    sources: Vec<Vec<usize>>,
    key_slots: Vec<usize>,
    /// The slots of the key that a stored row may have in another Unicode form.
    text_keys: Vec<usize>,
    /// The scope's columns, each with its value as the reader spells it.
    scope: Vec<(usize, String)>,
    /// The columns that only a new row needs, and that the file lacks.
    lacking: Vec<usize>,
    /// Of the last line, which the next is likely to match.
    line_bytes: usize,
}

impl LineReader {
    pub fn new(
        (rows, sources): (RowReader, Vec<Vec<usize>>),
        target: Arc<Target>,
        plan: Plan,
        scope: &ScopeFilter,
        language: Language,
    ) -> Self {
        let filler = |column| match target.shaping.fixed(column) {
            Some(fixed) => fixed.value.clone(),
            None => scope.value(column).map(str::to_owned).or_else(|| target.rules[column].default.clone()),
        };
        let fillers = plan.slots.iter().map(|slot| filler(slot.column)).collect();
        let key_slots = plan.key_slots().unwrap_or_default();
        let is_lacking = |column: &usize| {
            target.is_read(*column) && target.is_required_if_new(*column) && plan.slot(*column).is_none()
        };
        let lacking = (0..plan.table.columns.len()).filter(is_lacking).collect();
        let spelt = |column: &usize| {
            let value = scope.value(*column).unwrap_or_default();
            (*column, spell(&target.rules[*column].read_as, value, &target.values).unwrap_or_else(|_| value.into()))
        };
        let scope = plan.scope.iter().map(spelt).collect();
        // A dump means each text as it stands, and a narrow encoding has one form.
        let has_forms =
            !plan.read.no_trim && target.values.repertoire.is_none() && plan.table.can_read(plan.key.clone());
        let is_text_key = |slot: &usize| has_forms && plan.slots[*slot].header.is_some() && plan.slots[*slot].is_text();
        let text_keys = plan.key.iter().filter_map(|column| plan.slot(*column)).filter(is_text_key).collect();
        Self { rows, target, plan, language, fillers, sources, key_slots, text_keys, scope, lacking, line_bytes: 0 }
    }

    /// Why the file is of no use if none of its rows is stored.
    pub fn refusal_if_all_new(&self) -> Option<ReadError> {
        (!self.lacking.is_empty()).then(|| self.rows.lacking(&self.lacking))
    }

    /// Sends every row, unless nobody listens any more, and returns the warnings and questions.
    pub(super) fn send_all(mut self, blocks: &mpsc::Sender<Vec<Draft>>) -> Result<Vec<Notice>> {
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
        Ok(self.notices())
    }

    fn notices(mut self) -> Vec<Notice> {
        let (mode, is_idle) = (self.plan.mode, self.plan.mode.updates() && self.plan.compared().next().is_none());
        if is_idle {
            self.rows.want_any_column();
        }
        let hidden = self.rows.hidden_rows().filter(|_| mode == ImportMode::Delete);
        let mut notices = self.rows.finish();
        let is_asked = notices.iter().any(|notice| notice.code == "unknown_columns" && notice.question.is_some());
        if is_idle && mode == ImportMode::Update && !is_asked {
            let message = words!(
                "the file has no column to update besides the key, so nothing would change",
                "文件中除键之外没有可更新的列，因此不会有任何改动"
            );
            notices.push(Notice::new("unknown_columns", message).ask(Question::default()));
        }
        notices.extend(hidden);
        notices
    }

    /// The first rows, in the columns that a file may set.
    pub fn sample(mut self) -> Result<Sample> {
        let is_shown = |slot: &usize| self.target.is_read(self.plan.slots[*slot].column);
        let slots: Vec<usize> = (0..self.plan.slots.len()).filter(is_shown).collect();
        let mut rows = Vec::new();
        while rows.len() < SAMPLE_ROWS && self.rows.advance()? {
            let draft = self.draft()?;
            if draft.row_fault.is_none() {
                let values = slots.iter().map(|slot| draft.stored_value(&self.plan, *slot)).collect();
                rows.push(SampleRow { item_no: draft.no, values });
            }
        }
        self.rows.check_settled()?;
        let name = |slot: &usize| self.plan.column(self.plan.slots[*slot].column).name.clone();
        Ok(Sample { columns: slots.iter().map(name).collect(), rows })
    }

    fn draft(&mut self) -> Result<Draft> {
        let row = self.rows.row();
        let fault = row.fault().map(|fault| (fault.message(self.language), Problem::new(fault.code())));
        let mut draft = Draft::new(row.number() as i64, fault);
        if self.rows.holds_data() {
            draft.lacking.clone_from(&self.lacking);
            draft.line.reserve(self.line_bytes.min(1024) + 16);
            for slot in 0..self.plan.slots.len() {
                self.append(slot, &mut draft)?;
                draft.line.push('\t');
            }
            draft.line.pop();
            self.check_scope(&mut draft)?;
            draft.is_marked_written = self.rows.is_marked_written();
            let has_version = draft.row_fault.is_none() && !self.plan.versioned.is_empty();
            draft.premises.version = self.rows.version().filter(|_| has_version).map(shorten);
            self.line_bytes = draft.line.len();
            if self.rows.row().has_marks() && self.plan.mode != ImportMode::Insert {
                (0..self.plan.slots.len()).for_each(|slot| self.note_spellings(slot, &mut draft));
            }
            if !self.text_keys.is_empty() && !draft.line.is_ascii() {
                self.text_keys.iter().for_each(|slot| note_forms(*slot, &mut draft));
            }
        } else {
            draft.line = line::from_texts(self.plan.slots.iter().map(|_| None));
            draft.unknown = (0..self.plan.table.columns.len()).collect();
        }
        // Taken before any lookup, so that it depends on the file alone.
        draft.key = plan::key_in(&draft.line, &self.key_slots).unwrap_or_else(|| format!("row {}", draft.no));
        Ok(draft)
    }

    /// Fails a row that says itself that it is another scope's.
    fn check_scope(&mut self, draft: &mut Draft) -> Result<()> {
        for (column, value) in &self.scope {
            let mut own = String::new();
            if self.rows.read(*column, &mut own)? != rows::Value::Empty && own != *value {
                draft.fail_scope(&self.plan, *column, &self.rows.cell(*column).to_string());
            }
        }
        Ok(())
    }

    fn append(&mut self, slot: usize, draft: &mut Draft) -> Result<()> {
        let (plan, column) = (&self.plan, self.plan.slots[slot].column);
        let rules = &self.target.rules[column];
        let start = draft.line.len();
        let value = match () {
            _ if plan.scope.contains(&column) => rows::Value::Empty,
            _ if !rules.written.by.is_empty() => read_parts(&mut self.rows, &self.sources[column], &mut draft.line)?,
            _ if rules.written.map.is_empty() => self.rows.read(column, &mut draft.line)?,
            _ => match rules.mapped(self.rows.cell(column)) {
                Some("") => rows::Value::Empty,
                Some(value) => {
                    draft.line.push_str(value);
                    rows::Value::Text
                }
                None => self.rows.read(column, &mut draft.line)?,
            },
        };
        match value {
            rows::Value::Text if !plan.slots[slot].inserted && plan.mode == ImportMode::Insert => {
                return Err(numbered(&plan.fields[column].label, draft.no));
            }
            rows::Value::Text if rules.restricts() => {
                let mut value = draft.line.split_off(start);
                for fault in rules.faults(&mut value) {
                    draft.fail_value(plan, column, &value, fault);
                }
                Value::Text(value.into()).write(&mut draft.line);
            }
            rows::Value::Text
                if (plan.slots[slot].read_as.is_number() || plan.slots[slot].read_as.has_date())
                    && !plan.slots[slot].looked_up => {}
            rows::Value::Text => line::escape_from(start, &mut draft.line),
            rows::Value::Fault(fault) => {
                let is_compared = plan.mode != ImportMode::Insert && !plan.slots[slot].looked_up;
                draft.spellings.extend(self.rows.take_doubted().filter(|_| is_compared).map(|text| (slot, text)));
                let cells = self.sources[column].iter().map(|source| self.rows.cell(*source));
                draft.fail_cell(plan, column, sql::list(cells.filter(|cell| !cell.is_empty())), fault);
                Value::Null.write(&mut draft.line);
            }
            rows::Value::Empty => self.blank(slot, draft).write(&mut draft.line),
        }
        Ok(())
    }

    /// What an empty cell, or a missing one, comes to.
    fn blank(&self, slot: usize, draft: &mut Draft) -> Value<'_> {
        let (plan, column) = (&self.plan, self.plan.slots[slot].column);
        let (facts, is_updated) = (plan.column(column), plan.slots[slot].updated);
        let is_absent = is_updated && self.rows.is_absent(column);
        let is_kept = is_absent && plan.keeps_absent();
        if is_absent && plan.read.absent.is_none() && !plan.keep_blank {
            draft.absent.push(slot);
        }
        let lacks_default = plan.lacks_keys && facts.default.is_some() && self.rows.is_absent(column);
        let takes_default = lacks_default || facts.default_for_blank().is_some();
        match &self.fillers[slot] {
            filler if self.target.shaping.fills(column) => {
                filler.as_ref().map_or(Value::Null, |text| Value::Text(text.into()))
            }
            Some(text) if is_updated => Value::Fallback(text.into()),
            Some(text) => Value::Text(text.into()),
            None if is_kept => {
                draft.lacking.extend(self.target.is_required(column).then_some(column));
                draft.unknown.extend((takes_default && facts.volatile).then_some(column));
                Value::Absent { takes_default }
            }
            None if self.target.is_always_required(column) => {
                draft.fail_cell(plan, column, String::new(), Fault::Required);
                Value::Null
            }
            None if takes_default => {
                draft.unknown.extend(facts.volatile.then_some(column));
                if facts.not_null { Value::Default } else { Value::Lacking }
            }
            None if facts.not_null && self.is_empty_string(slot) => {
                // Where an empty cell keeps a stored value, this one always has.
                if plan.keep_blank && is_updated { Value::Fallback("".into()) } else { Value::Text("".into()) }
            }
            None => {
                draft.blanks.extend(facts.not_null.then_some(column));
                Value::Null
            }
        }
    }

    /// Whether an empty cell is a quoted `""` that nothing else makes up for. A key needs more than that.
    fn is_empty_string(&self, slot: usize) -> bool {
        let column = self.plan.slots[slot].column;
        self.plan.slots[slot].is_text()
            && self.rows.mark(column, Mark::Quoted).is_some()
            && !self.plan.read.null.iter().any(String::is_empty)
            && !self.plan.key.contains(&column)
            && !self.target.rules[column].restricts()
    }

    /// Notes what the cell would be, if it came from an export of the stored row.
    fn note_spellings(&self, slot: usize, draft: &mut Draft) {
        let (plan, column) = (&self.plan, self.plan.slots[slot].column);
        let (original, is_key) = (self.rows.mark(column, Mark::Original), plan.key.contains(&column));
        if plan.slots[slot].updated && plan.slots[slot].read_as == ColumnType::Json {
            if self.rows.mark(column, Mark::Json) == Some("") {
                let cell = self.rows.cell(column);
                let text = original.map(str::to_owned).or_else(|| (!cell.is_empty()).then(|| cell.to_string()));
                draft.spellings.push((slot, json!(text).to_string()));
            }
        } else if !(self.plan.slots[slot].is_text() && (plan.slots[slot].updated || is_key)) {
            return;
        }
        // A key is sent to the database, which must be able to take it.
        let is_fit = |text: &&str| {
            !text.contains('\0') && (self.target.values.repertoire.is_none() || !is_key || text.is_ascii())
        };
        if let Some(original) = original.filter(is_fit) {
            let untrimmed = unguarded(original).filter(|rest| trim(rest) != *rest);
            draft.spellings.extend([original].into_iter().chain(untrimmed).map(|text| (slot, text.to_owned())));
        }
    }
}

/// Notes the texts that look just like this one of the key. It comes first itself, as the table may have several.
fn note_forms(slot: usize, draft: &mut Draft) {
    let Some(text) = line::value(&draft.line, slot).text() else { return };
    let forms: Vec<String> = other_forms(&text).collect();
    if !forms.is_empty() {
        draft.spellings.extend([text.into_owned()].into_iter().chain(forms).map(|form| (slot, form)));
    }
}

/// Reads the cells by which a lookup searches, as one name. Either all are empty or none may be.
fn read_parts(rows: &mut RowReader, sources: &[usize], name: &mut String) -> Result<rows::Value> {
    let mut parts = Vec::new();
    for source in sources {
        let mut part = String::new();
        match rows.read(*source, &mut part)? {
            rows::Value::Text => parts.push(part),
            rows::Value::Empty => {}
            fault => return Ok(fault),
        }
    }
    match &parts[..] {
        [] => return Ok(rows::Value::Empty),
        parts if parts.len() < sources.len() => return Ok(rows::Value::Fault(Fault::Required)),
        [part] => name.push_str(part),
        parts => name.push_str(&line::from_texts(parts.iter().map(|part| Some(part.as_str())))),
    }
    Ok(rows::Value::Text)
}

fn numbered(label: &str, row: i64) -> Error {
    let label = shorten(label);
    let message = words!(
        "row {row} has a value for \"{label}\", which the database numbers itself: leave the column out",
        "第 {row} 行的“{label}”有值，但该列由数据库自动编号，请去掉此列"
    );
    let advice = words!("or keep the file's values with --identity", "或用 --identity 保留文件中的值");
    files::abort(Notice::new("identity", message).advise(advice)).data(json!(Hint::Identity))
}
