//! Holds cells against the stored row, where that row decides what they mean.
//!
//! A cell that equals the stored value before it is trimmed is that value, so that an export changes nothing when it comes
//! back. And a key that a record lacks erases a value, which its owner may not expect.

use sqlx::{PgConnection, Row};
use waybill_api::Result;
use waybill_sheets::problem::shorten;
use waybill_sheets::{Notice, words};

use super::draft::Draft;
use crate::import::incoming::Incoming;
use crate::import::line::{self, Value};
use crate::import::plan::Plan;
use crate::import::refusal;
use crate::sql;

pub(super) struct Stored<'p> {
    plan: &'p Plan,
    /// Whether lines are matched with stored rows.
    matches: bool,
    /// The slots in which an absent key has erased a value, each with its first row.
    erased: Vec<(usize, i64)>,
}

impl<'p> Stored<'p> {
    pub fn new(plan: &'p Plan, matches: bool) -> Self {
        Self { plan, matches, erased: Vec::new() }
    }

    pub fn is_needed(&self, draft: &Draft) -> bool {
        self.matches && self.slots(draft).next().is_some() && draft.is_in_shape()
    }

    fn slots(&self, draft: &Draft) -> impl Iterator<Item = usize> {
        let is_new = |slot: &usize| self.erased.iter().all(|(erased, _)| erased != slot);
        draft.spellings.iter().map(|(slot, _)| *slot).chain(draft.absent.iter().copied().filter(is_new))
    }

    pub async fn compare(&mut self, tx: &mut PgConnection, drafts: &mut [Draft]) -> Result<()> {
        let plan = self.plan;
        let mut asked: Vec<&mut Draft> = drafts.iter_mut().filter(|draft| self.is_needed(draft)).collect();
        let mut slots: Vec<usize> = asked.iter().flat_map(|draft| self.slots(draft)).collect();
        slots.sort_unstable();
        slots.dedup();
        let lines: Vec<(usize, String)> = asked
            .iter()
            .enumerate()
            .flat_map(|(place, draft)| self.keyings(draft).into_iter().map(move |line| (place, line)))
            .collect();

        let incoming = Incoming::new(plan, |column| plan.key.contains(&column));
        let columns: Vec<usize> = slots.iter().map(|slot| plan.slots[*slot].column).collect();
        let statement = format!(
            "SELECT v.n, s.texts FROM {}, LATERAL (SELECT {} AS texts FROM {} t WHERE {} LIMIT 1) s ORDER BY v.n",
            incoming.relation(),
            sql::text_array(plan.texts(&columns)),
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
        let spelt =
            |line: String, (slot, text): &(usize, String)| line::with_value(&line, *slot, &Value::Text(text.into()));
        // A slot's spellings follow each other, and the last that is applied stands.
        let keys = || draft.spellings.iter().filter(|(slot, _)| is_key(*slot));
        let mut lines = vec![
            keys().rev().fold(draft.line.clone(), spelt),
            keys().fold(draft.line.clone(), spelt),
            draft.line.clone(),
        ];
        lines.dedup();
        lines
    }

    fn meet(&mut self, draft: &mut Draft, slot: usize, stored: String) {
        if draft.spellings.iter().any(|spelling| spelling.0 == slot && spelling.1 == stored) {
            draft.restore(self.plan, slot, &stored);
        } else if draft.absent.contains(&slot)
            && draft.passes()
            && self.erased.iter().all(|(erased, _)| *erased != slot)
        {
            // A default that equals the stored value, or is made afresh, leaves it as it is.
            let column = self.plan.column(self.plan.slots[slot].column);
            let is_kept = match line::value(&draft.line, slot).text() {
                Some(text) => text == stored,
                None => column.not_null && (column.volatile || column.default.is_none()),
            };
            self.erased.extend((!is_kept).then_some((slot, draft.no)));
        }
    }

    pub fn warnings(&self) -> impl Iterator<Item = Notice> {
        self.erased.iter().map(|(slot, row)| {
            let label = shorten(&self.plan.fields[self.plan.slots[*slot].column].label);
            let message = words!(
                "column {label}: a record that lacks this key, such as row {row}, erases the stored value",
                "{label} 列：缺少此键的记录（如第 {row} 行）会清除已保存的值"
            );
            Notice::new("absent_erases", message)
                .settled_by("absent", words!("--absent keep keeps it", "--absent keep 可保留原值"))
        })
    }
}
