//! Turns names into the keys of the rows that bear them, and creates the rows that are missing.
//!
//! Where several columns are searched, a *name* is a line of their values.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use sqlx::{PgConnection, Row};
use waybill_api::{Error, Result};
use waybill_messages::Message;
use waybill_sheets::problem::Fault;
use waybill_sheets::values::ColumnType;

use super::scope::{ScopeFilter, Scoping};
use super::shaping::Formula;
use super::{ColumnRules, Create, line};
use crate::catalog::{Column, Table};
use crate::sql;
use crate::sql::Texts;

/// The first half of the advisory lock under which rows are created.
const CREATION_LOCKS: i32 = 0x5742_4352;

#[derive(Clone, Debug)]
pub(crate) struct Lookup {
    /// As the template gives it.
    pub text: String,
    other: Table,
    searched: Vec<usize>,
    stored: usize,
    pub ignores_case: bool,
    pub creates: bool,
    /// What gives further columns of a row that it creates.
    formulas: Vec<(usize, Formula)>,
}

/// A lookup's statement, for one scope.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Search {
    lookup: String,
    /// The number of columns that are searched.
    width: usize,
    statement: String,
}

/// A statement for the pairs of a name and a key that no row of the scope has any more.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Recheck(Search);

/// What a write needs to create the rows that a lookup has not found.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Creation {
    pub table: String,
    search: Search,
    /// Where that ignores case: the search for names that are spelt alike, which an index can serve.
    exact: Option<Search>,
    lock: String,
    insert: String,
}

impl Lookup {
    /// The lookup of a column of `table`, if it has one. It stores what the column's foreign key refers to, or else
    /// the other table's primary key.
    pub async fn resolve(
        tx: &mut PgConnection,
        written: &ColumnRules,
        table: &Table,
        column: usize,
        scoping: &Scoping<'_>,
    ) -> Result<Option<Self>> {
        let Some(text) = written.lookup.clone() else { return Ok(None) };
        let name = &table.columns[column].name;
        let (mut parts, role) = (sql::split(&text).unwrap_or_default(), message!(lookup_of, name));
        let mut searched: Vec<String> = written.by.keys().cloned().collect();
        if searched.is_empty() {
            if parts.len() < 2 {
                return Err(Error::reject(message!(lookup_malformed, text = quoted(&text))));
            }
            searched.extend(parts.pop());
        }
        let other = Table::find(tx, &parts).await?;
        let searched = searched.iter().map(|name| other.column_named(name, &role)).collect::<Result<Vec<_>>>()?;
        let keys = table.foreign_keys.iter().filter(|key| key.other == other.oid);
        let referenced = keys.filter_map(|key| key.referenced_by(name)).find_map(|name| other.position(name));
        let scope: Vec<usize> = scoping.columns_in(&other);
        let mut primary = other.primary_key().unwrap_or_default();
        primary.retain(|column| !scope.contains(column));
        let Some(stored) = referenced.or(primary.first().copied().filter(|_| primary.len() == 1)) else {
            return Err(Error::reject(message!(lookup_without_key, role, other)));
        };
        if !searched.iter().chain([&stored]).chain(&scope).all(|column| other.columns[*column].can_select) {
            return Err(Error::reject(message!(lookup_denied, role, other)));
        }
        let mut formulas = Vec::new();
        if let Create::With(further) = &written.create {
            for (place, text) in
                other.columns_named(further.keys(), &"`create`".into())?.into_iter().zip(further.values())
            {
                let column = &other.columns[place];
                if searched.contains(&place) || scope.contains(&place) {
                    return Err(Error::reject(message!(column_named_twice, role, name = quoted(&column.name))));
                }
                let subject = (&*format!("create.{}", column.name), &*column.base);
                let formula = Formula::resolve(tx, &other, text, subject, |it| searched.contains(&it), &[]).await?;
                formulas.push((place, formula.for_insert()));
            }
        }
        let (ignores_case, creates) = (written.ignore_case, !written.create.is_off());
        let lookup = Self { text, other, searched, stored, ignores_case, creates, formulas };
        if let Some(obstacle) = lookup.obstacle_to_creation(table, &scope).filter(|_| lookup.creates) {
            return Err(Error::reject(message!(lookup_cannot_create, role, other = lookup.other, obstacle)));
        }
        Ok(Some(lookup))
    }

    fn obstacle_to_creation(&self, table: &Table, scope: &[usize]) -> Option<Message> {
        let other = &self.other;
        if other.oid == table.oid || self.searched.iter().any(|column| scope.contains(column)) {
            return Some(message!(lookup_of_own_table));
        }
        other.columns.iter().enumerate().find_map(|(place, column)| {
            let is_derived = self.formulas.iter().any(|(derived, _)| *derived == place);
            let (name, is_given) =
                (&column.name, is_derived || self.searched.contains(&place) || scope.contains(&place));
            let is_needed = column.not_null && column.default.is_none() && !column.generated && !other.before_insert;
            match is_given {
                true if !column.can_insert => Some(format!("GRANT INSERT ON {}", other.quoted()).into()),
                false if is_needed => Some(message!(lookup_column_needed, name)),
                _ => None,
            }
        })
    }

