//! Spells the cells of one table's columns as a line, and finds what is wrong with single ones. All of it blocks.

use std::sync::Arc;

use compact_str::{CompactString, format_compact};
use serde_json::json;
use waybill_api::{Error, Result};
use waybill_imports::{self as imports, Origin, Row as _};
use waybill_messages::Diagnostic;
use waybill_sheets::Hint;
use waybill_sheets::problem::{Fault, Reason, shorten};
use waybill_sheets::read::{Cell, Mark, composed, other_forms, trim, unguarded};
use waybill_sheets::rows::{self, RowReader};
use waybill_sheets::values::ColumnType;

use super::row::Row;
use crate::import::destination::Import;
use crate::import::layout::Places;
use crate::import::line::{self, Value};
use crate::import::plan::Plan;
use crate::import::receipt_key::key_in;
use crate::import::rules::spell;
use crate::import::shaping::Input;
use crate::import::slot::Slot;
use crate::import::target::Target;
use crate::sql;

/// A child has only some of a row's cells, and most fit in this.
const CHILD_LINE_BYTES: usize = 64;

pub(super) struct Speller {
    pub target: Arc<Target>,
    pub plan: Plan,
    places: Places,
    /// For each slot: what stands for an empty cell or a missing column.
    fillers: Vec<Option<String>>,
    /// For each slot: the reader's column, if a plain cell goes into the line as it is.
    direct: Vec<Option<usize>>,
    key_slots: Vec<usize>,
    /// The slots of the key that a stored row may have in another Unicode form.
    text_keys: Vec<usize>,
    /// The scope's columns, each with its value as the reader spells it.
    scope: Vec<(usize, String)>,
    /// The columns that only a new row needs, and that the file lacks.
    lacking: Vec<usize>,
    /// The reader's columns by which a row of the file has a row of this table.
    telling: Vec<usize>,
    ignores_case: bool,
}

/// How a slot comes to have no value.
#[derive(Clone, Copy, PartialEq)]
enum Blank {
    Cell,
    /// The cell is `""`, which is an empty string where nothing else makes up for it.
    Quoted,
    /// The record lacks the key.
    Absent,
    /// The file lacks the column, and the hook has not set it in this row.
    Unset,
}

impl Speller {
    pub fn new(import: &Import, plan: Plan, places: Places, reader: &RowReader) -> Self {
        let Import { target, scope, .. } = import;
        let filler = |column| match target.shaping.fixed(column) {
            Some(fixed) => fixed.value.clone(),
            None => scope.value(column).map(str::to_owned).or_else(|| target.rules[column].default.clone()),
        };
        let is_lacking = |column: &usize| {
            let may_come = target.is_read(*column) || target.may_await_hook(*column);
            may_come && target.is_required_if_new(*column) && plan.slot(*column).is_none()
        };
        let spelt = |column: &usize| {
            let value = scope.value(*column).unwrap_or_default();
            (*column, spell(&target.rules[*column].read_as, value, &target.values).unwrap_or_else(|_| value.into()))
        };
        // A dump means each text as it stands, and a narrow encoding has one form.
        let has_forms =
            !plan.read.no_trim && target.values.repertoire.is_none() && plan.table.can_read(plan.key.clone());
        let is_text_key = |slot: &usize| has_forms && plan.slots[*slot].is_given() && plan.slots[*slot].is_text();
        let is_direct = |slot: &&Slot| {
            let rules = &target.rules[slot.column];
            slot.inserted
                && slot.header.is_some()
                && !plan.scope.contains(&slot.column)
                && rules.written.by.is_empty()
                && rules.written.map.is_empty()
                && rules.written.split.is_none()
                && !rules.restricts()
        };
        let is_loose = |column: &usize| target.rules[*column].written.ignore_case;
        Self {
            fillers: plan.slots.iter().map(|slot| filler(slot.column)).collect(),
            direct: plan.slots.iter().map(|it| Some(it).filter(is_direct).map(|it| places.first + it.column)).collect(),
            key_slots: plan.key_slots().unwrap_or_default(),
            text_keys: plan.key.iter().filter_map(|column| plan.slot(*column)).filter(is_text_key).collect(),
            scope: plan.scope.iter().map(spelt).collect(),
            lacking: (0..plan.table.columns.len()).filter(is_lacking).collect(),
            telling: (places.first..places.end).filter(|column| reader.has_own_header(*column)).collect(),
            ignores_case: plan.ignores_case() || plan.key.iter().any(is_loose),
            target: target.clone(),
            places,
            plan,
        }
    }

    /// Whether the file has any of the table's columns.
    pub fn is_in_file(&self) -> bool {
        !self.telling.is_empty()
    }

