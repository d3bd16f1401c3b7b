//! The `COPY` statement of an export.
//!
//! `COPY` takes no parameters. So each value is bound to a setting of the transaction, which the statement reads.

use sqlx::{AssertSqlSafe, Executor, PgConnection, Row};
use waybill_api::{Error, Result};
use waybill_sheets::problem::shorten;

use super::FileFormat;
use super::columns::{self, Column};
use super::template::Request;
use crate::import::scope;
use crate::placeholders::{Query, Slot};
use crate::query_errors::{explained, untyped_slot};
use crate::{sql, zone};

/// At READ COMMITTED the snapshot is the one of `COPY`, taken once the tables are locked. An earlier one would see no
/// rows in a table that was rewritten in between. The settings fix how values are printed.
pub(super) const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED READ ONLY; SET LOCAL DateStyle = ISO; \
    SET LOCAL IntervalStyle = postgres; SET LOCAL extra_float_digits = 3; SET LOCAL bytea_output = hex; \
    SET LOCAL standard_conforming_strings = on; SET LOCAL synchronize_seqscans = off";

pub(super) struct Statement {
    /// Gives CSV with no header. For JSON each record is one field, which holds the row as an object.
    pub copy: String,
    pub columns: Vec<Column>,
    /// What the file is called.
    pub name: String,
}

impl Statement {
    /// Checks all that can be checked without reading a row. It holds for this transaction, started with [`BEGIN`].
    pub async fn prepare(db: &mut PgConnection, request: &Request<'_>) -> Result<Self> {
        let template = &request.template;
        let zone = zone::resolve(db, template.time_zone.as_deref()).await?;
        zone::setting(db, &zone).await?;

        let mut headers = Vec::new();
        let (sql, table_name) = match (&template.export, &template.query) {
            (None, None) if let Some(import) = &template.of_import => {
                let query = super::of_import::query(db, import, request.source).await?;
                headers = query.headers;
                (query.sql, Some(query.table_name))
            }
            (Some(name), None) => {
                sql::locate(db, name).await.map(|(sql, name)| (format!("TABLE {sql}"), Some(name)))?
            }
            (None, Some(sql)) => (sql.clone(), None),
            _ => return Err(Error::reject(message!(export_needs_source))),
        };
        let query = Query::parse(&sql).map_err(Error::reject)?;
        let rows = bind(db, &query, request).await?;
        let mut all =
            columns::describe(db, &rows).await.map_err(|error| explained(message!(export_cannot_run), error))?;
        all.iter_mut().zip(headers).for_each(|(column, header)| column.name = header);
        refuse_if_read(db).await?;
        columns::check(&all)?;
        match (&template.scope, &template.export, &template.query) {
            (None, Some(_), _) => scope::refuse_for_table(request.source, all.iter().map(|column| &column.name))?,
            (None, _, Some(_)) => scope::refuse_for_sql(request.source)?,
            _ => {}
        }

        let mut from = format!("FROM ({rows}) q WHERE true");
        let unused = template.scope().iter().filter(|name| query.slots().iter().all(|slot| slot.name != **name));
        for (index, name) in unused.enumerate() {
            let column = columns::named(&all, name, "scope")?.sql();
            let type_name =
                base_type(db, &rows, &column).await.map_err(|error| explained(message!(export_cannot_run), error))?;
            let value = set(db, &format!("s{index}"), name, request.value(name)?, &type_name).await?;
            // As a subquery it is read once, not for each row.
            from += &format!(" AND {column}::{type_name} = (SELECT {value})");
        }
        let order = template.order_by.iter().map(|name| columns::named(&all, name, "order_by").map(Column::sql));
        let order = order.collect::<Result<Vec<_>>>()?.join(", ");
        if !order.is_empty() {
            from += &format!(" ORDER BY {order}");
        }

        let chosen = template.columns.iter().map(|name| columns::named(&all, name, "columns").cloned());
        let mut columns = if template.columns.is_empty() { all.clone() } else { chosen.collect::<Result<_>>()? };
        columns::check(&columns)?;
        for column in columns.iter_mut().filter(|_| template.format.format == FileFormat::Parquet) {
            column.kind = columns::of_query(db, column.origin).await?;
        }
        let list = |sql: fn(&Column) -> String| columns.iter().map(sql).collect::<Vec<_>>().join(", ");
        let select = match template.format.format {
            FileFormat::Xlsx => format!("SELECT {} {from}", list(Column::sql_for_workbook)),
            FileFormat::Parquet => format!("SELECT {} {from}", list(Column::sql_for_parquet)),
            FileFormat::Csv | FileFormat::Tsv => format!("SELECT {} {from}", list(Column::sql)),
            _ if columns.iter().any(|column| column.name != column.name_in_query) => {
                let members = sql::join(columns.iter().map(Column::sql_for_member), " || ',' || ");
                format!("SELECT '{{' || {members} || '}}' {from}")
            }
            _ => format!("SELECT row_to_json(r.*) FROM (SELECT {} {from}) r", list(Column::sql)),
        };
        let trial = format!("{select} LIMIT 0");
        db.execute(sqlx::raw_sql(AssertSqlSafe(trial)))
            .await
            .map_err(|error| explained(message!(export_cannot_run), error))?;
        let name = table_name.unwrap_or_else(|| request.source.kind().to_owned());
        let separator = char::from(template.format.format.separator().unwrap_or(b','));
        Ok(Self { copy: format!("COPY ({select}) TO STDOUT (FORMAT csv, DELIMITER '{separator}')"), columns, name })
    }
}

