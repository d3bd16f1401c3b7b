//! Items as rows of a table.

use serde::Serialize;
use serde_json::{Map, Value};
use sqlx::AssertSqlSafe;
use waybill_api::engine::sqlstate::details;
use waybill_api::engine::{self, SqlState};
use waybill_api::{Batch, Done, Error, Language, PgConnection, Result, Selected, Writer};
use waybill_imports::rejection;
use waybill_sheets::problem::{Fault, Field, Reason};
use waybill_tables::sql::{self, ident};

use super::{fields_of, mistake};

/// Writes each item's serialized fields to the columns of the same names, a batch in one statement.
///
/// Other columns keep their defaults. What a constraint refuses fails that item alone.
#[derive(Clone, Debug)]
pub struct TableWriter {
    table: String,
    key: Vec<String>,
    inserts: bool,
    updates: bool,
}

impl TableWriter {
    /// Inserts into `table` or `schema.table`, spelt as the catalog has it, without quotes.
    pub fn new(table: &str) -> Self {
        let table = table.splitn(2, '.').map(ident).collect::<Vec<_>>().join(".");
        Self { table, key: Vec::new(), inserts: true, updates: false }
    }

    /// Updates the row that has the same values in these columns, which need a unique index. An equal row is left
    /// untouched.
    #[must_use]
    pub fn upsert(self, key: &[&str]) -> Self {
        Self { updates: true, ..self.skip_existing(key) }
    }

    /// Updates the row that has the same values in these columns, and never inserts. An item with no such row fails
    /// with the problem `key_unknown`, and an equal row is left untouched.
    #[must_use]
    pub fn update(self, key: &[&str]) -> Self {
        Self { inserts: false, ..self.upsert(key) }
    }

    /// Leaves the row that has the same values in these columns as it is. They need a unique index.
    #[must_use]
    pub fn skip_existing(self, key: &[&str]) -> Self {
        Self { key: key.iter().map(|column| ident(column)).collect(), inserts: true, updates: false, ..self }
    }

    /// Writes rows that all have the same fields.
    async fn write_alike(&self, tx: &mut PgConnection, rows: &[Map<String, Value>]) -> sqlx::Result<Vec<Done>> {
        let columns: Vec<String> = rows[0].keys().map(|column| ident(column)).collect();
        let json = serde_json::to_string(rows).map_err(|error| sqlx::Error::Encode(error.into()))?;
        let (table, names) = (&self.table, columns.join(", "));
        if self.key.is_empty() {
            let sql = format!("INSERT INTO {table} ({names}) SELECT {names} FROM {}", self.incoming());
            sqlx::query(AssertSqlSafe(sql)).bind(json).execute(tx).await?;
            return Ok(vec![Done::inserted(); rows.len()]);
        }
        let query = sqlx::query_as(AssertSqlSafe(self.merge(&columns))).persistent(false);
        let done = |(existed, written)| match (existed, written) {
            (_, false) => Done::unchanged(),
            (true, true) => Done::updated(),
            (false, true) => Done::inserted(),
        };
        Ok(query.bind(json).fetch_all(tx).await?.into_iter().map(done).collect())
    }

    /// Updates rows that all have the same fields.
    async fn update_alike(
        &self,
        tx: &mut PgConnection,
        rows: &[Map<String, Value>],
        language: Language,
    ) -> Result<Vec<Done>> {
        let columns: Vec<String> = rows[0].keys().map(|column| ident(column)).collect();
        let values: Vec<String> = columns.iter().filter(|column| !self.key.contains(column)).cloned().collect();
        if self.key.is_empty() || values.is_empty() || values.len() + self.key.len() != columns.len() {
            return Err(mistake(message!(update_needs_fields)));
        }
        let (table, incoming, key, json) =
            (&self.table, self.incoming(), of("given", &self.key), serde_json::to_string(rows)?);
        let (same_key, new) = (format!("({}) = ({key})", of("stored", &self.key)), of("given", &values));
        let differs = format!("ROW({})::text <> ROW({new})::text", of("stored", &values));
        // Locked first, so that the second statement's answer is that of the rows which it writes.
        let lock =
            format!("SELECT FROM {table} stored JOIN {incoming} given ON {same_key} FOR NO KEY UPDATE OF stored");
        let update = format!(
            "WITH given AS (SELECT row_number() OVER () AS waybill_place, {} FROM {incoming}),
             waybill_written AS (
                 UPDATE {table} stored SET ({}) = ROW({new}) FROM given WHERE {same_key} AND {differs}
                 RETURNING given.waybill_place)
             SELECT (SELECT bool_or({differs}) FROM {table} stored WHERE {same_key}),
                    waybill_place IN (SELECT * FROM waybill_written), count(*) OVER (PARTITION BY {key}) > 1
             FROM given ORDER BY waybill_place",
            columns.join(", "),
            values.join(", ")
        );
        let found = async {
            sqlx::query(AssertSqlSafe(lock)).persistent(false).bind(&json).execute(&mut *tx).await?;
            sqlx::query_as(AssertSqlSafe(update)).persistent(false).bind(&json).fetch_all(tx).await
        };
        let failed = |fault| Ok(engine::rejected(&rejection(&[Reason::row(fault)]), language));
        let done = |(differed, is_written, is_repeated): (Option<bool>, bool, bool)| match (differed, is_written) {
            (None, _) => failed(Fault::KeyUnknown),
            // PostgreSQL has taken either of the two. The items then come one by one.
            _ if is_repeated => Err(Error::reject(message!(batch_repeats_key))),
            (_, true) => Ok(Done::updated()),
            (Some(false), _) => Ok(Done::unchanged()),
            (Some(true), _) => failed(Fault::Refused { reason: message!(row_kept) }),
        };
        found.await.map_err(|error| self.explain(error))?.into_iter().map(done).collect()
    }

