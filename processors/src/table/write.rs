//! Writes a batch of lines to the table.

use std::borrow::Cow;
use std::sync::Arc;

use sqlx::{PgConnection, Row};
use waybill_api::{Done, Outcome, Result, Selected, Source};

use super::catalog::Column;
use super::incoming::Incoming;
use super::plan::{self, Plan};
use super::refusal::{self, Stop};
use super::undo::Record;
use super::{ImportMode, line, sql};
use crate::problem::Fault;
use crate::values::ColumnType;

/// The first half of the advisory lock on a sequence.
const SEQUENCE_LOCKS: i32 = 0x5742_5351;

/// A row that passed the precheck: its line, and whether the table then had no row with its key.
pub(super) type Pending = (String, bool);

/// What became of one line.
#[derive(Clone)]
struct Written {
    outcome: Outcome,
    /// The key, where the database made it.
    key: Option<String>,
    undo: Option<Record>,
}

impl From<Outcome> for Written {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, key: None, undo: None }
    }
}

pub(super) async fn batch(tx: &mut PgConnection, items: &[Selected<Pending>], source: &Source) -> Result<Vec<Done>> {
    let plan: &Plan = source.plan()?;
    let lines: Vec<&str> = items.iter().map(|item| item.data.0.as_str()).collect();
    let expected_new: Vec<bool> = items.iter().map(|item| item.data.1).collect();
    let writer = Writer { plan, key_slots: plan.key_slots(), undoable: source.options().undoable };
    let written = match writer.write(tx, &lines, &expected_new).await {
        Ok(written) => written,
        Err(stop) => return Err(refusal::explain(stop, plan, lines.first().copied().unwrap_or_default(), source)),
    };
    let table: Arc<str> = plan.table.name.as_str().into();
    let done = |(written, line): (Written, &str)| {
        let mut done = Done::from(written.outcome);
        let supplied = writer.key_slots.as_ref().and_then(|slots| plan::key_in(line, slots));
        if let Some(key) = supplied.or(written.key).filter(|_| written.outcome != Outcome::Filtered) {
            done = done.result(table.clone(), key);
        }
        match written.undo {
            Some(record) => done.undo(record.into_line().into_bytes()),
            None => done,
        }
    };
    Ok(written.into_iter().zip(lines).map(done).collect())
}

struct Writer<'p> {
    plan: &'p Plan,
    key_slots: Option<Vec<usize>>,
    undoable: bool,
}

