//! Reads a file's rows into lines, and finds what is wrong with single cells. All of it blocks.

use std::sync::Arc;

use serde_json::json;
use waybill_api::{Error, Result};
use waybill_imports::view::Stored;
use waybill_imports::{self as imports, Absent, Origin, Parser, Row as _};
use waybill_messages::{Diagnostic, Prompt};
use waybill_sheets::problem::{Fault, shorten};
use waybill_sheets::read::{Mark, ReadError, other_forms, trim, unguarded};
use waybill_sheets::rows::{self, RowReader};
use waybill_sheets::values::ColumnType;
use waybill_sheets::{Hint, UNKNOWN_COLUMNS};

use super::row::Row;
use crate::import::destination;
use crate::import::destination::Import;
use crate::import::line::{self, Value};
use crate::import::plan::{self, Plan};
use crate::import::rules::spell;
use crate::import::slot::Slot;
use crate::sql;

pub(in crate::import) struct LineParser {
    reader: RowReader,
    import: Arc<Import>,
    /// It has no guards.
    pub plan: Plan,
    /// For the file of an earlier task: the field that gives each of a later file's, if there is one.
    projection: Option<Vec<Option<usize>>>,
    /// For each slot: what stands for an empty cell or a missing column.
    fillers: Vec<Option<String>>,
    /// For each column, those of the row reader that give its value.
    sources: Vec<Vec<usize>>,
    /// For each slot: its column, if a plain cell goes into the line as it is.
    direct: Vec<Option<usize>>,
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

impl Parser for LineParser {
    type Row = Row;

    fn reader(&mut self) -> &mut RowReader {
        &mut self.reader
    }

    fn parse(&mut self) -> Result<Row> {
        let row = self.read_row()?;
        let Some(projection) = self.projection.as_ref().filter(|_| row.is_data()) else { return Ok(row) };
        let fields = projection.iter().map(|slot| slot.and_then(|slot| line::field(&row.line, slot)).unwrap_or("\\N"));
        Ok(Row { line: sql::join(fields, "\t"), ..Row::new(row.no, None) })
    }

    fn sampled_columns(&self) -> Vec<String> {
        self.sampled_slots().map(|slot| self.plan.column(self.plan.slots[slot].column).name.clone()).collect()
    }

    fn sample(&mut self) -> Result<Vec<Stored>> {
        let row = self.read_row()?;
        Ok(self.sampled_slots().map(|slot| row.stored_value(&self.plan, slot)).collect())
    }

    fn finish(mut self) -> Vec<Diagnostic> {
        let (mode, is_idle) = (self.plan.mode, self.plan.mode.updates() && self.plan.compared().next().is_none());
        if is_idle {
            self.reader.want_any_column();
        }
        let hidden = self.reader.hidden_rows().filter(|_| mode.deletes_found());
        let mut notices = self.reader.finish();
        let is_asked = notices.iter().any(|notice| notice.code == UNKNOWN_COLUMNS && notice.prompt.is_some());
        if is_idle && mode.absent() == Absent::Fail && !is_asked {
            notices.push(Diagnostic::new(UNKNOWN_COLUMNS, message!(nothing_to_update)).ask(Prompt::default()));
        }
        notices.extend(hidden);
        notices
    }
}

impl LineParser {
    pub fn new(import: Arc<Import>, reader: RowReader) -> Result<Self> {
        let Import { target, scope, .. } = &*import;
        let sources = destination::layout(target).sources;
        let plan = Plan::new(target, scope, &reader, &sources)?;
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
        let is_direct = |slot: &&Slot| {
            let rules = &target.rules[slot.column];
            slot.inserted
                && !plan.scope.contains(&slot.column)
                && rules.written.by.is_empty()
                && rules.written.map.is_empty()
                && !rules.restricts()
        };
        let direct = plan.slots.iter().map(|slot| Some(slot).filter(is_direct).map(|slot| slot.column)).collect();
        let projection = None;
        Ok(Self {
            reader,
            import,
            plan,
            projection,
            fillers,
            sources,
            direct,
            key_slots,
            text_keys,
            scope,
            lacking,
            line_bytes: 0,
        })
    }

    /// Gives its lines the fields of another file's, which may have other columns.
    pub fn in_columns_of(self, other: &Plan) -> Self {
        Self { projection: Some(other.slots.iter().map(|slot| self.plan.slot(slot.column)).collect()), ..self }
    }

