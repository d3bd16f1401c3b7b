//! A template held against its table: all that is known of an import before its file is opened.

use sqlx::PgConnection;
use waybill_api::{Error, Reaction, Result, Source, engine};
use waybill_imports as imports;
use waybill_messages::Message;
use waybill_sheets::problem::shorten;
use waybill_sheets::read::normalize;
use waybill_sheets::rows::Filler;
use waybill_sheets::values::{ColumnType, ValueOptions};
use waybill_sheets::{ACCEPTABLE, ReadOptions};

use super::family::{self, ChildTarget, Parentage};
use super::key;
use super::replacement::Replacement;
use super::rules::Rules;
use super::scope::Scoping;
use super::shaping::{Input, Shaping};
use super::{BlankCells, ColumnRules, Template, scope};
use crate::catalog::{Column, KeyMatch, Table};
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
    /// Whether stored rows may be deleted.
    pub deletes: bool,
    pub replace_by: Vec<usize>,
    pub children: Vec<ChildTarget>,
    /// For a child: its name, the columns by which it refers to its parent, and the rest of its [`Parentage`].
    pub child_name: Option<String>,
    pub link: Vec<usize>,
    pub has_private_parent: bool,
    shared_names: Vec<String>,
}

impl Target {
    /// Refuses what cannot work, whatever the file holds.
    pub async fn resolve(tx: &mut PgConnection, source: &Source) -> Result<Self> {
        let (template, read) = settings(source)?;
        let table = Table::find(tx, &sql::split(&template.table).unwrap_or_default()).await?;
        check(&table, &template, template.deletes(), source.options().undoable)?;
        if table.inherited && template.deletes() && !source.options().no_undo {
            return Err(Error::reject(message!(inherited_has_no_undo, table)));
        }
        let target = Self::of(tx, source, table, template, read).await?;
        target.check_children(source.options().undoable)?;
        if target.template.mode.replaces() {
            Replacement::check_referrers(tx, &target.table).await?;
        }
        Ok(target)
    }

    /// The same for a role that need not be able to write.
    pub async fn of(
        tx: &mut PgConnection,
        source: &Source,
        table: Table,
        template: Template,
        read: ReadOptions,
    ) -> Result<Self> {
        let mut target = Self::alone(tx, source, table, template, read, None).await?;
        target.children = family::resolve(tx, source, &target).await?;
        target.read.lists = target.children.iter().flat_map(ChildTarget::lists).collect();
        Ok(target)
    }

