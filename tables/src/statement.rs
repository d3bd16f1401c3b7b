//! The kind that runs one SQL statement. It is one item, and so commits with its receipt, exactly once.

use futures::future::BoxFuture;
use serde::de::{self, Deserializer};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sqlx::{AssertSqlSafe, Connection, Either, Executor, PgConnection, Row, SqlSafeStr, Statement};
use waybill_api::{
    Batch, Done, Error, Item, Items, Kind, Outcome, Processor, Result, Selected, Source, Summary, engine,
};
use waybill_imports::{Validation, boundary};

use crate::placeholders::Query;
use crate::query_errors::{explained, on_a_row};
use crate::sql;

/// What would take the statement out of the transaction that holds its receipt.
const ENDS_TRANSACTION: [&str; 7] = ["abort", "begin", "commit", "end", "prepare", "rollback", "start"];

/// Where the number of rows that it touched waits for the summary.
const ROWS: &str = "waybill.rows";

/// The settings of such a kind, as `waybill.toml` gives them.
#[derive(Clone, Debug, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct StatementTemplate {
    /// One statement, which commits together with its receipt.
    #[serde(deserialize_with = "one_statement")]
    sql: String,
    /// The names that take their values from the owner's scope. `[]` shares the statement among all scopes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    scope: Option<Vec<String>>,
}

impl StatementTemplate {
    /// The names that the statement takes from a task's parameters. The kind must declare each.
    pub fn parameters(&self) -> Vec<String> {
        Query::parse(&self.sql).map(|query| query.names_besides(self.scope())).unwrap_or_default()
    }

    fn scope(&self) -> &[String] {
        self.scope.as_deref().unwrap_or_default()
    }

    fn of(source: &Source) -> Result<Self> {
        let unnamed = |_| Error::reject(message!(statement_missing));
        Self::deserialize(&engine::facts(source).template).map_err(unnamed)
    }

    /// The statement with its placeholders numbered, each a text that is cast to the type which it must have.
    async fn prepare(&self, db: &mut PgConnection, query: &Query) -> Result<String> {
        let unusable = |error| explained(message!(statement_cannot_run), error);
        // A kept statement would tell the types that the table had then.
        db.clear_cached_statements().await?;
        let prepared = db.prepare(AssertSqlSafe(query.numbered()).into_sql_str()).await.map_err(unusable)?;
        let Some(Either::Left(types)) = prepared.parameters() else { return Ok(query.numbered()) };
        let types: Vec<_> = types.iter().map(|type_info| type_info.oid()).collect();
        let names = sql::query("SELECT ARRAY(SELECT format_type(t, -1) FROM unnest($1::oid[]) t)");
        let names: Vec<String> = names.bind(types).fetch_one(db).await?.try_get(0)?;
        Ok(query.fill(|slot| format!("(${}::text::{})", slot + 1, names[slot])))
    }

    /// No parameter can stand in for the scope.
    fn value(&self, source: &Source, name: &String) -> Result<Option<String>> {
        if self.scope().contains(name) {
            sql::scope_value(source, name).map(Some)
        } else {
            Ok(sql::parameter(source, name))
        }
    }
}

fn one_statement<'de, D: Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    let sql = String::deserialize(input)?;
    let text = Query::parse(&sql).map_err(|mistake| de::Error::custom(mistake.english()))?.numbered().to_lowercase();
    match text.split(|c: char| !c.is_alphabetic()).find(|word| !word.is_empty()) {
        Some(word) if !ENDS_TRANSACTION.contains(&word) => Ok(sql),
        _ => Err(de::Error::custom(message!(statement_ends_transaction).english())),
    }
}

/// The built-in processor of the kinds that have `sql`.
#[derive(Clone, Copy, Debug, Default)]
pub struct SqlStatement;

impl Processor for SqlStatement {
    type Item = Value;

    fn kind(&self) -> Kind {
        Kind::new("waybill.sql").title("Run a statement").keeps_context()
    }

    async fn validate(&self, source: &Source) -> Result<()> {
        validate(source).await
    }

    async fn precheck(&self, source: &Source, items: &mut Items<Value>) -> Result<()> {
        engine::findings(items).is_unforeseeable = true;
        items.push(Item::pass(1, source.kind(), Value::Null).location("the statement").expect(Outcome::Updated)).await
    }

    async fn process(&self, tx: &mut PgConnection, _: Selected<Value>, batch: &mut Batch) -> Result<Done> {
        let rows = run(tx, batch.source()).await?;
        batch.context().set(ROWS, rows)?;
        Ok(Done::updated())
    }

    async fn summarize(&self, summary: &mut Summary) -> Result<()> {
        if let Some(rows) = summary.context().get::<u64>(ROWS)?.filter(|_| summary.task().succeeded > 0) {
            engine::set_result(summary, serde_json::json!({ "rows": rows }));
        }
        Ok(())
    }
}

fn validate(source: &Source) -> BoxFuture<'_, Result<()>> {
    boundary(async move {
        let template = StatementTemplate::of(source)?;
        let query = Query::parse(&template.sql).map_err(Error::reject)?;
        if let Some(name) = template.scope().iter().find(|name| query.slots().iter().all(|slot| slot.name != **name)) {
            return Err(Error::reject(message!(scope_unused, name)));
        }
        if template.scope.is_none() {
            crate::import::scope::refuse_for_sql(source)?;
        }

        for name in template.scope().iter().filter(|_| Validation::of(source).is_of_request()) {
            template.value(source, name)?;
        }
        let mut tx = sql::reading(source, sql::SESSION_ZONE).await?;
        template.prepare(&mut tx, &query).await?;
        Ok(tx.rollback().await?)
    })
}

/// Gives the number of rows that PostgreSQL reports for it.
fn run<'a>(tx: &'a mut PgConnection, source: &'a Source) -> BoxFuture<'a, Result<u64>> {
    boundary(async move {
        let template = StatementTemplate::of(source)?;
        let query = Query::parse(&template.sql).map_err(Error::reject)?;
        let mut statement = sql::query(&template.prepare(tx, &query).await?);
        for slot in query.slots() {
            statement = statement.bind(template.value(source, &slot.name)?);
        }
        let done = statement.execute(tx).await.map_err(|error| on_a_row(error, !template.scope().is_empty()))?;
        Ok(done.rows_affected())
    })
}
