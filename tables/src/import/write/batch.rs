//! A batch of checked rows, from the engine's items to their results.

use std::ops::Range;
use std::sync::Arc;

use futures::future::BoxFuture;
use sqlx::PgConnection;
use waybill_api::{Done, Outcome, Result, Selected, Source};

use super::{Forecast, Writer, Written};
use crate::files::boundary;
use crate::import::drift::{self, Current};
use crate::import::line::CheckedRow;
use crate::import::{plan, refusal};
use crate::isolation::{self, Parts, Refused};

pub fn write<'a>(
    tx: &'a mut PgConnection,
    items: &'a [Selected<CheckedRow>],
    source: &'a Source,
) -> BoxFuture<'a, Result<Vec<Done>>> {
    boundary(write_batch(tx, items, source))
}

async fn write_batch(tx: &mut PgConnection, items: &[Selected<CheckedRow>], source: &Source) -> Result<Vec<Done>> {
    let Current { plan, is_large } = drift::current(tx, source).await?;
    let (plan, undoable) = (&*plan, source.options().undoable);
    let writer = Writer { plan, key_slots: plan.key_slots(), undoable, is_large, is_trial: false };
    let batch = Batch { writer, items, source, table: plan.table.name.as_str().into() };
    // Rows that refer to each other must stay together, and only the engine knows which.
    match plan.table.refers_to_itself() {
        true => batch.write(tx, 0..items.len()).await.map_err(|refused| refused.error),
        false => isolation::write(tx, source, &batch, items.len()).await,
    }
}

struct Batch<'a> {
    writer: Writer<'a>,
    items: &'a [Selected<CheckedRow>],
    source: &'a Source,
    table: Arc<str>,
}

impl Parts for Batch<'_> {
    async fn write(&self, tx: &mut PgConnection, rows: Range<usize>) -> Result<Vec<Done>, Refused> {
        let (writer, items) = (&self.writer, &self.items[rows]);
        let lines: Vec<&str> = items.iter().map(|item| item.data.line.as_str()).collect();
        let forecasts: Vec<Forecast> = items.iter().map(|item| Forecast::of(&item.data)).collect();
        let first = lines.first().copied().unwrap_or_default();
        let written = writer.write(tx, &lines, &forecasts).await;
        let written = written.map_err(|refused| refusal::explain(refused, writer.plan, first, self.source))?;
        let done = |(written, line): (Written, &str)| {
            let mut done = Done::from(written.outcome);
            let supplied = writer.key_slots.as_ref().and_then(|slots| plan::key_in(line, slots));
            if let Some(key) = supplied.or(written.key).filter(|_| written.outcome != Outcome::Filtered) {
                done = done.result(self.table.clone(), key);
            }
            match written.undo {
                Some(record) => done.undo(record.into_line().into_bytes()),
                None => done,
            }
        };
        Ok(written.into_iter().zip(lines).map(done).collect())
    }
}
