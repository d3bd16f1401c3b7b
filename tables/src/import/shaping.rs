//! What a template adds to rows, and asks of them as a whole, checked against the table.

use serde::{Deserialize, Serialize};
use sqlx::PgConnection;
use waybill_api::{Error, Result, Source};
use waybill_messages::Message;

use super::fixed::Fixed;
use super::rules::Rules;
use super::{BlankCells, Template};
use crate::catalog::{Column, Table, expression};
use crate::placeholders::Query;
use crate::query_errors::explained;
use crate::sql;

pub(crate) struct Shaping {
    /// The columns with `set`. They are written with a row that changes, and are no change themselves.
    pub audit: Vec<Fixed>,
    pub present: Vec<Fixed>,
    pub missing: Vec<Fixed>,
    /// The cells that formulas read as text.
    pub inputs: Vec<Input>,
    /// The columns with `sql`, `on_insert` or `rest`.
    pub formulas: Vec<(usize, Formula)>,
    /// Each rule's condition and message.
    pub checks: Vec<(Formula, String)>,
}

pub(crate) enum Input {
    /// One that fills no column.
    Header(String),
    /// This column's own cell.
    Cell(usize),
    /// All the headers that name no column, for this column.
    Rest(usize),
}

/// The name in SQL of an input that has none of its own.
const OWN_INPUT: &str = "waybill input";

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
        if let Some(name) = template.inputs.iter().find(|name| table.position(name).is_some()) {
            return Err(Error::reject(message!(input_is_column, name = quoted(&name))));
        }
        let mut inputs: Vec<Input> = template.inputs.iter().cloned().map(Input::Header).collect();
        let headers: Vec<(usize, String)> = template.inputs.iter().cloned().enumerate().collect();
        for (place, (column, Rules { written, .. })) in table.columns.iter().zip(rules).enumerate() {
            let is_given = |other: usize| {
                !table.columns[other].generated
                    && (rules[other].written.is_read_as_it_stands() || rules[other].written.set.is_some())
            };
            let (subject, own) = (format!("columns.{}", column.name), (inputs.len(), OWN_INPUT.to_owned()));
            if let Some(text) = &written.set {
                audit.push(Fixed::resolve(tx, source, table, place, text).await?);
            } else if let Some(text) = written.sql.as_ref().or(written.on_insert.as_ref()) {
                let subject = format!("{subject}.{}", if written.sql.is_some() { "sql" } else { "on_insert" });
                inputs.extend(written.reads_cell().then_some(Input::Cell(place)));
                let named = [&headers[..], &Vec::from_iter(written.reads_cell().then_some(own))].concat();
                let formula = Formula::resolve(tx, table, text, (&subject, &column.base), is_given, &named).await?;
                formulas.push((place, if written.sql.is_some() { formula } else { formula.for_insert() }));
            } else if written.rest {
                if column.type_name != "jsonb" || inputs.iter().any(|input| matches!(input, Input::Rest(_))) {
                    return Err(Error::reject(message!(about, subject, message = message!(rest_needs_jsonb))));
                }
                inputs.push(Input::Rest(place));
                formulas.push((place, Formula::of_rest(column, own, template.blank)));
            }
        }
        for (number, rule) in (1..).zip(&template.rules) {
            let subject = format!("rule {number}");
            let check = Formula::resolve(tx, table, &rule.check, (&subject, "boolean"), |_| true, &headers).await?;
            checks.push((check, rule.message.clone()));
        }
        let present = Fixed::all(tx, source, table, template.present.as_ref(), &"`present`".into()).await?;
        let missing = Fixed::all(tx, source, table, template.missing.as_ref(), &"`missing`".into()).await?;

        let is_shaped = |column: usize| !rules[column].written.is_read_as_it_stands();
        // A key that finds no row may as well be made up for each.
        let is_compared = template.compares_keys();
        let derived =
            formulas.iter().filter(|(_, formula)| is_compared || !formula.is_for_insert).map(|(column, _)| *column);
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
        Ok(Self { audit, present, missing, inputs, formulas, checks })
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
    /// The inputs that it names, each with that name.
    #[serde(default)]
    inputs: Vec<(usize, String)>,
    /// Whether only a new row gets it. Like a default, it may give another value each time.
    #[serde(default)]
    pub is_for_insert: bool,
    /// What an update sets instead, where that builds on the stored row `t`.
    update: Option<String>,
}

