//! How the imports of a table have named one row, and what they kept of it.

use futures::future::BoxFuture;
use serde_json::{Map, Value};
use sqlx::{PgConnection, Row};
use waybill_api::engine::SqlState;
use waybill_api::{Reaction, Result, Scope};
use waybill_imports::boundary;
use waybill_sheets::problem::MASK;

use crate::catalog::Table;
use crate::import::plan::Plan;
use crate::import::receipt_key::key_text;
use crate::import::undo_record;
use crate::sql;

/// More rows than this with one key are those of so many tenants, and need a scope.
const MOST_ROWS: usize = 1000;

/// The columns that make the keys in an import's receipts.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Keying {
    pub columns: Vec<String>,
    /// Whether the import took keys that differ only in case for one.
    pub ignores_case: bool,
}

impl Keying {
    /// `None` if its receipts show no key, as the table has none or it is sensitive.
    pub fn of(plan: &str) -> Option<Self> {
        let plan: Plan = serde_json::from_str(plan).ok()?;
        let key = plan.shown_key();
        let ignores_case = plan.ignores_case();
        let columns: Vec<String> = key.iter().map(|column| plan.column(*column).name.clone()).collect();
        (!columns.is_empty()).then_some(Self { columns, ignores_case })
    }
}

/// A table whose history is asked for. It may have been dropped since.
pub struct Subject {
    /// As tasks name their target.
    pub target: String,
    table: Option<Table>,
}

impl Subject {
    pub fn find<'a>(db: &'a mut PgConnection, written: &'a str) -> BoxFuture<'a, Result<Self>> {
        boundary(async move {
            let parts = sql::split(written).unwrap_or_default();
            match Table::find(db, &parts).await {
                Ok(table) => Ok(Self { target: table.to_string(), table: Some(table) }),
                Err(error) if error.reaction() == Reaction::Reject && parts.len() == 2 => {
                    Ok(Self { target: parts.join("."), table: None })
                }
                Err(error) => Err(error),
            }
        })
    }

    /// The keys that the row has under each keying.
    ///
    /// `key` is taken for the primary key, or else for the first keying under which a stored row has it. The other keys are
    /// that row's as it is now. If no row has it, it stands for itself under all of them.
    pub fn keys<'a>(
        &'a self,
        db: &'a mut PgConnection,
        key: &'a str,
        scope: &'a Scope,
        keyings: &'a [Keying],
    ) -> BoxFuture<'a, Result<Vec<Vec<String>>>> {
        boundary(async move {
            let literal = || vec![vec![key.to_owned()]; keyings.len()];
            let Some(table) = &self.table else { return Ok(literal()) };
            let primary = table.primary_key().into_iter().flatten().map(|column| table.columns[column].name.clone());
            let primary =
                Keying { columns: primary.filter(|name| !scope.contains_key(name)).collect(), ignores_case: false };
            for by in [&primary].into_iter().chain(keyings) {
                let rows = rows_with(db, table, by, key, scope, keyings).await?;
                if !rows.is_empty() {
                    let of = |(place, keying): (usize, &Keying)| {
                        let stored = rows.iter().filter_map(|keys| keys[place].clone());
                        stored.chain((keying.columns == by.columns).then(|| key.to_owned())).collect()
                    };
                    return Ok(keyings.iter().enumerate().map(of).collect());
                }
            }
            Ok(literal())
        })
    }
}

/// For each stored row that has `key` in the columns `by`: its key under each keying.
async fn rows_with(
    db: &mut PgConnection,
    table: &Table,
    by: &Keying,
    key: &str,
    scope: &Scope,
    keyings: &[Keying],
) -> Result<Vec<Vec<Option<String>>>> {
    let mut values = vec![key.to_owned()];
    if by.columns.len() > 1 {
        let mut line = csv::ReaderBuilder::new().has_headers(false).from_reader(key.as_bytes());
        values = line
            .records()
            .flatten()
            .take(1)
            .flat_map(|record| record.deserialize::<Vec<String>>(None))
            .flatten()
            .collect();
    }
    let Some(places) = table.positions(&by.columns).filter(|places| places.len() == values.len()) else {
        return Ok(Vec::new());
    };
    let scoped = scope.iter().filter_map(|(name, value)| Some((table.position(name)?, value.clone())));
    let conditions = places.into_iter().zip(values).chain(scoped).map(|(place, value)| {
        let (column, value) = (&table.columns[place], sql::literal(&value));
        match by.ignores_case {
            true => format!("lower(t.{}::text) = lower({value})", column.quoted()),
            false => format!("t.{} = {value}", column.quoted()),
        }
    });
    let texts = |keying: &Keying| {
        let places = table.positions(&keying.columns).unwrap_or_default();
        sql::text_array(places.iter().map(|place| sql::as_text(&format!("t.{}", table.columns[*place].quoted()))))
    };
    let (keys, conditions) = (sql::list(keyings.iter().map(texts)), sql::all(conditions));
    let found = sql::query(&format!("SELECT {keys} FROM {} t WHERE {conditions} LIMIT {MOST_ROWS}", table.quoted()));
    let rows = match found.fetch_all(db).await {
        // The key is no value of these columns, or the role may not read them.
        Err(error) if SqlState::of(&error).is_bad_value() || SqlState::of(&error).is_lasting() => Vec::new(),
        rows => rows?,
    };
    let key = |row: &sqlx::postgres::PgRow, place: usize| {
        let parts: Vec<Option<String>> = row.try_get(place)?;
        Ok(key_text(parts.into_iter().map(|part| part.map(Into::into))))
    };
    rows.iter().map(|row| (0..keyings.len()).map(|place| key(row, place)).collect()).collect()
}

/// What an updated or deleted row held before, from the undo record of an import with this plan.
pub fn old_values(plan: &str, record: &[u8]) -> Option<Map<String, Value>> {
    let plan: Plan = serde_json::from_str(plan).ok()?;
    let shown = |(column, value): (usize, Option<String>)| {
        let value = value.map(|value| if plan.fields[column].sensitive { MASK.to_owned() } else { value });
        (plan.column(column).name.clone(), value.into())
    };
    Some(undo_record::old_values(&plan, str::from_utf8(record).ok()?)?.into_iter().map(shown).collect())
}
