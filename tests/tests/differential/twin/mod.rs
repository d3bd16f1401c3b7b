//! The reference: what the manual says of each row, as plain SQL on the table `twin`. It uses nothing of Waybill's.

mod duplicates;
mod removals;
mod shaping;

use std::collections::{BTreeMap, BTreeSet};

use crate::case::{Column, Feature, Import, Key, Mode, Row, TENANT, Table};
use crate::lab::{Db, Texts};

/// By row number.
pub type Fates = BTreeMap<i64, Fate>;

/// The stored rows that a sync's file lacks, by item number.
pub type Missed = BTreeMap<i64, MissedRow>;

#[derive(Clone)]
pub struct MissedRow {
    pub key: String,
    /// The row as it was when it was found missing.
    pub then: String,
    /// Whether the latest precheck has kept it, since a row of the file may stand for it.
    pub is_doubted: bool,
}

#[derive(Clone, Debug)]
pub struct Fate {
    pub verdict: Verdict,
    /// The key of the row in the table, as a line of CSV.
    pub key: Option<String>,
    /// What an update changes: the column, and its old and new value.
    pub changes: Vec<(String, Option<String>, Option<String>)>,
    /// Whether another row of the file stands for it, whatever becomes of that one.
    pub is_passed_over: bool,
    statement: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Inserted,
    Updated,
    Unchanged,
    Filtered,
    Deleted,
    Failed(&'static str),
}

pub const CAUSES: [&str; 15] = [
    "lookup",
    "rule",
    "value",
    "not null",
    "check",
    "no partition",
    "foreign key",
    "unique",
    "trigger",
    "row security",
    "repeated key",
    "no parent",
    "scope",
    "unknown key",
    "referenced",
];

pub struct Twin<'a> {
    pub db: &'a mut Db,
    pub table: &'a Table,
    /// The rows that fail if their keys are stored.
    pub must_be_new: BTreeSet<i64>,
}

pub fn literal(value: Option<&str>) -> String {
    value.map_or("NULL".into(), |text| format!("E'{}'", text.replace('\\', "\\\\").replace('\'', "''")))
}

impl Fate {
    pub fn of(verdict: Verdict) -> Self {
        Self { verdict, key: None, changes: Vec::new(), is_passed_over: false, statement: None }
    }

    pub fn is_failed(&self) -> bool {
        matches!(self.verdict, Verdict::Failed(_))
    }
}

