//! The order in which several tables can be loaded: each after those that it refers to.

use sqlx::{PgConnection, Row};
use waybill_api::{Error, Result};
use waybill_sheets::infer::snake_case;

use crate::catalog::Table;
use crate::sql;

/// The keys of a table's partitions count as its own.
const REFERENCES: &str = "
    SELECT DISTINCT coalesce(pg_partition_root(conrelid), conrelid)::oid::int8,
                    coalesce(pg_partition_root(confrelid), confrelid)::oid::int8
    FROM pg_constraint WHERE contype = 'f'";

/// A file's or a sheet's turn.
#[derive(Clone)]
pub struct Turn {
    /// Its place among the names.
    pub place: usize,
    /// Its table, as an import takes it.
    pub table: String,
    /// Whether a table that comes later refers to it.
    pub has_children: bool,
}

/// Finds the table that each name of a file or a sheet stands for, and the order of loading.
///
/// `files` are what the files or sheets are called in full.
pub async fn load_order(db: &mut PgConnection, names: &[String], files: &[String]) -> Result<Vec<Turn>> {
    let (mut tables, mut unknown) = (Vec::new(), Vec::new());
    for name in names {
        match table_for(db, name).await? {
            Some(table) => tables.push(table),
            None => unknown.push(format!("{name:?}")),
        }
    }
    if !unknown.is_empty() {
        return Err(Error::reject(message!(no_table_for, unknown = sql::list(unknown))));
    }
    // A partition stands for its root.
    let mut roots = Vec::new();
    for table in &tables {
        let root = sql::query("SELECT coalesce(pg_partition_root($1::oid), $1::oid)::oid::int8").bind(table.oid);
        roots.push(root.fetch_one(&mut *db).await?.try_get::<i64, _>(0)?);
    }
    for (place, table) in tables.iter().enumerate() {
        let overlaps = |other: &usize| {
            let is_root = |place: usize| tables[place].oid == roots[place];
            tables[*other].oid == table.oid || (roots[*other] == roots[place] && (is_root(*other) || is_root(place)))
        };
        if let Some(other) = (0..place).find(overlaps) {
            let (one, other) = (&files[other], &files[place]);
            return Err(Error::reject(message!(files_share_table, one = quoted(&one), other = quoted(&other), table)));
        }
    }
    let mut references = Vec::new();
    for row in sql::query(REFERENCES).fetch_all(db).await? {
        references.push((row.try_get::<i64, _>(0)?, row.try_get::<i64, _>(1)?));
    }
    let refers = |child: usize, parent: usize| {
        roots[child] != roots[parent] && references.contains(&(roots[child], roots[parent]))
    };
    let order = ordered(tables.len(), refers).map_err(|cycle| {
        Error::reject(message!(tables_form_cycle, cycle = sql::join(cycle.iter().map(|it| &tables[*it].name), " -> ")))
    })?;
    let has_children = |place: usize| (0..tables.len()).any(|child| refers(child, place));
    Ok(order
        .into_iter()
        .map(|place| Turn { place, table: tables[place].quoted(), has_children: has_children(place) })
        .collect())
}

/// Parents before their children, and otherwise the given order. The error is a cycle, which ends where it began.
fn ordered(count: usize, refers: impl Fn(usize, usize) -> bool) -> Result<Vec<usize>, Vec<usize>> {
    let (mut left, mut order) = (Vec::from_iter(0..count), Vec::new());
    while let Some(next) = left.iter().position(|child| !left.iter().any(|parent| refers(*child, *parent))) {
        order.push(left.remove(next));
    }
    // Each table that is left refers to another of them, so a walk from any comes round.
    let mut walk = Vec::from_iter(left.first().copied());
    while let Some(&next) = walk.last().and_then(|child| left.iter().find(|parent| refers(*child, **parent))) {
        if let Some(start) = walk.iter().position(|met| *met == next) {
            return Err([&walk[start..], &[next]].concat());
        }
        walk.push(next);
    }
    Ok(order)
}

/// Whether a file of this name would stand for a table.
pub async fn names_a_table(db: &mut PgConnection, name: &str) -> Result<bool> {
    Ok(table_for(db, name).await?.is_some())
}

/// By the name as it is, as `schema.table`, or in snake case.
async fn table_for(db: &mut PgConnection, name: &str) -> Result<Option<Table>> {
    for parts in [vec![name.to_owned()], sql::split(name).unwrap_or_default(), vec![snake_case(name)]] {
        let (schema, table) = match &parts[..] {
            [table] => (None, table),
            [schema, table] => (Some(schema.as_str()), table),
            _ => continue,
        };
        if let Some(table) = Table::named(db, schema, table).await? {
            return Ok(Some(table));
        }
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parents_come_first_and_a_cycle_is_named_without_what_leads_to_it() {
        let order = |references: &[(usize, usize)]| ordered(4, |child, parent| references.contains(&(child, parent)));
        assert_eq!(order(&[]), Ok(vec![0, 1, 2, 3]));
        assert_eq!(order(&[(0, 2), (2, 3)]), Ok(vec![1, 3, 2, 0]));
        assert_eq!(order(&[(0, 1), (1, 3), (3, 1)]), Err(vec![1, 3, 1]));
    }
}
