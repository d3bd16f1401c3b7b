//! The precheck of declared columns, whose only stage is the hook.

use std::sync::Arc;

use waybill_api::{Item, Items, Outcome, Params, Result, Source, engine};
use waybill_imports::calls::{self, Answer, Asking, Objection, Role, SentRow, Values, cell_of};
use waybill_imports::{self as imports, Checks, Claimant, Origin, Overlap, Reloads, Row as _, Scan, Written};
use waybill_messages::Diagnostic;
use waybill_sheets::problem::{Field, Reason, shorten};
use waybill_sheets::rows::{Digest, Value};
use waybill_sheets::values::ColumnReader;

use super::WriterImport;
use super::columns::Declared;
use super::parser::Row;
use crate::import::rules::read_plain;

const MOST_SHOWN: usize = 40;

struct Stages<'a> {
    kind: &'a WriterImport,
    source: &'a Source,
    declared: Arc<Declared>,
    fields: Vec<Field>,
    hook: Option<Asking<'a>>,
    /// For the values that the hook sets.
    readers: Vec<ColumnReader>,
    reloads: Reloads,
    is_result: bool,
}

pub(super) async fn precheck(kind: &WriterImport, source: &Source, items: &mut Items<String>) -> Result<()> {
    let declared = Declared::resolve(kind, source).await?;
    let (opened, written) = (imports::open(source, &declared).await?, Written::of(source).await?);
    let reader = &opened.0.reader;
    let mut stages = Stages {
        kind,
        source,
        fields: (0..declared.rules.len()).map(|column| reader.field(column).clone()).collect(),
        hook: kind.hook.as_ref().map(|hook| Asking::new(hook, source)),
        readers: declared.rules.iter().map(|rules| rules.reader(&declared.values)).collect(),
        reloads: Reloads::new(source, None, &reader.input().options, &Params::new()),
        is_result: reader.is_result(),
        declared,
    };
    if !stages.reloads.is_accepted() {
        stages.reloads.look_back(source, &written).await?;
    }
    imports::precheck(source, Scan::start(opened), written, stages, items).await
}

impl Checks for Stages<'_> {
    type Row = Row;
    type Item = String;

    async fn check(&mut self, blocks: Vec<Vec<Row>>, items: &mut Items<String>) -> Result<()> {
        let mut rows: Vec<Row> = blocks.into_iter().flatten().collect();
        rows.retain(|row| row.origin != Origin::Written && !self.reloads.passes_over(row.no, row.origin));
        if let Some(hook) = &self.hook {
            let asked: Vec<&mut Row> = rows.iter_mut().filter(|row| row.passes()).collect();
            let sent: Vec<SentRow> = asked.iter().map(|row| self.sent(row)).collect();
            for ((row, answer), sent) in asked.into_iter().zip(hook.ask(&sent).await?).zip(&sent) {
                self.apply(row, answer, sent)?;
            }
        }
        for row in rows {
            items.push(self.item(row)).await?;
        }
        Ok(())
    }

    async fn scan(&self, earlier: Option<&Source>) -> Result<Scan<Row>> {
        let source = earlier.unwrap_or(self.source);
        Ok(Scan::start(imports::open(source, &Declared::resolve(self.kind, source).await?).await?))
    }

    fn digest(&self, row: &Row) -> Digest {
        row.digest
    }

    fn guards_written_keys(&self) -> bool {
        false
    }

    async fn claim_written(&mut self, _: Vec<Vec<Row>>, _: Claimant) -> Result<()> {
        Ok(())
    }

    async fn review(&mut self, items: &mut Items<String>) -> Result<Vec<Diagnostic>> {
        // Each round of fixing gives a result file the same name, and only the rows that are left.
        Ok(self.reloads.notices(Overlap { unkeyed: !self.is_result, passed_over: true }, items))
    }

    fn has_unkeyed_rows(&self) -> bool {
        self.reloads.has_unkeyed_rows()
    }
}

impl Stages<'_> {
    fn sent(&self, row: &Row) -> SentRow {
        let mut values = Values::with_capacity(row.bytes());
        for ((column, rules), value) in self.declared.columns.iter().zip(&self.declared.rules).zip(&row.values) {
            value.iter().for_each(|value| values.push(&column.name, &rules.read_as, value.as_deref()));
        }
        // With the ledger's id, since an application may outlive a ledger, whose tasks then count from 1 again.
        let key = format!("{}-{}-{}", engine::facts(self.source).ledger_id, self.source.origin_id(), row.no);
        SentRow { item_no: row.no, key, values: values.finish() }
    }

    fn apply(&mut self, row: &mut Row, mut answer: Answer, sent: &SentRow) -> Result<()> {
        let problems = answer.problems();
        if !problems.is_empty() {
            row.failure.reasons.extend(reasons(&problems, &self.cells(row)).collect::<Vec<_>>());
            return Ok(());
        }
        row.is_skipped = answer.skips();
        let Some(values) = answer.values.as_ref().filter(|_| !row.is_skipped) else { return Ok(()) };
        let unfit = || Role::Hook.failure(message!(call_values_unfit, row = sent.item_no));
        for (name, _, value) in calls::changes(&sent.values, values.get()).ok_or_else(unfit)? {
            let unknown =
                || Role::Hook.failure(message!(call_sets_unknown, name = quoted(&shorten(&name)), row = row.no));
            let column = self.fields.iter().position(|field| field.name == name).ok_or_else(unknown)?;
            let (reader, mut text) = (&mut self.readers[column], String::new());
            let read = cell_of(&value, &self.declared.rules[column].read_as, |cell| {
                let read = read_plain(reader, cell, &mut text);
                text.extend(matches!(read, Value::Fault(_)).then(|| cell.to_string()));
                read
            });
            row.put(&self.declared, (column, &self.fields[column]), read, text);
        }
        Ok(())
    }

    fn cells(&self, row: &Row) -> Vec<(Field, String)> {
        self.fields.iter().cloned().zip(row.values.iter().map(|it| it.clone().flatten().unwrap_or_default())).collect()
    }

    fn item(&self, row: Row) -> Item<String> {
        let cells = || {
            let values = self.fields.iter().zip(&row.values);
            values.filter_map(|(field, value)| Some((field, value.as_ref()?.as_deref()?)))
        };
        let name = cells().find(|(field, _)| !field.sensitive).map(|(_, text)| shorten(text));
        let shown =
            cells().take(MOST_SHOWN).map(|(field, text)| format!("{}={}", shorten(&field.label), field.show(text)));
        let display = (!row.passes()).then(|| crate::sql::list(shown)).filter(|display| !display.is_empty());
        let SentRow { item_no, key, values } = self.sent(&row);
        let mut item = match (row.passes(), row.is_skipped) {
            (false, _) => row.failure.into_item(item_no, key, self.source.language()),
            (true, false) => Item::pass(item_no, key, values),
            (true, true) => engine::with_data(Item::pass(item_no, key, values).expect(Outcome::Filtered), None),
        };
        let notes = engine::raw(&mut item).notes_mut();
        (notes.name, notes.display) = (name, display);
        item
    }
}

/// `cells` are those of the row.
pub(super) fn reasons(problems: &[Objection], cells: &[(Field, String)]) -> impl Iterator<Item = Reason> {
    let secrets: Vec<String> =
        cells.iter().filter(|(field, _)| field.sensitive).map(|(_, text)| text.clone()).collect();
    problems.iter().take(100).map(move |problem| {
        let cell = cells.iter().find(|(field, _)| problem.field.as_ref() == Some(&field.name));
        problem.reason(cell.map(|(field, text)| (field, text.as_str())), &secrets)
    })
}