impl Formula {
    /// Has PostgreSQL check it, with only the columns that it `may_read` in sight. `subject` names it in a mistake.
    pub async fn resolve(
        tx: &mut PgConnection,
        table: &Table,
        text: &str,
        (subject, result_type): (&str, &str),
        may_read: impl Fn(usize) -> bool,
        inputs: &[(usize, String)],
    ) -> Result<Self> {
        let mistake = |cause: Message| Error::reject(message!(about, subject, message = cause));
        let query = Query::parse(text).map_err(mistake)?;
        let has_cell = inputs.iter().any(|(_, name)| name == OWN_INPUT);
        if let Some(slot) = query.slots().iter().find(|slot| !has_cell || slot.name != "cell") {
            return Err(mistake(message!(formula_takes_no_parameter, slot_name = slot.name)));
        }
        let sql = query.fill(|_| sql::ident(OWN_INPUT));
        let names = expression::names(&sql);
        let is_read = |column: &usize| names.contains(&table.columns[*column].name) && may_read(*column);
        let inputs = inputs.iter().filter(|(_, name)| names.contains(name)).cloned().collect();
        let reads = (0..table.columns.len()).filter(is_read).collect();
        let formula = Self { sql, reads, inputs, is_for_insert: false, update: None };
        let trial =
            format!("SELECT {}::{result_type} LIMIT 0", formula.over(table, |_| "NULL".into(), |_| "NULL".into(), "0"));
        sql::query(&trial).execute(tx).await.map_err(|error| explained(subject.into(), error))?;
        Ok(formula)
    }

    /// An update leaves the stored keys alone that the file has no header for.
    fn of_rest(column: &Column, input: (usize, String), blank: BlankCells) -> Self {
        let [values, empty] = [0, 1].map(|part| format!("({}::jsonb -> {part})", sql::ident(OWN_INPUT)));
        let erased = match blank {
            BlankCells::Erase => format!(" - ARRAY(SELECT jsonb_array_elements_text({empty}))"),
            BlankCells::Keep => String::new(),
        };
        Self {
            sql: format!("coalesce({values}, '{{}}')"),
            reads: Vec::new(),
            inputs: vec![input],
            is_for_insert: false,
            update: Some(format!("(coalesce({}, '{{}}'){erased}) || {values}", column.of("t"))),
        }
    }

    pub fn inputs(&self) -> impl Iterator<Item = usize> + Clone {
        self.inputs.iter().map(|(input, _)| *input)
    }

    #[must_use]
    pub fn for_insert(self) -> Self {
        Self { is_for_insert: true, ..self }
    }

    /// The formula for a stored row.
    pub fn for_update(&self) -> Self {
        Self { sql: self.update.clone().unwrap_or_else(|| self.sql.clone()), ..self.clone() }
    }

    /// The columns that it reads, with the generated ones replaced by those that they read.
    pub fn sources(&self, table: &Table) -> Vec<usize> {
        let names: Vec<String> = self.reads.iter().map(|column| table.columns[*column].name.clone()).collect();
        table.sources(&names).unwrap_or_default()
    }

    /// SQL for its value in the row whose columns and inputs have these values. `row` is SQL that differs from row to row,
    /// without which PostgreSQL would evaluate a formula that reads nothing only once.
    pub fn over(
        &self,
        table: &Table,
        value: impl Fn(usize) -> String,
        input: impl Fn(usize) -> String,
        row: &str,
    ) -> String {
        let named = self.reads.iter().map(|place| {
            let column = &table.columns[*place];
            format!("({})::{}{} AS {}", value(*place), column.sized, column.collate(), column.quoted())
        });
        let inputs =
            self.inputs.iter().map(|(place, name)| format!("({})::text AS {}", input(*place), sql::ident(name)));
        // The table's own name might hide the stored row.
        let alias = sql::ident(if self.update.is_some() { OWN_INPUT } else { &table.name });
        let each = if self.is_for_insert { format!(" WHERE {row} >= 0") } else { String::new() };
        format!("(SELECT ({}) FROM (SELECT {}) {alias}{each})", self.sql, sql::list(named.chain(inputs)))
    }
}
