//! A user's query, with its key and its arguments.

use sqlx::postgres::PgArguments;
use sqlx::query::QueryAs;
use sqlx::{AssertSqlSafe, PgPool, Postgres, Transaction};
use waybill_api::{Result, Source};
use waybill_tables::sql;

pub(super) struct Query {
    sql: String,
    pub key: Vec<String>,
    pub arguments: Vec<Argument>,
    pub pool: Option<PgPool>,
}

pub(super) enum Argument {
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
        let key = match &self.key_columns()[..] {
            [column] => format!("{column}::text"),
            columns => {
                let texts: Vec<String> = columns.iter().map(|column| format!("{column}::text COLLATE \"C\"")).collect();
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
