//! Why a task failed, in words for Temporal's history. Its message may quote a row, so they come from its code alone.

use waybill_api::{Status, Task};

pub(super) fn cause(task: &Task) -> Option<String> {
    let (failed, total) = (task.failed, task.total.unwrap_or_default());
    let Some(error) = &task.error else {
        return (task.status == Status::Failed).then(|| format!("every item failed: {failed} of {total}"));
    };
    let words = match error.code.as_str() {
        "error_limit" => "more items failed than the error limit allows",
        "format" | "password" | "limit" | "encoding" | "sheet" | "entry" | "separator" | "record" => {
            "the file cannot be read"
        }
        "headers" | "header_row" | "columns" | "identity" => "the file's headers do not fit the columns",
        "date_order" | "date_format" | "decimal" => "the file's values are ambiguous",
        "settings" | "table" | "table_changed" | "cannot_undo" | "query" => "the table does not fit the task",
        "permission" => "the database role lacks a right",
        "min_rows" => "the file has too few rows",
        "max_missing" => "the sync would remove too many rows",
        "input_missing" | "input_changed" | "undo_expired" => "the input is gone or has changed",
        "step_failed" => "a step failed the job",
        "workers_lost" => "too many workers died on the task",
        "store" | "ledger" => "the store or the ledger is at fault",
        "refused" => "the task or one of its steps cannot start",
        "unexpected" => "an unexpected error occurred, whose cause is in the worker's log",
        // Any other code is business code's own text.
        _ => return (task.status == Status::Failed).then(|| "its processor or handler stopped the task".into()),
    };
    Some(format!("{words} ({})", error.code))
}
