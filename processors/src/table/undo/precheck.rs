//! Tells, without writing, which of an import's rows can be taken back.

use futures::stream::{BoxStream, Fuse};
use futures::{StreamExt, TryStreamExt};
use sqlx::PgConnection;
use waybill_api::engine::UndoRecord;
use waybill_api::{Item, Items, Outcome, Result, Source};

use super::inspect::{Inspector, Standing};
use super::order::{ChildrenFirst, Verdict};
use super::record;
use super::stamps::Notes;
use crate::problem::{self, Fault, Problem};
use crate::table::plan::Plan;
use crate::table::{CHUNK_BYTES, CHUNK_ROWS, refusal, sql};

/// What the import kept about one row.
struct Kept {
    row: i64,
    key: String,
    line: String,
}

pub(super) async fn run(source: &Source, items: &mut Items<String>) -> Result<()> {
    let plan: &Plan = source.plan()?;
    items.set_plan(plan)?;
    let mut tx = sql::reading(source, &plan.time_zone).await?;
    let inspector = Inspector::load(&mut tx, plan, source.scope()).await?;
    tx.rollback().await?;
    let mut pass = Pass { source, plan, inspector: &inspector, records: source.undo_records().fuse(), notes: None };
    let mut no = 0;
    let mut item = |(Kept { row, key, line }, fault): Verdict<Kept>| {
        no += 1;
        let item = match fault {
            Some(fault) => problem::failed_item(no, key, &[Problem::row(fault)], source.language()),
            None => Item::pass(no, key, line).expect(Outcome::Updated),
        };
        item.location(format!("row {row}"))
    };

    let mut order = ChildrenFirst::new(inspector.referenced_within());
    while let Some(chunk) = pass.next().await? {
        for (kept, standing) in chunk {
            if let Some(verdict) = order.offer(kept, standing) {
                items.push(item(verdict)).await?;
            }
        }
    }
    for verdict in order.finish() {
        items.push(item(verdict)).await?;
    }
    Ok(())
}

/// One reading of all the records.
struct Pass<'a> {
    source: &'a Source,
    plan: &'a Plan,
    inspector: &'a Inspector<'a>,
    records: Fuse<BoxStream<'static, Result<UndoRecord>>>,
    /// Read once a row is found changed.
    notes: Option<Notes>,
}

impl Pass<'_> {
    async fn next(&mut self) -> Result<Option<Vec<(Kept, Standing)>>> {
        let (mut chunk, mut bytes) = (Vec::new(), 0);
        while chunk.len() < CHUNK_ROWS
            && bytes < CHUNK_BYTES
            && let Some(UndoRecord { item_no, key, record }) = self.records.try_next().await?
        {
            bytes += record.len();
            chunk.push(Kept { row: item_no, key, line: String::from_utf8(record)? });
        }
        if chunk.is_empty() {
            return Ok(None);
        }
        let plan = self.plan;
        let of_task = |error| refusal::of_task(error, plan);
        let mut tx = sql::reading(self.source, &self.plan.time_zone).await?;
        let lines = chunk.iter_mut().map(|kept| &mut kept.line).collect();
        record::fingerprint_lines(&mut tx, self.plan, lines).await.map_err(of_task)?;
        let mut standings = inspect(&mut tx, self.inspector, &chunk).await.map_err(of_task)?;
        tx.rollback().await?;
        let is_changed = |standing: &Standing| standing.fault == Some(Fault::ChangedSince);
        if standings.iter().any(is_changed) {
            if self.notes.is_none() {
                self.notes = Some(Notes::read(self.source).await?);
            }
            let changed = chunk.iter_mut().zip(&standings).filter(|(_, standing)| is_changed(standing));
            let mut changed: Vec<_> = changed.map(|(kept, standing)| (standing.id, &mut kept.line)).collect();
            let mut tx = sql::reading(self.source, &self.plan.time_zone).await?;
            if let Some(notes) = &self.notes
                && notes.excuse(&mut tx, self.plan, self.inspector, &mut changed).await?
            {
                standings = inspect(&mut tx, self.inspector, &chunk).await.map_err(of_task)?;
            }
            tx.rollback().await?;
        }
        Ok(Some(chunk.into_iter().zip(standings).collect()))
    }
}

async fn inspect(tx: &mut PgConnection, inspector: &Inspector<'_>, chunk: &[Kept]) -> sqlx::Result<Vec<Standing>> {
    inspector.inspect(tx, &chunk.iter().map(|kept| kept.line.as_str()).collect::<Vec<_>>()).await
}
