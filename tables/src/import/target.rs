//! A template held against its table: all that is known of an import before its file is opened.

use sqlx::PgConnection;
use waybill_api::{Error, Result, Source};
use waybill_imports as imports;
use waybill_messages::Message;
use waybill_sheets::problem::shorten;
use waybill_sheets::rows::Filler;
use waybill_sheets::values::{ColumnType, ValueOptions};
use waybill_sheets::{ACCEPTABLE, ReadOptions};

use super::rules::Rules;
use super::shaping::Shaping;
use super::{BlankCells, ColumnRules, Duplicates, Template, scope};
use crate::catalog::{Column, KeyMatch, Table, Unique};
use crate::{sql, zone};

/// Columns are given as places in `table.columns`.
pub(crate) struct Target {
    pub template: Template,
    /// The template's options, with the task's own laid over them.
    pub read: ReadOptions,
    pub table: Table,
    /// The columns that find a stored row, the scope's among them. Empty if the table has no key.
    pub key: Vec<usize>,
    /// The key's index, unless any plain one will do.
    pub key_index: Option<String>,
    pub key_match: KeyMatch,
    /// Whether every row needs a value in each column of the key.
    pub needs_key: bool,
    pub scope: Vec<usize>,
    /// The columns to which the template limits a file, if it does.
    only: Option<Vec<usize>>,
    /// For each column.
    pub rules: Vec<Rules>,
    pub shaping: Shaping,
    pub values: ValueOptions,
    /// For [`sql::settings`].
    pub time_zone: String,
}

impl Target {
    /// Refuses what cannot work, whatever the file holds.
    pub async fn resolve(tx: &mut PgConnection, source: &Source) -> Result<Self> {
        let (template, read) = settings(source)?;
        let table = Table::find(tx, &sql::split(&template.table).unwrap_or_default()).await?;
        check(&table, &template, source.options().undoable)?;
        if table.inherited && template.deletes() && !source.options().no_undo {
            return Err(Error::reject(message!(inherited_has_no_undo, table)));
        }
        Self::of(tx, source, table, template, read).await
    }

    /// The same for a role that need not be able to write.
    pub async fn of(
        tx: &mut PgConnection,
        source: &Source,
        table: Table,
        template: Template,
        read: ReadOptions,
    ) -> Result<Self> {
        if let Some(conflict) = template.conflict() {
            return Err(Error::reject(conflict));
        }
        if template.scope.is_none() {
            scope::refuse_for_table(source, table.columns.iter().map(|column| &column.name))?;
        }
        let scope = table.columns_named(template.scope.iter().flatten(), &message!(scope))?;
        let only = template.listed().map(|names| table.columns_named(names, &"`only`".into())).transpose()?;
        let (key, key_index) = resolve(&table, &template, &scope)?;
        let needs_key = needs_key(&table, &template, &key, source.options().undoable)?;
        let zone = zone::resolve(tx, read.time_zone.as_deref()).await?;
        let time_zone = zone::setting(tx, &zone).await?;
        let values = imports::value_options(source, &read, Some(zone));
        let mut written = vec![ColumnRules::default(); table.columns.len()];
        for (place, rules) in
            table.columns_named(template.columns.keys(), &"`columns`".into())?.iter().zip(template.columns.values())
        {
            written[*place] = rules.clone();
        }
        let mut rules = Vec::new();
        for (place, written) in written.into_iter().enumerate() {
            rules.push(Rules::resolve(tx, written, &table, place, &scope, &values).await?);
        }
        let shaping = Shaping::resolve(tx, source, &table, &template, &rules, &key).await?;
        let names = key.iter().map(|column| &table.columns[*column].name);
        let key_match = KeyMatch::new(&table, names, key_index.as_deref());
        let target = Self {
            template,
            read,
            table,
            key,
            key_index,
            key_match,
            needs_key,
            scope,
            only,
            rules,
            shaping,
            values,
            time_zone,
        };
        target.check_only()?;
        Ok(target)
    }