    fn incoming(&self) -> String {
        // With no row to start from, the NULL of each column that is left out would be held against its domain.
        format!("json_populate_recordset(ROW((NULL::{table}).*)::{table}, $1::json)", table = self.table)
    }

    /// A statement that says, for each row in order, whether its key existed and whether it was written.
    fn merge(&self, columns: &[String]) -> String {
        let (table, incoming, names, key) = (&self.table, self.incoming(), columns.join(", "), self.key.join(", "));
        let values: Vec<String> = columns.iter().filter(|column| !self.key.contains(column)).cloned().collect();
        let action = if self.updates && !values.is_empty() {
            let (names, old, new) = (values.join(", "), of("stored", &values), of("excluded", &values));
            // As text, since some types have no equality.
            format!("UPDATE SET ({names}) = ROW({new}) WHERE ROW({old})::text <> ROW({new})::text")
        } else {
            "NOTHING".into()
        };
        let (given, stored) = (of("given", &self.key), of("stored", &self.key));
        format!(
            "WITH waybill_given AS (SELECT row_number() OVER () AS waybill_place, {names} FROM {incoming}),
             waybill_written AS (
                 INSERT INTO {table} AS stored ({names}) SELECT {names} FROM waybill_given ORDER BY waybill_place
                 ON CONFLICT ({key}) DO {action} RETURNING {key})
             SELECT EXISTS (SELECT FROM {table} stored WHERE ({stored}) = ({given})),
                    num_nulls({given}) > 0
                        OR (EXISTS (SELECT FROM waybill_written stored WHERE ({stored}) = ({given}))
                            AND row_number() OVER (PARTITION BY {given} ORDER BY waybill_place) = 1)
             FROM waybill_given given ORDER BY waybill_place"
        )
    }

    /// PostgreSQL's own text can quote other rows, so the owner gets a message made of the error's code and names.
    fn explain(&self, error: sqlx::Error) -> Error {
        let Some(refusal) = details(&error) else { return error.into() };
        let problem = match (SqlState::of_details(refusal), refusal.column(), refusal.constraint()) {
            (SqlState::UniqueViolation, ..) => Reason::row(Fault::KeyExists),
            (SqlState::NotNullViolation, Some(column), _) => Reason::cell(&Field::new(column), "", Fault::Required),
            (state, _, Some(constraint)) if state.is_violation() => {
                Reason::row(Fault::Check { constraint: constraint.to_owned(), expression: String::new() })
            }
            // Several rows are a key that the batch repeats. Its items then come one by one.
            (state, ..) if state.is_violation() || state.is_bad_value() || state == SqlState::SeveralRows => {
                Reason::row(Fault::Refused { reason: format!("SQLSTATE {}", refusal.code()).into() })
            }
            (state, ..) if state.is_lasting() => {
                return Error::abort(message!(cannot_write_table, table = self.table, message = refusal.message()));
            }
            _ => return error.into(),
        };
        rejection(&[problem])
    }
}

impl<T: Serialize + Send> Writer<T> for TableWriter {
    fn write(
        &self,
        tx: &mut PgConnection,
        items: Vec<Selected<T>>,
        batch: &mut Batch,
    ) -> impl Future<Output = Result<Vec<Done>>> + Send {
        let rows = items.iter().map(|item| fields_of(&item.data)).collect::<Result<Vec<_>>>();
        let language = batch.source().language();
        async move {
            let (rows, mut results) = (rows?, Vec::new());
            let runs: Vec<_> = rows.chunk_by(|a, b| a.keys().eq(b.keys())).collect();
            for alike in runs {
                results.extend(match self.inserts {
                    true => self.write_alike(tx, alike).await.map_err(|error| self.explain(error))?,
                    false => self.update_alike(tx, alike, language).await?,
                });
            }
            Ok(results)
        }
    }
}

fn of(alias: &str, columns: &[String]) -> String {
    sql::list(columns.iter().map(|column| format!("{alias}.{column}")))
}
