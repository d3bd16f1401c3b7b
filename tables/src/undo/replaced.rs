//! Takes back an import that has replaced stored rows, by replacing its own with those: all of them, or none.

use sqlx::PgConnection;
use waybill_api::{Done, Reaction, Result, Selected, Source, engine};
use waybill_messages::Message;

use super::batch::put_back;
use super::inspect::{Inspector, impossible};
use super::precheck::Kept;
use crate::import::plan::Plan;
use crate::import::refusal;
use crate::import::replacement::{Replacement, RowSet};
use crate::import::undo_record::{self, Kind};
use crate::sql;

/// The plan by which the import's own rows are replaced, if the table still has just those.
pub(super) async fn reversed(source: &Source, inspector: &Inspector<'_>, replacement: &Replacement) -> Result<Plan> {
    let (plan, mut rows) = (inspector.plan, RowSet::default());
    let (of_task, mut records) = (|error| refusal::of_task(error, plan), Kept::all(source));
    let mut tx = sql::reading(source, &plan.time_zone).await?;
    while let Some(mut block) = Kept::block(&mut records).await? {
        block.retain(|kept| Kind::of(&kept.line) == Kind::Inserted);
        let lines = block.iter_mut().map(|kept| &mut kept.line).collect();
        undo_record::fingerprint_lines(&mut tx, plan, lines).await.map_err(of_task)?;
        block.iter().for_each(|kept| rows.add(undo_record::fingerprint_in(&kept.line)));
    }
    let own = Replacement { condition: replacement.condition.clone(), rows };
    if inspector.now.columns.len() != plan.table.columns.len()
        || !own.is_stored(&mut tx, plan).await.map_err(of_task)?
    {
        return Err(impossible(message!(replacement_changed)));
    }
    tx.rollback().await?;
    Ok(Plan { replacement: Some(own), ..plan.clone() })
}

pub(super) async fn undo(
    tx: &mut PgConnection,
    inspector: &Inspector<'_>,
    replacement: &Replacement,
    items: &[Selected<String>],
) -> Result<Vec<Done>> {
    let cannot = |cause: Message| message!(cannot_undo, cause);
    replacement.clear(tx, inspector.plan, cannot(message!(replacement_changed))).await?;
    let records = items.iter().map(|item| item.data.as_str());
    let records: Vec<&str> = records.filter(|record| Kind::of(record).is_deleted()).collect();
    if !records.is_empty() {
        put_back(tx, inspector, &records).await.map_err(|refused| {
            // A row that failed alone would be lost.
            match refusal::explain(refused, inspector.plan, "").error {
                error if error.reaction() == Reaction::Reject => impossible(engine::failure(error).message),
                error => error,
            }
        })?;
    }
    Ok(vec![Done::updated(); items.len()])
}