    /// The same without its children.
    pub(super) async fn alone(
        tx: &mut PgConnection,
        source: &Source,
        table: Table,
        template: Template,
        read: ReadOptions,
        parentage: Option<Parentage<'_>>,
    ) -> Result<Self> {
        if let Some(conflict) = template.conflict() {
            return Err(Error::reject(conflict));
        }
        if template.scope.is_none() {
            scope::refuse_for_table(source, table.columns.iter().map(|column| &column.name))?;
        }
        let scope = table.columns_named(template.scope.iter().flatten(), &message!(scope))?;
        let is_own = |name: &&String| {
            let is_input = template.inputs.contains(name) && table.position(name).is_none();
            !is_input && !name.split_once('.').is_some_and(|(child, _)| template.children.contains_key(child))
        };
        let only = template.listed().map(|names| table.columns_named(names.iter().filter(is_own), &"`only`".into()));
        let (only, link) = (only.transpose()?, parentage.as_ref().map(|it| it.link.clone()).unwrap_or_default());
        let (key, key_index) = match &parentage {
            Some(_) if template.key.is_empty() => (Vec::new(), None),
            _ => key::resolve(&table, &template, &[&scope[..], &link].concat())?,
        };
        let (needs_key, time_zone, values) = match &parentage {
            Some(_) if key_index.is_some() => return Err(Error::reject(message!(child_key_unfit))),
            Some(Parentage { parent, .. }) => (!key.is_empty(), parent.time_zone.clone(), parent.values.clone()),
            None => {
                let needs_key = key::is_needed(&table, &template, &key, source.options().undoable)?;
                let zone = zone::resolve(tx, read.time_zone.as_deref()).await?;
                (needs_key, zone::setting(tx, &zone).await?, imports::value_options(source, &read, Some(zone)))
            }
        };
        let mut written = vec![ColumnRules::default(); table.columns.len()];
        for (place, rules) in
            table.columns_named(template.columns.keys(), &"`columns`".into())?.iter().zip(template.columns.values())
        {
            written[*place] = rules.clone();
        }
        let mut rules = Vec::new();
        let scoping = Scoping::of(&table, &scope).and(parentage.as_ref().map(Parentage::scoping));
        for (place, written) in written.into_iter().enumerate() {
            let filled = [&scope[..], &link].concat();
            rules.push(Rules::resolve(tx, written, &table, place, (&filled, &scoping), &values).await?);
        }
        let shaping = Shaping::resolve(tx, source, &table, &template, &rules, &key).await?;
        let names = key.iter().map(|column| &table.columns[*column].name);
        let key_match = KeyMatch::new(&table, names, key_index.as_deref());
        let is_private = |it: &Target| !it.scope.is_empty() || it.rules.iter().any(|rules| rules.written.sensitive);
        let target = Self {
            deletes: parentage.as_ref().map_or(template.deletes(), |parentage| parentage.deletes),
            replace_by: table.columns_named(&template.replace_by, &"`replace_by`".into())?,
            children: Vec::new(),
            child_name: parentage.as_ref().map(|parentage| parentage.name.to_owned()),
            has_private_parent: parentage.as_ref().is_some_and(|parentage| is_private(parentage.parent)),
            shared_names: parentage.map(|parentage| parentage.shared_names).unwrap_or_default(),
            link,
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
        target.check_columns()?;
        Ok(target)
    }

    /// Itself, and its children.
    pub fn family(&self) -> impl Iterator<Item = &Self> {
        [self].into_iter().chain(self.children.iter().map(|child| &*child.target))
    }

    fn check_children(&self, undoable: bool) -> Result<()> {
        for ChildTarget { name, target, .. } in &self.children {
            let Self { table, template, deletes, .. } = &**target;
            let checked = check(table, template, *deletes, undoable).and_then(|()| match table.readable() {
                false if self.template.mode.finds_rows() => Err(lacks_rights("SELECT", table)),
                _ => Ok(()),
            });
            checked.map_err(about(format!("children.{name}")))?;
        }
        let is_readable =
            self.table.can_read(self.children.iter().flat_map(|it| it.parent_columns.clone()).chain(self.key.clone()));
        if self.children.is_empty() || is_readable { Ok(()) } else { Err(lacks_rights("SELECT", &self.table)) }
    }

    fn check_columns(&self) -> Result<()> {
        for (place, Rules { written, lookup, .. }) in self.rules.iter().enumerate() {
            let name = &self.table.columns[place].name;
            let is_unfit = written.sensitive || lookup.as_ref().is_some_and(|lookup| lookup.creates);
            let may_split =
                self.child_name.is_some() && self.split().is_some_and(|it| it.0 == place && !it.1.is_empty());
            if self.replace_by.contains(&place) && is_unfit {
                return Err(Error::reject(message!(replace_by_unfit, name)));
            } else if written.split.is_some() && !may_split {
                return Err(about(format!("columns.{name}"))(Error::reject(message!(split_needs_child))));
            }
        }
        Ok(())
    }

    /// The column whose cell is split, with its separator.
    pub fn split(&self) -> Option<(usize, &str)> {
        self.rules.iter().enumerate().find_map(|(column, rules)| Some((column, rules.written.split.as_deref()?)))
    }

    /// That column, if it is the only one that a file must have.
    pub fn lone_split(&self) -> Option<usize> {
        let is_other = |other: usize| {
            let rules = &self.rules[other].written;
            self.is_read(other) && rules.split.is_none() && (self.is_needed(other) || !rules.headers.is_empty())
        };
        self.split().map(|(column, _)| column).filter(|_| !(0..self.rules.len()).any(is_other))
    }

    /// The name by which a file, a mapping and a problem know one of its columns or headers.
    pub fn qualified(&self, name: &str) -> String {
        self.child_name.as_ref().map_or_else(|| name.to_owned(), |child| format!("{child}.{name}"))
    }

    /// Whether no other column of the record has this one's name.
    pub fn has_own_name(&self, column: usize) -> bool {
        !self.shared_names.contains(&normalize(&self.table.columns[column].name))
    }

    /// Refuses an `only` that no file could satisfy.
    fn check_only(&self) -> Result<()> {
        let is_barred = |column: &usize| self.is_barred(*column) && self.filler(*column).is_none();
        let mut barred = (0..self.table.columns.len()).filter(is_barred);
        match barred.find(|column| self.is_needed(*column) && !self.may_await_hook(*column)) {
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
            && check(table, template, self.deletes, true).is_ok()
            && self.check_children(true).is_ok()
            && self.children.iter().all(|child| !child.target.table.rules && !child.target.table.inherited)
            && key::is_needed(table, template, key, true).is_ok()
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
            _ if self.link.contains(&column) => Some(Filler::Database),
            _ if self.shaping.inputs.iter().any(|input| matches!(input, Input::Cell(own) if *own == column)) => None,
            _ => self.shaping.fills(column).then_some(Filler::Template),
        }
    }

    /// Whether a hook may set the column.
    pub fn takes_from_hook(&self, column: usize) -> bool {
        matches!(self.filler(column), None | Some(Filler::Template)) && self.shaping.formula(column).is_none()
    }

    /// Whether a file may lack the column until the hook has answered. Records are gathered by their keys before that.
    pub fn may_await_hook(&self, column: usize) -> bool {
        let gathers = !self.template.children.is_empty() && self.key.contains(&column);
        self.template.hook && self.takes_from_hook(column) && !self.rules[column].written.required && !gathers
    }

    /// Whether people fill this column in, so that a workbook for them has it.
    pub fn is_offered(&self, column: usize) -> bool {
        let matched = self.template.mode.finds_rows() && self.key.contains(&column);
        let is_beside_split = self.lone_split().is_some_and(|split| split != column);
        self.is_read(column)
            && !is_beside_split
            && (matched || self.table.columns[column].sequence.is_none() || self.template.identity)
    }

    /// The headers under which a workbook offers the column, each with its type.
    pub fn headers(&self, column: usize) -> Vec<(String, ColumnType)> {
        let Rules { written, lookup, read_as, .. } = &self.rules[column];
        match lookup.as_ref().filter(|_| !written.by.is_empty()) {
            Some(lookup) => written.by.values().cloned().zip(lookup.searched().map(Column::read_as)).collect(),
            None => {
                let name = &self.table.columns[column].name;
                let name = if self.has_own_name(column) { name.clone() } else { self.qualified(name) };
                vec![(written.headers.first().cloned().unwrap_or(name), read_as.clone())]
            }
        }
    }

    /// Whether `only` leaves the column out, or a delete has no use for it. To a file it then does not exist.
    pub fn is_barred(&self, column: usize) -> bool {
        // A header such as `id` is not meant for a child's own number.
        let is_numbered = self.child_name.is_some()
            && self.table.columns[column].sequence.is_some()
            && !self.key.contains(&column)
            && self.rules[column].written == ColumnRules::default();
        let is_listed = |only: &Vec<usize>| only.contains(&column) || self.rules[column].written.rest;
        !self.only.as_ref().is_none_or(is_listed) || is_numbered || self.is_unused(column)
    }

    fn is_unused(&self, column: usize) -> bool {
        self.template.mode.deletes_found() && !self.key.contains(&column)
    }

    /// Whether a file must have this column.
    pub fn is_needed(&self, column: usize) -> bool {
        // Without it no row could match, and each import would add them all again.
        let (mode, is_compared) = (self.template.mode, self.template.compares_keys());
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
        self.rules[column].written.required
            || self.replace_by.contains(&column)
            || (keyed && self.table.columns[column].default_for_blank().is_none())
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

/// Says what part of a template a mistake is about.
pub(crate) fn about(subject: String) -> impl FnOnce(Error) -> Error {
    move |error| match error.reaction() {
        Reaction::Reject => Error::reject(message!(about, subject, message = engine::failure(error).message)),
        _ => error,
    }
}

/// The parameters may come from anyone, so they say only how the file is read, never where it goes.
fn settings(source: &Source) -> Result<(Template, ReadOptions)> {
    let template = &waybill_api::engine::facts(source).template;
    if template.is_null() {
        return Err(Error::reject(message!(import_without_table)));
    }
    let template = Template::from_json(template).map_err(|error| Error::reject(error.to_string()))?;
    let read = reading(&template.reading, source)?;
    Ok((template, read))
}

/// A template's reading options, with the task's own laid over them.
pub(crate) fn reading(template: &ReadOptions, source: &Source) -> Result<ReadOptions> {
    let names = ReadOptions::names();
    if let Some((name, _)) = source.params().iter().find(|(name, value)| !value.is_null() && !names.contains(name)) {
        let (name, names) = (shorten(name), names.join(", "));
        return Err(Error::reject(message!(unknown_import_parameter, name, names)));
    }
    template.with(source.params()).map_err(Error::reject)
}

fn check(table: &Table, template: &Template, deletes: bool, undoable: bool) -> Result<()> {
    if !matches!(table.kind, 'r' | 'p') {
        return Err(Error::reject(message!(not_a_plain_table, table)));
    }
    let mode = template.mode;
    let any = |right: fn(&Column) -> bool| table.columns.iter().any(right);
    let can_put_back = table.columns.iter().all(|column| column.can_insert || column.generated);
    let rights = [
        ("INSERT", (!mode.inserts() || any(|column| column.can_insert)) && (!(undoable && deletes) || can_put_back)),
        ("SELECT", (!mode.finds_rows() && !deletes && !undoable) || table.readable()),
        ("UPDATE", !(mode.updates() || (undoable && !mode.replaces())) || any(|column| column.can_update)),
        ("DELETE", !(deletes || (undoable && mode.inserts())) || table.deletable),
    ];
    match sql::list(rights.iter().filter(|(_, held)| !held).map(|(right, _)| right)) {
        lacking if lacking.is_empty() => Ok(()),
        lacking => Err(lacks_rights(&lacking, table)),
    }
}

fn lacks_rights(lacking: &str, table: &Table) -> Error {
    Error::reject(message!(no_right_to_import, lacking, table = table.quoted()))
}