    /// The rows that a page of a longer list lacks are not gone.
    pub fn refuse_a_page(&mut self) -> Result<()> {
        self.reader.one_page().filter(|_| self.plan.mode.removes_missing()).map(imports::abort).map_or(Ok(()), Err)
    }

    /// Why the file is of no use if none of its rows is stored.
    pub fn refusal_if_all_new(&self) -> Option<ReadError> {
        (!self.lacking.is_empty()).then(|| self.reader.lacking(&self.lacking))
    }

    /// Those of the columns that a file may set.
    fn sampled_slots(&self) -> impl Iterator<Item = usize> {
        (0..self.plan.slots.len()).filter(|slot| self.import.target.is_read(self.plan.slots[*slot].column))
    }

    fn read_row(&mut self) -> Result<Row> {
        let mut row = Row::new(self.reader.row().number().cast_signed(), self.reader.row().fault());
        if self.reader.holds_data() {
            self.lacking.iter().for_each(|column| row.cells.lacking.push(*column));
            row.line.reserve(self.line_bytes.min(1024) + 16);
            for slot in 0..self.plan.slots.len() {
                match self.direct[slot].and_then(|column| self.reader.plain(column)) {
                    Some(value) => row.line.push_str(value),
                    None => self.append(slot, &mut row)?,
                }
                row.line.push('\t');
            }
            row.line.pop();
            self.check_scope(&mut row)?;
            row.origin = Origin::of(&self.reader);
            if let Some(version) = self.reader.version().filter(|_| row.is_data() && !self.plan.versioned.is_empty()) {
                row.premises.version = Some(shorten(version));
            }
            self.line_bytes = row.line.len();
            if self.reader.row().has_marks() && self.plan.mode.finds_rows() {
                (0..self.plan.slots.len()).for_each(|slot| self.note_spellings(slot, &mut row));
            }
            if !self.text_keys.is_empty() && !row.line.is_ascii() {
                self.text_keys.iter().for_each(|slot| note_forms(*slot, &mut row));
            }
        } else {
            row.line = line::from_texts(self.plan.slots.iter().map(|_| None));
            row.cells.unknown = (0..self.plan.table.columns.len()).collect();
        }
        // Taken before any lookup, so that it depends on the file alone.
        row.key = plan::key_in(&row.line, &self.key_slots).unwrap_or_else(|| format!("row {}", row.no));
        Ok(row)
    }

