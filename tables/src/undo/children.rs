//! Takes back what an import did to the children of its records.

use std::cmp::Reverse;

use sqlx::PgConnection;
use waybill_sheets::problem::Fault;

use super::batch::take_back;
use super::inspect::Inspector;
use crate::import::refusal;
use crate::import::undo_record::{self, Kind};
use crate::isolation::Refused;

/// The records of one child among those of whole records, each with the place of the one that it is in.
fn of_child<'r>(records: impl Iterator<Item = (usize, &'r str)>, child: usize) -> Vec<(usize, &'r str)> {
    let own = |(place, record)| {
        undo_record::of_children(record).filter(move |(of, _)| *of == child).map(move |(_, record)| (place, record))
    };
    records.flat_map(own).collect()
}

/// In the reverse of the order of writing, in which a child's rows were deleted first and inserted last.
pub(super) async fn undo(
    tx: &mut PgConnection,
    inspector: &Inspector<'_>,
    records: &[(usize, &str)],
) -> Result<(), Refused> {
    for (child, inspector) in inspector.children.iter().enumerate().rev() {
        let mut own = of_child(records.iter().copied(), child);
        own.sort_by_key(|(_, record)| Reverse(Kind::of(record).turn()));
        for alike in own.chunk_by(|one, other| Kind::of(one.1) == Kind::of(other.1)) {
            let (places, records): (Vec<usize>, Vec<&str>) = alike.iter().copied().unzip();
            let undone = take_back(tx, inspector, Kind::of(records[0]), &records).await;
            undone.map_err(|refused| refusal::explain(refused.among(&places), inspector.plan, ""))?;
        }
    }
    Ok(())
}

/// For each record, why one of its children cannot be taken back. What stands in a deleted row's way shows at the write.
pub(super) async fn faults(
    tx: &mut PgConnection,
    inspector: &Inspector<'_>,
    records: &[&str],
) -> sqlx::Result<Vec<Option<Fault>>> {
    let mut faults = vec![None; records.len()];
    for (child, inspector) in inspector.children.iter().enumerate() {
        let own = of_child(records.iter().copied().enumerate(), child).into_iter();
        let (places, mut own): (Vec<usize>, Vec<String>) =
            own.filter(|(_, record)| !Kind::of(record).is_deleted()).map(|(place, it)| (place, it.to_owned())).unzip();
        if own.is_empty() {
            continue;
        }
        undo_record::fingerprint_lines(tx, inspector.plan, own.iter_mut().collect()).await?;
        let states = inspector.inspect(tx, &Vec::from_iter(own.iter().map(String::as_str))).await?;
        places.into_iter().zip(states).for_each(|(place, state)| faults[place] = faults[place].take().or(state.fault));
    }
    Ok(faults)
}
