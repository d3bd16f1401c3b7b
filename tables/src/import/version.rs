//! The column `Waybill version`, by which the import of an edited export knows what each stored row was.
//!
//! A version is `v`, a digest of the table and the row's key, and a digest of all the values that a workbook offers. One
//! digest serves twice: a line that has it is untouched, and a stored row that has it has not changed. The export of a
//! sync adds the number of the next transaction, which tells the rows that were written later.

use sqlx::{PgConnection, Row};

use super::incoming::Incoming;
use super::plan::Plan;
use super::target::Target;
use crate::catalog::Table;
use crate::sql;

const KEY_DIGITS: usize = 8;
const VALUE_DIGITS: usize = 16;
const NEXT_TRANSACTION: &str = "pg_snapshot_xmax(pg_current_snapshot())::text";

/// How a line of an export stands to the stored row.
#[derive(Clone, Copy, Default)]
pub(crate) struct Comparison {
    /// Whether the version is this row's, and was not copied from another row or table.
    pub is_own: bool,
    pub is_stored: bool,
    pub is_untouched: bool,
    /// Whether writing the line would take back a later change, or bring back a deleted row.
    pub is_stale: bool,
}

/// The transactions that have begun since an export.
#[derive(Clone, Copy)]
pub(crate) struct Since {
    first: i64,
    end: i64,
}

impl Since {
    /// A row's `xmin` has only the low half of a transaction's number.
    pub fn includes(self, xmin: &str) -> bool {
        xmin.parse::<u32>().is_ok_and(|xmin| i64::from(xmin.wrapping_sub(self.first as u32)) < self.end - self.first)
    }
}

/// The columns that a version speaks of. A delete has none, since its untouched rows are those that it means.
pub(crate) fn columns(target: &Target) -> Vec<usize> {
    let has_versions = !target.template.mode.deletes_found();
    (0..target.table.columns.len()).filter(|column| has_versions && target.is_offered(*column)).collect()
}

/// SQL for the version of the stored row `t`.
pub(crate) fn of_stored(target: &Target) -> Option<String> {
    let (table, columns) = (&target.table, Some(columns(target)).filter(|columns| !columns.is_empty())?);
    let version = spelt(table, &target.key, &columns, false, |column| table.columns[column].of("t"));
    let is_sync = target.template.mode.removes_missing();
    Some(if is_sync { format!("{version} || '-' || (SELECT {NEXT_TRANSACTION})") } else { version })
}

fn spelt(
    table: &Table,
    key: &[usize],
    columns: &[usize],
    has_other_styles: bool,
    value: impl Fn(usize) -> String,
) -> String {
    let digest = |columns: Vec<usize>, digits: usize| {
        // Neither the session's zone nor a number's trailing zeros make another value.
        let values = columns.into_iter().map(|place| {
            let (column, value) = (&table.columns[place], value(place));
            match &*column.type_name {
                "timestamptz" => format!("({value})::{} AT TIME ZONE 'UTC'", column.sized),
                "numeric" => format!("trim_scale(({value})::{})", column.sized),
                _ => format!("({value})::{}", column.sized),
            }
        });
        let row = sql::row_text([table.oid.to_string()].into_iter().chain(values), has_other_styles);
        format!("left(encode(sha256(textsend({row})), 'hex'), {digits})")
    };
    let key = columns.iter().copied().filter(|column| key.contains(column)).collect();
    format!("'v' || {} || {}", digest(key, KEY_DIGITS), digest(columns.to_vec(), VALUE_DIGITS))
}

/// Holds each line, with its version, against its stored row. With `lock`, those rows stay as they are seen.
pub(crate) async fn compare(
    tx: &mut PgConnection,
    plan: &Plan,
    rows: &[(&str, &str)],
    lock: bool,
) -> sqlx::Result<(Vec<Comparison>, Option<Since>)> {
    let (table, incoming) = (&plan.table, Incoming::new(plan, |_| true));
    let version =
        |value: &dyn Fn(usize) -> String| spelt(table, &plan.key, &plan.versioned, plan.has_other_styles, value);
    let (mut join, mut stored, mut changes) = (String::new(), "NULL::text".to_owned(), "false".to_owned());
    let mut of_line = version(&|column| incoming.given(column));
    if plan.mode.finds_rows() {
        let (same_key, lock) = (incoming.same_key(), if lock { "FOR NO KEY UPDATE" } else { "" });
        join = format!(
            "LEFT JOIN LATERAL (SELECT *, tableoid FROM {} t WHERE {same_key} LIMIT 1 {lock}) t ON true",
            table.quoted()
        );
        stored = format!("CASE WHEN t.tableoid IS NOT NULL THEN {} END", version(&|it| plan.column(it).of("t")));
        changes = incoming.changes_any();
        of_line = version(&|column| match plan.slot(column).map(|slot| &plan.slots[slot]) {
            Some(slot) if slot.header.is_some() && !slot.updated => incoming.given(column),
            _ => incoming.updated(column),
        });
    }
    let statement = format!(
        "SELECT v.n, {of_line}, {stored}, {changes}, (SELECT {NEXT_TRANSACTION}::int8) FROM {} {join}",
        incoming.relation()
    );
    let (mut comparisons, mut since) = (vec![Comparison::default(); rows.len()], None::<Since>);
    for row in sql::query_with(&statement, &incoming.arrays(rows.iter().map(|(line, _)| *line))).fetch_all(tx).await? {
        let (place, of_line, stored): (_, &str, Option<&str>) = (sql::place(&row)?, row.try_get(1)?, row.try_get(2)?);
        let (exported, transaction) = rows[place].1.split_once('-').unwrap_or((rows[place].1, ""));
        let is_own = exported.get(..=KEY_DIGITS) == of_line.get(..=KEY_DIGITS);
        let is_stale = stored.is_none() || (stored != Some(exported) && row.try_get(3)?);
        comparisons[place] =
            Comparison { is_own, is_stored: stored.is_some(), is_untouched: of_line == exported, is_stale };
        if let Some(first) = transaction.parse::<i64>().ok().filter(|first| is_own && *first > 0) {
            since = Some(Since { first: since.map_or(first, |since| since.first.min(first)), end: row.try_get(4)? });
        }
    }
    Ok((comparisons, since))
}