impl Writer<'_> {
    /// `expected_new` says of each line whether the precheck found no row for it.
    async fn write(&self, tx: &mut PgConnection, lines: &[&str], expected_new: &[bool]) -> Result<Vec<Written>, Stop> {
        let (plan, table) = (self.plan, &self.plan.table);
        // If such a row has appeared since, its key fails the batch, and each line is then looked for alone.
        let trusts = lines.len() > 1 && !table.triggers && !table.rules;
        let is_sought = |place: &usize| plan.mode != ImportMode::Insert && !(trusts && expected_new[*place]);
        let sought: Vec<usize> = (0..lines.len()).filter(is_sought).collect();
        let mut is_large = false;
        if !sought.is_empty() {
            is_large = sql::settings_and_size(tx, &plan.time_zone, &table.quoted()).await?;
        } else if (self.undoable && !self.can_copy(lines)) || self.depends_on_session() {
            sql::run(tx, &sql::settings(&plan.time_zone)).await?;
        }
        let lines_at = |places: &[usize]| places.iter().map(|place| lines[*place]).collect::<Vec<_>>();
        let updates = plan.updated().next().is_some();
        // A stored row may come to refer to a new one, which must then be there first.
        let updates_last = updates && table.refers_to_itself();
        let found = match lines_at(&sought) {
            sought if sought.is_empty() => Vec::new(),
            sought if updates && !updates_last => self.update(tx, &sought, is_large).await?,
            sought => self.find(tx, &sought).await?,
        };
        let mut written = vec![None; lines.len()];
        sought.iter().zip(found).for_each(|(place, found)| written[*place] = found);
        let (stored, new): (Vec<usize>, Vec<usize>) = (0..lines.len()).partition(|place| written[*place].is_some());
        if !new.is_empty() {
            let inserted = self.insert(tx, &lines_at(&new)).await?;
            new.iter().zip(inserted).for_each(|(place, inserted)| written[*place] = Some(inserted));
        }
        if updates_last && !stored.is_empty() {
            let updated = self.update(tx, &lines_at(&stored), is_large).await?;
            stored.iter().zip(updated).for_each(|(place, updated)| written[*place] = updated);
        }
        let Some(mut written) = written.into_iter().collect::<Option<Vec<Written>>>() else {
            return Err(Stop::Fault(Vec::new(), Fault::Refused { reason: String::new() }));
        };
        if table.deferrable || table.triggers {
            // At COMMIT a broken constraint could no longer be laid to its row.
            sql::run(tx, "SET CONSTRAINTS ALL IMMEDIATE").await?;
        }
        if self.undoable && table.triggers {
            let records = written.iter_mut().filter_map(|written| written.undo.as_mut());
            Record::refresh(tx, self.plan, records.collect()).await?;
        }
        Ok(written)
    }

    /// Whether a new row can depend on the session's settings. If not, a round trip is saved.
    fn depends_on_session(&self) -> bool {
        let table = &self.plan.table;
        let depends = |(place, column): (usize, &Column)| {
            let computed = column.default.is_some() && column.sequence.is_none();
            let read_by_session =
                matches!(column.read_as(), ColumnType::Interval | ColumnType::Array | ColumnType::Other);
            computed || column.domain || (read_by_session && self.plan.slot(place).is_some())
        };
        table.triggers
            || table.row_security
            || !table.checks.is_empty()
            || table.columns.iter().enumerate().any(depends)
    }

    /// Whether COPY can write these lines, with nothing needed back.
    fn can_copy(&self, lines: &[&str]) -> bool {
        let (plan, table) = (self.plan, &self.plan.table);
        !(table.row_security || table.rules)
            && plan.slots.iter().all(|slot| slot.inserted)
            && lines.iter().all(|line| line::is_plain(line))
            && (!self.undoable || Record::lines_suffice(plan, lines))
    }

    /// Marks the lines whose key is in the table.
    async fn find(&self, tx: &mut PgConnection, lines: &[&str]) -> Result<Vec<Option<Written>>, Stop> {
        let incoming = Incoming::new(self.plan, |column| self.plan.key.contains(&column));
        let (relation, table, same_key) = (incoming.relation(), self.plan.table.only(), incoming.same_key());
        let statement =
            format!("SELECT v.n FROM {relation} WHERE (SELECT true FROM {table} t WHERE {same_key} LIMIT 1)");
        let mut written = vec![None; lines.len()];
        for row in sql::query_with(&statement, &incoming.arrays(lines.iter().copied())).fetch_all(tx).await? {
            written[sql::place(&row)?] = Some(Outcome::Unchanged.into());
        }
        Ok(written)
    }

    /// Updates the stored rows that differ from their lines.
    ///
    /// `ON CONFLICT` would spend a sequence number and fire insert triggers for each, and cannot return the old row.
    async fn update(
        &self,
        tx: &mut PgConnection,
        lines: &[&str],
        keep_plan: bool,
    ) -> Result<Vec<Option<Written>>, Stop> {
        let plan = self.plan;
        let incoming = Incoming::new(plan, |_| true);
        let (relation, table, same_key) = (incoming.relation(), plan.table.only(), incoming.same_key());
        let carried = plan.key.iter().copied().chain(plan.updated());
        let carried = sql::list(carried.map(|column| format!("{} AS c{column}", incoming.updated(column))));
        let changed = sql::any(plan.updated().map(|column| incoming.changes(column)));
        let set = sql::list(plan.updated().map(|column| format!("{} = found.c{column}", plan.column(column).quoted())));
        let found = sql::all(plan.key.iter().map(|key| format!("{} = found.c{key}", plan.column(*key).of("t"))));
        let before = sql::text_array(plan.texts(&if self.undoable { plan.restored() } else { Vec::new() }));
        let after = self.undo_returning();
        let statement = format!(
            "WITH found AS (
                 SELECT v.n, {changed} AS changed, {before} AS before, {carried}
                 FROM {relation} JOIN {table} t ON {same_key} FOR NO KEY UPDATE OF t
             ), updated AS (
                 UPDATE {table} t SET {set} FROM found WHERE found.changed AND {found} RETURNING found.n, {after} AS after
             )
             SELECT n, changed, after, before FROM found LEFT JOIN updated USING (n)"
        );
        let mut written = vec![None; lines.len()];
        // sqlx finds a kept statement by its text, and this one must not serve once the table has been emptied.
        let statement = if keep_plan { format!("{statement} -- kept") } else { statement };
        let update = sql::query_with(&statement, &incoming.arrays(lines.iter().copied())).persistent(keep_plan);
        for row in update.fetch_all(tx).await? {
            written[sql::place(&row)?] = Some(match (row.try_get(1)?, row.try_get(2)?) {
                (false, _) => Outcome::Unchanged.into(),
                (true, None) => Outcome::Filtered.into(),
                (true, Some(after)) => {
                    let undo = if self.undoable { Some(Record::new(after, Some(row.try_get(3)?))) } else { None };
                    Written { outcome: Outcome::Updated, key: None, undo }
                }
            });
        }
        Ok(written)
    }

    async fn insert(&self, tx: &mut PgConnection, lines: &[&str]) -> Result<Vec<Written>, Stop> {
        let plan = self.plan;
        for (place, slot) in plan.slots.iter().enumerate().filter(|(_, slot)| !slot.inserted) {
            if lines.iter().any(|line| line::value(line, place).text().is_some()) {
                return Err(Stop::Fault(vec![slot.column], Fault::IdentityValue));
            }
        }
        for column in &plan.advanced {
            self.advance(tx, *column, lines).await?;
        }
        let plain = lines.iter().all(|line| line::is_plain(line));
        let key = plan.shown_key();
        let wants_key = !key.is_empty()
            && (!plain || self.key_slots.is_none())
            && key.iter().all(|column| plan.column(*column).can_select);
        let written = if self.can_copy(lines) && !wants_key {
            let count = self.copy(tx, lines).await?;
            let undo = |line: &str| self.undoable.then(|| Record::Line(line.to_owned()));
            lines.iter().take(count).map(|line| Written { undo: undo(line), ..Outcome::Inserted.into() }).collect()
        } else {
            self.insert_rows(tx, lines, if wants_key { &key } else { &[] }).await?
        };
        match written.len() {
            0 => Ok(vec![Outcome::Filtered.into(); lines.len()]),
            count if count == lines.len() => Ok(written),
            // A trigger swallowed some. Only writing them one by one tells which.
            _ => Err(Stop::Fault(Vec::new(), Fault::Refused { reason: String::new() })),
        }
    }

    async fn copy(&self, tx: &mut PgConnection, lines: &[&str]) -> sqlx::Result<usize> {
        let columns = sql::list(self.plan.slots.iter().map(|slot| self.plan.column(slot.column).quoted()));
        let mut data = lines.join("\n");
        data.push('\n');
        let mut copy = tx.copy_in_raw(&format!("COPY {} ({columns}) FROM STDIN", self.plan.table.quoted())).await?;
        copy.send(data.as_bytes()).await?;
        Ok(copy.finish().await? as usize)
    }

    async fn insert_rows(&self, tx: &mut PgConnection, lines: &[&str], key: &[usize]) -> sqlx::Result<Vec<Written>> {
        let plan = self.plan;
        let incoming = Incoming::new(plan, |_| true);
        let columns = || plan.slots.iter().filter(|slot| slot.inserted).map(|slot| slot.column);
        let names = sql::list(columns().map(|column| plan.column(column).quoted()));
        let names = if names.is_empty() { names } else { format!("({names})") };
        let values = sql::list(columns().map(|column| incoming.inserted(column, false)));
        let (table, relation) = (plan.table.quoted(), incoming.relation());
        let mut statement = format!(
            "INSERT INTO {table} AS t {names} OVERRIDING SYSTEM VALUE SELECT {values} FROM {relation} ORDER BY v.n"
        );
        // RETURNING needs the right to read the row, so it is left out where nothing is wanted back.
        let returns = self.undoable || !key.is_empty();
        if returns {
            statement += &format!(" RETURNING {}, {}", sql::text_array(plan.texts(key)), self.undo_returning());
        }
        let arrays = incoming.arrays(lines.iter().copied());
        let query = sql::query_with(&statement, &arrays);
        if !returns {
            return Ok(vec![Outcome::Inserted.into(); query.execute(tx).await?.rows_affected() as usize]);
        }
        let written = |row: sqlx::postgres::PgRow| {
            let key: Vec<Option<String>> = row.try_get(0)?;
            let key = plan::key_text(key.into_iter().map(|part| part.map(Cow::Owned)));
            let undo = if self.undoable { Some(Record::new(row.try_get(1)?, None)) } else { None };
            Ok(Written { outcome: Outcome::Inserted, key, undo })
        };
        query.fetch_all(tx).await?.into_iter().map(written).collect()
    }

    /// Moves a column's sequence past the lines' values, and never back.
    async fn advance(&self, tx: &mut PgConnection, column: usize, lines: &[&str]) -> sqlx::Result<()> {
        let (Some(slot), Some(sequence)) = (self.plan.slot(column), &self.plan.column(column).sequence) else {
            return Ok(());
        };
        let name = sql::literal(sequence);
        let values = sql::list(lines.iter().filter_map(|line| line::value(line, slot).text()?.parse::<i64>().ok()));
        // The lock keeps another lane from setting a lower value after this one. Rolling back frees it at once, and
        // leaves the sequence as it was set.
        let statements = format!(
            "SAVEPOINT advance; SELECT pg_advisory_xact_lock({SEQUENCE_LOCKS}, {name}::regclass::oid::int4);
             SELECT setval({name}, x.value) FROM {sequence} s, pg_sequence q, unnest('{{{values}}}'::int8[]) x(value)
             WHERE q.seqrelid = {name}::regclass AND x.value BETWEEN q.seqmin AND q.seqmax
               AND (x.value::numeric - s.last_value) * q.seqincrement >= 0
             ORDER BY x.value::numeric * q.seqincrement DESC LIMIT 1;
             ROLLBACK TO advance; RELEASE advance"
        );
        sql::run(tx, &statements).await
    }

    fn undo_returning(&self) -> String {
        if self.undoable { Record::returning(self.plan) } else { sql::text_array([]) }
    }
}
