//! The warnings about what a precheck cannot foresee.

use waybill_messages::{Diagnostic, Message};

use crate::catalog::Column;
use crate::import::plan::Plan;
use crate::import::target::Target;
use crate::sql;

/// `unseen` are the referenced tables of which the role cannot see every row.
pub(super) fn of(target: &Target, plan: &Plan, unseen: &[String]) -> Vec<Diagnostic> {
    let table = &plan.table;
    let mut triggers = if plan.mode.inserts() { table.insert_triggers.clone() } else { Vec::new() };
    triggers.extend(table.delete_triggers.iter().filter(|_| plan.deletes()).cloned());
    triggers.extend(table.update_triggers.iter().filter(|_| plan.updated().next().is_some()).cloned());
    triggers.sort();
    triggers.dedup();
    let is_left_to_triggers = |(place, column): &(usize, &Column)| {
        table.before_insert
            && plan.mode.inserts()
            && column.not_null
            && column.default.is_none()
            && !column.generated
            && plan.slot(*place).is_none()
    };
    let unfilled = table.columns.iter().enumerate().filter(is_left_to_triggers).map(|(_, column)| column.name.clone());
    let is_blind = !plan.mode.finds_rows() && !table.readable() && !table.uniques.is_empty();
    let lists = [
        (message!(unforeseen_triggers), triggers),
        (message!(unforeseen_filling), unfilled.collect()),
        (message!(unforeseen_exclusions), table.exclusions.clone()),
        (message!(unforeseen_references), unseen.to_vec()),
    ];
    let facts = [
        (message!(unforeseen_row_security), table.row_security),
        (message!(unforeseen_rules), table.rules),
        (message!(unforeseen_partitions), table.partition_rules),
        (message!(unforeseen_children), plan.mode.removes_missing() && plan.deletes() && table.refers_to_itself()),
        (message!(unforeseen_keys), is_blind),
    ];
    let listed = lists.into_iter().filter(|(_, names)| !names.is_empty());
    let listed = listed.map(|(what, names)| message!(with_names, what, names = sql::list(names)));
    let facts = facts.into_iter().filter(|(_, applies)| *applies).map(|(what, _)| what);
    let unknowns = Some(Vec::from_iter(listed.chain(facts))).filter(|unknowns| !unknowns.is_empty());
    let unforeseen =
        unknowns.map(|it| Diagnostic::new("unforeseen", message!(unforeseen, what = Message::clauses(it))));
    let message = message!(unlogged, table);
    let unlogged = table.unlogged.then(|| Diagnostic::new("unlogged", message));
    let message = message!(result_is_upserted);
    let upserted = (plan.mode != target.template.mode).then(|| Diagnostic::new("nothing_removed", message));
    upserted.into_iter().chain(unlogged).chain(unforeseen).collect()
}