    /// Refuses an `only` that no file could satisfy.
    fn check_only(&self) -> Result<()> {
        let is_barred = |column: &usize| self.is_barred(*column) && self.filler(*column).is_none();
        let mut barred = (0..self.table.columns.len()).filter(is_barred);
        match barred.find(|column| self.is_needed(*column)) {
            Some(column) => {
                Err(Error::reject(message!(only_lacks_column, column_name = self.table.columns[column].name)))
            }
            None => Ok(()),
        }
    }

    /// For an import that callers over HTTP can reach: refuses a template that does not say what their files may set.
    pub fn require_only(&self) -> Result<()> {
        let is_open = |place: &usize| {
            let column = &self.table.columns[*place];
            self.is_offered(*place) && (column.can_insert || column.can_update || self.key.contains(place))
        };
        let names: Vec<_> =
            (0..self.table.columns.len()).filter(is_open).map(|it| &self.table.columns[it].name).collect();
        match self.template.only {
            Some(_) => Ok(()),
            None => Err(Error::reject(message!(only_needed, names = quoted(&names)))),
        }
    }

    /// What is legal in the template, and may not do what its author expects. Each names the line to add.
    pub fn warnings(&self) -> Vec<Message> {
        let is_asked = |code: &&String| ACCEPTABLE.contains(&code.as_str()) && !self.read.accepts(code);
        let codes: Vec<&String> = self.template.quiet.iter().filter(is_asked).collect();
        let quiet = (!codes.is_empty()).then(|| message!(quiet_is_no_accept, codes = quoted(&codes)));
        let erases = self.template.mode.updates() && self.template.blank == BlankCells::Erase;
        let defaults = self.table.columns.iter().zip(&self.rules).enumerate().filter_map(|(place, (column, rules))| {
            let is_open =
                erases && self.is_read(place) && !self.key.contains(&place) && !rules.written.map.contains_key("");
            let (name, default) = (&column.name, rules.written.default.as_ref().filter(|_| is_open)?);
            Some(message!(default_keeps_stored, name, default = quoted(&default)))
        });
        quiet.into_iter().chain(defaults).collect()
    }

    /// Whether it changes or removes stored rows, and the key and the role's rights allow an undo of that.
    pub fn offers_undo(&self) -> bool {
        let Self { table, template, key, .. } = self;
        (template.mode.updates() || template.deletes())
            && !table.rules
            && !(table.inherited && template.deletes())
            && check(table, template, true).is_ok()
            && needs_key(table, template, key, true).is_ok()
    }

    /// Whether a file may have this column.
    pub fn is_read(&self, column: usize) -> bool {
        self.filler(column).is_none() && !self.is_barred(column)
    }

    /// Where the column's values come from, if not from a file.
    pub fn filler(&self, column: usize) -> Option<Filler> {
        match () {
            _ if self.table.columns[column].generated => Some(Filler::Database),
            _ if self.scope.contains(&column) => Some(Filler::Scope),
            _ => self.shaping.fills(column).then_some(Filler::Template),
        }
    }

    /// Whether people fill this column in, so that a workbook for them has it.
    pub fn is_offered(&self, column: usize) -> bool {
        let matched = self.template.mode.finds_rows() && self.key.contains(&column);
        self.is_read(column) && (matched || self.table.columns[column].sequence.is_none() || self.template.identity)
    }

    /// The headers under which a workbook offers the column, each with its type.
    pub fn headers(&self, column: usize) -> Vec<(String, ColumnType)> {
        let Rules { written, lookup, read_as, .. } = &self.rules[column];
        match lookup.as_ref().filter(|_| !written.by.is_empty()) {
            Some(lookup) => written.by.values().cloned().zip(lookup.searched().map(Column::read_as)).collect(),
            None => {
                vec![(written.headers.first().unwrap_or(&self.table.columns[column].name).clone(), read_as.clone())]
            }
        }
    }

    /// Whether `only` leaves the column out, or a delete has no use for it. To a file it then does not exist.
    pub fn is_barred(&self, column: usize) -> bool {
        self.only.as_ref().is_some_and(|only| !only.contains(&column)) || self.is_unused(column)
    }

    fn is_unused(&self, column: usize) -> bool {
        self.template.mode.deletes_found() && !self.key.contains(&column)
    }

