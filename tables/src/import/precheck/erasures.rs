//! Stored values that an update would erase though the file says nothing of them: by a key that a record lacks, or by
//! a column that is empty in every row.

use sqlx::Row;
use waybill_api::{Outcome, Result, Source};
use waybill_sheets::problem::shorten;
use waybill_sheets::{CitedCell, Notice, Question, words};

use super::draft::Draft;
use crate::import::incoming::Incoming;
use crate::import::line::{self, Value};
use crate::import::plan::Plan;
use crate::import::refusal;
use crate::sql;

pub(super) struct Erasures<'a> {
    source: &'a Source,
    plan: &'a Plan,
    columns: Vec<Column>,
}

/// One that the file has, and that an update writes.
struct Column {
    slot: usize,
    is_empty_so_far: bool,
    /// The first rows that erase a value, each with the start of that value.
    by_absence: Vec<(i64, String)>,
    by_emptiness: Vec<(i64, String)>,
}

impl Column {
    /// The list in which this row belongs if it erases a value, unless that has enough.
    fn list_for(&mut self, draft: &Draft) -> Option<&mut Vec<(i64, String)>> {
        let list = match draft.absent.contains(&self.slot) {
            true => &mut self.by_absence,
            false if self.is_empty_so_far => &mut self.by_emptiness,
            false => return None,
        };
        (list.len() < Question::CELLS && is_blank(draft, self.slot)).then_some(list)
    }
}

fn is_blank(draft: &Draft, slot: usize) -> bool {
    line::field(&draft.line, slot)
        .is_some_and(|field| matches!(field, "" | "\\N") || Value::parse(field) == Value::Lacking)
}

impl<'a> Erasures<'a> {
    pub fn new(source: &'a Source, plan: &'a Plan) -> Self {
        let slots =
            plan.slots.iter().enumerate().filter(|(_, it)| it.updated && it.header.is_some() && !plan.keep_blank);
        let column =
            |(slot, _)| Column { slot, is_empty_so_far: true, by_absence: Vec::new(), by_emptiness: Vec::new() };
        Self { source, plan, columns: slots.map(column).collect() }
    }

    /// For rows whose outcomes are known.
    pub async fn note(&mut self, drafts: &[Draft]) -> Result<()> {
        let plan = self.plan;
        for column in self.columns.iter_mut().filter(|column| column.is_empty_so_far) {
            // A cell that has failed is NULL in its line too.
            let is_own = |(typed, text): &(usize, String)| *typed == plan.slots[column.slot].column && !text.is_empty();
            column.is_empty_so_far =
                drafts.iter().all(|draft| is_blank(draft, column.slot) && !draft.typed.iter().any(is_own));
        }
        let has_empty = self.columns.iter().any(|column| column.is_empty_so_far);
        let updates =
            drafts.iter().filter(|draft| (has_empty || !draft.absent.is_empty()) && draft.outcome == Outcome::Updated);
        let asked =
            updates.filter(|draft| draft.passes() && self.columns.iter_mut().any(|it| it.list_for(draft).is_some()));
        let asked: Vec<&Draft> = asked.collect();
        let mut columns: Vec<&mut Column> = self.columns.iter_mut().collect();
        columns.retain_mut(|column| asked.iter().any(|draft| column.list_for(draft).is_some()));
        if columns.is_empty() {
            return Ok(());
        }

        let incoming = Incoming::new(plan, |column| plan.key.contains(&column));
        let places: Vec<usize> = columns.iter().map(|column| plan.slots[column.slot].column).collect();
        let statement = format!(
            "SELECT v.n, s.texts FROM {}, LATERAL (SELECT {} AS texts FROM {} t WHERE {} LIMIT 1) s ORDER BY v.n",
            incoming.relation(),
            sql::text_array(plan.texts(&places).map(|text| format!("nullif(left({text}, 100), '')"))),
            plan.table.quoted(),
            incoming.same_key()
        );
        let mut tx = sql::reading(self.source, &plan.time_zone).await?;
        let query = sql::query_with(&statement, &incoming.arrays(asked.iter().map(|draft| draft.line.as_str())));
        for row in query.fetch_all(&mut *tx).await.map_err(|error| refusal::of_task(error, plan))? {
            let draft = asked[sql::place(&row)?];
            for (column, stored) in columns.iter_mut().zip(row.try_get::<Vec<Option<String>>, _>(1)?) {
                if let Some((list, stored)) = column.list_for(draft).zip(stored) {
                    list.push((draft.no, stored));
                }
            }
        }
        Ok(tx.rollback().await?)
    }

    /// Once the whole file has been noted.
    pub fn questions(&self) -> Vec<Notice> {
        let mut questions = Vec::new();
        for column in &self.columns {
            let field = &self.plan.fields[self.plan.slots[column.slot].column];
            let label = shorten(&field.label);
            let about = |rows: &[(i64, String)]| {
                let cells = rows.iter().map(|(row, _)| CitedCell::new(row.unsigned_abs(), field, "")).collect();
                Question { column: Some(field.name.clone()), ..Question::about(cells) }
            };
            if let [(row, stored), ..] = &column.by_absence[..] {
                let stored = field.show(stored);
                let message = words!(
                    "column {label}: row {row} lacks this key, which would erase the stored {stored}",
                    "{label} 列：第 {row} 行缺少此键，已保存的 {stored} 会被清除"
                );
                let advice = words!("keep such values with --absent keep", "可用 --absent keep 保留原值");
                let question = about(&column.by_absence).answers(["keep"]);
                questions.push(Notice::new("absent_erases", message).settled_by("absent", advice).ask(question));
            }
            if let ([(row, stored), _, ..], true) = (&column.by_emptiness[..], column.is_empty_so_far) {
                let stored = field.show(stored);
                let message = words!(
                    "column {label} is empty in every row, which would erase stored values such as {stored} for row {row}",
                    "{label} 列每一行都是空的，已保存的值会被清除，如第 {row} 行对应的 {stored}"
                );
                let advice = words!("pass the column over with --ignore HEADER", "可用 --ignore 表头 跳过该列");
                let question = about(&column.by_emptiness).answers([serde_json::json!({ &field.label: "" })]);
                questions.push(Notice::new("empty_column", message).settled_by("headers", advice).ask(question));
            }
        }
        questions
    }
}
