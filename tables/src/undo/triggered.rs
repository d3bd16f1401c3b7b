//! Columns that a trigger sets on every update, such as `updated_at`. An undo cannot put them back.
//!
//! So a row that a later import changed, and whose undo has restored it, is not quite as an earlier import left it. Each
//! undo therefore notes what it meant to write and what the trigger wrote. The next one reads the row with those values
//! swapped back, and so still sees any edit that somebody else has made.

use std::collections::HashMap;

use futures::TryStreamExt;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use sqlx::{PgConnection, Row};
use waybill_api::{Result, Source};

use super::inspect::Inspector;
use crate::import::plan::Plan;
use crate::import::undo_record;
use crate::sql;

/// Values as JSON, by column name.
type Values = HashMap<String, Box<RawValue>>;

/// What an undo keeps about a row that a trigger did not let it restore exactly.
#[derive(Serialize, Deserialize)]
struct Note {
    id: String,
    meant: Values,
    found: Values,
}

/// For each of these updated rows, which have just been restored: its note, if it needs one.
pub(super) async fn notes(
    tx: &mut PgConnection,
    plan: &Plan,
    inspector: &Inspector<'_>,
    records: &[&str],
) -> sqlx::Result<Vec<Option<String>>> {
    let layout = &inspector.records;
    let columns = layout.recorded.iter().filter_map(|place| {
        let (column, before) = (plan.column(*place), layout.before(*place)?);
        let (name, stored) = (sql::literal(&column.name), column.of("t"));
        Some(format!("({name}, {}, to_json({before}), to_json({stored}))", column.differs(&stored, &before)))
    });
    let statement = format!(
        "SELECT v.n, json_build_object('id', {}, 'meant', c.meant, 'found', c.found)::text
         FROM {} JOIN {} t ON {}, LATERAL (
             SELECT json_object_agg(name, meant) AS meant, json_object_agg(name, found) AS found
             FROM (VALUES {}) c (name, differs, meant, found) WHERE differs HAVING count(*) > 0) c",
        layout.id_of("t"),
        layout.relation(),
        plan.table.quoted(),
        layout.same_id(),
        sql::list(columns)
    );
    let mut notes = vec![None; records.len()];
    for row in sql::query_with(&statement, &layout.arrays(records.iter().copied())).fetch_all(tx).await? {
        notes[sql::place(&row)?] = Some(row.try_get(1)?);
    }
    Ok(notes)
}

/// The notes of the undos that came after an import, oldest first, by their rows' ids.
pub(super) struct Notes(HashMap<u128, Vec<Box<[u8]>>>);

impl Notes {
    pub async fn read(source: &Source) -> Result<Self> {
        let (mut notes, mut records) =
            (HashMap::<_, Vec<_>>::new(), waybill_imports::earlier(source).later_undo_records());
        while let Some(kept) = records.try_next().await? {
            let note: Note = serde_json::from_slice(&kept.record)?;
            notes.entry(crate::dependents::id_of(&note.id)).or_default().push(kept.record.into());
        }
        Ok(Self(notes))
    }

    /// Gives each of these records the fingerprint that its row has now, if nothing but later undos has changed the row.
    /// Each comes with its row's id. Returns whether any has got one.
    pub async fn discount_undos(
        &self,
        tx: &mut PgConnection,
        plan: &Plan,
        inspector: &Inspector<'_>,
        records: &mut [(u128, &mut String)],
    ) -> Result<bool> {
        let (mut places, mut meants, mut founds) = (Vec::new(), sql::Texts::new(), sql::Texts::new());
        for (place, (id, _)) in records.iter().enumerate() {
            // Each step back through the undos gives a row as it may once have been.
            let (mut meant, mut found) = (Values::new(), Values::new());
            for note in self.0.get(id).into_iter().flatten().rev() {
                let note: Note = serde_json::from_slice(note)?;
                meant.extend(note.meant);
                note.found.into_iter().for_each(|(column, value)| _ = found.entry(column).or_insert(value));
                places.push(place);
                meants.push(Some(serde_json::to_string(&meant)?.into()));
                founds.push(Some(serde_json::to_string(&found)?.into()));
            }
        }
        if places.is_empty() {
            return Ok(false);
        }
        let layout = &inspector.records;
        let (meant, found, fingerprint) = (layout.width(), layout.width() + 1, plan.undo_fingerprint());
        let with =
            |values: usize| format!("(SELECT {fingerprint} FROM json_populate_record(now.row, v.c{values}::json) t)");
        let statement = format!(
            "SELECT v.n, now.fingerprint FROM {}, LATERAL (
                 SELECT (t.*)::{table} AS row, {fingerprint} AS fingerprint FROM {table} t WHERE {} OFFSET 0) now
             WHERE {} = now.fingerprint AND {} = v.c1",
            sql::unnest(layout.width() + 2),
            inspector.same_row,
            with(found),
            with(meant),
            table = plan.table.quoted(),
        );
        let mut arrays = layout.arrays(places.iter().map(|place| records[*place].1.as_str()));
        arrays.extend([meants, founds]);
        let rows = sql::query_with(&statement, &arrays).fetch_all(tx).await?;
        for row in &rows {
            let record = &mut *records[places[sql::place(row)?]].1;
            *record = undo_record::with_fingerprint(record, row.try_get(1)?);
        }
        Ok(!rows.is_empty())
    }
}
