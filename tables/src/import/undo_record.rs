//! What an import keeps about a row so that it can be undone.

use std::borrow::Cow;
use std::fmt::Write;

use sqlx::{PgConnection, Row};

use super::children::{AT_PLACE, PLACE};
use super::incoming::Incoming;
use super::line::{self, Value};
use super::plan::Plan;
use crate::catalog::{KeyMatch, Table};
use crate::sql::{self, TextArray, Texts};

/// The fields of a record's line, before the row's id and its old values.
const HEAD: usize = 2;
const INSERTED: &str = "i";
const COPIED: &str = "c\t";
/// The average length above which lines cost more to keep than fingerprints to compute.
const LINE_BYTES: usize = 512;

/// A line with its [`Kind`], the fingerprint of the row as written, its id, and the old values of [`Plan::recorded`].
///
/// COPY returns nothing, so the record of a new row that is just what its line says is that line. The undo then works
/// out the fingerprint.
#[derive(Clone)]
pub(crate) struct Record(String);

/// What an import did to a row. An *early* removal came before the file's rows, as one of them needed its unique value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    Inserted,
    Updated {
        is_early: bool,
    },
    /// `order` counts the rows of a table that refers to itself as they went, and is otherwise 0.
    Deleted {
        is_early: bool,
        order: u32,
    },
}

impl Kind {
    pub fn of(record: &str) -> Self {
        let word = line::fields(of_parent(record)).next().unwrap_or_default();
        let is_early = word.ends_with('e');
        match word.strip_prefix('d') {
            Some(order) => Self::Deleted { is_early, order: order.parse().unwrap_or(0) },
            None if word == INSERTED || record.starts_with(COPIED) => Self::Inserted,
            None => Self::Updated { is_early },
        }
    }

    fn word(self) -> Cow<'static, str> {
        match self {
            Self::Inserted => INSERTED.into(),
            Self::Updated { is_early } => if is_early { "ue" } else { "u" }.into(),
            Self::Deleted { is_early: true, .. } => "de".into(),
            Self::Deleted { order, .. } => format!("d{order}").into(),
        }
    }

    pub fn is_deleted(self) -> bool {
        matches!(self, Self::Deleted { .. })
    }

    pub fn is_early(self) -> bool {
        matches!(self, Self::Updated { is_early: true } | Self::Deleted { is_early: true, .. })
    }

    pub fn order(self) -> u32 {
        if let Self::Deleted { order, .. } = self { order } else { 0 }
    }

    /// When an undo comes to it. An update may have pointed a row away from a deleted one, or at a new one.
    pub fn turn(self) -> u8 {
        match self {
            Self::Deleted { is_early: false, .. } => 0,
            Self::Updated { is_early: false } => 1,
            Self::Inserted => 2,
            Self::Updated { is_early: true } => 3,
            Self::Deleted { is_early: true, .. } => 4,
        }
    }
}

impl Record {
    /// SQL for the `after` of the row `t`.
    pub fn returning(plan: &Plan) -> String {
        sql::text_array([plan.undo_fingerprint()].into_iter().chain(plan.texts(&plan.row_id())))
    }

    /// `after` is what [`returning`](Self::returning) has given. A new row has no old values.
    pub fn new(after: TextArray<'_>, before: Option<TextArray<'_>>) -> Self {
        let kind = if before.is_some() { Kind::Updated { is_early: false } } else { Kind::Inserted };
        let mut line = String::with_capacity(after.bytes() + before.as_ref().map_or(0, TextArray::bytes));
        line.push_str(&kind.word());
        for value in after.chain(before.into_iter().flatten()) {
            line.push('\t');
            value.map_or(Value::Null, |text| Value::Text(text.into())).write(&mut line);
        }
        Self(line)
    }

    pub fn of_line(line: &str) -> Self {
        Self([COPIED, line].concat())
    }

    /// SQL for the fields of the record of the row `t`, which is about to be deleted. Unless it `is_whole`, it only has
    /// the fingerprint.
    pub fn of_deleted(plan: &Plan, is_whole: bool) -> Vec<String> {
        let columns = if is_whole { [plan.row_id(), plan.recorded()].concat() } else { Vec::new() };
        let kind = sql::literal(&Kind::Deleted { is_early: false, order: 0 }.word());
        [kind, plan.undo_fingerprint()].into_iter().chain(plan.texts(&columns)).collect()
    }

    /// The record of a whole record: a line for its parent, which is empty if that has stayed as it was, and then one for
    /// each row of a child, after the child's place.
    pub fn of_family(parent: Option<Self>, children: Vec<(usize, Self)>) -> Self {
        let mut lines = parent.map_or_else(String::new, Self::into_line);
        children.iter().for_each(|(child, Self(line))| _ = write!(lines, "\n{child}\t{line}"));
        Self(lines)
    }

    /// The record of a row that was written, and then updated by the same import.
    pub fn followed_by(self, later: Self) -> Self {
        match Kind::of(&self.0) {
            Kind::Inserted => later.with_kind(Kind::Inserted),
            _ => Self(with_fingerprint(&self.0, fingerprint_in(&later.0))),
        }
    }

    #[must_use]
    pub fn with_kind(self, kind: Kind) -> Self {
        Self(line::with_value(&self.0, 0, &Value::Text(kind.word())))
    }

    /// Whether these plain lines may serve as the records of their new rows.
    pub fn lines_suffice(plan: &Plan, lines: &[&str]) -> bool {
        let is_told = |column: usize| plan.slot(column).is_some() || plan.column(column).default.is_none();
        plan.family().all(|plan| !plan.table.triggers)
            && (0..plan.table.columns.len()).all(is_told)
            && plan.row_id().iter().all(|column| plan.slot(*column).is_some())
            && plan.fields.iter().all(|field| !field.sensitive)
            && lines.iter().map(|line| line.len()).sum::<usize>() <= LINE_BYTES * lines.len()
    }

