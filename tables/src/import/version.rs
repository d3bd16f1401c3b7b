//! The column `Waybill version`, by which the import of an edited export knows what each stored row was.
//!
//! A version is `v`, a digest of the table and the row's key, and a digest of all the values that a workbook offers. One
//! digest serves twice: a line that has it is untouched, and a stored row that has it has not changed. The export of a
//! sync adds the number of the next transaction, which tells the rows that were written later. That of a record has a digest
//! of its children too.

use sqlx::{PgConnection, Row};

use super::children::Child;
use super::incoming::Incoming;
use super::plan::Plan;
use super::target::Target;
use crate::catalog::Table;
use crate::sql;

const KEY_DIGITS: usize = 8;
const VALUE_DIGITS: usize = 16;
/// Stands before the digest of a record's children.
const CHILDREN: char = 'x';
const NEXT_TRANSACTION: &str = "pg_snapshot_xmax(pg_current_snapshot())::text";

/// A line of an export, which may have been edited.
pub(crate) struct Edit<'a> {
    pub line: &'a str,
    pub version: &'a str,
    pub changes_children: bool,
}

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
    let children = target.children.iter().map(|child| {
        (&child.target.table, &child.target.link[..], &child.parent_columns[..], self::columns(&child.target))
    });
    let version = version + &of_children(table, children, false);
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
    let key: Vec<usize> = columns.iter().copied().filter(|column| key.contains(column)).collect();
    let [key, values] = [(&key[..], KEY_DIGITS), (columns, VALUE_DIGITS)];
    let [key, values] = [key, values].map(|(columns, digits)| digest(table, columns, digits, has_other_styles, &value));
    format!("'v' || {key} || {values}")
}

/// SQL for so many hex digits of a digest of these columns' values.
pub(crate) fn digest(
    table: &Table,
    columns: &[usize],
    digits: usize,
    has_other_styles: bool,
    value: impl Fn(usize) -> String,
) -> String {
    // Neither the session's zone nor a number's trailing zeros make another value.
    let values = columns.iter().map(|place| {
        let (column, value) = (&table.columns[*place], value(*place));
        match &*column.type_name {
            "timestamptz" => format!("({value})::{} AT TIME ZONE 'UTC'", column.sized),
            "numeric" => format!("trim_scale(({value})::{})", column.sized),
            _ => format!("({value})::{}", column.sized),
        }
    });
    let row = sql::row_text([table.oid.to_string()].into_iter().chain(values), has_other_styles);
    format!("left(encode(sha256(textsend({row})), 'hex'), {digits})")
}

/// SQL that appends a digest of the children of the row `t`, if there are any. Each comes as its table, its link, the
/// columns to which that refers, and its columns that a version speaks of.
fn of_children<'a>(
    parent: &Table,
    children: impl Iterator<Item = (&'a Table, &'a [usize], &'a [usize], Vec<usize>)>,
    has_other_styles: bool,
) -> String {
    let sums = children.map(|(table, link, referred, columns)| {
        let refers = link.iter().zip(referred).map(|(column, referred)| {
            table.columns[*column].equality().sql(&table.columns[*column].of("c"), &parent.columns[*referred].of("t"))
        });
        let digest = digest(table, &columns, 15, has_other_styles, |column| table.columns[column].of("c"));
        let rows = format!("FROM {} c WHERE {}", table.quoted(), sql::all(refers));
        format!("(SELECT coalesce(sum(('x' || {digest})::bit(60)::int8), 0) {rows})")
    });
    match sql::join(sums, " + ") {
        sums if sums.is_empty() => sums,
        sums => format!(" || '{CHILDREN}' || to_hex((({sums}) % 281474976710656)::int8)"),
    }
}

/// Holds each line, with its version, against its stored row. With `lock`, those rows stay as they are seen.
pub(crate) async fn compare(
    tx: &mut PgConnection,
    plan: &Plan,
    rows: &[Edit<'_>],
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
        let children = plan.children.iter().map(|Child { plan, parent_columns, .. }| {
            (&plan.table, &plan.link[..], &parent_columns[..], plan.versioned.clone())
        });
        let (own, children) =
            (version(&|it| plan.column(it).of("t")), of_children(table, children, plan.has_other_styles));
        stored = format!("CASE WHEN t.tableoid IS NOT NULL THEN {own}{children} END");
        changes = incoming.changes_any();
        of_line = version(&|column| match plan.slot(column).map(|slot| &plan.slots[slot]) {
            Some(slot) if slot.is_given() && !slot.updated => incoming.given(column),
            _ => incoming.updated(column),
        });
    }
    let statement = format!(
        "SELECT v.n, {of_line}, {stored}, {changes}, (SELECT {NEXT_TRANSACTION}::int8) FROM {} {join}",
        incoming.relation()
    );
    let (mut comparisons, mut since) = (vec![Comparison::default(); rows.len()], None::<Since>);
    for row in sql::query_with(&statement, &incoming.arrays(rows.iter().map(|edit| edit.line))).fetch_all(tx).await? {
        let (place, of_line, stored): (_, &str, Option<&str>) = (sql::place(&row)?, row.try_get(1)?, row.try_get(2)?);
        let Edit { version, changes_children, .. } = rows[place];
        let (exported, transaction) = version.split_once('-').unwrap_or((version, ""));
        let is_own = exported.get(..=KEY_DIGITS) == of_line.get(..=KEY_DIGITS);
        let is_stale = stored.is_none() || (stored != Some(exported) && (changes_children || row.try_get(3)?));
        let is_untouched = exported.split(CHILDREN).next() == Some(of_line) && !changes_children;
        comparisons[place] = Comparison { is_own, is_stored: stored.is_some(), is_untouched, is_stale };
        if let Some(first) = transaction.parse::<i64>().ok().filter(|first| is_own && *first > 0) {
            since = Some(Since { first: since.map_or(first, |since| since.first.min(first)), end: row.try_get(4)? });
        }
    }
    Ok((comparisons, since))
}
