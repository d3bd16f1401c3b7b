//! The columns by which an import tells rows apart.

use waybill_api::{Error, Result};

use super::{Duplicates, Template};
use crate::catalog::{Table, Unique};
use crate::sql;

/// The key's columns with the scope's among them, and the index's name unless any plain one will do.
pub(super) fn resolve(table: &Table, template: &Template, scope: &[usize]) -> Result<(Vec<usize>, Option<String>)> {
    let named = template.key_index.as_deref().map(|name| index_named(table, name)).transpose()?;
    let mut key = match named {
        Some(unique) => table.columns_named(&unique.key_columns(), &message!(key_index))?,
        None => table.columns_named(&template.key, &message!(key))?,
    };
    if key.is_empty() {
        let Some(default) = default_key(table) else { return Ok((key, None)) };
        key = default;
    }
    for column in scope {
        key.extend((!key.contains(column)).then_some(*column));
    }
    if named.is_some() || table.unique_within(&key).is_some() {
        return Ok((key, named.map(|unique| unique.name.clone())));
    }
    let is_covered = |unique: &&Unique| {
        let columns = table.positions(&unique.key_columns()).unwrap_or_default();
        !columns.is_empty() && columns.iter().all(|column| key.contains(column))
    };
    match table.uniques.iter().filter(is_covered).collect::<Vec<_>>()[..] {
        [unique] => Ok((key, Some(unique.name.clone()))),
        [] => Err(Error::reject(message!(
            key_not_unique,
            table = table.quoted(),
            columns = sql::list(key.iter().map(|column| table.columns[*column].quoted()))
        ))),
        ref several => Err(Error::reject(message!(
            several_key_indexes,
            names = sql::list(several.iter().map(|unique| &unique.name))
        ))),
    }
}

/// Whether every row needs a key. It refuses a table that has none to give.
pub(super) fn is_needed(table: &Table, template: &Template, key: &[usize], undoable: bool) -> Result<bool> {
    let undoes_by_key = undoable && table.primary_key().is_none() && !template.mode.replaces();
    let purpose = match () {
        _ if template.mode.finds_rows() => message!(this_mode),
        _ if template.duplicates != Duplicates::Fail => "--duplicates".into(),
        _ if !template.children.is_empty() => message!(records),
        _ if undoes_by_key => "--undoable".into(),
        _ => return Ok(false),
    };
    if key.is_empty() {
        return Err(Error::reject(message!(needs_key, purpose, table)));
    } else if undoes_by_key && table.unique_within(key).is_none() {
        return Err(Error::reject(message!(undo_needs_plain_key, table)));
    }
    Ok(true)
}

fn index_named<'t>(table: &'t Table, name: &str) -> Result<&'t Unique> {
    let find = |name: &str| table.uniques.iter().find(|unique| unique.name == name);
    find(name).or_else(|| find(&name.to_lowercase())).ok_or_else(|| {
        let known = Some(sql::list(table.uniques.iter().map(|unique| &unique.name))).filter(|known| !known.is_empty());
        Error::reject(message!(no_such_index, table, name = quoted(&name), known = known.as_deref().unwrap_or("none")))
    })
}

/// The primary key, or else the only plain unique index.
fn default_key(table: &Table) -> Option<Vec<usize>> {
    let only_unique = || match table.uniques.iter().filter(|unique| unique.plain).collect::<Vec<_>>()[..] {
        [unique] => table.positions(&unique.columns),
        _ => None,
    };
    table.primary_key().or_else(only_unique).filter(|key| key.iter().all(|column| !table.columns[*column].generated))
}
