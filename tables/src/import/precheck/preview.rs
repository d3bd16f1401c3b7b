//! A sample of an import's updates, as old and new values.

use sqlx::Row as _;
use waybill_api::{Change, Items, Outcome, Result};
use waybill_sheets::problem::shorten;

use super::row::Row;
use crate::import::checked_row::CheckedRow;
use crate::import::destination::Import;
use crate::import::incoming::Incoming;
use crate::import::line::{self, Value};
use crate::import::plan::Plan;
use crate::import::refusal;
use crate::sql;

const SAMPLED_ROWS: usize = 20;

pub(super) struct Preview<'p> {
    plan: &'p Plan,
    import: &'p Import,
    rows_left: usize,
}

impl<'p> Preview<'p> {
    pub fn new(import: &'p Import, plan: &'p Plan) -> Self {
        Self { plan, import, rows_left: if import.source.options().confirm { SAMPLED_ROWS } else { 0 } }
    }

    /// SQL for a value as the file's owner knows it: for a lookup, the name of the row that has this key.
    fn shown(&self, column: usize, value: &str) -> String {
        let Some(lookup) = &self.import.target.rules[column].lookup else { return sql::as_text(value) };
        let names = lookup.names_of(value, &self.plan.table, &self.import.scope);
        let names = sql::list(names.iter().map(|name| sql::as_text(name)));
        format!("coalesce(nullif(concat_ws(', ', {names}), ''), {})", sql::as_text(value))
    }

    pub async fn sample(&mut self, rows: &[Row], items: &mut Items<CheckedRow>) -> Result<()> {
        let updates =
            rows.iter().filter(|row| row.outcome == Outcome::Updated && row.passes() && !row.members.keeps_parent);
        let updates: Vec<&Row> = updates.take(self.rows_left).collect();
        if updates.is_empty() || self.plan.compared().next().is_none() {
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
        let arrays = incoming.arrays(updates.iter().map(|row| row.line.as_str()));
        let mut tx = sql::reading(&self.import.source, &plan.time_zone).await?;
        let answers = sql::query_with(&statement, &arrays).fetch_all(&mut *tx).await;
        for answer in answers.map_err(|error| refusal::of_task(error, plan))? {
            let (row, column) = (updates[sql::place(&answer)?], answer.try_get::<i32, _>(1)? as usize);
            let field = &plan.fields[column];
            let uncreated = match plan.slot(column).map(|slot| line::value(&row.line, slot)) {
                Some(Value::Uncreated(name)) => Some(name.replace('\t', ", ")),
                _ => None,
            };
            let shown =
                |text: Option<&str>| text.map(|text| if field.sensitive { field.show(text) } else { shorten(text) });
            items.show_change(Change::new(
                row.no,
                row.key.as_str(),
                &field.name,
                shown(answer.try_get(2)?),
                shown(uncreated.as_deref().or(answer.try_get(3)?)),
            ));
        }
        Ok(tx.rollback().await?)
    }
}