    /// Fails a row that says itself that it is another scope's.
    fn check_scope(&mut self, row: &mut Row) -> Result<()> {
        for (column, value) in &self.scope {
            let mut own = String::new();
            if self.reader.read(*column, &mut own)? != rows::Value::Empty && own != *value {
                row.fail_scope(&self.plan, *column, &self.reader.cell(*column).to_string());
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn append(&mut self, slot: usize, row: &mut Row) -> Result<()> {
        let (plan, column) = (&self.plan, self.plan.slots[slot].column);
        let rules = &self.import.target.rules[column];
        let start = row.line.len();
        let value = match () {
            _ if plan.scope.contains(&column) => rows::Value::Empty,
            _ if !rules.written.by.is_empty() => read_parts(&mut self.reader, &self.sources[column], &mut row.line)?,
            _ if rules.written.map.is_empty() => self.reader.read(column, &mut row.line)?,
            _ => match rules.mapped(self.reader.cell(column)) {
                Some("") => rows::Value::Empty,
                Some(value) => {
                    row.line.push_str(value);
                    rows::Value::Text
                }
                None => self.reader.read(column, &mut row.line)?,
            },
        };
        match value {
            rows::Value::Text if !plan.slots[slot].inserted && !plan.mode.finds_rows() => {
                return Err(numbered(&plan.fields[column].label, row.no));
            }
            rows::Value::Text if rules.restricts() => {
                let mut value = row.line.split_off(start);
                for fault in rules.faults(&mut value) {
                    row.fail_value(plan, column, &value, fault);
                }
                Value::Text(value.into()).write(&mut row.line);
            }
            rows::Value::Text
                if (plan.slots[slot].read_as.is_number() || plan.slots[slot].read_as.has_date())
                    && !plan.slots[slot].looked_up => {}
            rows::Value::Text => line::escape_from(start, &mut row.line),
            rows::Value::Fault(fault) => {
                let is_compared = plan.mode.finds_rows() && !plan.slots[slot].looked_up;
                row.cells.spellings.extend(self.reader.take_doubted().filter(|_| is_compared).map(|text| (slot, text)));
                let cells = self.sources[column].iter().map(|source| self.reader.cell(*source));
                row.fail_cell(plan, column, sql::list(cells.filter(|cell| !cell.is_empty())), fault);
                Value::Null.write(&mut row.line);
            }
            rows::Value::Empty => self.blank(slot, row).write(&mut row.line),
        }
        Ok(())
    }

    /// What an empty cell, or a missing one, comes to.
    fn blank(&self, slot: usize, row: &mut Row) -> Value<'_> {
        let (plan, column) = (&self.plan, self.plan.slots[slot].column);
        let (facts, is_updated) = (plan.column(column), plan.slots[slot].updated);
        let is_absent = is_updated && self.reader.is_absent(column);
        let is_kept = is_absent && plan.keeps_absent();
        if is_absent && plan.read.absent.is_none() && !plan.keep_blank {
            row.cells.absent.push(slot);
        }
        let lacks_default = plan.lacks_keys && facts.default.is_some() && self.reader.is_absent(column);
        let takes_default = lacks_default || facts.default_for_blank().is_some();
        match &self.fillers[slot] {
            filler if self.import.target.shaping.fills(column) => {
                filler.as_ref().map_or(Value::Null, |text| Value::Text(text.into()))
            }
            Some(text) if is_updated => Value::Fallback(text.into()),
            Some(text) => Value::Text(text.into()),
            None if is_kept => {
                row.cells.lacking.extend(self.import.target.is_required(column).then_some(column));
                row.cells.unknown.extend((takes_default && facts.volatile).then_some(column));
                Value::Absent { takes_default }
            }
            None if self.import.target.is_always_required(column) => {
                row.fail_cell(plan, column, String::new(), Fault::Required);
                Value::Null
            }
            None if takes_default => {
                facts.volatile.then(|| row.cells.unknown.push(column));
                if facts.not_null { Value::Default } else { Value::Lacking }
            }
            None if facts.not_null && self.is_empty_string(slot) => {
                // Where an empty cell keeps a stored value, this one always has.
                if plan.keep_blank && is_updated { Value::Fallback("".into()) } else { Value::Text("".into()) }
            }
            None => {
                facts.not_null.then(|| row.cells.blanks.push(column));
                Value::Null
            }
        }
    }

    /// Whether an empty cell is a quoted `""` that nothing else makes up for. A key needs more than that.
    fn is_empty_string(&self, slot: usize) -> bool {
        let column = self.plan.slots[slot].column;
        self.plan.slots[slot].is_text()
            && self.reader.mark(column, Mark::Quoted).is_some()
            && !self.plan.read.null.iter().any(String::is_empty)
            && !self.plan.key.contains(&column)
            && !self.import.target.rules[column].restricts()
    }

    /// Notes what the cell would be, if it came from an export of the stored row.
    fn note_spellings(&self, slot: usize, row: &mut Row) {
        let (plan, column) = (&self.plan, self.plan.slots[slot].column);
        let (original, is_key) = (self.reader.mark(column, Mark::Original), plan.key.contains(&column));
        if plan.slots[slot].updated && plan.slots[slot].read_as == ColumnType::Json {
            if self.reader.mark(column, Mark::Json) == Some("") {
                let cell = self.reader.cell(column);
                let text = original.map(str::to_owned).or_else(|| (!cell.is_empty()).then(|| cell.to_string()));
                row.cells.spellings.push((slot, json!(text).to_string()));
            }
        } else if !(self.plan.slots[slot].is_text() && (plan.slots[slot].updated || is_key)) {
            return;
        }
        // A key is sent to the database, which must be able to take it.
        let is_fit = |text: &&str| {
            !text.contains('\0') && (self.import.target.values.repertoire.is_none() || !is_key || text.is_ascii())
        };
        if let Some(original) = original.filter(is_fit) {
            let untrimmed = unguarded(original).filter(|rest| trim(rest) != *rest);
            row.cells.spellings.extend([original].into_iter().chain(untrimmed).map(|text| (slot, text.to_owned())));
        }
    }
}

/// Notes the texts that look just like this one of the key. It comes first itself, as the table may have several.
fn note_forms(slot: usize, row: &mut Row) {
    let Some(text) = line::value(&row.line, slot).text() else { return };
    let forms: Vec<String> = other_forms(&text).collect();
    if !forms.is_empty() {
        row.cells.spellings.extend([text.into_owned()].into_iter().chain(forms).map(|form| (slot, form)));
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
    let message = message!(identity_given, row, label);
    let advice = message!(identity_advice);
    imports::abort(Diagnostic::new("identity", message).advise(advice)).data(json!(Hint::Identity))
}
