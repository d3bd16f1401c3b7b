//! A sample of an import's updates, as old and new values.

use sqlx::Row;
use waybill_api::{Change, Items, Outcome, Result, Source};
use waybill_sheets::problem::shorten;

use super::draft::Draft;
use crate::import::checked_row::CheckedRow;
use crate::import::incoming::Incoming;
use crate::import::line::{self, Value};
use crate::import::plan::Plan;
use crate::import::refusal;
use crate::import::scope::ScopeFilter;
use crate::import::target::Target;
use crate::sql;

const SAMPLED_ROWS: usize = 20;

pub(super) struct Preview<'p> {
    plan: &'p Plan,
    target: &'p Target,
    scope_filter: &'p ScopeFilter,
    rows_left: usize,
}

impl<'p> Preview<'p> {
    pub fn new(plan: &'p Plan, target: &'p Target, scope_filter: &'p ScopeFilter, wanted: bool) -> Self {
        Self { plan, target, scope_filter, rows_left: if wanted { SAMPLED_ROWS } else { 0 } }
    }

    /// SQL for a value as the file's owner knows it: for a lookup, the name of the row that has this key.
    fn shown(&self, column: usize, value: &str) -> String {
        let Some(lookup) = &self.target.rules[column].lookup else { return sql::as_text(value) };
        let names = lookup.names_of(value, &self.plan.table, self.scope_filter);
        let names = sql::list(names.iter().map(|name| sql::as_text(name)));
        format!("coalesce(nullif(concat_ws(', ', {names}), ''), {})", sql::as_text(value))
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
            let new = self.shown(place, &format!("({})::{}", incoming.updated(place), column.sized));
            format!("({place}, {}, {}, {new})", incoming.changes(place), self.shown(place, &column.of("t")))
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
            let (draft, column) = (updates[sql::place(&row)?], row.try_get::<i32, _>(1)? as usize);
            let field = &plan.fields[column];
            let uncreated = match plan.slot(column).map(|slot| line::value(&draft.line, slot)) {
                Some(Value::Uncreated(name)) => Some(name.replace('\t', ", ")),
                _ => None,
            };
            let shown =
                |text: Option<&str>| text.map(|text| if field.sensitive { field.show(text) } else { shorten(text) });
            items.show_change(Change::new(
                draft.no,
                &draft.key,
                &field.name,
                shown(row.try_get(2)?),
                shown(uncreated.as_deref().or(row.try_get(3)?)),
            ));
        }
        Ok(tx.rollback().await?)
    }
}
