//! What PostgreSQL's catalog says about a table.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sqlx::{PgConnection, Row};
use waybill_api::{Error, Result};
use waybill_messages::Message;
use waybill_sheets::problem::Fault;

use super::{Column, Equality, expression};
use crate::sql::{self, ident};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Table {
    pub oid: i64,
    /// The OID of the ledger's schema. Where that has changed too, the database was restored from a dump.
    pub ledger_oid: Option<i64>,
    /// Changes with the table's definition. The plan of an older release has none.
    pub stamp: Option<String>,
    pub schema: String,
    pub name: String,
    /// `pg_class.relkind`.
    pub kind: char,
    /// Whether row-level security applies to this role.
    pub row_security: bool,
    /// Whether this role may use the schema.
    pub usable: bool,
    pub deletable: bool,
    /// Whether this role may `LOCK` it for writing.
    #[serde(default)]
    pub lockable: bool,
    /// Whether it, or a partition of it, is UNLOGGED.
    #[serde(default)]
    pub unlogged: bool,
    /// Whether other tables inherit from it, as a hypertable's chunks do. Its keys do not hold across them.
    #[serde(default)]
    pub inherited: bool,
    /// Whether a row can lack a partition, or break a constraint of one partition alone.
    #[serde(default)]
    pub partition_rules: bool,
    /// The constraints that look for overlaps.
    #[serde(default)]
    pub exclusions: Vec<String>,
    #[serde(default)]
    pub insert_triggers: Vec<String>,
    #[serde(default)]
    pub update_triggers: Vec<String>,
    #[serde(default)]
    pub delete_triggers: Vec<String>,
    /// The comments on its constraints and unique indexes, by their names.
    #[serde(default)]
    pub comments: BTreeMap<String, String>,
    pub rules: bool,
    pub triggers: bool,
    /// Whether the function of a trigger names the table or reads a sequence, and so may go by the rows that came before.
    #[serde(default)]
    pub triggers_look_back: bool,
    pub deferrable: bool,
    pub before_insert: bool,
    pub before_update: bool,
    pub columns: Vec<Column>,
    /// The primary key comes first.
    pub uniques: Vec<Unique>,
    pub checks: Vec<Check>,
    pub foreign_keys: Vec<ForeignKey>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Unique {
    pub name: String,
    pub primary: bool,
    /// Whether it has neither expressions nor a predicate.
    pub plain: bool,
    pub nulls_equal: bool,
    /// What is indexed, as SQL.
    pub terms: Vec<String>,
    /// For each term.
    #[serde(default)]
    pub equalities: Vec<Equality>,
    pub predicate: Option<String>,
    /// Every column that the terms and the predicate read.
    pub columns: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Check {
    pub name: String,
    pub expression: String,
    pub shown: String,
    pub columns: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ForeignKey {
    pub name: String,
    /// The referenced table's OID.
    pub other: i64,
    pub other_name: String,
    pub to_self: bool,
    /// `MATCH FULL`.
    pub full: bool,
    /// Whether an equal row there is not what it demands: it is `NOT ENFORCED`, or has a `PERIOD`.
    #[serde(default)]
    pub lax: bool,
    /// For each column, with the other table's on the left.
    #[serde(default)]
    pub equalities: Vec<Equality>,
    pub columns: Vec<String>,
    pub other_columns: Vec<String>,
}

const FIND: &str = "
    SELECT c.oid::int8 FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relname = ANY (ARRAY[$2, lower($2)]::name[]) AND c.relkind IN ('r', 'p', 'v', 'm', 'f')
      AND CASE WHEN $1 IS NULL THEN pg_table_is_visible(c.oid) ELSE n.nspname IN ($1, lower($1)) END
    ORDER BY c.relname = $2 DESC, n.nspname = $1 DESC LIMIT 1";

/// SQL for the [stamp](Table::stamp) of the row `c` of `pg_class`.
pub(crate) const STAMP: &str = "md5(concat(
    c.oid, ' ', c.xmin,
    ARRAY(SELECT xmin FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 ORDER BY attnum),
    ARRAY(SELECT xmin FROM pg_attrdef WHERE adrelid = c.oid ORDER BY adnum),
    ARRAY(SELECT xmin FROM pg_index WHERE indrelid = c.oid AND indisunique ORDER BY indexrelid),
    ARRAY(SELECT xmin FROM pg_constraint WHERE conrelid = c.oid ORDER BY contypid, conname),
    ARRAY(SELECT xmin FROM pg_trigger WHERE tgrelid = c.oid ORDER BY tgname),
    ARRAY(SELECT xmin FROM pg_rewrite WHERE ev_class = c.oid ORDER BY rulename)))";

impl Table {
    /// Finds `[name]` or `[schema, name]`, as written or else in lower case.
    pub async fn find(db: &mut PgConnection, parts: &[String]) -> Result<Self> {
        let (schema, name) = match parts {
            [name] => (None, name),
            [schema, name] => (Some(schema.as_str()), name),
            _ => return Err(Error::reject(message!(table_name_form))),
        };
        let Some(table) = Self::named(db, schema, name).await? else {
            let name = parts.join(".");
            return Err(Error::reject(message!(no_such_table, name = quoted(&name))));
        };
        // A role that is named waybill creates its own tables in the ledger's schema.
        let is_ledger = table.schema == "waybill" && table.name.starts_with("sys_");
        if is_ledger || table.schema == "information_schema" || table.schema.starts_with("pg_") {
            let owner = if is_ledger { message!(own_ledger) } else { message!(postgresql_itself) };
            return Err(Error::reject(message!(table_not_yours, table, owner)));
        }
        if !table.usable {
            let schema = ident(&table.schema);
            return Err(Error::reject(message!(no_schema_usage, table, schema)));
        }
        Ok(table)
    }

    pub async fn named(db: &mut PgConnection, schema: Option<&str>, name: &str) -> Result<Option<Self>> {
        match sql::query(FIND).bind(schema).bind(name).fetch_optional(&mut *db).await? {
            Some(found) => Ok(Some(Self::load(db, found.try_get(0)?).await?)),
            None => Ok(None),
        }
    }

    pub async fn load(db: &mut PgConnection, oid: i64) -> Result<Self> {
        let statement = include_str!("table.sql").replace("'{stamp}'", STAMP);
        // Planning it takes longer than running it.
        let row = sql::query(&statement).persistent(true).bind(oid).fetch_one(db).await?;
        Ok(serde_json::from_str(row.try_get(0)?)?)
    }

    pub fn position(&self, column: &str) -> Option<usize> {
        self.columns.iter().position(|candidate| candidate.name == column)
    }

    /// `None` if one of the names is no column.
    pub fn positions(&self, columns: &[String]) -> Option<Vec<usize>> {
        columns.iter().map(|column| self.position(column)).collect()
    }

    /// The column that a user means: as written, or else in lower case.
    pub fn column_named(&self, name: &str, role: &Message) -> Result<usize> {
        self.position(name).or_else(|| self.position(&name.to_lowercase())).ok_or_else(|| {
            let known = sql::list(self.columns.iter().map(|column| &column.name));
            Error::reject(message!(no_such_column, role, name = quoted(&name), table = self, known))
        })
    }

    /// The same for several, each of which must be named once and can be written.
    pub fn columns_named<'n>(&self, names: impl IntoIterator<Item = &'n String>, role: &Message) -> Result<Vec<usize>> {
        let mut columns = Vec::new();
        for name in names {
            let column = self.column_named(name, role)?;
            if columns.contains(&column) {
                return Err(Error::reject(message!(column_named_twice, role, name = quoted(&name))));
            }
            if self.columns[column].generated {
                return Err(Error::reject(message!(column_is_generated, role, name = quoted(&name))));
            }
            columns.push(column);
        }
        Ok(columns)
    }

    pub fn primary_key(&self) -> Option<Vec<usize>> {
        self.positions(&self.uniques.first().filter(|unique| unique.primary)?.columns)
    }

    pub fn is_in_primary_key(&self, column: usize) -> bool {
        self.primary_key().is_some_and(|key| key.contains(&column))
    }

    /// Whether the column is part of a unique index or of a foreign key.
    pub fn is_identifier(&self, column: usize) -> bool {
        let keys = self.uniques.iter().map(|unique| &unique.columns);
        keys.chain(self.foreign_keys.iter().map(|key| &key.columns))
            .any(|names| names.contains(&self.columns[column].name))
    }

    /// The place of the first plain unique index that these columns cover.
    pub fn unique_within(&self, columns: &[usize]) -> Option<usize> {
        let covered = |name: &String| self.position(name).is_some_and(|column| columns.contains(&column));
        self.uniques.iter().position(|unique| unique.plain && unique.columns.iter().all(covered))
    }

    /// The place of the unique index by which a key finds rows: the one that is named, or else a plain one.
    pub fn unique_of_key(&self, key: &[usize], index: Option<&str>) -> Option<usize> {
        match index {
            Some(name) => self.uniques.iter().position(|unique| unique.name == name),
            None => self.unique_within(key),
        }
    }

    /// The comment on the constraint of these columns that a fault speaks of.
    pub fn comment_on(&self, columns: &[usize], fault: &Fault) -> Option<&String> {
        let are_these = |names: &[String]| {
            [self.positions(names), self.sources(names)].iter().flatten().any(|places| places == columns)
        };
        self.comments.get(match fault {
            Fault::Check { constraint, .. } => constraint,
            Fault::KeyExists => &self.uniques.iter().find(|unique| are_these(&unique.columns))?.name,
            Fault::ForeignKey { table } | Fault::ParentMissing { table } => {
                &self.foreign_keys.iter().find(|key| key.other_name == *table && are_these(&key.columns))?.name
            }
            _ => return None,
        })
    }

    /// These columns, with the generated ones replaced by those that they read. `None` if a name is no column.
    pub fn sources(&self, names: &[String]) -> Option<Vec<usize>> {
        let mut sources = Vec::new();
        for place in self.positions(names)? {
            let column = &self.columns[place];
            for source in if column.generated { self.positions(&column.reads)? } else { vec![place] } {
                if !sources.contains(&source) {
                    sources.push(source);
                }
            }
        }
        Some(sources)
    }

    pub fn depends_on_order(&self) -> bool {
        let is_triggered = |unique: &Unique| {
            self.sources(&unique.columns).is_none_or(|columns| columns.iter().any(|it| self.columns[*it].triggered))
        };
        self.refers_to_itself()
            || self.triggers_look_back
            || (self.before_insert && self.uniques.iter().any(is_triggered))
    }

    pub fn refers_to_itself(&self) -> bool {
        self.foreign_keys.iter().any(|key| key.to_self)
    }

    /// The name for SQL.
    pub fn quoted(&self) -> String {
        format!("{}.{}", ident(&self.schema), ident(&self.name))
    }

    /// The rows that its constraints speak of, for `FROM`: heirs other than partitions are left out.
    pub fn only(&self) -> String {
        if self.kind == 'r' { format!("ONLY {}", self.quoted()) } else { self.quoted() }
    }

    /// Statements after which a join finds its rows by index. The planner charges each lookup for all partitions,
    /// though only one is searched, so rows that are scanned must be made dear.
    pub fn favour_lookups(&self) -> &'static str {
        if self.kind == 'p' { "SET LOCAL cpu_tuple_cost = 1; " } else { "" }
    }

    pub fn readable(&self) -> bool {
        self.can_read(0..self.columns.len())
    }

    pub fn can_read(&self, columns: impl IntoIterator<Item = usize>) -> bool {
        self.usable && columns.into_iter().all(|column| self.columns[column].can_select)
    }
}

impl std::fmt::Display for Table {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}.{}", self.schema, self.name)
    }
}

impl Unique {
    /// The columns that its terms read. The predicate may read others.
    pub fn key_columns(&self) -> Vec<String> {
        let is_read = |name: &&String| self.terms.iter().any(|term| expression::names(term).contains(name));
        self.columns.iter().filter(|name| self.plain || is_read(name)).cloned().collect()
    }
}

impl ForeignKey {
    /// SQL for whether the row `o` of the other table is the one that these values refer to.
    pub fn refers(&self, other: &Table, values: &[String]) -> String {
        let referenced = other.positions(&self.other_columns).unwrap_or_default();
        let pairs = self.equalities.iter().zip(referenced).zip(values);
        sql::all(pairs.map(|((equality, column), value)| equality.sql(&other.columns[column].of("o"), value)))
    }

    /// The column of the other table that this one of its own refers to.
    pub fn referenced_by(&self, column: &str) -> Option<&str> {
        self.other_columns.get(self.columns.iter().position(|own| own == column)?).map(String::as_str)
    }
}
