//! Reads the table once, so that most new rows of a large import need no probe.

use waybill_api::{Result, Source};
use waybill_sheets::rows::{Digest, DigestMap};

use super::inspect::Inspector;
use super::precheck::Kept;
use crate::import::table_scan::{self, scan};
use crate::import::undo_record::line_in;
use crate::sql;

/// The lines that would have written the stored rows, if it pays to read them.
#[derive(Default)]
pub(super) struct Stored(DigestMap<()>);

impl Stored {
    /// `last` is the import's last block, by which the size of the whole is guessed.
    pub async fn read(source: &Source, inspector: &Inspector<'_>, last: &[Kept]) -> Result<Self> {
        let (plan, mut stored) = (inspector.plan, Self::default());
        let bytes: Option<usize> = last.iter().map(|kept| line_in(&kept.line).map(str::len)).sum();
        let (Some(bytes), [newest, .., oldest], Some(_)) = (bytes, last, &inspector.same_line) else {
            return Ok(stored);
        };
        let all_bytes =
            (bytes as u64).saturating_mul(newest.row.unsigned_abs() / newest.row.abs_diff(oldest.row).max(1));
        let size = format!("SELECT {}", table_scan::table_bytes(inspector.now.oid));
        let table_bytes: i64 = sqlx::query_scalar(sqlx::AssertSqlSafe(size)).fetch_one(source.db()).await?;
        if all_bytes < table_scan::pays_from(table_bytes.unsigned_abs()) {
            return Ok(stored);
        }
        let columns = plan.table.columns.iter().enumerate();
        let unwritten = columns.filter(|(place, column)| plan.slot(*place).is_none() && !column.generated);
        let is_filled = sql::any(unwritten.map(|(_, column)| column.differs(&column.of("t"), "NULL")));
        let condition = format!("{} AND NOT ({is_filled})", inspector.in_scope);
        let fields = plan.slots.iter().map(|slot| table_scan::field(plan, slot)).collect();
        let add = |printed: &[u8]| {
            stored.0.insert(Digest::of(&table_scan::as_line(printed), 0), ());
            Ok(())
        };
        // The rows that a failed scan has not shown are probed, which meets any lasting cause again.
        let _ = scan(source, plan, fields, &condition, add).await?;
        Ok(stored)
    }

    /// Whether each record is a line, and its row is just as that has it.
    pub fn has_all(&self, block: &[Kept]) -> bool {
        block.iter().all(|kept| line_in(&kept.line).is_some_and(|line| self.0.contains_key(&Digest::of(line, 0))))
    }
}