impl Twin<'_> {
    /// Applies these rows one by one, notes what becomes of each, and rolls all back.
    ///
    /// The `others` are rows of the file that earlier tasks have written. No row may repeat the key of one, wherever it stands.
    pub async fn try_rows(
        &mut self,
        import: &Import,
        missed: &Missed,
        numbers: &[i64],
        others: &[i64],
    ) -> sqlx::Result<Fates> {
        self.db.run("BEGIN; SET LOCAL ROLE importer").await?;
        let (mut fates, mut keys) = (Fates::new(), BTreeSet::new());
        let (removals, numbers): (Vec<i64>, Vec<i64>) = numbers.iter().partition(|number| missed.contains_key(number));
        // A row with no key may stand for any of them.
        let is_in_doubt = import.rows.iter().any(|row| self.lacks_key(row));
        let (doubted, removals): (Vec<i64>, Vec<i64>) =
            removals.into_iter().partition(|no| is_in_doubt || missed[no].is_doubted);
        fates.extend(doubted.into_iter().map(|no| (no, Fate::of(Verdict::Failed("not null")))));
        let removals: Vec<(i64, String)> =
            removals.into_iter().map(|no| (no, self.is_missed(&missed[&no].key))).collect();
        if import.mode == Mode::Delete {
            return self.try_deletes(import, &numbers).await;
        }
        // Removals free their unique values first. But a row of the file may keep one that it refers to from going.
        let (first, last) = self.split_removals(import, removals).await?;
        self.remove(&first, missed, &mut fates).await?;
        self.db.run("SET LOCAL ROLE importer; SAVEPOINT row").await?;
        let (mut others_writes, mut loaded) = (Vec::<String>::new(), Vec::new());
        // Where the last row wins, the written ones only keep their places.
        let (claiming, others) = others.split_at(if import.duplicates == "last" { 0 } else { others.len() });
        for row in claiming.iter().map(|number| import.row(*number)).filter(|row| !row.cell("id").is_empty()) {
            keys.extend(
                self.db.column(&format!("SELECT {} FROM twin WHERE {}", self.key_text(), self.has_key_of(row))).await?,
            );
            loaded.push(row);
        }
        let all: BTreeSet<i64> = numbers.iter().chain(others).copied().collect();
        let superseded = self.superseded(import, &all).await?;
        for number in all {
            let (row, is_own) = (import.row(number), !others.contains(&number));
            let fate = match () {
                _ if superseded.contains(&number) => Fate::passed_over(Verdict::Filtered),
                _ if self.merges(import, row, &loaded) => Fate::passed_over(Verdict::Unchanged),
                _ => or_failed(self.try_after(&others_writes, import, number, &keys).await)?,
            };
            loaded.extend((!fate.is_failed()).then_some(row));
            others_writes.extend(fate.statement.clone().filter(|_| !is_own));
            self.db
                .run(if is_own && !fate.is_failed() { "RELEASE row; SAVEPOINT row" } else { "ROLLBACK TO row" })
                .await?;
            keys.extend(fate.key.clone());
            fates.extend(is_own.then_some((number, fate)));
        }
        if self.table.has(Feature::SelfReference) {
            while self.fail_orphans(&mut fates).await? && self.fail_takers(&mut fates).await? {}
            if !last.is_empty() {
                // The orphans have left their traces, so the rows that load are written afresh.
                self.db.run(&format!("ROLLBACK; BEGIN; SET LOCAL ROLE importer; {}", script(fates.values()))).await?;
                self.remove(&last, missed, &mut fates).await?;
            }
        }
        self.db.run("ROLLBACK").await?;
        Ok(fates)
    }

    /// The rows of the file whose parents are stored.
    pub async fn children_of_stored(&mut self, import: &Import) -> sqlx::Result<BTreeSet<i64>> {
        let mut children = BTreeSet::new();
        for number in import.numbers().into_iter().filter(|_| self.table.has(Feature::SelfReference)) {
            let parent = Row([("id", import.row(number).cell("parent").to_owned())].into());
            let find = format!("SELECT FROM twin WHERE {}", self.has_key_of(&parent));
            children.extend((!self.db.run(&find).await?.is_empty()).then_some(number));
        }
        Ok(children)
    }

    /// Behind a trigger that changes keys, a row that is new now never updates one that appears later, since an earlier
    /// row of its own file may have become that one.
    pub async fn only_insertable(&mut self, import: &Import) -> sqlx::Result<BTreeSet<i64>> {
        let mut new = BTreeSet::new();
        for number in import.numbers().into_iter().filter(|_| self.table.may_change_keys()) {
            let find =
                format!("SET LOCAL ROLE importer; SELECT FROM twin WHERE {}", self.has_key_of(import.row(number)));
            new.extend(self.db.run(&find).await?.is_empty().then_some(number));
        }
        Ok(new)
    }

    /// Writes rows that were tried, for good.
    pub async fn commit(&mut self, fates: impl Iterator<Item = &Fate>) -> sqlx::Result<()> {
        self.db.run(&script(fates)).await.map(drop)
    }

    /// Gives the row that left its key to the sequence the key that Waybill has drawn for it.
    pub async fn renumber(&mut self, number: i64, key: &str) -> sqlx::Result<()> {
        let sql =
            format!("SET LOCAL session_replication_role = replica; UPDATE twin SET id = {key} WHERE id = -{number}");
        self.db.run(&sql).await.map(drop)
    }

    fn lacks_key(&self, row: &Row) -> bool {
        row.cell("id").is_empty() && self.table.key != Key::Serial
    }

    /// Gives the twin these rows again, which are records of the type `cells`. Those that it has keep their stamps.
    pub async fn restore(&mut self, rows: &[String]) -> sqlx::Result<()> {
        let rows = rows.iter().map(|row| literal(Some(row))).collect::<Vec<_>>().join(", ");
        let columns = self.table.column_list();
        let text = format!("ROW({columns})::text COLLATE \"C\"");
        let (had, wanted) = (format!("SELECT {text} FROM twin"), format!("SELECT unnest(ARRAY[{rows}]::text[])"));
        let sql = format!(
            "SET LOCAL session_replication_role = replica; DELETE FROM twin WHERE {text} IN ({had} EXCEPT ALL {wanted});
             INSERT INTO twin ({columns}) SELECT * FROM unnest(ARRAY({wanted} EXCEPT ALL {had})::cells[])"
        );
        self.db.run(&sql).await.map(drop)
    }

    /// A row that would fail after these writes fails, though they are not made.
    async fn try_after(
        &mut self,
        writes: &[String],
        import: &Import,
        number: i64,
        keys: &BTreeSet<String>,
    ) -> sqlx::Result<Fate> {
        if !writes.is_empty() {
            if self.db.run(&writes.join(";")).await.is_ok() {
                let fate = self.try_row(import, number, keys).await?;
                if fate.is_failed() {
                    return Ok(fate);
                }
            }
            self.db.run("ROLLBACK TO row").await?;
        }
        self.try_row(import, number, keys).await
    }

    async fn try_row(&mut self, import: &Import, number: i64, keys: &BTreeSet<String>) -> sqlx::Result<Fate> {
        let columns: Vec<Column> = self.table.columns().into_iter().filter(|column| import.has(column)).collect();
        let row = import.row(number);
        if !self.finds_names(&columns, row).await? {
            return Ok(Fate::of(Verdict::Failed("lookup")));
        } else if row.cell("id").is_empty() && self.table.key == Key::Serial && import.mode != Mode::Update {
            let mut row = row.clone();
            row.set("id", format!("-{number}"));
            return Ok(Fate { key: None, ..self.insert(import, &columns, &row).await? });
        } else if import.mode == Mode::Insert {
            return self.insert(import, &columns, row).await;
        } else if row.cell("id").is_empty() {
            // With no key no stored row can be looked for, whatever a trigger would make of the row.
            return Ok(Fate::of(Verdict::Failed("not null")));
        }
        let (key, values) = self.find(&columns, row).await?;
        let Some(key) = key else {
            let is_unknown = import.mode == Mode::Update;
            return if is_unknown {
                Ok(Fate::of(Verdict::Failed("unknown key")))
            } else {
                self.insert(import, &columns, row).await
            };
        };
        if self.must_be_new.contains(&number) {
            return Ok(Fate::of(Verdict::Failed("unique")));
        } else if keys.contains(&key) {
            return Ok(Fate::of(Verdict::Failed("repeated key")));
        }
        // A stored value never gives way to a default.
        let is_kept =
            |column: &Column| row.cell(column.name).is_empty() && (import.blank_keeps || column.value(row).is_some());
        let is_key = |column: &Column| self.table.key.columns().contains(&column.name);
        let written = columns.iter().filter(|column| !is_kept(column) && !is_key(column));
        let mut set: Vec<_> = written.map(|column| (column.name, literal(column.value(row)))).collect();
        let mut changes: Vec<_> = (columns.iter().zip(values.chunks(2)))
            .filter(|(column, pair)| pair[0] != pair[1] && !is_kept(column) && !is_key(column))
            .map(|(column, pair)| (column.name.to_owned(), pair[0].clone(), pair[1].clone()))
            .collect();
        changes.extend(self.derived_change(&columns, &set, row).await?);
        if import.mode == Mode::SkipExisting || changes.is_empty() {
            return Ok(Fate { key: Some(key), ..Fate::of(Verdict::Unchanged) });
        } else if !self.shape(import, &columns, &mut set, Some(row)).await? {
            return Ok(Fate::of(Verdict::Failed("rule")));
        }
        let set: Vec<_> = set.iter().map(|(name, value)| format!("{name} = {value}")).collect();
        let update = format!("UPDATE twin SET {} WHERE {}", set.join(", "), self.has_key_of(row));
        Ok(Fate { changes, ..self.write(update, Verdict::Updated).await? })
    }

    /// Reads the cells as their types. Gives the stored row's key, and for each column the stored and the new value.
    async fn find(&mut self, columns: &[Column], row: &Row) -> sqlx::Result<(Option<String>, Texts)> {
        let field = |column: &Column| match column.value(row) {
            Some(text) if columns.iter().any(|present| present.name == column.name) => {
                format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
            }
            _ => String::new(),
        };
        let record = format!("({})", self.table.columns().iter().map(field).collect::<Vec<_>>().join(","));
        let pair = |Column { name, sql_type, .. }: &Column| match *sql_type {
            // Numbers compare by value, whatever their scale.
            "numeric" | "jsonb" => {
                format!(
                    "stored.{name}::text, CASE file.{name} WHEN stored.{name} THEN stored.{name} ELSE file.{name} END::text"
                )
            }
            // A cast adds the mask of a single host, which PostgreSQL does not print.
            "inet" => format!("nullif(concat(stored.{name}), ''), nullif(concat(file.{name}), '')"),
            // PostgreSQL prints one letter, though a cast spells the word out.
            "boolean" => format!("left(stored.{name}::text, 1), left(file.{name}::text, 1)"),
            _ => format!("stored.{name}::text, file.{name}::text"),
        };
        let pairs: Vec<_> = columns.iter().map(pair).collect();
        let sql = format!(
            "SELECT stored.key, {} FROM unnest(ARRAY[{}::cells]) file
             LEFT JOIN (SELECT {} AS key, * FROM twin WHERE {}) stored ON true",
            pairs.join(", "),
            literal(Some(&record)),
            self.key_text(),
            self.has_key_of(row)
        );
        let mut values = self.db.run_in_plain_styles(&sql).await?.remove(0);
        Ok((values.remove(0), values))
    }

    async fn insert(&mut self, import: &Import, columns: &[Column], row: &Row) -> sqlx::Result<Fate> {
        let scope = self.table.has(Feature::Scope).then(|| ("tenant_id", TENANT.to_owned()));
        let cells = columns.iter().map(|column| (column.name, literal(column.value(row))));
        let mut set = cells.chain(scope).collect();
        if !self.shape(import, columns, &mut set, None).await? {
            return Ok(Fate::of(Verdict::Failed("rule")));
        }
        let (names, values): (Vec<_>, Vec<_>) = set.into_iter().unzip();
        let insert = format!("INSERT INTO twin ({}) VALUES ({})", names.join(", "), values.join(", "));
        self.write(insert, Verdict::Inserted).await
    }

    async fn write(&mut self, statement: String, verdict: Verdict) -> sqlx::Result<Fate> {
        let in_scope = match (self.table.has(Feature::Scope), self.table.has(Feature::ForeignKey)) {
            (false, _) => "true".to_owned(),
            (true, false) => format!("tenant_id = {TENANT}"),
            (true, true) => format!(
                "tenant_id = {TENANT} AND NOT EXISTS (SELECT FROM ext.sites s WHERE s.id = site AND s.tenant_id <> {TENANT})"
            ),
        };
        let written = self.db.run(&format!("{statement} RETURNING {}, {in_scope}", self.key_text())).await?;
        Ok(match written.first().map(Vec::as_slice) {
            None => Fate::of(Verdict::Filtered),
            Some([key, Some(in_scope)]) if in_scope == "t" => {
                Fate { key: key.clone(), statement: Some(statement), ..Fate::of(verdict) }
            }
            Some(_) => Fate::of(Verdict::Failed("scope")),
        })
    }

    /// A row fails if its parent is neither stored nor a row that loads, and then so do its own children. Returns
    /// whether one of them was to update a stored row.
    async fn fail_orphans(&mut self, fates: &mut Fates) -> sqlx::Result<bool> {
        let (key, scoped) = (self.key_text(), self.table.has(Feature::Scope));
        let same_tenant = if scoped { "AND p.tenant_id = c.tenant_id" } else { "" };
        let find = format!(
            "RESET ROLE; SELECT {key} FROM twin c
             WHERE parent IS NOT NULL AND NOT EXISTS (SELECT FROM twin p WHERE p.id = c.parent {same_tenant})"
        );
        let mut has_updated = false;
        loop {
            let orphans = self.db.column(&find).await?;
            let mut removed = Vec::new();
            for fate in fates.values_mut().filter(|fate| fate.key.as_ref().is_some_and(|key| orphans.contains(key))) {
                if fate.verdict == Verdict::Inserted {
                    removed.push(literal(fate.key.as_deref()));
                }
                has_updated |= fate.verdict == Verdict::Updated;
                *fate = Fate::of(Verdict::Failed("no parent"));
            }
            if removed.is_empty() {
                return Ok(has_updated);
            }
            self.db.run(&format!("DELETE FROM twin WHERE {key} IN ({})", removed.join(", "))).await?;
        }
    }

    /// Writes the rows that load afresh, and fails those that took a unique value which an orphan was to give up.
    /// Returns whether there are any.
    async fn fail_takers(&mut self, fates: &mut Fates) -> sqlx::Result<bool> {
        self.db.run("ROLLBACK; BEGIN; SET LOCAL ROLE importer; SAVEPOINT row").await?;
        let mut written: Vec<_> = fates.values_mut().filter_map(|fate| Some((fate.statement.clone()?, fate))).collect();
        written.sort_by_key(|(statement, _)| !statement.starts_with("DELETE"));
        let mut has_failed = false;
        for (statement, fate) in written {
            if let Err(error) = self.db.run(&format!("{statement}; RELEASE row; SAVEPOINT row")).await {
                (*fate, has_failed) = (or_failed(Err(error))?, true);
                self.db.run("ROLLBACK TO row").await?;
            }
        }
        Ok(has_failed)
    }

    /// Keys compare as their index does, and only within the scope.
    fn has_key_of(&self, row: &Row) -> String {
        let cell = |name| literal(Some(row.cell(name)).filter(|cell| !cell.is_empty()));
        let rest = match self.table.key {
            Key::CaselessIndex => " COLLATE ext.nocase".to_owned(),
            Key::ExactIndex => " COLLATE \"C\"".to_owned(),
            Key::NullPart => format!(" AND part IS NOT DISTINCT FROM {}", cell("part")),
            _ => String::new(),
        };
        let scope = if self.table.has(Feature::Scope) { format!(" AND tenant_id = {TENANT}") } else { String::new() };
        format!("id = {}{rest}{scope}", cell("id"))
    }

    fn key_text(&self) -> &'static str {
        match self.table.key {
            Key::Generated | Key::Absent => "NULL",
            Key::NullPart => "concat(id, ',', part)",
            _ => "id::text COLLATE \"C\"",
        }
    }
}

/// The rows' statements, with the deletes first.
fn script<'f>(fates: impl Iterator<Item = &'f Fate>) -> String {
    let mut statements: Vec<&str> = fates.filter_map(|fate| fate.statement.as_deref()).collect();
    statements.sort_by_key(|statement| !statement.starts_with("DELETE"));
    statements.join(";")
}

fn or_failed(tried: sqlx::Result<Fate>) -> sqlx::Result<Fate> {
    tried.or_else(|error| Ok(Fate::of(Verdict::Failed(cause(&error).ok_or(error)?))))
}

/// Why PostgreSQL refused a row. Any other error is a mistake of this test.
fn cause(error: &sqlx::Error) -> Option<&'static str> {
    let error = error.as_database_error()?;
    Some(match &*error.code()? {
        "23502" => "not null",
        "23503" => "foreign key",
        "23505" => "unique",
        "23514" if error.constraint().is_none() => "no partition",
        "23514" => "check",
        "P0001" => "trigger",
        "42501" if error.message().contains("row-level security") => "row security",
        // The types for searching and for paths call a bad value a syntax error.
        "42601" if !error.message().contains("at or near") => "value",
        code if code.starts_with("22") => "value",
        _ => return None,
    })
}