/// The query with a setting in place of each placeholder.
async fn bind(db: &mut PgConnection, query: &Query, request: &Request<'_>) -> Result<String> {
    let types = slot_types(db, query).await.map_err(|error| {
        match untyped_slot(&error).and_then(|slot| query.slots().get(slot)) {
            Some(Slot { name, .. }) => Error::reject(message!(placeholder_untyped, name)),
            None => explained(message!(export_cannot_run), error),
        }
    })?;
    let mut values = Vec::new();
    for (index, (slot, type_name)) in query.slots().iter().zip(&types).enumerate() {
        values.push(set(db, &format!("q{index}"), &slot.name, request.value(&slot.name)?, type_name).await?);
    }
    Ok(query.fill(|slot| values[slot].clone()))
}

/// The type that PostgreSQL infers for each slot, with no length that could cut a value.
async fn slot_types(db: &mut PgConnection, query: &Query) -> sqlx::Result<Vec<String>> {
    let numbered = query.numbered();
    // One message, so that no pooled session is left with the prepared statement.
    let ask = format!(
        "PREPARE waybill_export AS SELECT FROM ({numbered}) q;
         SELECT format_type(t, -1) FROM pg_prepared_statements, unnest(parameter_types) WITH ORDINALITY u(t, place)
         WHERE name = 'waybill_export' ORDER BY place;
         DEALLOCATE waybill_export"
    );
    db.fetch_all(sqlx::raw_sql(AssertSqlSafe(ask))).await?.iter().map(|row| row.try_get(0)).collect()
}

/// The column's type under any domain, which `COALESCE` with an untyped NULL gives.
async fn base_type(db: &mut PgConnection, rows: &str, column: &str) -> sqlx::Result<String> {
    let ask = format!("SELECT format_type(pg_typeof(COALESCE((SELECT {column} FROM ({rows}) q LIMIT 0), NULL)), -1)");
    db.fetch_one(sqlx::raw_sql(AssertSqlSafe(ask))).await?.try_get(0)
}

/// Binds a value to a setting, and gives the SQL that reads it as this type.
async fn set(db: &mut PgConnection, key: &str, name: &str, value: Option<String>, type_name: &str) -> Result<String> {
    let Some(value) = value else { return Ok(format!("(NULL::{type_name})")) };
    let store = format!("SELECT set_config('waybill.export_{key}', $1, true)::{type_name} IS NULL");
    let stored = sql::query(&store).bind(&value).execute(db).await;
    stored.map_err(|error| explained(message!(parameter_unfit, name, value = shorten(&value)), error))?;
    Ok(format!("(current_setting('waybill.export_{key}')::{type_name})"))
}

const LEDGER_IN_USE: &str = "
    SELECT c.relname::text
    FROM pg_locks l JOIN pg_class c ON c.oid = l.relation JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE l.pid = pg_backend_pid() AND n.nspname = 'waybill' AND c.relkind <> 'i'
  -- A role that is named waybill creates its own tables in the ledger's schema.
  AND starts_with(c.relname, 'sys_')
ORDER BY 1 LIMIT 1";

/// Refuses a transaction that has touched the ledger, which holds every owner's tasks. Its locks tell, whether that
/// was by name or through a view or a function.
pub(super) async fn refuse_if_read(db: &mut PgConnection) -> Result<()> {
    match sqlx::query_scalar::<_, String>(LEDGER_IN_USE).persistent(false).fetch_optional(db).await? {
        Some(name) => Err(Error::reject(message!(export_of_ledger, name))),
        None => Ok(()),
    }
}
