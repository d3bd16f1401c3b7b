//! The rows of a SQL query as items.

mod keyset;

use std::marker::PhantomData;

use futures::TryStreamExt;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::postgres::{PgArguments, PgConnectOptions, PgPoolOptions};
use sqlx::query::QueryAs;
use sqlx::{AssertSqlSafe, Postgres, Transaction};
use waybill_api::{Error, Item, Items, PgConnection, PgPool, Reader, Result, Selected, Source};
use waybill_tables::export::lift_timeouts;
use waybill_tables::sql;

use self::keyset::Keyset;
use super::mistake;

/// Reads the rows of a query, and deserializes each, as JSON, into a `T`. To keep all digits of a `numeric`, cast it to
/// `text`.
///
/// [`new`](Self::new) reads one snapshot, and [`keyset`](Self::keyset) pages through a table that is in use. The role's
/// `statement_timeout` and its kin do not end the query, however long it takes.
pub struct QueryReader<T> {
    query: Query,
    /// `None` reads one snapshot.
    page_size: Option<u32>,
    locks_rows: bool,
    item: PhantomData<fn() -> T>,
}

impl<T> QueryReader<T> {
    /// Streams `sql` from one read-only snapshot. Its column `key` is each item's idempotency key.
    ///
    /// Items are numbered from 1, so give the query an `ORDER BY`: a precheck that is run again after a crash fails its
    /// task unless it finds the same keys in the same order.
    pub fn new(sql: impl Into<String>, key: impl Into<String>) -> Self {
        Self { query: Query::new(&sql.into(), vec![key.into()]), page_size: None, locks_rows: false, item: PhantomData }
    }

    /// Reads `sql` in the order of the columns `key`, 1,000 rows to a short transaction. After a crash it goes on behind the
    /// last key that it stored, whatever has changed since.
    ///
    /// The key must be unique, never NULL, and have an index. The query needs no `ORDER BY`. A row is missed only if it
    /// comes to match the query after the reader has passed its key.
    pub fn keyset(sql: impl Into<String>, key: &[&str]) -> Self {
        let query = Query::new(&sql.into(), key.iter().map(|column| (*column).to_owned()).collect());
        Self { query, page_size: Some(1000), locks_rows: false, item: PhantomData }
    }

    /// Sets the rows of a [`keyset`](Self::keyset) page.
    #[must_use]
    pub fn page_size(mut self, rows: u32) -> Self {
        self.page_size = self.page_size.map(|_| rows.max(1));
        self
    }

    /// Runs the query again for each batch's keys inside its transaction, and locks those rows until the commit. So the
    /// transform and the writer see current values, and overwrite nobody's change. A row that no longer matches is `filtered`.
    ///
    /// The query must be one that `FOR NO KEY UPDATE` takes, and the rows of every table in its `FROM` are locked.
    #[must_use]
    pub fn lock_rows(mut self) -> Self {
        self.locks_rows = true;
        self
    }

    /// Reads through this pool, such as that of a replica or another database.
    #[must_use]
    pub fn pool(mut self, pool: PgPool) -> Self {
        self.query.pool = Some(pool);
        self
    }

    /// The same where there is no runtime yet to make a pool in, as before `Waybill::main`. It connects when it reads.
    #[must_use]
    pub fn database(self, options: PgConnectOptions) -> Self {
        // A pool with no timeouts starts no task of its own.
        self.pool(PgPoolOptions::new().idle_timeout(None).max_lifetime(None).connect_lazy_with(options))
    }

    /// Binds this parameter of the task to the next of `$1`, `$2` and so on. It is text, so write `$1::date` for a
    /// date, and NULL if the task lacks it.
    #[must_use]
    pub fn bind_param(mut self, name: impl Into<String>) -> Self {
        self.query.arguments.push(Argument::Param(name.into()));
        self
    }

    /// Binds this value of the owner's scope in the same way. An owner without it cannot create a task.
    #[must_use]
    pub fn bind_scope(mut self, name: impl Into<String>) -> Self {
        self.query.arguments.push(Argument::Scope(name.into()));
        self
    }
}

impl<T: Serialize + DeserializeOwned + Send + Sync + 'static> QueryReader<T> {
    async fn read_snapshot(&self, source: &Source, items: &mut Items<T>) -> Result<()> {
        let query = self.query.statement(&self.query.select(""), source)?;
        let mut tx = self.query.begin(source).await?;
        lift_timeouts(&mut tx).await?;
        let (mut rows, mut no) = (query.fetch(&mut *tx), 0);
        while let Some((key, json)) = rows.try_next().await? {
            no += 1;
            let key =
                key.ok_or_else(|| mistake(message!(query_row_without_key, no, key_names = self.query.key_names())))?;
            items.push(item(no, key, &json)).await?;
        }
        drop(rows);
        Ok(tx.rollback().await?)
    }

    async fn read_pages(&self, source: &Source, page_size: u32, items: &mut Items<T>) -> Result<()> {
        let (mut no, mut last) = items.resume().map_or((0, None), |(no, key)| (no, Some(key)));
        loop {
            let (rows, is_last) = Keyset::page(&self.query, source, last.as_deref(), page_size).await?;
            for (key, json) in rows {
                no += 1;
                items.push(item(no, last.insert(key).clone(), &json)).await?;
            }
            if is_last {
                return Ok(());
            }
        }
    }
}

