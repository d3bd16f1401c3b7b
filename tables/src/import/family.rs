//! A template's children, held against their tables.

use std::sync::Arc;

use sqlx::PgConnection;
use waybill_api::{Error, Result, Source};
use waybill_imports::ImportMode;
use waybill_sheets::List;
use waybill_sheets::read::normalize;

use super::scope::{Scoping, counterpart};
use super::target::{Target, about};
use super::template::ChildTemplate;
use super::{Only, Template};
use crate::catalog::{ForeignKey, Table, Unique};
use crate::sql;

pub(crate) struct ChildTarget {
    pub name: String,
    pub target: Arc<Target>,
    pub replaces: bool,
    /// The parent's columns to which those of the [link](Target::link) refer.
    pub parent_columns: Vec<usize>,
}

/// What a child's target takes from its parent's.
pub(super) struct Parentage<'a> {
    pub parent: &'a Target,
    pub name: &'a str,
    pub link: Vec<usize>,
    /// Whether the import may delete its rows.
    pub deletes: bool,
    /// The names that other columns of the record have too, as [`normalize`] spells them.
    pub shared_names: Vec<String>,
}

pub(super) async fn resolve(tx: &mut PgConnection, source: &Source, parent: &Target) -> Result<Vec<ChildTarget>> {
    let mut tables = Vec::new();
    for (name, written) in &parent.template.children {
        let table = Table::find(tx, &sql::split(&written.table).unwrap_or_default()).await;
        tables.push(table.map_err(about(format!("children.{name}")))?);
    }
    let mut children = Vec::new();
    for (place, (name, written)) in parent.template.children.iter().enumerate() {
        let others = tables.iter().enumerate().filter(|(other, _)| *other != place).map(|(_, table)| table);
        let columns = others.chain([&parent.table]).flat_map(|table| &table.columns).map(|column| &column.name);
        let siblings = parent.template.children.values().flat_map(|child| child.columns.values());
        let headers = siblings.chain(parent.template.columns.values()).flat_map(|rules| &rules.headers);
        let shared_names = columns.chain(headers).chain(&parent.template.inputs).map(|it| normalize(it)).collect();
        let child = child(tx, source, parent, (name, written), tables[place].clone(), shared_names).await;
        children.push(child.map_err(about(format!("children.{name}")))?);
    }
    Ok(children)
}

async fn child(
    tx: &mut PgConnection,
    source: &Source,
    parent: &Target,
    (name, written): (&str, &ChildTemplate),
    table: Table,
    shared_names: Vec<String>,
) -> Result<ChildTarget> {
    let mode = parent.template.mode;
    if name.contains('.') || parent.table.position(name).is_some() {
        return Err(Error::reject(message!(child_name_unfit)));
    } else if mode.updates() && written.replace.is_none() {
        return Err(Error::reject(message!(child_needs_replace)));
    } else if mode.removes_missing() && table.oid == parent.table.oid {
        return Err(Error::reject(message!(child_is_synced)));
    }
    let reference = reference(&table, &parent.table, written)?;
    let link = table.positions(&reference.columns).unwrap_or_default();
    let parent_columns = parent.table.positions(&reference.other_columns).unwrap_or_default();
    let scope: Vec<usize> = parent.scope.iter().filter_map(|it| counterpart(&parent.table, *it, &table)).collect();
    let key = match &written.key[..] {
        _ if mode.deletes_found() => Vec::new(),
        [] => {
            default_key(&table, written, &[&link[..], &scope].concat()).map_or_else(Vec::new, |it| it.columns.clone())
        }
        named => named.to_vec(),
    };
    let template = Template {
        table: written.table.clone(),
        mode: match () {
            _ if mode.deletes_found() => ImportMode::Delete,
            _ if mode.updates() && !key.is_empty() => ImportMode::Upsert,
            _ => ImportMode::Insert,
        },
        key,
        scope: Some(scope.iter().map(|column| table.columns[*column].name.clone()).collect()),
        only: only(parent, name, written),
        blank: parent.template.blank,
        inputs: written.inputs.clone(),
        columns: written.columns.clone(),
        rules: written.rules.clone(),
        hook: parent.template.hook,
        ..Template::default()
    };
    let replaces = mode.updates() && written.replace == Some(true);
    let parentage = Parentage { parent, name, link, deletes: replaces || parent.template.deletes(), shared_names };
    let target = Target::alone(tx, source, table, template, parent.read.clone(), Some(parentage)).await?;
    Ok(ChildTarget { name: name.to_owned(), target: Arc::new(target), replaces, parent_columns })
}

fn reference<'t>(table: &'t Table, parent: &Table, written: &ChildTemplate) -> Result<&'t ForeignKey> {
    let named = table.columns_named(&written.reference, &"`reference`".into())?;
    let is_meant = |key: &&ForeignKey| named.is_empty() || table.positions(&key.columns).as_ref() == Some(&named);
    match table.foreign_keys.iter().filter(|key| key.other == parent.oid).filter(is_meant).collect::<Vec<_>>()[..] {
        [key] => Ok(key),
        _ => Err(Error::reject(message!(child_needs_reference, table, parent))),
    }
}

/// A unique index of which the record gives the `known` columns, and every file the others. One that has the link is best.
fn default_key<'t>(table: &'t Table, written: &ChildTemplate, known: &[usize]) -> Option<&'t Unique> {
    let is_given = |place: &usize| {
        let column = &table.columns[*place];
        let is_shaped = written.columns.get(&column.name).is_some_and(|rules| !rules.is_read_as_it_stands());
        known.contains(place) || (column.not_null && column.default.is_none() && !column.generated && !is_shaped)
    };
    let columns = |unique: &Unique| table.positions(&unique.columns).unwrap_or_default();
    let usable = table.uniques.iter().filter(|unique| unique.plain && columns(unique).iter().all(is_given));
    usable.min_by_key(|unique| !columns(unique).contains(&known[0]))
}

/// Its own list, or else the entries `child.column` of its parent's with the columns that it has rules for.
fn only(parent: &Target, name: &str, written: &ChildTemplate) -> Option<Only> {
    let (None, Some(Only::Columns(listed))) = (&written.only, &parent.template.only) else {
        return written.only.clone().or_else(|| parent.template.only.clone());
    };
    let own = listed.iter().filter_map(|entry| entry.strip_prefix(name)?.strip_prefix('.'));
    let names: std::collections::BTreeSet<&str> = own.chain(written.columns.keys().map(String::as_str)).collect();
    Some(Only::Columns(names.into_iter().map(str::to_owned).collect()))
}

impl Parentage<'_> {
    pub fn scoping(&self) -> Scoping<'_> {
        Scoping::of(&self.parent.table, &self.parent.scope)
    }
}

impl ChildTarget {
    /// The keys of a JSON or XML record that hold its rows.
    pub fn lists(&self) -> Vec<List> {
        let Self { name, target, .. } = self;
        let list = |name: &String, headers| List { name: name.clone(), headers };
        if let Some(column) = target.lone_split() {
            return target.headers(column).iter().map(|(header, _)| list(header, Vec::new())).collect();
        }
        let read = (0..target.table.columns.len()).filter(|column| target.is_read(*column));
        let headers = read.flat_map(|column| match &target.rules[column].written.by {
            by if by.is_empty() => vec![target.table.columns[column].name.clone()],
            by => by.values().cloned().collect(),
        });
        vec![list(name, headers.chain(target.template.inputs.clone()).map(|it| format!("{name}.{it}")).collect())]
    }
}
