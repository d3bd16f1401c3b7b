//! The two stages that keep the numbers in a file and those of a sequence apart.

use std::ops::RangeInclusive;
use std::sync::Arc;

use waybill_api::{Outcome, Result, Source};
use waybill_imports as imports;

use super::row::Row;
use crate::import::destination::Import;
use crate::import::line::{self, Value};
use crate::import::plan::Plan;
use crate::sql;

/// A role that may only use a sequence can still learn how far it has come.
const IS_PAST: &str = "
    SELECT FROM pg_sequences s WHERE format('%I.%I', s.schemaname, s.sequencename) = (
        SELECT format('%I.%I', n.nspname, c.relname) FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
        WHERE c.oid = $1::text::regclass)
    AND CASE WHEN increment_by > 0 THEN last_value >= $3 ELSE last_value <= $2 END";

/// Stops an import whose numbers a sequence would hand out again, since the role may not move it past them.
///
/// It has the slots whose sequences stay as they are, each with the least and the greatest value of the new rows.
pub(super) struct Sequences(Vec<(usize, Option<RangeInclusive<i64>>)>);

impl Sequences {
    pub fn new(plan: &Plan) -> Self {
        let unmoved = plan.slots.iter().enumerate().filter(|(_, slot)| {
            let is_given = slot.inserted && slot.is_given() && !plan.advanced.contains(&slot.column);
            is_given && plan.column(slot.column).sequence.is_some()
        });
        Self(unmoved.map(|(slot, _)| (slot, None)).collect())
    }

    pub fn note(&mut self, rows: &[Row]) {
        for (slot, range) in &mut self.0 {
            let new = rows.iter().filter(|row| row.outcome == Outcome::Inserted && row.passes());
            for value in new.filter_map(|row| line::value(&row.line, *slot).text()?.parse::<i64>().ok()) {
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
                let message = message!(no_right_to_sequence, name);
                let grant = format!("GRANT SELECT, UPDATE ON SEQUENCE {sequence}");
                return Err(imports::abort_for("permission", message, grant));
            }
        }
        Ok(())
    }
}

/// Keeps a sequence from giving a row the number that a row further down the file brings.
pub(super) struct Numbers<'a> {
    import: &'a Arc<Import>,
    /// The slots whose sequences are moved, each with its column.
    slots: Vec<(usize, usize)>,
    /// Each of those columns with its least and its greatest value in the file, once a row has needed them.
    extremes: Option<Vec<(usize, i64)>>,
}

impl<'a> Numbers<'a> {
    pub fn new(import: &'a Arc<Import>, plan: &Plan) -> Self {
        let slots = plan.advanced.iter().filter_map(|column| Some((plan.slot(*column)?, *column))).collect();
        Self { import, slots, extremes: None }
    }

    /// Tells the rows that leave such a column empty which numbers are taken.
    pub async fn reserve(&mut self, blocks: &mut [Vec<Row>]) -> Result<()> {
        if self.slots.is_empty() {
            return Ok(());
        }
        for row in blocks.iter_mut().flatten() {
            if self.slots.iter().any(|(slot, _)| {
                matches!(line::value(&row.line, *slot), Value::Default | Value::Absent { .. } | Value::Lacking)
            }) {
                if self.extremes.is_none() {
                    self.extremes = Some(self.scan().await?);
                }
                row.premises.taken = self.extremes.clone().unwrap_or_default();
            }
        }
        Ok(())
    }

    /// A row that fails counts too, since it may be fixed and come back.
    async fn scan(&self) -> Result<Vec<(usize, i64)>> {
        let mut reading = self.import.scan().await?;
        let mut ranges: Vec<Option<[i64; 2]>> = vec![None; self.slots.len()];
        while let Some(blocks) = reading.next().await {
            for row in blocks.iter().flatten().filter(|row| row.is_in_shape()) {
                for ((slot, _), range) in self.slots.iter().zip(&mut ranges) {
                    if let Some(value) = line::value(&row.line, *slot).text().and_then(|text| text.parse::<i64>().ok())
                    {
                        *range = Some(range.map_or([value; 2], |[least, most]| [least.min(value), most.max(value)]));
                    }
                }
            }
        }
        reading.finish().await?;
        let ranges = self.slots.iter().zip(ranges);
        Ok(ranges.flat_map(|((_, column), range)| range.into_iter().flatten().map(|value| (*column, value))).collect())
    }
}