    /// Whether a file must have this column.
    pub fn is_needed(&self, column: usize) -> bool {
        // Without it no row could match, and each import would add them all again.
        let Template { mode, duplicates, .. } = self.template;
        let is_compared = mode.finds_rows() || duplicates != Duplicates::Fail;
        // The column's default would choose the rows that are changed or removed.
        let is_weighty = !mode.inserts() || mode.removes_missing();
        let is_lost = self.table.columns[column].volatile || (is_weighty && self.rules[column].default.is_none());
        self.is_required(column) || (is_compared && self.key.contains(&column) && is_lost)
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
        self.template.mode.updates()
            && self.template.mode.inserts()
            && self.is_required(column)
            && !self.key.contains(&column)
    }

    /// Whether a new row needs a value from the file.
    pub fn is_required(&self, column: usize) -> bool {
        let facts = &self.table.columns[column];
        let by_table = facts.not_null && facts.default.is_none() && !self.table.before_insert;
        let is_required = (by_table && self.template.mode.inserts()) || self.is_always_required(column);
        is_required && self.rules[column].default.is_none() && !self.is_unused(column)
    }
}

/// The parameters may come from anyone, so they say only how the file is read, never where it goes.
fn settings(source: &Source) -> Result<(Template, ReadOptions)> {
    let template = &waybill_api::engine::facts(source).template;
    if template.is_null() {
        return Err(Error::reject(message!(import_without_table)));
    }
    let template = Template::from_json(template).map_err(|error| Error::reject(error.to_string()))?;
    let names = ReadOptions::names();
    if let Some((name, _)) = source.params().iter().find(|(name, value)| !value.is_null() && !names.contains(name)) {
        let (name, names) = (shorten(name), names.join(", "));
        return Err(Error::reject(message!(unknown_import_parameter, name, names)));
    }
    let read = template.reading.with(source.params()).map_err(Error::reject)?;
    Ok((template, read))
}

/// Whether every row needs a key. It refuses a table that has none to give.
fn needs_key(table: &Table, template: &Template, key: &[usize], undoable: bool) -> Result<bool> {
    let undoes_by_key = undoable && table.primary_key().is_none();
    let purpose = match () {
        _ if template.mode.finds_rows() => message!(this_mode),
        _ if template.duplicates != Duplicates::Fail => "--duplicates".into(),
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

fn check(table: &Table, template: &Template, undoable: bool) -> Result<()> {
    if !matches!(table.kind, 'r' | 'p') {
        return Err(Error::reject(message!(not_a_plain_table, table)));
    }
    let (mode, deletes) = (template.mode, template.deletes());
    let any = |right: fn(&Column) -> bool| table.columns.iter().any(right);
    let can_put_back = table.columns.iter().all(|column| column.can_insert || column.generated);
    let rights = [
        ("INSERT", (!mode.inserts() || any(|column| column.can_insert)) && (!(undoable && deletes) || can_put_back)),
        ("SELECT", (!mode.finds_rows() && !undoable) || table.readable()),
        ("UPDATE", !(mode.updates() || undoable) || any(|column| column.can_update)),
        ("DELETE", !(deletes || (undoable && mode.inserts())) || table.deletable),
    ];
    match sql::list(rights.iter().filter(|(_, held)| !held).map(|(right, _)| right)) {
        lacking if lacking.is_empty() => Ok(()),
        lacking => Err(Error::reject(message!(no_right_to_import, lacking, table = table.quoted()))),
    }
}

/// The key's columns with the scope's among them, and the index's name unless any plain one will do.
fn resolve(table: &Table, template: &Template, scope: &[usize]) -> Result<(Vec<usize>, Option<String>)> {
    let named = template.key_index.as_deref().map(|name| index_named(table, name)).transpose()?;
    let mut key = match named {
        Some(unique) => table.columns_named(&unique.key_columns(), &message!(key_index))?,
        None => table.columns_named(&template.key, &message!(key))?,
    };
    if key.is_empty() {
        let Some(default) = default_key(table) else { return Ok((key, None)) };
        key = default;
    }
    let unnamed: Vec<usize> = scope.iter().copied().filter(|column| !key.contains(column)).collect();
    key.extend(unnamed);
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
