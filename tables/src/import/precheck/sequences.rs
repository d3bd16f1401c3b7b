//! Stops an import whose numbers a sequence would hand out again, since the role may not move it past them.

use std::ops::RangeInclusive;

use waybill_api::{Outcome, Result, Source};
use waybill_sheets::words;

use super::draft::Draft;
use crate::import::line;
use crate::import::plan::Plan;
use crate::{files, sql};

/// A role that may only use a sequence can still learn how far it has come.
const IS_PAST: &str = "
    SELECT FROM pg_sequences s WHERE format('%I.%I', s.schemaname, s.sequencename) = (
        SELECT format('%I.%I', n.nspname, c.relname) FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
        WHERE c.oid = $1::text::regclass)
    AND CASE WHEN increment_by > 0 THEN last_value >= $3 ELSE last_value <= $2 END";

/// The slots whose sequences stay as they are, each with the least and the greatest value of the new rows.
pub(super) struct Sequences(Vec<(usize, Option<RangeInclusive<i64>>)>);

impl Sequences {
    pub fn new(plan: &Plan) -> Self {
        let unmoved = plan.slots.iter().enumerate().filter(|(_, slot)| {
            let is_given = slot.inserted && slot.header.is_some() && !plan.advanced.contains(&slot.column);
            is_given && plan.column(slot.column).sequence.is_some()
        });
        Self(unmoved.map(|(slot, _)| (slot, None)).collect())
    }

    pub fn note(&mut self, drafts: &[Draft]) {
        for (slot, range) in &mut self.0 {
            let new = drafts.iter().filter(|draft| draft.outcome == Outcome::Inserted && draft.passes());
            for value in new.filter_map(|draft| line::value(&draft.line, *slot).text()?.parse::<i64>().ok()) {
                *range = Some(range.as_ref().map_or(value..=value, |it| value.min(*it.start())..=value.max(*it.end())));
            }
        }
    }

    pub async fn check(&self, source: &Source, plan: &Plan) -> Result<()> {
        for (slot, range) in &self.0 {
            let column = plan.column(plan.slots[*slot].column);
            let (Some(range), Some(sequence), name) = (range, &column.sequence, &column.name) else { continue };
            let query = sql::query(IS_PAST).bind(sequence).bind(range.start()).bind(range.end());
            if query.fetch_optional(source.db()).await?.is_none() {
                let message = words!(
                    "no permission to move the sequence of {name} past the file's values, which it would hand out again",
                    "没有权限将 {name} 的序列调整到文件中的值之后，它会再次生成这些值"
                );
                let grant = format!("GRANT SELECT, UPDATE ON SEQUENCE {sequence}");
                return Err(files::abort_for("permission", message, grant));
            }
        }
        Ok(())
    }
}