    /// The reader's columns that only a new row needs, and that the file lacks.
    pub fn lacking(&self) -> Vec<usize> {
        self.lacking.iter().map(|column| self.places.first + column).collect()
    }

    /// The reader's columns that every row needs, and that neither the file nor its hook has given.
    pub fn awaited(&self) -> impl Iterator<Item = usize> {
        let Self { target, plan, places, .. } = self;
        let is_needed =
            |it: &usize| target.may_await_hook(*it) && target.is_needed(*it) && !target.is_required_if_new(*it);
        (0..plan.table.columns.len())
            .filter(is_needed)
            .filter(|it| plan.slot(*it).is_none())
            .map(|it| places.first + it)
    }

    /// Taken before any lookup, so that it does not depend on the database.
    #[inline]
    pub fn key_of(&self, row: &Row) -> CompactString {
        key_in(&row.line, &self.key_slots).unwrap_or_else(|| format_compact!("row {}", row.no))
    }

    /// Gives a field what was `read` of a hook's value, as if a cell had it. `text` is that value.
    pub fn put(&self, row: &mut Row, field: usize, read: rows::Value, mut text: String) {
        let plan = &self.plan;
        row.forget(plan, field);
        let value = match (read, plan.field_of(field)) {
            (rows::Value::Text, (Some(column), _)) => {
                for fault in self.target.rules[column].faults(&mut text) {
                    row.fail_value(plan, column, &text, fault);
                }
                if !plan.slots[field].inserted && !plan.mode.finds_rows() {
                    row.fail_value(plan, column, &text, Fault::IdentityValue);
                }
                Value::Text(text.into())
            }
            (rows::Value::Text, (None, _)) => Value::Text(text.into()),
            (rows::Value::Empty, (Some(_), _)) => self.blank(field, Blank::Cell, row),
            (rows::Value::Empty, (None, _)) => Value::Null,
            (rows::Value::Fault(fault), (Some(column), _)) => {
                row.fail_cell(plan, column, text, fault);
                Value::Null
            }
            (rows::Value::Fault(fault), (None, input)) => {
                row.fail_for(Reason::cell(input, &text, fault));
                Value::Null
            }
        };
        row.set(field, &value);
        if self.text_keys.contains(&field) && !row.line.is_ascii() {
            note_forms(field, row);
        }
    }

    /// Makes a slot that a hook has set only in other rows like a column that the file lacks.
    pub fn leave_open(&self, row: &mut Row, slot: usize) {
        let value = self.blank(slot, Blank::Unset, row);
        row.set(slot, &value);
    }

    /// `part` stands for the cell that is split.
    pub fn read_row(&self, reader: &mut RowReader, part: Option<&str>) -> Result<Row> {
        let (plan, is_child) = (&self.plan, !self.plan.link.is_empty());
        let mut row = Row::new(reader.row().number().cast_signed(), reader.row().fault().filter(|_| !is_child));
        if reader.holds_data() {
            self.lacking.iter().for_each(|column| row.cells.lacking.push(*column));
            row.line.reserve(if is_child { CHILD_LINE_BYTES } else { reader.row().line_bytes().min(1024) });
            for slot in 0..plan.slots.len() {
                match self.direct[slot].and_then(|column| reader.plain(column)) {
                    Some(value) => row.line.push_str(value),
                    None => self.append(reader, slot, part, &mut row)?,
                }
                row.line.push('\t');
            }
            for input in 0..plan.inputs.len() {
                self.append_input(reader, input, &mut row)?;
                row.line.push('\t');
            }
            row.line.pop();
            self.check_scope(reader, &mut row)?;
            row.origin = Origin::of(reader);
            if let Some(version) = reader.version().filter(|_| row.is_data() && !plan.versioned.is_empty() && !is_child)
            {
                row.premises.version = Some(shorten(version));
            }
            if reader.row().has_marks() && plan.mode.finds_rows() {
                (0..plan.slots.len()).for_each(|slot| self.note_spellings(reader, slot, &mut row));
            }
            if !self.text_keys.is_empty() && !row.line.is_ascii() {
                self.text_keys.iter().for_each(|slot| note_forms(*slot, &mut row));
            }
        } else {
            row.line = line::from_texts(plan.slots.iter().map(|_| None));
            row.cells.unknown = (0..plan.table.columns.len()).collect();
        }
        if !is_child {
            row.key = self.key_of(&row);
        }
        Ok(row)
    }

    /// For a child: none if all its cells are empty, and one for each part of a cell that is split.
    pub fn read_rows(&self, reader: &mut RowReader) -> Result<Vec<Row>> {
        if self.telling.iter().all(|column| reader.cell(*column).is_empty()) {
            return Ok(Vec::new());
        }
        let split = self.target.split().and_then(|(column, by)| reader.parts(self.places.first + column, by));
        match split.filter(|parts| !parts.is_empty() || self.telling.len() == 1) {
            Some(parts) => parts.iter().map(|part| self.read_row(reader, Some(part))).collect(),
            None => Ok(vec![self.read_row(reader, None)?]),
        }
    }

