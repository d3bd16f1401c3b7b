//! What the owner should know of a table, since the precheck cannot answer for it.

use waybill_sheets::{Notice, Words, words};

use crate::catalog::Column;
use crate::import::ImportMode;
use crate::import::plan::Plan;
use crate::import::target::Target;
use crate::sql;

/// `unseen` are the referenced tables of which the role cannot see every row.
pub(super) fn caveats(target: &Target, plan: &Plan, unseen: &[String]) -> Vec<Notice> {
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
    let is_blind = plan.mode == ImportMode::Insert && !table.readable() && !table.uniques.is_empty();
    let lists = [
        (words!("what these triggers do", "这些触发器的作用"), triggers),
        (words!("whether a trigger fills", "触发器是否会填写"), unfilled.collect()),
        (words!("the overlaps that these constraints forbid", "这些约束禁止的重叠"), table.exclusions.clone()),
        (words!("references to rows that this role cannot see in", "对此角色不可见的行的引用"), unseen.to_vec()),
    ];
    let facts = [
        (words!("what row-level security refuses or hides", "行级安全策略拒绝或隐藏的内容"), table.row_security),
        (words!("what the table's rules do", "表的规则的作用"), table.rules),
        (words!("whether a partition takes each row", "每一行是否都有分区可放"), table.partition_rules),
        (
            words!("whether a changed row refers to one that is missing", "修改后的行是否引用了缺失的行"),
            plan.mode == ImportMode::Sync && plan.deletes() && table.refers_to_itself(),
        ),
        (words!("the keys in the table, which this role may not read", "此角色无权读取的已有键值"), is_blind),
    ];
    let listed = lists.into_iter().filter(|(_, names)| !names.is_empty()).map(|(Words { english, chinese }, names)| {
        let names = sql::list(names);
        (format!("{english} ({names})"), format!("{chinese}（{names}）"))
    });
    let facts = facts.into_iter().filter(|(_, applies)| *applies).map(|(what, _)| (what.english, what.chinese));
    let (english, chinese): (Vec<String>, Vec<String>) = listed.chain(facts).unzip();
    let (english, chinese) = (english.join("; "), chinese.join("；"));
    let message = words!(
        "a row may still fail at the write, since the precheck cannot foresee {english}",
        "写入时仍可能有行失败，因为预检无法预见{chinese}"
    );
    let unforeseen = (!english.is_empty()).then(|| Notice::new("unforeseen", message));
    let message = words!(
        "{table} is UNLOGGED: a crash of PostgreSQL empties it, whatever this task's receipts say",
        "{table} 是 UNLOGGED 表：PostgreSQL 崩溃后它会被清空，无论本任务的回执如何"
    );
    let unlogged = table.unlogged.then(|| Notice::new("unlogged", message));
    let message = words!(
        "the file is the result of an earlier import, so it is upserted and nothing is removed",
        "该文件是此前导入的结果文件，因此只做新增和更新，不会移除任何行"
    );
    let upserted = (plan.mode != target.template.mode).then(|| Notice::new("nothing_removed", message));
    upserted.into_iter().chain(unlogged).chain(unforeseen).collect()
}
