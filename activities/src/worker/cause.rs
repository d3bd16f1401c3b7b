//! Why a task failed, in words for Temporal's history. Its message may quote a row, so they come from its code alone.

use waybill_api::{Status, Task};
use waybill_messages::message;

pub(super) fn cause(task: &Task) -> Option<String> {
    let (failed, total) = (task.failed, task.total.unwrap_or_default());
    let Some(error) = &task.error else {
        return (task.status == Status::Failed).then(|| message!(cause_all_failed, failed, total).english());
    };
    let words = match error.code.as_str() {
        "error_limit" => message!(cause_error_limit),
        "format" | "password" | "limit" | "encoding" | "sheet" | "entry" | "separator" | "record" => {
            message!(cause_unreadable)
        }
        "headers" | "header_row" | "columns" | "identity" => message!(cause_headers),
        "date_order" | "date_format" | "decimal" => message!(cause_ambiguous),
        "settings" | "table" | "table_changed" | "cannot_undo" | "query" => message!(cause_table),
        "permission" => message!(cause_permission),
        "min_rows" => message!(cause_min_rows),
        "max_missing" => message!(cause_max_missing),
        "input_missing" | "input_changed" | "undo_expired" => message!(cause_input),
        "step_failed" => message!(cause_step),
        "workers_lost" => message!(cause_workers_lost),
        "store" | "ledger" => message!(cause_storage),
        "refused" => message!(cause_cannot_start),
        "unexpected" => message!(cause_unexpected),
        // Any other code is business code's own text.
        _ => return (task.status == Status::Failed).then(|| message!(cause_processor).english()),
    };
    Some(message!(with_names, what = words, names = error.code).english())
}