fn item<T: DeserializeOwned>(no: i64, key: String, json: &str) -> Item<T> {
    match deserialized(no, json) {
        Some(data) => Item::pass(no, key, data),
        None => Item::fail(no, key, message!(query_row_unfit).english()),
    }
}

fn deserialized<T: DeserializeOwned>(item_no: i64, json: &str) -> Option<T> {
    // The cause quotes values that the owner may not be meant to see.
    let log = |cause: &serde_json::Error| tracing::warn!(%cause, item_no, "a row of the query does not deserialize");
    serde_json::from_str(json).inspect_err(log).ok()
}

impl<T: Serialize + DeserializeOwned + Send + Sync + 'static> Reader for QueryReader<T> {
    type Item = T;

    async fn read(&self, source: &Source, items: &mut Items<T>) -> Result<()> {
        match self.page_size {
            Some(page_size) => self.read_pages(source, page_size, items).await,
            None => self.read_snapshot(source, items).await,
        }
    }

    async fn reread(&self, tx: &mut PgConnection, items: Vec<Selected<T>>, source: &Source) -> Result<Vec<Option<T>>> {
        if !self.locks_rows {
            return Ok(items.into_iter().map(|item| Some(item.data)).collect());
        }
        let keys: Vec<&str> = items.iter().map(|item| item.key.as_str()).collect();
        let rows = Keyset::lock(&self.query, tx, source, &keys).await?;
        let current = |(item, json): (&Selected<T>, Option<String>)| {
            json.map(|json| deserialized(item.no, &json).ok_or_else(|| Error::reject(message!(query_row_unfit))))
                .transpose()
        };
        items.iter().zip(rows).map(current).collect()
    }

    async fn validate(&self, source: &Source) -> Result<()> {
        if self.query.key.is_empty() {
            return Err(mistake(message!(reader_has_no_key)));
        } else if self.locks_rows && self.query.pool.is_some() {
            return Err(mistake(message!(cannot_lock_other_pool)));
        }
        self.query.values(source).map(drop)
    }
}

struct Query {
    sql: String,
    pub key: Vec<String>,
    pub arguments: Vec<Argument>,
    pub pool: Option<PgPool>,
}

enum Argument {
    Param(String),
    Scope(String),
}

impl Query {
    pub fn new(sql: &str, key: Vec<String>) -> Self {
        Self { sql: sql.trim_end().trim_end_matches(';').to_owned(), key, arguments: Vec::new(), pool: None }
    }

    /// The query as the relation `item`.
    pub fn relation(&self) -> String {
        format!("(\n{}\n) item", self.sql)
    }

    pub fn key_columns(&self) -> Vec<String> {
        self.key.iter().map(|column| format!("item.{}", sql::ident(column))).collect()
    }

    pub fn key_names(&self) -> String {
        format!("`{}`", self.key.join(", "))
    }

    /// Selects each row's key as text, and the row as JSON. A key of several columns is the text of an array.
    pub fn select(&self, rest: &str) -> String {
        // Styles other than ISO print a zone's abbreviation, which may be read back as that of another zone.
        let text = |column: &String| {
            format!(
                "(CASE WHEN pg_typeof(COALESCE({column}, NULL)) = 'timestamptz'::regtype
                            AND current_setting('DateStyle') NOT LIKE 'ISO%'
                       THEN to_json({column}) #>> '{{}}' ELSE {column}::text END)"
            )
        };
        let key = match &self.key_columns()[..] {
            [column] => text(column),
            columns => {
                let texts: Vec<String> = columns.iter().map(|column| text(column) + " COLLATE \"C\"").collect();
                format!("CASE WHEN num_nulls({}) = 0 THEN ARRAY[{}]::text END", columns.join(", "), texts.join(", "))
            }
        };
        format!("SELECT {key}, row_to_json(item.*)::text FROM {} {rest}", self.relation())
    }

    /// A statement over the query that gives two texts, with the query's arguments bound.
    pub fn statement(
        &self,
        sql: &str,
        source: &Source,
    ) -> Result<QueryAs<'static, Postgres, (Option<String>, String), PgArguments>> {
        let statement = sqlx::query_as(AssertSqlSafe(sql)).persistent(false);
        Ok(self.values(source)?.into_iter().fold(statement, |statement, value| statement.bind(value)))
    }

    /// The placeholder of one further value.
    pub fn next_placeholder(&self) -> String {
        format!("${}", self.arguments.len() + 1)
    }

    pub async fn begin(&self, source: &Source) -> Result<Transaction<'static, Postgres>> {
        Ok(self.pool.as_ref().unwrap_or(source.db()).begin_with("BEGIN READ ONLY").await?)
    }

    pub fn values(&self, source: &Source) -> Result<Vec<Option<String>>> {
        let value = |argument: &Argument| match argument {
            Argument::Param(name) => Ok(sql::parameter(source, name)),
            Argument::Scope(name) => sql::scope_value(source, name).map(Some),
        };
        self.arguments.iter().map(value).collect()
    }
}
