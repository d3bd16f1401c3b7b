//! Writes new rows: by COPY, or by INSERT where something is needed back.

use std::borrow::Cow;
use std::collections::BTreeSet;

use sqlx::{PgConnection, Row};
use waybill_api::Outcome;
use waybill_sheets::problem::Fault;

use super::creation::or_given;
use super::{Writer, Written, binary};
use crate::import::guarding::{Guarded, guarded};
use crate::import::incoming::Incoming;
use crate::import::line;
use crate::import::plan::Plan;
use crate::import::receipt_key::key_text;
use crate::import::refusal::Refusal;
use crate::import::slot::Slot;
use crate::import::undo_record::Record;
use crate::sql::{self, TextArray};

/// PostgreSQL starts on a message of COPY only when it has all of it.
const MESSAGE_BYTES: usize = 64 << 10;
/// Below so many rows, drawing their numbers first costs more than COPY saves.
const LEAST_NUMBERED: usize = 500;
/// The first half of the advisory lock on a sequence.
const SEQUENCE_LOCKS: i32 = 0x5742_5351;

impl Writer<'_> {
    pub(super) async fn insert(&self, tx: &mut PgConnection, lines: &[&str]) -> Result<Vec<Written>, Refusal> {
        let (plan, keyed) = (self.plan, self.create_named(tx, lines, |_| true).await?);
        let lines = &or_given(&keyed, lines)[..];
        for (place, slot) in plan.slots.iter().enumerate().filter(|(_, slot)| !slot.inserted) {
            if lines.iter().any(|line| line::value(line, place).text().is_some()) {
                return Err(Refusal::Fault(vec![slot.column], Fault::IdentityValue));
            }
        }
        let plain = lines.iter().all(|line| line::is_plain(line));
        let key = plan.shown_key();
        let wants_key = !key.is_empty()
            && (!plain || self.key_slots.is_none())
            && key.iter().all(|column| plan.column(*column).can_select);
        // Lines tell the guarded values unless the database has a hand in them. A role that may not read has no more.
        let guarded = guarded(plan);
        let is_made = |column: &usize| {
            let facts = plan.column(*column);
            (plan.slot(*column).is_none() && (facts.default.is_some() || facts.generated))
                || plan.formula(*column).is_some()
        };
        let wants_guarded = !guarded.is_empty()
            && (plan.table.before_insert || !plain || guarded.iter().any(is_made))
            && plan.table.can_read(guarded.iter().copied());
        let before = self.count_routed(tx).await?;
        let can_copy = plain && self.can_copy(lines) && !wants_guarded;
        let mut written = if can_copy && !wants_key {
            let count = copy(tx, plan, lines).await.map_err(Refusal::of_copy)?;
            let undo = |line: &str| self.undoable.then(|| Record::of_line(line));
            lines.iter().take(count).map(|line| Written { undo: undo(line), ..Outcome::Inserted.into() }).collect()
        } else if let Some(column) = self.serial_key().filter(|_| can_copy && lines.len() >= LEAST_NUMBERED) {
            self.copy_numbered(tx, lines, column).await?
        } else {
            self.insert_rows(tx, lines, if wants_key { &key } else { &[] }, if wants_guarded { &guarded } else { &[] })
                .await?
        };
        for (written, line) in written.iter_mut().zip(lines).filter(|_| !guarded.is_empty() && !wants_guarded) {
            let new = guarded.iter().map(|column| plan.value(line, *column).map(Cow::into_owned)).collect();
            written.guarded = Some(Guarded { new, old: None }.into());
        }
        let stored = self.count_routed(tx).await?.zip(before).map_or(0, |(after, before)| after - before);
        match written.len() {
            count if count == lines.len() => Ok(written),
            0 if stored == 0 => Ok(vec![Outcome::Filtered.into(); lines.len()]),
            0 if stored == lines.len() as i64 || lines.len() == 1 => self.routed(tx, lines).await,
            // A trigger swallowed some. Only writing them one by one tells which.
            _ => Err(Refusal::Fault(Vec::new(), Fault::Unexplained)),
        }
    }

    /// The key's one column, if lines lack it and its sequence alone decides it.
    fn serial_key(&self) -> Option<usize> {
        let (plan, &[place]) = (self.plan, &self.plan.shown_key()[..]) else { return None };
        let column = plan.column(place);
        let is_serial =
            column.default.as_ref().is_some_and(|it| it.starts_with("nextval(") && it.ends_with("::regclass)"));
        let may_draw = if column.identity { column.can_advance } else { is_serial };
        let is_free = !column.triggered && !plan.table.triggers_look_back && !plan.table.inherited;
        let is_open = column.can_insert && matches!(&*column.type_name, "int4" | "int8");
        (may_draw && is_free && is_open && plan.slot(place).is_none() && !self.undoable).then_some(place)
    }

    /// COPY returns nothing, so the numbers that receipts need are drawn beforehand.
    async fn copy_numbered(
        &self,
        tx: &mut PgConnection,
        lines: &[&str],
        place: usize,
    ) -> Result<Vec<Written>, Refusal> {
        let (mut plan, column) = (self.plan.clone(), self.plan.column(place));
        plan.slots.push(Slot::updating(place, column));
        let next = column.default.as_deref().unwrap_or_default();
        let draw = format!("SELECT ARRAY(SELECT ({next})::text FROM generate_series(1, {}))", lines.len());
        let drawn = sql::query(&draw).fetch_one(&mut *tx).await?;
        let numbers: Vec<&str> = drawn.try_get::<TextArray<'_>, _>(0)?.flatten().collect();
        let numbered: Vec<String> =
            lines.iter().zip(&numbers).map(|(line, number)| [line, "\t", number].concat()).collect();
        let numbered: Vec<&str> = numbered.iter().map(String::as_str).collect();
        let count = copy(tx, &plan, &numbered).await.map_err(Refusal::of_copy)?;
        let written = |number: &&str| Written { key: Some((*number).into()), ..Outcome::Inserted.into() };
        Ok(numbers.iter().take(count).map(written).collect())
    }

    async fn insert_rows(
        &self,
        tx: &mut PgConnection,
        lines: &[&str],
        key: &[usize],
        guarded: &[usize],
    ) -> sqlx::Result<Vec<Written>> {
        let plan = self.plan;
        let incoming = Incoming::new(plan, |_| true);
        let given = plan.slots.iter().filter(|slot| slot.inserted).map(|slot| slot.column);
        let columns: BTreeSet<usize> = given.chain(plan.drawn()).collect();
        let columns = || columns.iter().copied();
        let names = sql::list(columns().map(|column| plan.column(column).quoted()));
        let names = if names.is_empty() { names } else { format!("({names})") };
        let values = sql::list(columns().map(|column| incoming.inserted(column, false)));
        let (table, relation) = (plan.table.quoted(), incoming.relation_for_insert());
        let mut statement = format!(
            "INSERT INTO {table} AS t {names} OVERRIDING SYSTEM VALUE SELECT {values} FROM {relation} ORDER BY v.n"
        );
        // RETURNING needs the right to read the row, so it is left out where nothing is wanted back.
        let returns = self.undoable || !key.is_empty() || !guarded.is_empty();
        if returns {
            let [key, guarded] = [key, guarded].map(|columns| sql::text_array(plan.texts(columns)));
            statement += &format!(" RETURNING {key}, {}, {guarded}", self.undo_returning());
        }
        let arrays = incoming.arrays(lines.iter().copied());
        let query = sql::query_with(&statement, &arrays);
        if !returns {
            return Ok(vec![Outcome::Inserted.into(); query.execute(tx).await?.rows_affected() as usize]);
        }
        let written = |row: sqlx::postgres::PgRow| {
            let key: Vec<Option<&str>> = row.try_get::<TextArray<'_>, _>(0)?.collect();
            let key = key_text(key.into_iter().map(|part| part.map(Cow::Borrowed))).map(Into::into);
            let undo = if self.undoable { Some(Record::new(row.try_get(1)?, None)) } else { None };
            Ok(Written { outcome: Outcome::Inserted, key, undo, guarded: self.guarded_in((&row, 2), None)? })
        };
        query.fetch_all(tx).await?.into_iter().map(written).collect()
    }

    /// Moves a column's sequence past these values, and never back.
    pub(super) async fn advance(&self, tx: &mut PgConnection, column: usize, values: Vec<i64>) -> sqlx::Result<()> {
        let Some(sequence) = &self.plan.column(column).sequence else { return Ok(()) };
        let (name, values) = (sql::literal(sequence), sql::list(values));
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

    /// Whether COPY can write these plain lines, with nothing needed back.
    fn can_copy(&self, lines: &[&str]) -> bool {
        let (plan, table) = (self.plan, &self.plan.table);
        !(table.row_security || table.rules)
            && plan.inputs.is_empty()
            && plan.slots.iter().all(|slot| slot.inserted && slot.formula.is_none())
            && (!self.undoable || Record::lines_suffice(plan, lines))
    }
}

