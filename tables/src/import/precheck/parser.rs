//! Reads a file's rows, or its records, for the stages. All of it blocks.

use std::collections::BTreeSet;
use std::sync::Arc;

use waybill_api::Result;
use waybill_imports::view::Stored;
use waybill_imports::{self as imports, Absent, Parser, Row as _};
use waybill_messages::{Diagnostic, Prompt};
use waybill_sheets::UNKNOWN_COLUMNS;
use waybill_sheets::read::ReadError;
use waybill_sheets::rows::RowReader;

use super::hook::Overlay;
use super::records::{Records, Splitter};
use super::row::Row;
use super::speller::Speller;
use crate::import::children::Child;
use crate::import::destination::Import;
use crate::import::layout::Layout;
use crate::import::line;
use crate::import::plan::Plan;
use crate::sql;

pub(in crate::import) struct LineParser {
    reader: RowReader,
    splitter: Splitter,
    /// For a template with children, once the first record has been asked for.
    records: Option<Records>,
    /// For the file of an earlier task: the field that gives each of a later file's, if there is one.
    projection: Option<Vec<Option<usize>>>,
    overlay: Option<Overlay>,
    /// Whether the hook has let no row pass, and so had no chance to set the columns that the file lacks.
    is_unanswered: bool,
}

impl Parser for LineParser {
    type Row = Row;

    fn reader(&mut self) -> &mut RowReader {
        &mut self.reader
    }

    fn parse(&mut self) -> Result<Row> {
        self.splitter.parent.read_row(&mut self.reader, None)
    }

    fn next(&mut self) -> Result<Option<Row>> {
        let mut row = match &mut self.records {
            Some(records) => records.next(&self.splitter, &mut self.reader)?,
            None if self.splitter.children.is_empty() => self.reader.advance()?.then(|| self.parse()).transpose()?,
            None => {
                let reader = self.reader.again(&self.splitter.parent.target.values)?;
                self.records = Some(Records::survey(&self.splitter, reader)?);
                return self.next();
            }
        };
        if let Some((row, overlay)) = row.as_mut().zip(self.overlay.as_mut()) {
            overlay.apply(&self.splitter, row)?;
        }
        if let Some((row, projection)) = row.as_mut().zip(self.projection.as_ref()).filter(|(row, _)| row.is_data()) {
            let fields =
                projection.iter().map(|slot| slot.and_then(|slot| line::field(&row.line, slot)).unwrap_or("\\N"));
            let (line, members) = (sql::join(fields, "\t"), std::mem::take(&mut row.members));
            *row = Row { line, members, ..Row::new(row.no, None) };
        }
        Ok(row)
    }

    fn sampled_columns(&self) -> Vec<String> {
        let names = |speller: &Speller| -> Vec<String> {
            sampled(speller).map(|field| speller.plan.field_of(field).1.name.clone()).collect()
        };
        [&self.splitter.parent].into_iter().chain(self.splitter.children.iter().flatten()).flat_map(names).collect()
    }

    fn sample(&mut self) -> Result<Vec<Stored>> {
        let Splitter { parent, children, .. } = &self.splitter;
        let row = self.splitter.split(&mut self.reader)?;
        let mut values: Vec<Stored> = sampled(parent).map(|field| row.stored_value(&parent.plan, field)).collect();
        // Only a record's first row need have its parent's cells.
        for value in values.iter_mut().filter(|value| !children.is_empty() && **value == Stored::Failed(String::new()))
        {
            *value = Stored::Empty;
        }
        for (speller, rows) in children.iter().zip(&row.members.children) {
            let first = rows.as_ref().and_then(|rows| rows.first());
            let value =
                |speller: &Speller, field| first.map_or(Stored::Empty, |row| row.stored_value(&speller.plan, field));
            values.extend(speller.iter().flat_map(|speller| sampled(speller).map(move |field| value(speller, field))));
        }
        Ok(values)
    }

