//! What the owner should know of a table, since the precheck cannot answer for it.

use crate::catalog::Column;
use crate::import::ImportMode;
use crate::import::plan::Plan;
use crate::sql;

/// `unseen` are the referenced tables of which the role cannot see every row.
pub(super) fn caveats(plan: &Plan, unseen: &[String]) -> Vec<String> {
    let table = &plan.table;
    let mut triggers = table.insert_triggers.clone();
    triggers.extend(table.update_triggers.iter().filter(|_| plan.updated().next().is_some()).cloned());
    triggers.sort();
    triggers.dedup();
    let is_left_to_triggers = |(place, column): &(usize, &Column)| {
        column.not_null && column.default.is_none() && !column.generated && plan.slot(*place).is_none()
    };
    let unfilled = table.columns.iter().enumerate().filter(is_left_to_triggers).map(|(_, column)| column.name.clone());
    let is_blind = plan.mode == ImportMode::Insert && !table.readable() && !table.uniques.is_empty();
    let lists = [
        ("what these triggers do", triggers),
        ("whether a trigger fills", unfilled.collect()),
        ("the overlaps that these constraints forbid", table.exclusions.clone()),
        ("references to rows that this role cannot see in", unseen.to_vec()),
    ];
    let facts = [
        ("what row-level security refuses or hides", table.row_security),
        ("what the table's rules do", table.rules),
        ("whether a partition takes each row", table.partition_rules),
        ("the keys in the table, which this role may not read", is_blind),
    ];
    let lists = lists.iter().filter(|(_, names)| !names.is_empty());
    let unforeseen: Vec<String> = lists
        .map(|(what, names)| format!("{what} ({})", sql::list(names)))
        .chain(facts.iter().filter(|(_, applies)| *applies).map(|(what, _)| (*what).to_owned()))
        .collect();
    let unforeseen = (!unforeseen.is_empty()).then(|| {
        format!("a row may still fail at the write, since the precheck cannot foresee {}", unforeseen.join("; "))
    });
    let unlogged = table
        .unlogged
        .then(|| format!("{table} is UNLOGGED: a crash of PostgreSQL empties it, whatever this task's receipts say"));
    let unmoved = plan.slots.iter().filter(|slot| slot.inserted && !plan.advanced.contains(&slot.column));
    let unmoved = unmoved.filter_map(|slot| plan.column(slot.column).sequence.as_ref()).map(|sequence| {
        format!(
            "the sequence {sequence} is not moved past the file's values: GRANT SELECT, UPDATE ON SEQUENCE {sequence}"
        )
    });
    unlogged.into_iter().chain(unforeseen).chain(unmoved).collect()
}
