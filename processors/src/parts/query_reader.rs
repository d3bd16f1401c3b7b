//! The rows of a SQL query as items.

use std::marker::PhantomData;

use futures::TryStreamExt;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use sqlx::AssertSqlSafe;
use waybill_api::{Error, Item, Items, Reader, Result, Source};
use waybill_tables::export::lift_timeouts;

use super::fields::mistake;
use super::table_writer::quoted;

/// Streams a query from one read-only snapshot, and deserializes each row, as JSON, into a `T`.
///
/// Items are numbered from 1, so give the query an `ORDER BY`: a precheck that is run again after a crash fails its
/// task unless it finds the same keys in the same order. To keep all digits of a `numeric`, cast it to `text`.
///
/// The role's `statement_timeout` and its kin do not end the query, however long it takes.
pub struct QueryReader<T> {
    sql: String,
    key: String,
    arguments: Vec<Argument>,
    item: PhantomData<fn() -> T>,
}

enum Argument {
    Param(String),
    Scope(String),
}

impl<T> QueryReader<T> {
    /// Reads the rows of `sql`. Its column `key` is each item's idempotency key.
    pub fn new(sql: impl Into<String>, key: impl Into<String>) -> Self {
        Self { sql: sql.into(), key: key.into(), arguments: Vec::new(), item: PhantomData }
    }

    /// Binds this parameter of the task to the next of `$1`, `$2` and so on. It is text, so write `$1::date` for a
    /// date, and NULL if the task lacks it.
    #[must_use]
    pub fn bind_param(mut self, name: impl Into<String>) -> Self {
        self.arguments.push(Argument::Param(name.into()));
        self
    }

    /// Binds this value of the owner's scope in the same way. An owner without it cannot create a task.
    #[must_use]
    pub fn bind_scope(mut self, name: impl Into<String>) -> Self {
        self.arguments.push(Argument::Scope(name.into()));
        self
    }

    fn arguments(&self, source: &Source) -> Result<Vec<Option<String>>> {
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let value = |argument: &Argument| match argument {
            Argument::Param(name) => Ok(source.params().get(name).filter(|value| !value.is_null()).map(text)),
            Argument::Scope(name) => match source.scope().get(name) {
                Some(value) => Ok(Some(value.clone())),
                None => Err(Error::reject(format!("this kind needs the scope `{name}`, which the owner lacks"))),
            },
        };
        self.arguments.iter().map(value).collect()
    }
}

impl<T: Serialize + DeserializeOwned + Send + Sync + 'static> Reader for QueryReader<T> {
    type Item = T;

    async fn read(&self, source: &Source, items: &mut Items<T>) -> Result<()> {
        let (key, sql) = (quoted(&self.key), self.sql.trim_end().trim_end_matches(';'));
        let sql = format!("SELECT item.{key}::text, row_to_json(item.*)::text FROM (\n{sql}\n) item");
        let query = sqlx::query_as::<_, (Option<String>, String)>(AssertSqlSafe(sql)).persistent(false);
        let query = self.arguments(source)?.into_iter().fold(query, |query, argument| query.bind(argument));

        let mut tx = source.db().begin_with("BEGIN READ ONLY").await?;
        lift_timeouts(&mut tx).await?;
        let (mut rows, mut no) = (query.fetch(&mut *tx), 0);
        while let Some((key, json)) = rows.try_next().await? {
            no += 1;
            let key = key.ok_or_else(|| mistake(&format!("row {no} of its query has no `{}`", self.key)))?;
            let item = match serde_json::from_str(&json) {
                Ok(data) => Item::pass(no, key, data),
                Err(cause) => {
                    // The cause quotes values that the owner may not be meant to see.
                    tracing::warn!(%cause, item_no = no, "a row of the query does not deserialize");
                    Item::fail(no, key, "the row does not have the values that the processor expects")
                }
            };
            items.push(item).await?;
        }
        drop(rows);
        Ok(tx.rollback().await?)
    }

    async fn validate(&self, source: &Source) -> Result<()> {
        self.arguments(source).map(drop)
    }
}
