//! Reads a table once, as the lines that would have written its rows.

use std::borrow::Cow;

use futures::TryStreamExt;
use waybill_api::{Result, Source};
use waybill_sheets::values::ColumnType;

use super::line;
use super::plan::Plan;
use super::slot::Slot;
use crate::export::lift_timeouts;
use crate::sql;

/// A probe costs about as much as reading so many times its line's bytes from the table.
const PROBE_COST: u64 = 6;
/// And its round trips as much as reading this.
const SMALL_TABLE_BYTES: u64 = 64 << 10;

/// The bytes of lines for which a scan costs less than probes.
pub(crate) fn pays_from(table_bytes: u64) -> u64 {
    table_bytes.saturating_sub(SMALL_TABLE_BYTES) / PROBE_COST
}

/// SQL for the table's bytes, with those of its partitions.
pub(crate) fn table_bytes(oid: impl std::fmt::Display) -> String {
    format!(
        "coalesce((SELECT sum(pg_table_size(relid)) FROM pg_partition_tree({oid}::oid)), pg_table_size({oid}::oid))::int8"
    )
}

/// SQL for what a line would have in this slot for the row `t`.
pub(crate) fn field(plan: &Plan, slot: &Slot) -> String {
    let (column, is_read) = (plan.column(slot.column), slot.is_given() && !slot.looked_up);
    match column.read_as() {
        ColumnType::Boolean if is_read => format!("{}::text", column.of("t")),
        ColumnType::Numeric(Some(_)) if is_read => format!("trim_scale({})", column.of("t")),
        _ => column.of("t"),
    }
}

/// Hands on these fields of each row that meets the condition. The inner error is PostgreSQL's.
pub(crate) async fn scan(
    source: &Source,
    plan: &Plan,
    fields: Vec<String>,
    condition: &str,
    mut take: impl FnMut(&[u8]) -> Result<()>,
) -> Result<sqlx::Result<()>> {
    let statement =
        format!("COPY (SELECT {} FROM {} t WHERE {condition}) TO STDOUT", sql::list(fields), plan.table.quoted());
    let mut tx = sql::reading(source, &plan.time_zone).await?;
    lift_timeouts(&mut tx).await?;
    let mut lines = match tx.copy_out_raw(&statement).await {
        Ok(lines) => lines,
        Err(error) => return Ok(Err(error)),
    };
    loop {
        // PostgreSQL sends each row as one message.
        match lines.try_next().await {
            Ok(Some(message)) => take(message.strip_suffix(b"\n").unwrap_or(&message))?,
            Ok(None) => break,
            Err(error) => return Ok(Err(error)),
        }
    }
    drop(lines);
    Ok(tx.rollback().await)
}

/// A row as COPY has printed it, with a line's escapes.
#[inline]
pub(crate) fn as_line(printed: &[u8]) -> Cow<'_, str> {
    // The lossy reading is much slower, even where nothing is lost.
    let text = str::from_utf8(printed).map_or_else(|_| String::from_utf8_lossy(printed), Into::into);
    let has_own_escapes =
        memchr::memchr_iter(b'\\', printed).any(|at| matches!(printed.get(at + 1), Some(b'b' | b'f' | b'v')));
    if has_own_escapes { line::respelt(&text).into() } else { text }
}