    pub fn into_line(self) -> String {
        self.0
    }

    pub async fn refresh(tx: &mut PgConnection, plan: &Plan, records: Vec<&mut Self>) -> sqlx::Result<()> {
        refresh(tx, plan, records.into_iter().map(|record| &mut record.0).collect()).await
    }
}

/// Takes the fingerprints again, since a trigger can change a row behind RETURNING.
pub(crate) async fn refresh(tx: &mut PgConnection, plan: &Plan, mut records: Vec<&mut String>) -> sqlx::Result<()> {
    if records.is_empty() || plan.lacks_row_id() {
        return Ok(());
    }
    let layout = Records::new(plan, &plan.table);
    let (relation, table, same_id) = (layout.relation(), plan.table.quoted(), layout.same_id());
    let statement = format!("SELECT v.n, {} FROM {relation} JOIN {table} t ON {same_id}", plan.undo_fingerprint());
    let query = sql::query_with(&statement, &layout.arrays(records.iter().map(|record| record.as_str())));
    for row in query.fetch_all(tx).await? {
        let record = &mut *records[sql::place(&row)?];
        *record = with_fingerprint(record, row.try_get(1)?);
    }
    Ok(())
}

/// The part of a stored record that is about its own table. It is empty if only children have changed.
pub(crate) fn of_parent(record: &str) -> &str {
    memchr::memchr(b'\n', record.as_bytes()).map_or(record, |end| &record[..end])
}

/// The parts that are about children, each with the child's place.
pub(crate) fn of_children(record: &str) -> impl Iterator<Item = (usize, &str)> {
    let lines = record.split('\n').skip(1).filter_map(|line| line.split_once('\t'));
    lines.filter_map(|(child, record)| Some((child.parse().ok()?, record)))
}

pub(crate) fn fingerprint_in(record: &str) -> &str {
    line::field(record, 1).unwrap_or_default()
}

/// The line that a stored record is, if it [is one](Record::of_line).
pub(crate) fn line_in(record: &str) -> Option<&str> {
    record.strip_prefix(COPIED)
}

/// Rewrites each stored record that is a line as that of the row that it became.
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

/// The recorded columns with the values that they had, unless the row was new.
pub(crate) fn old_values(plan: &Plan, record: &str) -> Option<Vec<(usize, Option<String>)>> {
    let record = Some(of_parent(record)).filter(|record| !record.is_empty())?;
    let values = line::values(record).skip(HEAD + plan.row_id().len()).map(|value| value.text().map(Into::into));
    (Kind::of(record) != Kind::Inserted).then(|| plan.recorded().into_iter().zip(values).collect())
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
        Self { plan, id_match: plan.key_match(now, &id, None), id, recorded: plan.recorded() }
    }

    pub fn width(&self) -> usize {
        HEAD + self.id.len() + self.recorded.len()
    }

    pub fn relation(&self) -> String {
        let (plan, records) = (self.plan, sql::unnest(self.width()));
        if !plan.lacks_row_id() || self.id.is_empty() {
            return records;
        }
        // Rows that are alike in everything are counted off against the records that are.
        let (table, fingerprint) = (plan.table.quoted(), plan.undo_fingerprint());
        let id = sql::list((0..self.id.len()).map(|place| format!("v.c{}", HEAD + place)));
        format!(
            "(SELECT v.*, (SELECT {PLACE} FROM {table} t WHERE {} AND {fingerprint} = v.c1
                           ORDER BY t.tableoid, t.ctid OFFSET v.nth - 1 LIMIT 1) AS place
              FROM (SELECT v.*, row_number() OVER (PARTITION BY v.c1, {id}) AS nth FROM {records}) v OFFSET 0) v",
            self.same_columns()
        )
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
        format!("v.c1 = {}", self.plan.undo_fingerprint())
    }

    /// Whether `t` is the new row of a line, just as that has it.
    pub fn same_line(&self, incoming: &Incoming<'_>) -> String {
        let id = self.id.iter().map(|column| (self.plan.column(*column).of("t"), incoming.given(*column)));
        let stored = self.plan.table.columns.iter().enumerate().filter(|(_, column)| !column.generated);
        let differs = stored.map(|(place, column)| column.differs(&column.of("t"), &incoming.given(place)));
        format!("{} AND NOT ({})", self.id_match.sql("t", id), sql::any(differs))
    }

    pub fn same_id(&self) -> String {
        match self.plan.lacks_row_id() {
            true => AT_PLACE.replace("v.c0", "v.place"),
            false => self.same_columns(),
        }
    }

    fn same_columns(&self) -> String {
        self.id_match.sql(
            "t",
            self.id.iter().enumerate().map(|(place, column)| {
                let column = self.plan.column(*column);
                (column.of("t"), format!("v.c{}::{}", HEAD + place, column.base))
            }),
        )
    }

    /// The id of the row `alias` as one text.
    pub fn id_of(&self, alias: &str) -> String {
        self.plan.row_text(self.id.iter().map(|column| self.plan.column(*column).of(alias)))
    }

    /// The old value of a column, if it is recorded.
    pub fn before(&self, column: usize) -> Option<String> {
        let place = self.recorded.iter().position(|recorded| *recorded == column)?;
        Some(self.plan.column(column).read(&format!("v.c{}", HEAD + self.id.len() + place)))
    }
}
