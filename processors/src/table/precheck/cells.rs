//! Reads a file's rows into lines, and finds what is wrong with single cells. All of it blocks.

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::json;
use tokio::sync::mpsc;
use waybill_api::{Error, Result, Source};

use super::draft::Draft;
use super::suspects::Suspects;
use crate::problem::{Fault, shorten};
use crate::read::{Cell, Limits, ReadError, Row, RowFault, Sheet};
use crate::table::headers::{Mapping, Names};
use crate::table::line::{self, Value};
use crate::table::plan::{self, Plan};
use crate::table::scope::Confines;
use crate::table::target::Target;
use crate::table::{CHUNK_BYTES, CHUNK_ROWS, ImportMode};
use crate::values::{Ambiguity, ColumnReader, Reading, settle};
use crate::write::{is_added_header, undefuse};

type Chunks = mpsc::Sender<Vec<Draft>>;

pub(super) struct LineReader {
    /// Keeps `path` valid.
    source: Source,
    path: PathBuf,
    limits: Limits,
    target: Arc<Target>,
    plan: Arc<Plan>,
    sheet: Sheet,
    /// Whether the file is the result of an earlier import.
    defused: bool,
    /// For each slot.
    readers: Vec<ColumnReader>,
    /// For each slot: what stands for an empty cell or a missing column.
    fillers: Vec<Option<String>>,
    key_slots: Vec<usize>,
    warnings: Vec<String>,
    suspects: Suspects,
    line: String,
    value: String,
}

impl LineReader {
    pub fn open(
        source: Source,
        path: PathBuf,
        target: Arc<Target>,
        confines: &Confines,
        limits: Limits,
    ) -> Result<Self> {
        let names = Names::new(&target)?;
        let is_column = |header: &str| names.column(header).is_some();
        let sheet =
            Sheet::open(&path, source.name(), &target.settings.read, &limits, &is_column).map_err(ReadError::abort)?;
        let mut mapping = match sheet.headers() {
            [] => Mapping { places: vec![None; target.table.columns.len()], warnings: Vec::new() },
            headers => names.map(headers)?,
        };
        let plan = Plan::new(&target, &mapping.places, &sheet)?;
        let unmoved = plan.slots.iter().filter(|slot| slot.inserted && !plan.advanced.contains(&slot.column));
        mapping.warnings.extend(unmoved.filter_map(|slot| plan.column(slot.column).sequence.as_ref()).map(|sequence| {
            format!("the sequence {sequence} is not moved past the file's values: GRANT SELECT, UPDATE ON SEQUENCE {sequence}")
        }));
        let filler =
            |column| confines.value(column).map(str::to_owned).or_else(|| target.rules[column].default.clone());
        let reader = |column: usize| target.rules[column].reader(&plan.values).beside(plan.read.separator);
        Ok(Self {
            defused: sheet.headers().iter().any(|header| is_added_header(header)),
            readers: plan.slots.iter().map(|slot| reader(slot.column)).collect(),
            fillers: plan.slots.iter().map(|slot| filler(slot.column)).collect(),
            key_slots: plan.key_slots().unwrap_or_default(),
            warnings: mapping.warnings,
            suspects: Suspects::default(),
            plan: Arc::new(plan),
            line: String::new(),
            value: String::new(),
            source,
            path,
            limits,
            target,
            sheet,
        })
    }

    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// Sends every row, unless nobody listens any more, and returns the warnings.
    pub fn send_all(mut self, chunks: &Chunks) -> Result<Vec<String>> {
        let (mut row, mut chunk, mut bytes) = (Row::default(), Vec::with_capacity(CHUNK_ROWS), 0);
        let mut empty = true;
        while self.sheet.read(&mut row).map_err(ReadError::abort)? {
            let draft = self.draft(&row, chunks)?;
            bytes += draft.bytes();
            chunk.push(draft);
            empty = false;
            if chunk.len() == CHUNK_ROWS || bytes > CHUNK_BYTES {
                chunks
                    .blocking_send(std::mem::replace(&mut chunk, Vec::with_capacity(CHUNK_ROWS)))
                    .map_err(|_| stopped())?;
                bytes = 0;
            }
        }
        if !chunk.is_empty() {
            chunks.blocking_send(chunk).map_err(|_| stopped())?;
        }
        self.warnings.extend_from_slice(self.sheet.warnings());
        self.warnings.append(&mut self.suspects.warnings);
        self.warnings.extend(empty.then(|| "the file has no rows".to_owned()));
        for (slot, reader) in self.plan.slots.iter().zip(&self.readers).filter(|(_, reader)| reader.rounded() > 0) {
            let (label, count) = (shorten(&self.plan.fields[slot.column].label), reader.rounded());
            let cells = if count == 1 { "cell was" } else { "cells were" };
            self.warnings.push(format!("column {label}: {count} computed {cells} rounded to the column's scale"));
        }
        Ok(self.warnings)
    }

