//! What an import keeps about a row so that it can be undone.

use sqlx::{PgConnection, Row};

use super::incoming::Incoming;
use super::line::{self, Value};
use super::plan::Plan;
use crate::catalog::{KeyMatch, Table};
use crate::sql::{self, Texts};

/// The fields of a record's line, before the row's id and its old values.
const HEAD: usize = 2;
const INSERTED: &str = "i";
const UPDATED: &str = "u";
const COPIED: &str = "c\t";
/// The average length above which lines cost more to keep than fingerprints to compute.
const LINE_BYTES: usize = 512;

#[derive(Clone)]
pub(crate) enum Record {
    /// A new row that is just what its line says. COPY returns nothing, so the undo works out the fingerprint.
    Line(String),
    Row {
        /// The fingerprint of the row as written, then its id.
        after: Vec<Option<String>>,
        /// The old values of [`Plan::recorded`]; none for an inserted row.
        before: Option<Vec<Option<String>>>,
    },
}

impl Record {
    /// SQL for the `after` of the row `t`.
    pub fn returning(plan: &Plan) -> String {
        sql::text_array([plan.fingerprint()].into_iter().chain(plan.texts(&plan.row_id())))
    }

    pub fn new(after: Vec<Option<String>>, before: Option<Vec<Option<String>>>) -> Self {
        Self::Row { after, before }
    }

    /// Whether these plain lines may serve as the records of their new rows.
    pub fn lines_suffice(plan: &Plan, lines: &[&str]) -> bool {
        let is_told = |column: usize| plan.slot(column).is_some() || plan.column(column).default.is_none();
        !plan.table.triggers
            && (0..plan.table.columns.len()).all(is_told)
            && plan.row_id().iter().all(|column| plan.slot(*column).is_some())
            && plan.fields.iter().all(|field| !field.sensitive)
            && lines.iter().map(|line| line.len()).sum::<usize>() <= LINE_BYTES * lines.len()
    }

    pub fn into_line(self) -> String {
        match self {
            Self::Line(line) => [COPIED, &line].concat(),
            Self::Row { after, before } => {
                let kind = if before.is_some() { UPDATED } else { INSERTED };
                let values = after.iter().chain(before.iter().flatten()).map(Option::as_deref);
                line::from_texts([Some(kind)].into_iter().chain(values))
            }
        }
    }

    /// Takes the fingerprints again, since an AFTER trigger can change a row behind RETURNING.
    pub async fn refresh(tx: &mut PgConnection, plan: &Plan, mut records: Vec<&mut Self>) -> sqlx::Result<()> {
        let lines: Vec<String> = records.iter().map(|record| (**record).clone().into_line()).collect();
        let layout = Records::new(plan, &plan.table);
        let (relation, table, same_id) = (layout.relation(), plan.table.quoted(), layout.same_id());
        let statement = format!("SELECT v.n, {} FROM {relation} JOIN {table} t ON {same_id}", plan.fingerprint());
        for row in sql::query_with(&statement, &layout.arrays(lines.iter().map(String::as_str))).fetch_all(tx).await? {
            if let Self::Row { after, .. } = &mut *records[sql::place(&row)?] {
                after[0] = row.try_get(1)?;
            }
        }
        Ok(())
    }
}

/// Rewrites each stored [`Record::Line`] as the record of the row that it became.
pub(crate) async fn fingerprint_lines(
    tx: &mut PgConnection,
    plan: &Plan,
    mut records: Vec<&mut String>,
) -> sqlx::Result<()> {
    records.retain(|record| record.starts_with(COPIED));
    if records.is_empty() {
        return Ok(());
    }
    let incoming = Incoming::new(plan, |_| true);
    let columns = plan.table.columns.iter().enumerate();
    let row =
        columns.map(|(place, column)| format!("({})::{} AS {}", incoming.given(place), column.sized, column.quoted()));
    let statement = format!(
        "SELECT v.n, {} FROM {}, LATERAL (SELECT {}) t",
        Record::returning(plan),
        incoming.relation(),
        sql::list(row)
    );
    let arrays = incoming.arrays(records.iter().map(|record| &record[COPIED.len()..]));
    for row in sql::query_with(&statement, &arrays).fetch_all(tx).await? {
        *records[sql::place(&row)?] = Record::new(row.try_get(1)?, None).into_line();
    }
    Ok(())
}

pub(crate) fn is_inserted(record: &str) -> bool {
    record.starts_with(INSERTED)
}

/// The record with another fingerprint.
pub(crate) fn with_fingerprint(record: &str, fingerprint: &str) -> String {
    line::with_value(record, 1, &Value::Text(fingerprint.into()))
}

/// The relation `v` over many records. In its SQL, `t` is the stored row.
pub(crate) struct Records<'p> {
    plan: &'p Plan,
    id: Vec<usize>,
    id_match: KeyMatch,
    pub recorded: Vec<usize>,
}

impl<'p> Records<'p> {
    /// `now` is the table as it is now.
    pub fn new(plan: &'p Plan, now: &Table) -> Self {
        let id = plan.row_id();
        Self { plan, id_match: plan.key_match(now, &id), id, recorded: plan.recorded() }
    }

    pub fn width(&self) -> usize {
        HEAD + self.id.len() + self.recorded.len()
    }

    pub fn relation(&self) -> String {
        sql::unnest(self.width())
    }

    pub fn arrays<'a>(&self, records: impl IntoIterator<Item = &'a str>) -> Vec<Texts<'a>> {
        let mut arrays = vec![Texts::new(); self.width()];
        for record in records {
            let mut values = line::values(record);
            arrays.iter_mut().for_each(|array| array.push(values.next().and_then(Value::text)));
        }
        arrays
    }

    pub fn is_inserted(&self) -> String {
        format!("v.c0 = '{INSERTED}'")
    }

    pub fn same_fingerprint(&self) -> String {
        format!("v.c1 = {}", self.plan.fingerprint())
    }

    pub fn same_id(&self) -> String {
        self.id_match.sql(self.id.iter().enumerate().map(|(place, column)| {
            let column = self.plan.column(*column);
            (column.of("t"), format!("v.c{}::{}", HEAD + place, column.base))
        }))
    }

    /// The id of the row `alias` as one text.
    pub fn id_of(&self, alias: &str) -> String {
        format!("ROW({})::text", sql::list(self.id.iter().map(|column| self.plan.column(*column).of(alias))))
    }

    /// The old value of a column, if it is recorded.
    pub fn before(&self, column: usize) -> Option<String> {
        let place = self.recorded.iter().position(|recorded| *recorded == column)?;
        Some(format!("v.c{}::{}", HEAD + self.id.len() + place, self.plan.column(column).base))
    }
}