    pub fn searched(&self) -> impl ExactSizeIterator<Item = &Column> {
        self.searched.iter().map(|column| &self.other.columns[*column])
    }

    pub fn first_searched(&self) -> &Column {
        &self.other.columns[self.searched[0]]
    }

    pub fn not_found(&self) -> Fault {
        Fault::LookupNotFound { lookup: self.text.clone() }
    }

    /// The fault of a name whose key this column cannot hold.
    pub fn unfit_for(&self, column: &Column) -> Fault {
        Fault::LookupUnfit { lookup: self.text.clone(), type_name: column.declared.clone() }
    }

    /// Whether this column holds every key that can be found.
    pub fn always_fits(&self, column: &Column) -> bool {
        self.other.columns[self.stored].declared == column.declared
    }

    /// The columns that it searches, if they are this table's.
    pub fn searches_in(&self, table: &Table) -> impl Iterator<Item = usize> {
        self.searched.iter().copied().filter(move |_| self.other.oid == table.oid)
    }

    /// SQL for whether the row `o` has the name `v`.
    fn has_name(&self, is_loose: bool) -> String {
        sql::all(self.searched().enumerate().map(|(place, column)| match is_loose && self.folds(column) {
            true => format!("lower({}::text COLLATE \"default\") = lower(v.c{place})", column.of("o")),
            false => column.equality().sql(&column.of("o"), &format!("v.c{place}::{}", column.base)),
        }))
    }

    /// For each name, a text that is the same for all the names that would find one row.
    pub async fn spellings(&self, tx: &mut PgConnection, arrays: &[Texts<'_>]) -> sqlx::Result<Vec<String>> {
        let parts = self.searched().enumerate().map(|(place, column)| match self.folds(column) {
            true => format!("lower(v.c{place})"),
            false => column.spelling(&format!("v.c{place}::{}", column.base)),
        });
        let statement =
            format!("SELECT ROW({})::text FROM {} ORDER BY v.n", sql::list(parts), sql::unnest(arrays.len()));
        sql::query_with(&statement, arrays).fetch_all(tx).await?.iter().map(|row| row.try_get(0)).collect()
    }

    pub fn recheck(&self, table: &Table, scope_filter: &ScopeFilter) -> Recheck {
        let (stored, width) = (&self.other.columns[self.stored], self.searched.len());
        let statement = format!(
            "SELECT v.n FROM {} WHERE (SELECT true FROM {} o WHERE {} AND {} AND {} LIMIT 1) IS NULL",
            sql::unnest(width + 1),
            self.other.quoted(),
            stored.equality().sql(&stored.of("o"), &format!("v.c{width}::{}", stored.base)),
            self.has_name(true),
            scope_filter.contain(table, &self.other, "o")
        );
        Recheck(Search { lookup: self.text.clone(), width, statement })
    }

    pub fn search(&self, table: &Table, scope_filter: &ScopeFilter) -> Search {
        let (stored, equal) = (self.other.columns[self.stored].of("o"), |is_loose| self.has_name(is_loose));
        // Among names that differ only in case, the one that is spelt alike is meant.
        let (key, exact) = (format!("min(format('%s', {stored}))"), format!("FILTER (WHERE {})", equal(false)));
        let statement = format!(
            "SELECT v.n, coalesce(nullif(count(*) {exact}, 0), count(*)), coalesce({key} {exact}, {key})
             FROM {} JOIN {} o ON {} WHERE num_nulls({stored}) = 0 AND {} GROUP BY v.n",
            sql::unnest(self.searched.len()),
            self.other.quoted(),
            equal(true),
            scope_filter.contain(table, &self.other, "o")
        );
        Search { lookup: self.text.clone(), width: self.searched.len(), statement }
    }

    pub fn creation(&self, table: &Table, scope_filter: &ScopeFilter) -> Creation {
        let (other, scope) = (&self.other, scope_filter.in_other(table, &self.other));
        let given = self.searched().enumerate().map(|(place, column)| (column, format!("v.c{place}::{}", column.base)));
        let given: Vec<(&Column, String)> = given.collect();
        let distinct = sql::list(given.iter().map(|(column, value)| match self.folds(column) {
            true => format!("lower({value}::text)"),
            false => format!("{value}{}", column.collate()),
        }));
        let scoped = scope.iter().map(|(column, value)| (*column, format!("{}::{}", sql::literal(value), column.base)));
        let value = |read: usize| format!("v.c{}", self.searched.iter().position(|it| *it == read).unwrap_or(0));
        let derived = self.formulas.iter().map(|(place, formula)| {
            let column = &other.columns[*place];
            (column, format!("{}::{}", formula.over(other, value, |_| "NULL".into(), "v.n"), column.base))
        });
        let (names, values): (Vec<_>, Vec<_>) =
            given.into_iter().chain(scoped).chain(derived).map(|(column, value)| (column.quoted(), value)).unzip();
        let insert = format!(
            "INSERT INTO {} ({}) SELECT {} FROM (SELECT DISTINCT ON ({distinct}) * FROM {} ORDER BY {distinct}, v.n) v
             ORDER BY v.n",
            other.quoted(),
            sql::list(names),
            sql::list(values),
            sql::unnest(self.searched.len())
        );
        // The values as their types print them, so that two spellings of one scope take one lock.
        let spelt = scope.iter().map(|(column, value)| format!("{}::{}", sql::literal(value), column.base));
        let subject = sql::list([other.oid.to_string()].into_iter().chain(spelt));
        let lock = format!("SELECT pg_advisory_xact_lock({CREATION_LOCKS}, hashtext(concat_ws(' ', {subject})))");
        let exact = self.ignores_case.then(|| Self { ignores_case: false, ..self.clone() }.search(table, scope_filter));
        Creation { table: other.to_string(), search: self.search(table, scope_filter), exact, lock, insert }
    }

    /// SQL for the searched columns of the row that has this key, within the scope or shared.
    pub fn names_of(&self, key: &str, table: &Table, scope_filter: &ScopeFilter) -> Vec<String> {
        let (stored, inside) = (&self.other.columns[self.stored], scope_filter.contain(table, &self.other, "o"));
        let same = stored.equality().sql(&stored.of("o"), &format!("{key}::{}", stored.base));
        let row = format!("FROM {} o WHERE {same} AND ({inside}) IS NOT FALSE LIMIT 1", self.other.quoted());
        self.searched().map(|column| format!("(SELECT o.{} {row})", column.quoted())).collect()
    }

    fn folds(&self, column: &Column) -> bool {
        self.ignores_case && matches!(column.read_as(), ColumnType::Text { .. })
    }
}

impl Search {
    /// An array for each column that is searched.
    pub fn arrays<'a>(&self, names: &[&'a str]) -> Vec<Texts<'a>> {
        let part =
            |name: &'a str, place| if self.width == 1 { Some(name.into()) } else { line::value(name, place).text() };
        (0..self.width).map(|place| names.iter().map(|name| part(name, place)).collect()).collect()
    }

    pub fn not_found(&self) -> Fault {
        Fault::LookupNotFound { lookup: self.lookup.clone() }
    }

    /// For each name, the key of the one row within the scope that has it.
    pub async fn find(&self, tx: &mut PgConnection, names: &[&str]) -> sqlx::Result<Vec<Result<String, Fault>>> {
        let mut keys = vec![Err(self.not_found()); names.len()];
        for row in sql::query_with(&self.statement, &self.arrays(names)).fetch_all(tx).await? {
            keys[sql::place(&row)?] = match row.try_get::<i64, _>(1)? {
                1 => Ok(row.try_get(2)?),
                _ => Err(Fault::LookupAmbiguous { lookup: self.lookup.clone() }),
            };
        }
        Ok(keys)
    }
}

