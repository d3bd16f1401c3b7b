//! Keeps a sequence from giving a row the number that a row further down the file brings.

use std::sync::Arc;

use waybill_api::{Result, Source};
use waybill_sheets::read::Limits;

use super::draft::Draft;
use super::reading::Reading;
use crate::import::line::{self, Value};
use crate::import::plan::Plan;
use crate::import::scope::ScopeFilter;
use crate::import::target::Target;

pub(super) struct Numbers<'a> {
    source: &'a Source,
    target: &'a Arc<Target>,
    scope_filter: &'a ScopeFilter,
    limits: Limits,
    /// The slots whose sequences are moved, each with its column.
    slots: Vec<(usize, usize)>,
    /// Each of those columns with its least and its greatest value in the file, once a row has needed them.
    extremes: Option<Vec<(usize, i64)>>,
}

impl<'a> Numbers<'a> {
    pub fn new(
        source: &'a Source,
        target: &'a Arc<Target>,
        plan: &Plan,
        scope_filter: &'a ScopeFilter,
        limits: Limits,
    ) -> Self {
        let slots = plan.advanced.iter().filter_map(|column| Some((plan.slot(*column)?, *column))).collect();
        Self { source, target, scope_filter, limits, slots, extremes: None }
    }

    /// Tells the rows that leave such a column empty which numbers are taken.
    pub async fn reserve(&mut self, blocks: &mut [Vec<Draft>]) -> Result<()> {
        if self.slots.is_empty() {
            return Ok(());
        }
        for draft in blocks.iter_mut().flatten() {
            if self.slots.iter().any(|(slot, _)| {
                matches!(line::value(&draft.line, *slot), Value::Default | Value::Absent { .. } | Value::Lacking)
            }) {
                if self.extremes.is_none() {
                    self.extremes = Some(self.scan().await?);
                }
                draft.premises.taken = self.extremes.clone().unwrap_or_default();
            }
        }
        Ok(())
    }

    /// A row that fails counts too, since it may be mended and come back.
    async fn scan(&self) -> Result<Vec<(usize, i64)>> {
        let (mut reading, _) = Reading::start(self.source, self.target, self.scope_filter, self.limits).await?;
        let mut ranges: Vec<Option<[i64; 2]>> = vec![None; self.slots.len()];
        while let Some(blocks) = reading.next().await {
            for draft in blocks.iter().flatten().filter(|draft| draft.is_in_shape()) {
                for ((slot, _), range) in self.slots.iter().zip(&mut ranges) {
                    if let Some(value) =
                        line::value(&draft.line, *slot).text().and_then(|text| text.parse::<i64>().ok())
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