    /// For a child: whether the record has none of its keys, and so says nothing of it.
    pub fn is_absent(&self, reader: &RowReader) -> bool {
        self.plan.read.absent != Some(waybill_sheets::Absent::Erase)
            && self.telling.iter().all(|column| reader.is_absent(*column))
    }

    /// The fields of the line whose cells have anything.
    pub fn filled(&self, reader: &RowReader) -> Vec<usize> {
        let is_filled = |sources: &[usize]| sources.iter().any(|source| !reader.cell(*source).is_empty());
        let slots = self.plan.slots.iter().map(|it| it.header.is_some() && is_filled(&self.places.sources[it.column]));
        let inputs = self.places.inputs.iter().map(|source| is_filled(&[*source]));
        slots.chain(inputs).enumerate().filter_map(|(field, is_filled)| is_filled.then_some(field)).collect()
    }

    /// The row's key in a form that all its spellings share, if each part can be read.
    pub fn read_key(&self, reader: &mut RowReader) -> Result<Option<String>> {
        let mut row = Row::new(reader.row().number().cast_signed(), None);
        for slot in self.plan.key.iter().filter_map(|column| self.plan.slot(*column)) {
            match self.direct[slot].and_then(|column| reader.plain(column)) {
                Some(value) => row.line.push_str(value),
                None => self.append(reader, slot, None, &mut row)?,
            }
            row.line.push('\t');
        }
        if !row.cells.unknown.is_empty() {
            return Ok(None);
        }
        let key = composed(&row.line).filter(|_| !self.text_keys.is_empty()).unwrap_or(row.line);
        Ok(Some(if self.ignores_case { key.to_lowercase() } else { key }))
    }

    /// Whether the key is the file's first column, which no stray separator can shift.
    pub fn key_comes_first(&self) -> bool {
        let slots = self.plan.slots.iter().filter(|slot| self.plan.key.contains(&slot.column));
        slots.filter_map(|slot| slot.header).eq([0])
    }

    fn append_input(&self, reader: &mut RowReader, input: usize, row: &mut Row) -> Result<()> {
        let (plan, source, start) = (&self.plan, self.places.inputs[input], row.line.len());
        let read = match self.target.shaping.inputs[input] {
            Input::Rest(_) => reader.read_rest(&mut row.line),
            _ => reader.read(source, &mut row.line)?,
        };
        let fault = match (read, &self.target.shaping.inputs[input]) {
            (rows::Value::Text, _) => {
                line::escape_from(start, &mut row.line);
                return Ok(());
            }
            (rows::Value::Fault(fault), _) => Some(fault),
            (_, Input::Cell(column)) if self.target.rules[*column].written.required => Some(Fault::Required),
            _ => None,
        };
        Value::Null.write(&mut row.line);
        if let Some(fault) = fault {
            row.cells.unknown.extend(plan.readers_of(input));
            row.fail_for(Reason::cell(&plan.inputs[input].field, &reader.cell(source).to_string(), fault));
        } else if reader.is_absent(source) && plan.read.absent.is_none() && !plan.keep_blank {
            row.cells.absent.push(plan.slots.len() + input);
        }
        Ok(())
    }

