//! A sample of an import's updates, as old and new values.

use sqlx::Row;
use waybill_api::{Change, Items, Outcome, Result, Source};
use waybill_sheets::problem::shorten;

use super::draft::Draft;
use crate::import::checked_row::CheckedRow;
use crate::import::incoming::Incoming;
use crate::import::plan::Plan;
use crate::import::refusal;
use crate::sql;

const SAMPLED_ROWS: usize = 20;

pub(super) struct Preview<'p> {
    plan: &'p Plan,
    rows_left: usize,
}

impl<'p> Preview<'p> {
    pub fn new(plan: &'p Plan, wanted: bool) -> Self {
        Self { plan, rows_left: if wanted { SAMPLED_ROWS } else { 0 } }
    }

    pub async fn sample(
        &mut self,
        source: &Source,
        drafts: &[(Draft, u32)],
        items: &mut Items<CheckedRow>,
    ) -> Result<()> {
        let updates =
            drafts.iter().map(|(draft, _)| draft).filter(|draft| draft.outcome == Outcome::Updated && draft.passes());
        let updates: Vec<&Draft> = updates.take(self.rows_left).collect();
        if updates.is_empty() {
            return Ok(());
        }
        self.rows_left -= updates.len();
        let (plan, incoming) = (self.plan, Incoming::new(self.plan, |_| true));
        let values = plan.compared().map(|place| {
            let column = plan.column(place);
            let new = sql::as_text(&format!("({})::{}", incoming.updated(place), column.sized));
            format!("({place}, {}, {}, {new})", incoming.changes(place), sql::as_text(&column.of("t")))
        });
        let statement = format!(
            "SELECT v.n, c.place, left(c.old, 1000), left(c.new, 1000) FROM {} JOIN {} t ON {}, LATERAL (VALUES {}) c (place, changed, old, new)
             WHERE c.changed ORDER BY v.n, c.place",
            incoming.relation(),
            plan.table.quoted(),
            incoming.same_key(),
            sql::list(values)
        );
        let arrays = incoming.arrays(updates.iter().map(|draft| draft.line.as_str()));
        let mut tx = sql::reading(source, &plan.time_zone).await?;
        let rows = sql::query_with(&statement, &arrays).fetch_all(&mut *tx).await;
        for row in rows.map_err(|error| refusal::of_task(error, plan))? {
            let (draft, field) = (updates[sql::place(&row)?], &plan.fields[row.try_get::<i32, _>(1)? as usize]);
            let shown =
                |text: Option<&str>| text.map(|text| if field.sensitive { field.show(text) } else { shorten(text) });
            items.show_change(Change::new(
                draft.no,
                &draft.key,
                &field.name,
                shown(row.try_get(2)?),
                shown(row.try_get(3)?),
            ));
        }
        Ok(tx.rollback().await?)
    }
}
