//! A template held against its table: all that is known of an import before its file is opened.

use sqlx::PgConnection;
use waybill_api::{Error, Result, Source};
use waybill_sheets::ReadOptions;
use waybill_sheets::problem::shorten;
use waybill_sheets::values::ValueOptions;

use super::rules::Rules;
use super::{ColumnRules, ImportMode, Template};
use crate::catalog::{KeyMatch, Table, name};
use crate::{files, sql, zone};

/// Columns are given as places in `table.columns`.
pub(crate) struct Target {
    pub template: Template,
    /// The template's options, with the task's own laid over them.
    pub read: ReadOptions,
    pub table: Table,
    /// The columns that find a stored row, the scope's among them. Empty if the table has no key.
    pub key: Vec<usize>,
    key_match: KeyMatch,
    /// Whether every row needs a value in each column of the key.
    pub needs_key: bool,
    pub scope: Vec<usize>,
    /// The columns to which the template limits a file, if it does.
    only: Option<Vec<usize>>,
    /// For each column.
    pub rules: Vec<Rules>,
    pub values: ValueOptions,
    /// For [`sql::settings`].
    pub time_zone: String,
}

impl Target {
    /// Refuses what cannot work, whatever the file holds.
    pub async fn resolve(tx: &mut PgConnection, source: &Source) -> Result<Self> {
        let (template, read) = settings(source)?;
        let table = Table::find(tx, &name::split(&template.table).unwrap_or_default()).await?;
        let undoable = source.options().undoable;
        check_access(&table, template.mode, undoable)?;
        let scope = columns_named(&table, &template.scope, "the scope")?;
        let only = template.only.as_ref().map(|names| columns_named(&table, names, "`only`")).transpose()?;
        let key = key_of(&table, &template, &scope)?;
        let needs_key = template.mode != ImportMode::Insert || (undoable && table.primary_key().is_none());
        if needs_key && key.is_empty() {
            let purpose = if template.mode == ImportMode::Insert { "--undoable" } else { "this mode" };
            return Err(Error::reject(format!(
                "{purpose} needs a key to find rows by, and {table} has no primary key: \
                 add one, or name the columns of a unique index with --key"
            )));
        }
        let zone = zone::resolve(tx, read.time_zone.as_deref()).await?;
        let time_zone = zone::setting(tx, &zone).await?;
        let values = files::value_options(source, &read, Some(zone));
        let mut written = vec![ColumnRules::default(); table.columns.len()];
        for (place, rules) in
            columns_named(&table, template.columns.keys(), "`columns`")?.iter().zip(template.columns.values())
        {
            written[*place] = rules.clone();
        }
        let mut rules = Vec::new();
        for (place, written) in written.into_iter().enumerate() {
            rules.push(Rules::resolve(tx, written, &table, place, &scope, &values).await?);
        }
        let key_match = KeyMatch::new(&table, key.iter().map(|column| &table.columns[*column].name));
        let target = Self { template, read, table, key, key_match, needs_key, scope, only, rules, values, time_zone };
        target.check_only()?;
        Ok(target)
    }

    /// Refuses an `only` that no file could satisfy.
    fn check_only(&self) -> Result<()> {
        let is_filled = |column: &usize| self.table.columns[*column].generated || self.scope.contains(column);
        let mut barred = (0..self.table.columns.len()).filter(|column| self.is_barred(*column) && !is_filled(column));
        match barred.find(|column| self.is_needed(*column)) {
            Some(column) => Err(Error::reject(format!(
                "`only` lacks {}, which every file must have: list it, or give it a `default`",
                self.table.columns[column].name
            ))),
            None => Ok(()),
        }
    }

    /// What is legal in the template, and probably not meant. `is_offered` says that callers over HTTP may use it.
    pub fn doubts(&self, is_offered: bool) -> Vec<String> {
        let columns = || self.table.columns.iter().enumerate();
        let unrestricted = columns().filter(|(place, _)| self.rules[*place].written.allowed == Some(Vec::new()));
        let mut doubts: Vec<String> = unrestricted
            .map(|(_, column)| format!("columns.{}: `allowed = []` allows every value", column.name))
            .collect();
        if is_offered && self.only.is_none() {
            let writable = columns().filter(|(place, column)| {
                self.is_read(*place) && !self.is_numbered(*place) && (column.can_insert || column.can_update)
            });
            let names = sql::list(writable.map(|(_, column)| &column.name));
            doubts.push(format!("it has `allow` and no `only`, so an uploaded file can set any of: {names}"));
        }
        doubts
    }

    /// Whether a file may have this column.
    pub fn is_read(&self, column: usize) -> bool {
        !self.table.columns[column].generated && !self.scope.contains(&column) && !self.is_barred(column)
    }

    /// Whether the template's `only` leaves the column out. To a file it then does not exist.
    pub fn is_barred(&self, column: usize) -> bool {
        self.only.as_ref().is_some_and(|only| !only.contains(&column))
    }

