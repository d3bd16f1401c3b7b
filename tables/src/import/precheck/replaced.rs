//! The stored rows that a file replaces. They are items, after the file's own.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Seek, Write};
use std::sync::Arc;

use sqlx::Row as _;
use waybill_api::{Item, Items, Outcome, Result, engine};
use waybill_imports as imports;
use waybill_ledger::NOT_IN_THE_FILE;
use waybill_messages::Diagnostic;

use super::cells::Cells;
use crate::import::checked_row::{CheckedRow, Role};
use crate::import::destination::Import;
use crate::import::incoming::Incoming;
use crate::import::line;
use crate::import::plan::Plan;
use crate::import::receipt_key::key_text;
use crate::import::replacement::{Replacement, RowSet};
use crate::import::undo_record::Record;
use crate::import::{refusal, table_scan};
use crate::sql;

/// The most values by which one file may replace, since the statement lists them.
const MOST_VALUES: usize = 10_000;

/// They wait on disk, each as a line of its name and its undo record.
pub(super) struct Replaced(File);

impl Replaced {
    /// Finds them, and tells the plan.
    pub async fn find(import: &Arc<Import>, plan: &mut Plan) -> Result<Self> {
        if plan.is_result {
            return Err(imports::abort(Diagnostic::new("headers", message!(replace_by_result))));
        }
        let (table, by) = (&plan.table, &import.target.replace_by);
        let mut conditions = vec![import.scope.contain(table, table, "t")];
        if !by.is_empty() {
            let (columns, values) = (by.iter().map(|column| plan.column(*column).of("t")), values(import, plan).await?);
            conditions.push(match values.is_empty() {
                true => "false".into(),
                false => format!("({}) IN (VALUES {})", sql::list(columns), sql::list(values)),
            });
        }
        let (condition, mut rows) = (sql::all(conditions), RowSet::default());
        let shown = Some(plan.shown_key()).filter(|key| !key.is_empty()).unwrap_or_else(|| by.clone());
        let name = format!("concat_ws(',', {})", sql::list(plan.texts(&shown).chain(["NULL".into()])));
        let record = Record::of_deleted(plan, import.source.options().undoable);
        let mut file = BufWriter::new(tempfile::tempfile()?);
        let read = table_scan::scan(&import.source, plan, [vec![name], record].concat(), &condition, |printed| {
            rows.add(line::field(&String::from_utf8_lossy(printed), 2).unwrap_or_default());
            Ok(file.write_all(printed).and_then(|()| file.write_all(b"\n"))?)
        });
        read.await?.map_err(|error| refusal::of_task(error, plan))?;
        plan.replacement = Some(Replacement { condition, rows });
        Ok(Self(file.into_inner().map_err(std::io::Error::from)?))
    }

    pub async fn report(mut self, last_row: i64, items: &mut Items<CheckedRow>) -> Result<()> {
        self.0.rewind()?;
        for (no, text) in (last_row + 1..).zip(BufReader::new(self.0).lines()) {
            let text = text?;
            let (name, record) = text.split_once('\t').unwrap_or_default();
            let key = key_text([Some(line::unescape(name))].into_iter()).unwrap_or_else(|| format!("missing {no}"));
            let mut item = Item::pass(no, key, CheckedRow::of(record.to_owned(), Role::Replaced));
            engine::raw(&mut item).is_missing = true;
            items.push(item.expect(Outcome::Deleted).location(NOT_IN_THE_FILE)).await?;
        }
        Ok(())
    }
}

/// SQL for each row of values that the file has in the columns by which it replaces.
async fn values(import: &Arc<Import>, plan: &Plan) -> Result<BTreeSet<String>> {
    let (by, mut found) = (&import.target.replace_by, BTreeSet::new());
    let incoming = Incoming::new(plan, |column| by.contains(&column));
    let typed = by
        .iter()
        .map(|column| sql::as_text(&format!("({})::{}", incoming.inserted(*column, true), plan.column(*column).sized)));
    let statement = format!("SELECT DISTINCT {} FROM {}", sql::text_array(typed), incoming.relation());
    let (mut scan, mut cells) = (import.scan().await?, Cells::new(import, plan, false));
    while let Some(blocks) = scan.next().await {
        let mut rows: Vec<_> = blocks.into_iter().flatten().collect();
        cells.check(&mut rows).await?;
        let lines = rows.iter().filter(|row| row.passes()).map(|row| row.line.as_str());
        let mut tx = sql::reading(&import.source, &plan.time_zone).await?;
        let answers = match sql::query_with(&statement, &incoming.arrays(lines)).fetch_all(&mut *tx).await {
            // The stages find that row, which fails the task.
            Err(error) if refusal::of_evaluation(&error, plan).is_some() => Vec::new(),
            answers => answers.map_err(|error| refusal::of_task(error, plan))?,
        };
        tx.rollback().await?;
        for answer in answers {
            let literal =
                |(text, column): (Option<String>, &usize)| Some(plan.column(*column).read(&sql::literal(&text?)));
            let literals = answer.try_get::<Vec<Option<String>>, _>(0)?.into_iter().zip(by).map(literal);
            found.extend(literals.collect::<Option<Vec<_>>>().map(|literals| format!("({})", sql::list(literals))));
        }
        if found.len() > MOST_VALUES {
            let names = sql::list(by.iter().map(|column| &plan.column(*column).name));
            return Err(imports::abort(Diagnostic::new(
                "limit",
                message!(replace_too_many, most = MOST_VALUES, names),
            )));
        }
    }
    scan.finish().await.map(|_| found)
}
