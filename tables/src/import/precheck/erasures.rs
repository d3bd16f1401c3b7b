//! Stored values that an update would erase though the file says nothing of them: by a key that a record lacks, or by
//! a column that is empty in every row.

use sqlx::Row as _;
use waybill_api::{Outcome, Result, Source};
use waybill_messages::{Diagnostic, Prompt};
use waybill_sheets::problem::shorten;

use super::row::Row;
use crate::import::incoming::Incoming;
use crate::import::line::{self, Value};
use crate::import::plan::Plan;
use crate::import::refusal;
use crate::sql;

pub(super) struct Erasures<'a> {
    source: &'a Source,
    plan: &'a Plan,
    columns: Vec<Watched>,
}

/// One that the file has, and that an update writes.
struct Watched {
    column: usize,
    /// The place in a line of its cell.
    slot: usize,
    is_empty_so_far: bool,
    /// The first rows that erase a value, each with the start of that value.
    by_absence: Vec<(i64, String)>,
    by_emptiness: Vec<(i64, String)>,
}

impl Watched {
    /// The list in which this row belongs if it erases a value, unless that has enough.
    fn list_for(&mut self, row: &Row) -> Option<&mut Vec<(i64, String)>> {
        let list = match row.cells.absent.contains(&self.slot) {
            true => &mut self.by_absence,
            false if self.is_empty_so_far => &mut self.by_emptiness,
            false => return None,
        };
        (list.len() < Prompt::CELLS && is_blank(row, self.slot)).then_some(list)
    }
}

fn is_blank(row: &Row, slot: usize) -> bool {
    line::field(&row.line, slot)
        .is_some_and(|field| matches!(field, "" | "\\N") || Value::parse(field) == Value::Lacking)
}

impl<'a> Erasures<'a> {
    pub fn new(source: &'a Source, plan: &'a Plan) -> Self {
        let updated = plan.updated().filter(|_| !plan.keep_blank);
        let watched = |column: usize| {
            let (slot, by_absence, by_emptiness) = (plan.cell_of(column)?.0, Vec::new(), Vec::new());
            Some(Watched { column, slot, is_empty_so_far: true, by_absence, by_emptiness })
        };
        Self { source, plan, columns: updated.filter_map(watched).collect() }
    }

    /// For rows whose outcomes are known.
    pub async fn note(&mut self, rows: &[Row]) -> Result<()> {
        let plan = self.plan;
        for column in self.columns.iter_mut().filter(|column| column.is_empty_so_far) {
            // A cell that has failed is NULL in its line too.
            let is_own = |(typed, text): &(usize, String)| *typed == column.column && !text.is_empty();
            column.is_empty_so_far =
                rows.iter().all(|row| is_blank(row, column.slot) && !row.cells.typed.iter().any(is_own));
        }
        let has_empty = self.columns.iter().any(|column| column.is_empty_so_far);
        let updates =
            rows.iter().filter(|row| (has_empty || !row.cells.absent.is_empty()) && row.outcome == Outcome::Updated);
        let asked = updates.filter(|row| row.passes() && self.columns.iter_mut().any(|it| it.list_for(row).is_some()));
        let asked: Vec<&Row> = asked.collect();
        let mut columns: Vec<&mut Watched> = self.columns.iter_mut().collect();
        columns.retain_mut(|column| asked.iter().any(|row| column.list_for(row).is_some()));
        if columns.is_empty() {
            return Ok(());
        }

        let incoming = Incoming::of_key(plan);
        let places: Vec<usize> = columns.iter().map(|column| column.column).collect();
        let statement =
            incoming.stored_texts(plan.texts(&places).map(|text| format!("nullif(left({text}, 100), '')")), "");
        let mut tx = sql::reading(self.source, &plan.time_zone).await?;
        let query = sql::query_with(&statement, &incoming.arrays(asked.iter().map(|row| row.line.as_str())));
        for answer in query.fetch_all(&mut *tx).await.map_err(|error| refusal::of_task(error, plan))? {
            let row = asked[sql::place(&answer)?];
            for (column, stored) in columns.iter_mut().zip(answer.try_get::<Vec<Option<String>>, _>(1)?) {
                if let Some((list, stored)) = column.list_for(row).zip(stored) {
                    list.push((row.no, stored));
                }
            }
        }
        Ok(tx.rollback().await?)
    }

    /// Once the whole file has been noted.
    pub fn questions(&self) -> Vec<Diagnostic> {
        let mut questions = Vec::new();
        for column in &self.columns {
            let field = &self.plan.fields[column.column];
            let label = shorten(&field.label);
            let about = |rows: &[(i64, String)]| {
                let cells = rows.iter().map(|(no, _)| field.cite(*no, "")).collect();
                Prompt { column: Some(field.name.clone()), ..Prompt::about(cells) }
            };
            if let [(no, stored), ..] = &column.by_absence[..] {
                let stored = field.show(stored);
                let message = message!(absent_erases, label, row = no, stored);
                let advice = message!(absent_erases_advice);
                let question = about(&column.by_absence).answers(["keep"]);
                questions.push(Diagnostic::new("absent_erases", message).settled_by("absent", advice).ask(question));
            }
            if let ([(no, stored), _, ..], true) = (&column.by_emptiness[..], column.is_empty_so_far) {
                let stored = field.show(stored);
                let message = message!(empty_column, label, stored, row = no);
                let advice = message!(empty_column_advice);
                let question = about(&column.by_emptiness).answers([serde_json::json!({ &field.label: "" })]);
                questions.push(Diagnostic::new("empty_column", message).settled_by("headers", advice).ask(question));
            }
        }
        questions
    }
}