    /// Whether a file must have this column.
    pub fn is_needed(&self, column: usize) -> bool {
        // Without it no row could match, and each import would add them all again.
        let matched = self.template.mode != ImportMode::Insert && self.key.contains(&column);
        self.is_required(column) || (matched && self.table.columns[column].volatile)
    }

    /// Whether a new row must leave the column to its sequence. One tenant must not use up a sequence that all share.
    pub fn is_numbered(&self, column: usize) -> bool {
        let column = &self.table.columns[column];
        !self.template.identity && (column.identity || (column.sequence.is_some() && !self.scope.is_empty()))
    }

    /// Whether an empty cell fails even a row that is already stored.
    pub fn is_always_required(&self, column: usize) -> bool {
        let part = self.key.iter().position(|key| *key == column);
        let keyed = self.needs_key && part.is_some_and(|part| !self.key_match.takes_null(part));
        self.rules[column].written.required || (keyed && self.table.columns[column].default_for_blank().is_none())
    }

    /// Whether a file that lacks this required column can still update the rows that are stored.
    pub fn is_required_if_new(&self, column: usize) -> bool {
        self.template.mode == ImportMode::Upsert && self.is_required(column) && !self.key.contains(&column)
    }

    /// Whether a new row needs a value from the file.
    pub fn is_required(&self, column: usize) -> bool {
        let facts = &self.table.columns[column];
        let by_table = facts.not_null && facts.default.is_none() && !self.table.before_insert;
        self.rules[column].default.is_none() && (by_table || self.is_always_required(column))
    }
}

/// The parameters may come from anyone, so they say only how the file is read, never where it goes.
fn settings(source: &Source) -> Result<(Template, ReadOptions)> {
    if source.template().is_null() {
        return Err(Error::reject("no table is named: use `waybill import --table`, or a kind of waybill.toml"));
    }
    let template = Template::from_json(source.template()).map_err(|error| Error::reject(error.to_string()))?;
    let names = ReadOptions::names();
    if let Some((name, _)) = source.params().iter().find(|(name, value)| !value.is_null() && !names.contains(name)) {
        let (name, names) = (shorten(name), names.join(", "));
        return Err(Error::reject(format!("unknown parameter `{name}`: a table import takes {names}")));
    }
    let read = template.reading.with(source.params()).map_err(Error::reject)?;
    Ok((template, read))
}

fn check_access(table: &Table, mode: ImportMode, undoable: bool) -> Result<()> {
    if !matches!(table.kind, 'r' | 'p') {
        return Err(Error::reject(format!(
            "{table} is a view or a foreign table: name the table that stores the rows"
        )));
    }
    let rights = [
        ("INSERT", table.columns.iter().any(|column| column.can_insert)),
        ("SELECT", (mode == ImportMode::Insert && !undoable) || table.readable()),
        ("UPDATE", (mode != ImportMode::Upsert && !undoable) || table.columns.iter().any(|column| column.can_update)),
        ("DELETE", !undoable || table.deletable),
    ];
    match sql::list(rights.iter().filter(|(_, held)| !held).map(|(right, _)| right)) {
        lacking if lacking.is_empty() => Ok(()),
        lacking => Err(Error::reject(format!("no permission for this import: GRANT {lacking} ON {}", table.quoted()))),
    }
}

fn columns_named<'n>(table: &Table, names: impl IntoIterator<Item = &'n String>, role: &str) -> Result<Vec<usize>> {
    let mut columns = Vec::new();
    for name in names {
        let column = table.column_named(name, role)?;
        if columns.contains(&column) {
            return Err(Error::reject(format!("{role} names {name:?} twice")));
        }
        if table.columns[column].generated {
            return Err(Error::reject(format!("{role} names {name:?}, a generated column, which is never written")));
        }
        columns.push(column);
    }
    Ok(columns)
}

fn key_of(table: &Table, template: &Template, scope: &[usize]) -> Result<Vec<usize>> {
    let mut key = columns_named(table, &template.key, "the key")?;
    if key.is_empty() {
        let plain = table.uniques.iter().filter(|unique| unique.plain);
        let only_unique = || match plain.collect::<Vec<_>>()[..] {
            [unique] => table.positions(&unique.columns),
            _ => None,
        };
        let written = |key: &Vec<usize>| key.iter().all(|column| !table.columns[*column].generated);
        let Some(default) = table.primary_key().or_else(only_unique).filter(written) else { return Ok(key) };
        key = default;
    }
    let unnamed: Vec<usize> = scope.iter().copied().filter(|column| !key.contains(column)).collect();
    key.extend(unnamed);
    if table.unique_within(&key).is_none() {
        let columns = sql::list(key.iter().map(|column| table.columns[*column].quoted()));
        return Err(Error::reject(format!(
            "the key does not identify a row, as no unique index covers it: CREATE UNIQUE INDEX ON {} ({columns})",
            table.quoted()
        )));
    }
    Ok(key)
}
