//! Holds cells against the stored row, where that row decides what they mean.
//!
//! A cell that equals the stored value before it is trimmed is that value, so that an export changes nothing when it comes
//! back. Nor is a cell damaged that equals the stored value. A key that differs from a stored one in its Unicode form alone is
//! that key.

use sqlx::{PgConnection, Row as _};
use waybill_api::Result;
use waybill_sheets::values::ColumnType;

use super::row::Row;
use crate::import::incoming::Incoming;
use crate::import::line::{self, Value};
use crate::import::plan::Plan;
use crate::import::refusal;
use crate::sql;

/// What a stored value's text may have beyond that of an equal cell: an offset, or zeros after its decimals.
const SLACK: usize = 40;

pub(super) struct Spellings<'p> {
    plan: &'p Plan,
    /// Whether a stored row with a line's key matters.
    matches: bool,
}

impl<'p> Spellings<'p> {
    pub fn new(plan: &'p Plan, matches: bool) -> Self {
        Self { plan, matches: matches || !plan.mode.finds_rows() }
    }

    pub fn is_needed(&self, row: &Row) -> bool {
        self.matches && !row.cells.spellings.is_empty() && row.is_in_shape()
    }

    pub async fn compare(&self, tx: &mut PgConnection, rows: &mut [Row]) -> Result<()> {
        let plan = self.plan;
        let mut asked: Vec<&mut Row> = rows.iter_mut().filter(|row| self.is_needed(row)).collect();
        let mut slots: Vec<usize> = asked.iter().flat_map(|row| &row.cells.spellings).map(|(slot, _)| *slot).collect();
        slots.sort_unstable();
        slots.dedup();
        let lines: Vec<(usize, String)> = asked
            .iter()
            .enumerate()
            .flat_map(|(place, row)| self.keyings(row).into_iter().map(move |line| (place, line)))
            .collect();

        // A longer stored value equals none of them, however large it is.
        let longest = asked.iter().flat_map(|row| &row.cells.spellings).map(|(_, text)| text.len()).max().unwrap_or(0);
        let incoming = Incoming::of_key(plan);
        let columns: Vec<usize> = slots.iter().map(|slot| plan.slots[*slot].column).collect();
        let statement =
            incoming.stored_texts(plan.texts(&columns).map(|text| format!("left({text}, {longest} + {SLACK})")), "");
        let arrays = incoming.arrays(lines.iter().map(|(_, line)| line.as_str()));
        let answers =
            sql::query_with(&statement, &arrays).fetch_all(tx).await.map_err(|error| refusal::of_task(error, plan))?;
        let mut last = None;
        for answer in answers {
            let place = lines[sql::place(&answer)?].0;
            if last.replace(place) != Some(place) {
                let texts: Vec<Option<String>> = answer.try_get(1)?;
                let stored = slots.iter().zip(texts).filter_map(|(slot, text)| Some((*slot, text?)));
                stored.for_each(|(slot, text)| self.meet(asked[place], slot, text));
            }
        }
        Ok(())
    }

    /// The line under each spelling of its key, the most literal first.
    fn keyings(&self, row: &Row) -> Vec<String> {
        let is_key = |slot: usize| self.plan.key.contains(&self.plan.slots[slot].column);
        let mut slots: Vec<usize> =
            row.cells.spellings.iter().map(|(slot, _)| *slot).filter(|slot| is_key(*slot)).collect();
        let most = slots.len();
        slots.sort_unstable();
        slots.dedup();
        let keying = |turn: usize| {
            slots.iter().fold(row.line.clone(), |line, slot| {
                let spellings = row.cells.spellings.iter().filter(|(own, _)| own == slot).take(turn + 1);
                spellings
                    .last()
                    .map_or(line.clone(), |(_, text)| line::with_value(&line, *slot, &Value::Text(text.into())))
            })
        };
        let mut lines: Vec<String> = (0..most).map(keying).chain([row.line.clone()]).collect();
        lines.dedup();
        lines
    }

    fn meet(&self, row: &mut Row, slot: usize, stored: String) {
        if row
            .cells
            .spellings
            .iter()
            .any(|spelling| spelling.0 == slot && is_same(&self.plan.slots[slot].read_as, &spelling.1, &stored))
        {
            row.restore(self.plan, slot, &stored);
        }
    }
}

fn is_same(read_as: &ColumnType, cell: &str, stored: &str) -> bool {
    fn unpadded(number: &str) -> &str {
        if number.contains('.') { number.trim_end_matches('0').trim_end_matches('.') } else { number }
    }
    match read_as {
        // A local time is followed by its zone's name, and the stored one is printed in that zone.
        ColumnType::TimestampTz(_)
            if let (Some((local, _)), Some((shown, _))) = (cell.rsplit_once(' '), stored.rsplit_once(['+', '-'])) =>
        {
            local == shown || cell == stored
        }
        ColumnType::Numeric(_) => unpadded(cell) == unpadded(stored),
        _ => cell == stored,
    }
}
