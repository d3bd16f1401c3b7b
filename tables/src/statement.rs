//! The kind that runs one SQL statement. It is one item, and so commits with its receipt, exactly once.

use futures::future::BoxFuture;
use serde::de::{self, Deserializer};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sqlx::{AssertSqlSafe, Either, Executor, PgConnection, Row, SqlSafeStr, Statement};
use waybill_api::Summary;
use waybill_api::{Batch, Done, Error, Item, Items, Kind, Outcome, Processor, Result, Selected, Source};

use crate::export::refusal::{explained, on_a_row};
use crate::files::boundary;
use crate::placeholders::Query;
use crate::sql;

/// What would take the statement out of the transaction that holds its receipt.
const ENDS_TRANSACTION: [&str; 7] = ["abort", "begin", "commit", "end", "prepare", "rollback", "start"];

/// Where the number of rows that it touched waits for the summary.
const ROWS: &str = "waybill.rows";

/// The settings of such a kind, as `waybill.toml` gives them.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StatementTemplate {
    /// `:name` stands for the value of a parameter or of the scope.
    #[serde(deserialize_with = "one_statement")]
    sql: String,
    /// The names whose values come from the owner's scope.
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
        let unnamed = |_| Error::reject("no statement is given: use a kind of waybill.toml that has `sql`");
        Self::deserialize(source.template()).map_err(unnamed)
    }

    /// The statement with its placeholders numbered, each a text that is cast to the type which it must have.
    async fn prepare(&self, db: &mut PgConnection, query: &Query) -> Result<String> {
        let unusable = |error| explained("the statement cannot run", error);
        let prepared = db.prepare(AssertSqlSafe(query.numbered()).into_sql_str()).await.map_err(unusable)?;
        let Some(Either::Left(types)) = prepared.parameters() else { return Ok(query.numbered()) };
        let types: Vec<_> = types.iter().map(|type_info| type_info.oid()).collect();
        let names = sql::query("SELECT ARRAY(SELECT format_type(t, -1) FROM unnest($1::oid[]) t)");
        let names: Vec<String> = names.bind(types).fetch_one(db).await?.try_get(0)?;
        Ok(query.fill(|slot| format!("(${}::text::{})", slot + 1, names[slot])))
    }

    /// A parameter that was left out is NULL, and none can stand in for the scope.
    fn value(&self, source: &Source, name: &String) -> Result<Option<String>> {
        if self.scope().contains(name) {
            let lacking = || Error::reject(format!("this kind needs the scope `{name}`, which the owner lacks"));
            return source.scope().get(name).cloned().map(Some).ok_or_else(lacking);
        }
        Ok(source.params().get(name).map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned)))
    }
}

fn one_statement<'de, D: Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    let sql = String::deserialize(input)?;
    let text = Query::parse(&sql).map_err(de::Error::custom)?.numbered().to_lowercase();
    match text.split(|c: char| !c.is_alphabetic()).find(|word| !word.is_empty()) {
        Some(word) if !ENDS_TRANSACTION.contains(&word) => Ok(sql),
        _ => Err(de::Error::custom("`sql` must be one statement that neither begins nor ends a transaction")),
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
        items.foresee_nothing();
        items.push(Item::pass(1, source.kind(), Value::Null).location("the statement").expect(Outcome::Updated)).await
    }

    async fn process(&self, tx: &mut PgConnection, _: Selected<Value>, batch: &mut Batch) -> Result<Done> {
        let rows = run(tx, batch.source()).await?;
        batch.context().set(ROWS, rows)?;
        Ok(Done::updated())
    }

    async fn summarize(&self, summary: &mut Summary) -> Result<()> {
        if let Some(rows) = summary.context().get::<u64>(ROWS)?.filter(|_| summary.task().succeeded > 0) {
            summary.set_result(serde_json::json!({ "rows": rows }));
        }
        Ok(())
    }
}

fn validate(source: &Source) -> BoxFuture<'_, Result<()>> {
    boundary(async move {
        let template = StatementTemplate::of(source)?;
        let query = Query::parse(&template.sql).map_err(Error::reject)?;
        if let Some(name) = template.scope().iter().find(|name| query.slots().iter().all(|slot| slot.name != **name)) {
            return Err(Error::reject(format!(
                "the scope `{name}` confines nothing: use it in the statement as :{name}"
            )));
        }
        if template.scope.is_none() {
            crate::unscoped::refuse_for_sql(source)?;
        }
        // At start-up templates are checked for no owner.
        for name in template.scope().iter().filter(|_| !source.owner().is_empty()) {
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