impl Recheck {
    /// The places of the pairs of a name and its key that are out of date.
    pub async fn stale(&self, tx: &mut PgConnection, pairs: &[(&str, Cow<'_, str>)]) -> sqlx::Result<Vec<usize>> {
        let mut arrays = self.0.arrays(&pairs.iter().map(|(name, _)| *name).collect::<Vec<_>>());
        arrays.push(pairs.iter().map(|(_, key)| Some(Cow::Borrowed(&**key))).collect());
        sql::query_with(&self.0.statement, &arrays).fetch_all(tx).await?.iter().map(sql::place).collect()
    }

    pub fn fault(&self) -> Fault {
        Fault::LookupChanged { lookup: self.0.lookup.clone() }
    }
}

impl Creation {
    /// The keys of these names, for which it first creates the rows that are still missing.
    pub async fn keys(&self, tx: &mut PgConnection, names: &[&str]) -> sqlx::Result<Vec<Result<String, Fault>>> {
        let not_found = Err(self.search.not_found());
        let exact = self.exact.as_ref().unwrap_or(&self.search);
        let keys = exact.find(tx, names).await?;
        if !keys.contains(&not_found) {
            return Ok(keys);
        }
        // Whoever had the lock has committed when it is granted, so the second look sees what they created.
        sql::run(tx, &self.lock).await?;
        let mut keys = self.search.find(tx, names).await?;
        let places: Vec<usize> = (0..names.len()).filter(|place| keys[*place] == not_found).collect();
        let missing: Vec<&str> = places.iter().map(|place| names[*place]).collect();
        if missing.is_empty() {
            return Ok(keys);
        }
        sql::query_with(&self.insert, &self.search.arrays(&missing)).execute(&mut *tx).await?;
        let mut created = exact.find(tx, &missing).await?;
        // A trigger may have changed their case.
        if self.exact.is_some() && created.contains(&not_found) {
            created = self.search.find(tx, &missing).await?;
        }
        places.into_iter().zip(created).for_each(|(place, key)| keys[place] = key);
        Ok(keys)
    }
}
