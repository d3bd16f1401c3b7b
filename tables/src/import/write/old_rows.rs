//! Bounds a batch by the old rows that come back for its undo, which can be any size whatever the file's is.

use std::sync::atomic::Ordering;

use futures::TryStreamExt;
use sqlx::postgres::{PgArguments, PgRow};
use sqlx::query::Query;
use sqlx::{PgConnection, Postgres, Row};
use waybill_sheets::problem::Fault;

use super::Writer;
use crate::batching::UNDO_BYTES;
use crate::import::refusal::Refusal;

impl Writer<'_> {
    /// The rows of a statement for so many lines. Several that are too large together are refused, and come again in parts.
    pub(super) async fn fetch_old_rows(
        &self,
        tx: &mut PgConnection,
        query: Query<'_, Postgres, PgArguments>,
        lines: usize,
    ) -> Result<Vec<PgRow>, Refusal> {
        let (mut stream, mut rows, mut bytes) = (query.fetch(tx), Vec::new(), 0);
        while let Some(row) = stream.try_next().await? {
            let sizes = (0..row.len()).filter_map(|column| Some(row.try_get_raw(column).ok()?.as_bytes().ok()?.len()));
            bytes += sizes.sum::<usize>();
            if bytes > UNDO_BYTES && lines > 1 {
                while stream.try_next().await?.is_some() {}
                self.fitting_rows.iter().for_each(|fitting| fitting.store(rows.len().max(1), Ordering::Relaxed));
                return Err(Refusal::Fault(Vec::new(), Fault::Unexplained).at(rows.len()));
            }
            rows.push(row);
        }
        Ok(rows)
    }
}