    fn finish(mut self) -> Vec<Diagnostic> {
        let plan = &self.splitter.parent.plan;
        let has_children = self.splitter.children.iter().any(Option::is_some);
        let (mode, is_idle) = (plan.mode, plan.mode.updates() && plan.compared().next().is_none() && !has_children);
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
        let mut tables = Layout::of(&import.target).tables.into_iter();
        let Some(own) = tables.next() else {
            return Err(imports::abort(Diagnostic::new("settings", message!(settings_unfit))));
        };
        let (answers, none) = (import.answers.get(), BTreeSet::new());
        let hooked = |table: usize| answers.map_or(&none, |answers| &answers.columns[table]);
        let has_passed = answers.is_some_and(|answers| answers.has_passed);
        let mut plan = Plan::new(&import.target, &import.scope, (&reader, &own), hooked(0))?;
        plan.answers_digest = answers.map(|answers| answers.digest);
        let mut children = Vec::new();
        for ((child, target), places) in import.children.iter().zip(&import.target.children).zip(tables) {
            let mut lacking: Vec<_> = places.needed.iter().copied().filter(|it| reader.place(*it).is_none()).collect();
            let own = Plan::new(&child.target, &child.scope, (&reader, &places), hooked(children.len() + 1))?;
            let speller = Speller::new(child, own, places, &reader);
            lacking.extend(speller.awaited().filter(|_| has_passed));
            if speller.is_in_file() && !lacking.is_empty() {
                return Err(reader.lacking(&lacking).into());
            }
            plan.children.push(Child {
                name: target.name.clone(),
                plan: speller.plan.clone(),
                replaces: target.replaces,
                parent_columns: target.parent_columns.clone(),
            });
            children.push(speller.is_in_file().then_some(speller));
        }
        let written = import.written.get().cloned().unwrap_or_default();
        let splitter = Splitter { parent: Speller::new(&import, plan, own, &reader), children, written };
        let lacking: Vec<usize> = splitter.parent.awaited().filter(|_| has_passed).collect();
        if !lacking.is_empty() {
            return Err(reader.lacking(&lacking).into());
        }
        let overlay = answers.map(|answers| Overlay::new(answers.clone(), &splitter));
        let is_unanswered = answers.is_some() && !has_passed;
        Ok(Self { reader, splitter, records: None, projection: None, overlay, is_unanswered })
    }

    /// It has no guards.
    pub fn plan(&self) -> &Plan {
        &self.splitter.parent.plan
    }

    /// Gives its lines the fields of another file's, which may have other columns.
    pub fn in_columns_of(self, other: &Plan) -> Self {
        let (plan, slots) = (self.plan(), other.slots.iter().map(|slot| self.plan().slot(slot.column)));
        let projection = slots.chain((0..plan.inputs.len()).map(|input| Some(plan.slots.len() + input))).collect();
        Self { projection: Some(projection), ..self }
    }

    /// The rows that a page of a longer list lacks are not gone.
    pub fn refuse_a_page(&mut self) -> Result<()> {
        let must_be_whole = self.plan().mode.removes_missing() || self.plan().mode.replaces();
        self.reader.one_page().filter(|_| must_be_whole).map(imports::abort).map_or(Ok(()), Err)
    }

    /// Why the file is of no use if none of its rows is stored.
    pub fn refusal_if_all_new(&self) -> Option<ReadError> {
        let lacking = self.splitter.parent.lacking();
        (!lacking.is_empty() && !self.is_unanswered).then(|| self.reader.lacking(&lacking))
    }
}

/// The fields of a line that a file may set.
fn sampled(Speller { plan, target, .. }: &Speller) -> impl Iterator<Item = usize> {
    let slots = plan.slots.iter().map(|slot| target.is_read(slot.column) && slot.formula.is_none());
    let inputs = plan.inputs.iter().map(|input| input.header.is_some() && !input.is_rest);
    slots.chain(inputs).enumerate().filter_map(|(field, is_set)| is_set.then_some(field))
}
