//! A template's SQL over the columns of a row.

use serde::{Deserialize, Serialize};
use sqlx::PgConnection;
use waybill_api::{Error, Result};
use waybill_messages::{Message, message};

use crate::catalog::{Table, expression};
use crate::export::refusal::explained;
use crate::placeholders::Query;
use crate::sql;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Formula {
    sql: String,
    /// The columns that it names.
    pub reads: Vec<usize>,
}

impl Formula {
    /// Has PostgreSQL check it, with only the columns that it `may_read` in sight. `subject` names it in a mistake.
    pub async fn resolve(
        tx: &mut PgConnection,
        table: &Table,
        text: &str,
        (subject, result_type): (&str, &str),
        may_read: impl Fn(usize) -> bool,
    ) -> Result<Self> {
        let mistake = |cause: Message| Error::reject(message!(about, subject, message = cause));
        let query = Query::parse(text).map_err(mistake)?;
        if let Some(slot) = query.slots().first() {
            return Err(mistake(message!(formula_takes_no_parameter, slot_name = slot.name)));
        }
        let sql = query.fill(|_| String::new());
        let names = expression::names(&sql);
        let is_read = |column: &usize| names.contains(&table.columns[*column].name) && may_read(*column);
        let formula = Self { reads: (0..table.columns.len()).filter(is_read).collect(), sql };
        let trial = format!("SELECT {}::{result_type} LIMIT 0", formula.over(table, |_| "NULL".into()));
        sql::query(&trial).execute(tx).await.map_err(|error| explained(subject.into(), error))?;
        Ok(formula)
    }

    /// The columns that it reads, with the generated ones replaced by those that they read.
    pub fn sources(&self, table: &Table) -> Vec<usize> {
        let names: Vec<String> = self.reads.iter().map(|column| table.columns[*column].name.clone()).collect();
        table.sources(&names).unwrap_or_default()
    }

    /// SQL for its value in the row whose columns have these values.
    pub fn over(&self, table: &Table, value: impl Fn(usize) -> String) -> String {
        let named = self.reads.iter().map(|place| {
            let column = &table.columns[*place];
            format!("({})::{}{} AS {}", value(*place), column.sized, column.collate(), column.quoted())
        });
        format!("(SELECT ({}) FROM (SELECT {}) {})", self.sql, sql::list(named), sql::ident(&table.name))
    }
}