async fn copy(tx: &mut PgConnection, plan: &Plan, lines: &[&str]) -> sqlx::Result<usize> {
    let columns = sql::list(plan.slots.iter().map(|slot| plan.column(slot.column).quoted()));
    let (format, data) = match binary::encode(plan, lines) {
        Some(data) => ("binary", data),
        None => ("text", lines.iter().flat_map(|line| [line, "\n"]).collect::<String>().into_bytes()),
    };
    let statement = format!("COPY {} ({columns}) FROM STDIN (FORMAT {format})", plan.table.quoted());
    let mut copy = tx.copy_in_raw(&statement).await?;
    for message in data.chunks(MESSAGE_BYTES) {
        copy.send(message).await?;
    }
    Ok(copy.finish().await? as usize)
}

const INSERTED: &str = "
    WITH RECURSIVE family AS (SELECT $1::text::regclass::oid UNION SELECT inhrelid FROM family JOIN pg_inherits ON inhparent = oid)
    SELECT sum(pg_stat_get_xact_tuples_inserted(oid))::int8 FROM family";

impl Writer<'_> {
    /// How many rows this transaction has put into the table and its heirs, if a trigger may route any.
    pub(super) async fn count_routed(&self, tx: &mut PgConnection) -> sqlx::Result<Option<i64>> {
        match self.plan.table.inherited && self.plan.table.before_insert {
            true => sqlx::query_scalar(INSERTED).bind(self.plan.table.quoted()).fetch_one(tx).await,
            false => Ok(None),
        }
    }

    /// The results of lines that have all been stored. An undo and a scope need each one's row.
    pub(super) async fn routed(&self, tx: &mut PgConnection, lines: &[&str]) -> Result<Vec<Written>, Refusal> {
        let (plan, incoming) = (self.plan, Incoming::new(self.plan, |_| true));
        if !self.undoable && plan.guards.is_empty() {
            return Ok(vec![Outcome::Inserted.into(); lines.len()]);
        }
        let statement = format!(
            "SELECT v.n, {}, {} FROM {} JOIN {} t ON {} ORDER BY v.n",
            self.undo_returning(),
            sql::text_array(plan.texts(&guarded(plan))),
            incoming.relation(),
            plan.table.quoted(),
            if plan.key.is_empty() { "false".into() } else { incoming.same_key() }
        );
        let rows = sql::query_with(&statement, &incoming.arrays(lines.iter().copied())).fetch_all(tx).await?;
        if !rows.iter().map(|row| sql::place(row).ok()).eq((0..lines.len()).map(Some)) {
            return Err(Refusal::Fault(Vec::new(), Fault::Refused { reason: message!(refused_routed) }));
        }
        let written = |row: sqlx::postgres::PgRow| {
            let undo = if self.undoable { Some(Record::new(row.try_get(1)?, None)) } else { None };
            Ok(Written { undo, guarded: self.guarded_in((&row, 2), None)?, ..Outcome::Inserted.into() })
        };
        rows.into_iter().map(written).collect()
    }
}