    /// Fails a row that says itself that it is another scope's.
    fn check_scope(&self, reader: &mut RowReader, row: &mut Row) -> Result<()> {
        for (column, value) in &self.scope {
            let mut own = String::new();
            if reader.read(self.places.first + column, &mut own)? != rows::Value::Empty && own != *value {
                row.fail_scope(&self.plan, *column, &reader.cell(self.places.first + column).to_string());
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn append(&self, reader: &mut RowReader, slot: usize, part: Option<&str>, row: &mut Row) -> Result<()> {
        let (plan, column) = (&self.plan, self.plan.slots[slot].column);
        let rules = &self.target.rules[column];
        let start = row.line.len();
        let value = match () {
            _ if plan.link.contains(&column) || plan.slots[slot].formula.is_some() || plan.slots[slot].is_hooked => {
                Value::Null.write(&mut row.line);
                return Ok(());
            }
            _ if plan.scope.contains(&column) => rows::Value::Empty,
            _ if rules.written.split.is_some()
                && let Some(part) = part =>
            {
                match rules.mapped(Cell::Text(part)) {
                    Some(value) => mapped(value, &mut row.line),
                    None => reader.read_part(self.places.first + column, part, &mut row.line),
                }
            }
            _ if !rules.written.by.is_empty() => read_parts(reader, &self.places.sources[column], &mut row.line)?,
            _ if rules.written.map.is_empty() => reader.read(self.places.first + column, &mut row.line)?,
            _ => match rules.mapped(reader.cell(self.places.first + column)) {
                Some(value) => mapped(value, &mut row.line),
                None => reader.read(self.places.first + column, &mut row.line)?,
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
                row.cells.spellings.extend(reader.take_doubted().filter(|_| is_compared).map(|text| (slot, text)));
                let cells = self.places.sources[column].iter().map(|source| reader.cell(*source));
                let typed = part.filter(|_| rules.written.split.is_some()).map(str::to_owned);
                row.fail_cell(
                    plan,
                    column,
                    typed.unwrap_or_else(|| sql::list(cells.filter(|it| !it.is_empty()))),
                    fault,
                );
                Value::Null.write(&mut row.line);
            }
            rows::Value::Empty => self.blank(slot, self.blank_in(reader, slot), row).write(&mut row.line),
        }
        Ok(())
    }

    /// What an empty cell, or a missing one, comes to.
    fn blank(&self, slot: usize, blank: Blank, row: &mut Row) -> Value<'_> {
        let (plan, column) = (&self.plan, self.plan.slots[slot].column);
        let (facts, is_updated) = (plan.column(column), plan.slots[slot].updated);
        let is_kept = is_updated && (blank == Blank::Unset || (blank == Blank::Absent && plan.keeps_absent()));
        if is_updated && blank == Blank::Absent && plan.read.absent.is_none() && !plan.keep_blank {
            row.cells.absent.push(slot);
        }
        let is_lacking = blank == Blank::Unset || (blank == Blank::Absent && plan.lacks_keys);
        let lacks_default = is_lacking && facts.default.is_some();
        let takes_default = lacks_default || facts.default_for_blank().is_some();
        match &self.fillers[slot] {
            filler if self.target.shaping.fills(column) => {
                filler.as_ref().map_or(Value::Null, |text| Value::Text(text.into()))
            }
            Some(text) if is_updated => Value::Fallback(text.into()),
            Some(text) => Value::Text(text.into()),
            None if is_kept => {
                row.cells.lacking.extend(self.target.is_required(column).then_some(column));
                row.cells.unknown.extend((takes_default && facts.volatile).then_some(column));
                Value::Absent { takes_default }
            }
            None if self.target.is_always_required(column) => {
                row.fail_cell(plan, column, String::new(), Fault::Required);
                Value::Null
            }
            None if takes_default => {
                facts.volatile.then(|| row.cells.unknown.push(column));
                if facts.not_null { Value::Default } else { Value::Lacking }
            }
            None if facts.not_null && blank == Blank::Quoted => {
                // Where an empty cell keeps a stored value, this one always has.
                if plan.keep_blank && is_updated { Value::Fallback("".into()) } else { Value::Text("".into()) }
            }
            None => {
                facts.not_null.then(|| row.cells.blanks.push(column));
                Value::Null
            }
        }
    }

    fn blank_in(&self, reader: &RowReader, slot: usize) -> Blank {
        let column = self.plan.slots[slot].column;
        // A key needs more than a quoted nothing.
        let is_quoted = self.plan.slots[slot].is_text()
            && reader.mark(self.places.first + column, Mark::Quoted).is_some()
            && !self.plan.read.null.iter().any(String::is_empty)
            && !self.plan.key.contains(&column)
            && !self.target.rules[column].restricts();
        match reader.is_absent(self.places.first + column) {
            true => Blank::Absent,
            false if is_quoted => Blank::Quoted,
            false => Blank::Cell,
        }
    }

    /// Notes what the cell would be, if it came from an export of the stored row.
    fn note_spellings(&self, reader: &RowReader, slot: usize, row: &mut Row) {
        let (plan, column) = (&self.plan, self.plan.slots[slot].column);
        let (original, is_key) = (reader.mark(self.places.first + column, Mark::Original), plan.key.contains(&column));
        if plan.slots[slot].formula.is_some() {
            return;
        } else if plan.slots[slot].updated && plan.slots[slot].read_as == ColumnType::Json {
            if reader.mark(self.places.first + column, Mark::Json) == Some("") {
                let cell = reader.cell(self.places.first + column);
                let text = original.map(str::to_owned).or_else(|| (!cell.is_empty()).then(|| cell.to_string()));
                row.cells.spellings.push((slot, json!(text).to_string()));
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
            row.cells.spellings.extend([original].into_iter().chain(untrimmed).map(|text| (slot, text.to_owned())));
        }
    }
}

/// Appends what a word of a map stands for.
fn mapped(value: &str, line: &mut String) -> rows::Value {
    line.push_str(value);
    if value.is_empty() { rows::Value::Empty } else { rows::Value::Text }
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
