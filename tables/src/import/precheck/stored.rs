//! Holds cells against the stored row, where that row decides what they mean.
//!
//! A cell that equals the stored value before it is trimmed is that value, so that an export changes nothing when it comes
//! back. Nor is a cell damaged that equals the stored value. A key that differs from a stored one in its Unicode form alone is
//! that key.

use sqlx::{PgConnection, Row};
use waybill_api::Result;
use waybill_sheets::values::ColumnType;

use super::draft::Draft;
use crate::import::incoming::Incoming;
use crate::import::line::{self, Value};
use crate::import::plan::Plan;
use crate::import::{ImportMode, refusal};
use crate::sql;

/// What a stored value's text may have beyond that of an equal cell: an offset, or zeros after its decimals.
const SLACK: usize = 40;

pub(super) struct Stored<'p> {
    plan: &'p Plan,
    /// Whether a stored row with a line's key matters.
    matches: bool,
}

impl<'p> Stored<'p> {
    pub fn new(plan: &'p Plan, matches: bool) -> Self {
        Self { plan, matches: matches || plan.mode == ImportMode::Insert }
    }

    pub fn is_needed(&self, draft: &Draft) -> bool {
        self.matches && !draft.spellings.is_empty() && draft.is_in_shape()
    }

    pub async fn compare(&self, tx: &mut PgConnection, drafts: &mut [Draft]) -> Result<()> {
        let plan = self.plan;
        let mut asked: Vec<&mut Draft> = drafts.iter_mut().filter(|draft| self.is_needed(draft)).collect();
        let mut slots: Vec<usize> = asked.iter().flat_map(|draft| &draft.spellings).map(|(slot, _)| *slot).collect();
        slots.sort_unstable();
        slots.dedup();
        let lines: Vec<(usize, String)> = asked
            .iter()
            .enumerate()
            .flat_map(|(place, draft)| self.keyings(draft).into_iter().map(move |line| (place, line)))
            .collect();

        // A longer stored value equals none of them, however large it is.
        let longest = asked.iter().flat_map(|draft| &draft.spellings).map(|(_, text)| text.len()).max().unwrap_or(0);
        let incoming = Incoming::new(plan, |column| plan.key.contains(&column));
        let columns: Vec<usize> = slots.iter().map(|slot| plan.slots[*slot].column).collect();
        let statement = format!(
            "SELECT v.n, s.texts FROM {}, LATERAL (SELECT {} AS texts FROM {} t WHERE {} LIMIT 1) s ORDER BY v.n",
            incoming.relation(),
            sql::text_array(plan.texts(&columns).map(|text| format!("left({text}, {longest} + {SLACK})"))),
            plan.table.quoted(),
            incoming.same_key()
        );
        let arrays = incoming.arrays(lines.iter().map(|(_, line)| line.as_str()));
        let rows =
            sql::query_with(&statement, &arrays).fetch_all(tx).await.map_err(|error| refusal::of_task(error, plan))?;
        let mut last = None;
        for row in rows {
            let place = lines[sql::place(&row)?].0;
            if last.replace(place) != Some(place) {
                let texts: Vec<Option<String>> = row.try_get(1)?;
                let stored = slots.iter().zip(texts).filter_map(|(slot, text)| Some((*slot, text?)));
                stored.for_each(|(slot, text)| self.meet(asked[place], slot, text));
            }
        }
        Ok(())
    }

    /// The line under each spelling of its key, the most literal first.
    fn keyings(&self, draft: &Draft) -> Vec<String> {
        let is_key = |slot: usize| self.plan.key.contains(&self.plan.slots[slot].column);
        let mut slots: Vec<usize> =
            draft.spellings.iter().map(|(slot, _)| *slot).filter(|slot| is_key(*slot)).collect();
        let most = slots.len();
        slots.sort_unstable();
        slots.dedup();
        let keying = |turn: usize| {
            slots.iter().fold(draft.line.clone(), |line, slot| {
                let spellings = draft.spellings.iter().filter(|(own, _)| own == slot).take(turn + 1);
                spellings
                    .last()
                    .map_or(line.clone(), |(_, text)| line::with_value(&line, *slot, &Value::Text(text.into())))
            })
        };
        let mut lines: Vec<String> = (0..most).map(keying).chain([draft.line.clone()]).collect();
        lines.dedup();
        lines
    }

    fn meet(&self, draft: &mut Draft, slot: usize, stored: String) {
        if draft
            .spellings
            .iter()
            .any(|spelling| spelling.0 == slot && is_same(&self.plan.slots[slot].read_as, &spelling.1, &stored))
        {
            draft.restore(self.plan, slot, &stored);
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