    fn draft(&mut self, row: &Row, chunks: &Chunks) -> Result<Draft> {
        let fault = row.fault().map(|fault| (fault.message(self.source.language()), fault.problem()));
        let mut draft = Draft::new(row.number() as i64, fault);
        if self.holds_data(row) {
            self.line.clear();
            for slot in 0..self.readers.len() {
                self.append(slot, row, &mut draft, chunks)?;
                self.line.push('\t');
            }
            self.line.pop();
            draft.line = self.line.clone();
        } else {
            draft.line = line::from_texts(self.readers.iter().map(|_| None));
            draft.unknown = (0..self.plan.table.columns.len()).collect();
        }
        // Taken before any lookup, so that it depends on the file alone.
        draft.key = plan::key_in(&draft.line, &self.key_slots).unwrap_or_else(|| format!("row {}", draft.no));
        Ok(draft)
    }

    fn holds_data(&self, row: &Row) -> bool {
        match row.fault() {
            None => true,
            // A stray separator may have moved a sensitive value to a column that is not masked.
            Some(RowFault::Unheaded(_)) => self.plan.fields.iter().all(|field| !field.sensitive),
            Some(_) => false,
        }
    }

    fn append(&mut self, slot: usize, row: &Row, draft: &mut Draft, chunks: &Chunks) -> Result<()> {
        let (column, header) = (self.plan.slots[slot].column, self.plan.slots[slot].header);
        let cell = header.map_or(Cell::Empty, |header| self.cell(row, header));
        self.value.clear();
        let mut reading = self.readers[slot].read(cell, &mut self.value);
        if reading == Reading::Unsettled {
            self.survey(chunks)?;
            reading = self.readers[slot].read(cell, &mut self.value);
        }
        let (plan, rules) = (&*self.plan, &self.target.rules[column]);
        match reading {
            Reading::Value if !plan.slots[slot].inserted && plan.mode == ImportMode::Insert => {
                return Err(numbered(&plan.fields[column].label, draft.no));
            }
            Reading::Value => {
                self.suspects.taken(column, &plan.fields[column], draft.no, &self.value);
                if rules.restricts() {
                    for fault in rules.faults(&mut self.value) {
                        draft.fail_value(plan, column, &self.value, fault);
                    }
                }
                Value::Text(self.value.as_str().into()).write(&mut self.line);
            }
            Reading::Fault(fault) => {
                let typed = cell.to_string();
                self.suspects.refused(column, &plan.fields[column], draft.no, &typed);
                draft.fail_cell(plan, column, typed, fault);
                Value::Null.write(&mut self.line);
            }
            Reading::Null | Reading::Unsettled => self.append_blank(slot, draft),
        }
        Ok(())
    }

    fn append_blank(&mut self, slot: usize, draft: &mut Draft) {
        let (plan, column) = (&*self.plan, self.plan.slots[slot].column);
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

    fn cell<'r>(&self, row: &'r Row, header: usize) -> Cell<'r> {
        if self.defused { undefuse(row.cell(header)) } else { row.cell(header) }
    }

    /// Reads the whole file once more, to settle how each column spells its dates and numbers.
    fn survey(&mut self, chunks: &Chunks) -> Result<()> {
        let sheet = Sheet::open(&self.path, self.source.name(), &self.plan.read, &self.limits, &|_| true);
        let (mut sheet, mut row) = (sheet.map_err(ReadError::abort)?, Row::default());
        while sheet.read(&mut row).map_err(ReadError::abort)? {
            if chunks.is_closed() {
                return Err(stopped());
            }
            for slot in 0..if self.holds_data(&row) { self.readers.len() } else { 0 } {
                if let Some(header) = self.plan.slots[slot].header {
                    let cell = self.cell(&row, header);
                    self.readers[slot].survey(row.number(), cell);
                }
            }
        }
        let fields = self.plan.slots.iter().map(|slot| &self.plan.fields[slot.column]);
        settle(fields.zip(&mut self.readers)).map_err(Ambiguity::abort)
    }
}

fn numbered(label: &str, row: i64) -> Error {
    let message = format!(
        "row {row} has a value for \"{}\", which the database numbers itself: \
         leave the column out, or keep the file's values with --identity",
        shorten(label)
    );
    Error::abort(message).data(json!({ "code": "identity" }))
}

fn stopped() -> Error {
    Error::abort("the task has stopped")
}
