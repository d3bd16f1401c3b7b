//! What a template adds to rows, and asks of them as a whole, checked against the table.

use serde::{Deserialize, Serialize};
use sqlx::PgConnection;
use waybill_api::{Error, Result, Source};
use waybill_messages::Message;

use super::Template;
use super::fixed::Fixed;
use super::rules::Rules;
use crate::catalog::{Table, expression};
use crate::export::explained;
use crate::placeholders::Query;
use crate::sql;

pub(crate) struct Shaping {
    /// The columns with `set`. They are written with a row that changes, and are no change themselves.
    pub audit: Vec<Fixed>,
    pub present: Vec<Fixed>,
    pub missing: Vec<Fixed>,
    /// The columns with `sql`.
    pub formulas: Vec<(usize, Formula)>,
    /// Each rule's condition and message.
    pub checks: Vec<(Formula, String)>,
}

impl Shaping {
    /// `rules` are those of each column.
    pub async fn resolve(
        tx: &mut PgConnection,
        source: &Source,
        table: &Table,
        template: &Template,
        rules: &[Rules],
        key: &[usize],
    ) -> Result<Self> {
        let (mut audit, mut formulas, mut checks) = (Vec::new(), Vec::new(), Vec::new());
        for (place, (column, Rules { written, .. })) in table.columns.iter().zip(rules).enumerate() {
            if let Some(text) = &written.set {
                audit.push(Fixed::resolve(tx, source, table, place, text).await?);
            } else if let Some(text) = &written.sql {
                let subject = format!("columns.{}.sql", column.name);
                let is_given = |other: usize| !table.columns[other].generated && rules[other].written.sql.is_none();
                formulas.push((place, Formula::resolve(tx, table, text, (&subject, &column.base), is_given).await?));
            }
        }
        for (number, rule) in (1..).zip(&template.rules) {
            let subject = format!("rule {number}");
            let check = Formula::resolve(tx, table, &rule.check, (&subject, "boolean"), |_| true).await?;
            checks.push((check, rule.message.clone()));
        }
        let present = Fixed::all(tx, source, table, template.present.as_ref(), &"`present`".into()).await?;
        let missing = Fixed::all(tx, source, table, template.missing.as_ref(), &"`missing`".into()).await?;

        let is_shaped = |column: usize| rules[column].written.set.is_some() || rules[column].written.sql.is_some();
        let derived = formulas.iter().map(|(column, _)| *column);
        let marked = || present.iter().chain(&missing).map(|fixed| fixed.column);
        let name = |column: usize| &table.columns[column].name;
        if let Some(column) = derived
            .chain(marked())
            .find(|column| key.contains(column))
            .or(marked().find(|it| table.is_in_primary_key(*it)))
        {
            let name = name(column);
            return Err(Error::reject(message!(key_cannot_be_set, name)));
        } else if let Some(column) = marked().find(|column| is_shaped(*column)) {
            return Err(Error::reject(message!(mark_is_shaped, column = name(column))));
        }
        Ok(Self { audit, present, missing, formulas, checks })
    }

    /// Whether the template gives the column its values.
    pub fn fills(&self, column: usize) -> bool {
        self.fixed(column).is_some() || self.formula(column).is_some()
    }

    pub fn fixed(&self, column: usize) -> Option<&Fixed> {
        self.audit.iter().chain(&self.present).find(|fixed| fixed.column == column)
    }

    pub fn formula(&self, column: usize) -> Option<&Formula> {
        self.formulas.iter().find(|(place, _)| *place == column).map(|(_, formula)| formula)
    }
}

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
