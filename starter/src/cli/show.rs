//! Tasks in words. Results go to stdout and all else to stderr; users' text never controls the terminal.

use std::fmt::Display;
use std::io::{self, Write};

use indicatif::HumanCount;
use serde::Serialize;
use unicode_width::UnicodeWidthStr;
use waybill_api::{Action, Detail, Execution, FailureGroup, Hold, InputMode, Phase, Question, Scope, Status, Task};

pub(super) const FAILURES_SHOWN: usize = 10;

/// Returns whether stdout still has a reader.
pub(super) fn print(bytes: &[u8]) -> io::Result<bool> {
    has_reader(io::stdout().write_all(bytes))
}

/// A reader that has gone, as `head` does, is no error: the command goes on to its true exit code.
pub(super) fn has_reader(written: io::Result<()>) -> io::Result<bool> {
    match written {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(false),
        written => written.map(|()| true),
    }
}

pub(super) fn line(line: impl Display) -> io::Result<()> {
    print(format!("{}\n", printable(&line.to_string())).as_bytes()).map(drop)
}

pub(super) fn text(lines: &[String]) -> io::Result<()> {
    lines.iter().try_for_each(line)
}

pub(super) fn json(value: &impl Serialize) -> io::Result<()> {
    print(format!("{}\n", serde_json::to_string(value)?).as_bytes()).map(drop)
}

/// The task as JSON, or else these lines.
pub(super) fn outcome(as_json: bool, task: &Task, lines: &[String]) -> io::Result<()> {
    if as_json { json(task) } else { text(lines) }
}

pub(super) fn note(line: impl Display) {
    let line = line.to_string();
    let (gap, line) = line.strip_prefix('\n').map_or(("", line.as_str()), |line| ("\n", line));
    prompt(&format!("{gap}{}\n", printable(line)));
}

pub(super) fn prompt(text: &str) {
    // With stderr closed there is nowhere to say so.
    let _ = io::stderr().write_all(text.as_bytes());
}

pub(super) fn printable(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { c.escape_default().to_string() } else { c.to_string() }).collect()
}

/// An error and its causes on one line, each said once.
pub(super) fn causes(error: &(dyn std::error::Error + 'static)) -> String {
    let all = std::iter::successors(error.source(), |cause| cause.source()).map(ToString::to_string);
    all.fold(error.to_string(), |text, cause| if text.contains(&cause) { text } else { format!("{text}: {cause}") })
}

pub(super) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    let root = std::iter::successors(Some(error), |cause| cause.source()).last().unwrap_or(error);
    root.downcast_ref::<temporalio_client::tonic::Status>()
        .map_or_else(|| root.to_string(), |status| status.message().into())
}

pub(super) fn count(number: i64) -> String {
    HumanCount(number.unsigned_abs()).to_string()
}

pub(super) fn title(task: &Task) -> String {
    format!("{} {}", if task.is_job { "Job" } else { "Task" }, task.id)
}

/// An owner's id, with the scope that they acted in.
pub(super) fn owner(id: &str, scope: &Scope) -> String {
    if scope.is_empty() { id.to_owned() } else { format!("{id} ({})", scope_values(scope)) }
}

pub(super) fn scope_values(scope: &Scope) -> String {
    scope.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(", ")
}

/// One word for a shell, whatever it holds.
pub(super) fn shell_quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// The table that a task writes to, with its mode.
pub(super) fn target(task: &Task) -> Option<String> {
    Some(format!("{} ({})", task.target.as_ref()?, task.mode.as_deref().unwrap_or("undo")))
}

/// What an unfinished task is doing, or how a final one ended.
pub(super) fn activity(task: &Task) -> String {
    match (task.status, task.hold, task.phase) {
        (_, Some(Hold::Confirmation), _) => "waiting for confirmation".into(),
        (_, Some(hold), _) => hold.to_string(),
        (Status::Running, None, phase) if phase != Phase::Uploading => phase.to_string(),
        (status, ..) => status.to_string(),
    }
}

pub(super) fn headline(task: &Task) -> String {
    let input = if task.source_name == task.kind { String::new() } else { format!(", {}", task.source_name) };
    let took = task.finished_at.zip(task.started_at).filter(|_| task.execution == 1);
    let took = took.map(|(end, start)| format!(" in {:.1} s", (end - start).as_seconds_f64())).unwrap_or_default();
    format!("{} ({}{input}): {}{took}", title(task), task.kind, activity(task))
}

pub(super) fn counts(task: &Task) -> Option<String> {
    if let Some(result) = &task.result {
        return Some(format!("  result: {result}"));
    }
    let total = task.total?;
    let pending = total - task.processed;
    let parts = [
        (task.inserted, "inserted"),
        (task.updated, "updated"),
        (task.deleted, "deleted"),
        (task.unchanged, "unchanged"),
        (task.filtered, "filtered"),
        (task.failed, "failed"),
        (pending, if task.status.is_final() { "not processed" } else { "to go" }),
    ];
    let is_undo = task.input_mode == InputMode::Receipts;
    let undone = [(task.succeeded, "undone"), parts[5], parts[6]];
    let parts = if is_undo { &undone[..] } else { &parts[..] };
    let said: Vec<_> = parts.iter().filter(|(n, _)| *n > 0).map(|(n, what)| format!("{} {what}", count(*n))).collect();
    let items = if total == 1 { "item" } else { "items" };
    Some(format!("  {} {items}{}{}", count(total), if said.is_empty() { "" } else { ": " }, said.join(", ")))
}

/// What the tasks before it in its chain have written.
pub(super) fn earlier(task: &Task) -> Option<String> {
    let earlier = task.earlier.as_ref().filter(|earlier| earlier.succeeded > 0)?;
    Some(format!("  {} more succeeded before, from task {} on", count(earlier.succeeded), earlier.first_id))
}

/// From the rows to insert, to update, to leave and to fail. Few imports delete, leave out or create any.
pub(super) fn prediction(counts: [i64; 4], [delete, filter, create]: [i64; 3]) -> String {
    let [insert, update, unchanged, fail] = counts.map(count);
    let delete = if delete > 0 { format!(" delete {},", count(delete)) } else { String::new() };
    let filter = if filter > 0 { format!(" filter {},", count(filter)) } else { String::new() };
    let create = if create > 0 { format!("; lookups would create {}", count(create)) } else { String::new() };
    format!("would insert {insert}, update {update},{delete}{filter} leave {unchanged} unchanged, {fail} fail{create}")
}

/// The first of the stored rows that a sync would remove, and how many there are if that is known.
pub(super) fn removals(keys: &[String], all: Option<i64>) -> Option<String> {
    let more = all.map(|all| all - keys.len() as i64).filter(|more| *more > 0);
    let more = more.map(|more| format!(" and {} more", count(more))).unwrap_or_default();
    (!keys.is_empty()).then(|| format!("  not in the file: {}{more}", keys.join(", ")))
}

pub(super) fn children(children: &[waybill_api::ChildPreview]) -> impl Iterator<Item = String> {
    children.iter().map(|child| {
        let [insert, update, delete, unchanged] =
            [child.insert, child.update, child.delete, child.unchanged].map(count);
        format!(
            "  {}: would insert {insert}, update {update}, delete {delete}, leave {unchanged} unchanged",
            child.table
        )
    })
}

pub(super) fn preview(task: &Task) -> Vec<String> {
    let Some(preview) = &task.preview else { return Vec::new() };
    let counts = [preview.insert, preview.update, preview.unchanged, preview.fail];
    let mut lines = vec![format!("  {}", prediction(counts, [preview.delete, preview.filter, preview.create]))];
    lines.extend(children(&preview.children));
    let value = |value: &Option<String>| value.as_ref().map_or_else(|| "NULL".into(), |text| format!("\"{text}\""));
    let changes = preview.changes.iter().map(|change| {
        let (row, values) =
            (format!("row {}", change.item_no), format!("{} -> {}", value(&change.old), value(&change.new)));
        vec![String::new(), row, change.item_name.clone(), change.field.clone(), values]
    });
    lines.extend(table(changes));
    lines.extend(removals(&preview.missing_keys, Some(preview.missing)));
    lines
}

/// Nothing where no cause repeats, since the single rows then say it all.
pub(super) fn failure_groups(groups: &[FailureGroup]) -> Vec<String> {
    let line = |FailureGroup { count: rows, message, value, item_no, .. }: &FailureGroup| {
        let value = value.as_ref().map(|value| format!("{value} in ")).unwrap_or_default();
        let (unit, such_as) = if *rows == 1 { ("row", "") } else { ("rows", "such as ") };
        format!("  {} {unit}: {message} ({such_as}{value}row {item_no})", count(*rows))
    };
    let repeats = groups.iter().any(|group| group.count > 1);
    groups.iter().filter(|_| repeats).take(FAILURES_SHOWN).map(line).collect()
}

pub(super) fn failures(first: &[Detail], failed: i64) -> Vec<String> {
    let row = |detail: &Detail| {
        vec![String::new(), detail.source_location.clone(), detail.message.clone().unwrap_or_default()]
    };
    let mut lines = table(first.iter().take(FAILURES_SHOWN).map(row));
    let more = failed - lines.len() as i64;
    lines.extend((more > 0).then(|| format!("  and {} more", count(more))));
    lines
}

pub(super) fn steps(steps: &[Task]) -> Vec<String> {
    table(steps.iter().map(|step| {
        let counts = step.error_message.clone().or_else(|| counts(step)).unwrap_or_default();
        vec![
            String::new(),
            step.step.clone().unwrap_or_default(),
            format!("task {}", step.id),
            step.exit_status.iter().fold(activity(step), |status, exit| format!("{status}, {exit}")),
            counts.trim().into(),
        ]
    }))
}

pub(super) fn executions(executions: &[Execution]) -> Vec<String> {
    let head =
        ["execution", "status", "started", "read", "written", "filtered", "skipped", "commits", "rollbacks", "message"];
    let rows = executions.iter().map(|run| {
        let skips = run.read_skips + run.process_skips + run.write_skips;
        let mut row =
            vec![run.execution.to_string(), run.status.to_string(), run.started_at.map(time).unwrap_or_default()];
        row.extend([run.read, run.written, run.filtered, skips, run.commits, run.rollbacks].map(count));
        row.push(run.exit_message.clone().or_else(|| run.failures.last().cloned()).unwrap_or_default());
        row
    });
    let mut lines = table(std::iter::once(head.map(str::to_uppercase).to_vec()).chain(rows));
    for run in executions.iter().filter(|run| !run.context.is_empty()) {
        lines.push(format!("context of execution {}: {}", run.execution, serde_json::Value::from(run.context.clone())));
    }
    lines
}

pub(super) fn time(at: chrono::DateTime<chrono::Utc>) -> String {
    at.with_timezone(&chrono::Local).format("%Y-%m-%d %H:%M:%S").to_string()
}

/// The task's warnings and its fault.
pub(super) fn messages(task: &Task) {
    task.warnings.iter().for_each(|warning| note(format_args!("warning: {warning}")));
    error(task.error_message.as_deref(), task.error_data.as_ref());
}

/// A task-level fault, or each of its questions with the cells at issue.
pub(super) fn error(message: Option<&str>, data: Option<&serde_json::Value>) {
    let questions = Question::all_in(data);
    if questions.is_empty() {
        return message.iter().for_each(|message| note(format_args!("error: {message}")));
    }
    for Question { notice, cells, .. } in questions {
        note(format_args!("question: {notice}"));
        let cells = cells.into_iter().filter(|cell| !cell.value.is_empty());
        table(cells.map(|cell| vec![String::new(), format!("row {}", cell.item_no), cell.header, cell.value]))
            .iter()
            .for_each(note);
    }
}

/// What to do next.
pub(super) fn advice(task: &Task, has_file: bool) {
    let id = task.id;
    if task.actions.contains(&Action::Confirm) {
        note(format_args!(
            "Nothing is written yet. Go on with `waybill confirm {id}`, or stop with `waybill cancel {id}`."
        ));
    } else if task.result_name.is_some() && !has_file {
        let what = if task.has_output { "its file" } else { "the failed rows, with their reasons," };
        note(format_args!("Save {what} with `waybill download {id} --output FILE`."));
    } else if task.is_job {
        for step in task.steps.iter().filter(|step| step.failed > 0 && !has_file) {
            let (name, id) = (&step.step, step.task_id);
            note(format_args!("See the failures of the step {name} with `waybill details {id} --status failed`."));
        }
    } else if task.failed > FAILURES_SHOWN as i64 && !has_file {
        note(format_args!("See all failures with `waybill details {id} --status failed`."));
    }
    if task.input_mode == InputMode::File
        && !task.is_job
        && task.failed > 0
        && task.total > Some(task.processed)
        && task.status.is_final()
    {
        note(format_args!(
            "The failed rows are not all that is left to write, so fix them in the file itself and import that with `--corrects {id}`."
        ));
    }
    if task.actions.contains(&Action::Undo) {
        let id = task.earlier.as_ref().map_or(id, |earlier| earlier.first_id);
        note(format_args!("Take it back with `waybill undo {id}`."));
    }
}

/// Rows with their columns lined up.
pub(super) fn table(rows: impl Iterator<Item = Vec<String>>) -> Vec<String> {
    let rows: Vec<Vec<String>> = rows.map(|row| row.iter().map(|cell| printable(cell)).collect()).collect();
    let width =
        |column: usize| rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.width()).max().unwrap_or(0);
    let widths: Vec<usize> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
    let pad = |(cell, width): (&String, &usize)| format!("{cell}{}  ", " ".repeat(width - cell.width()));
    rows.iter().map(|row| row.iter().zip(&widths).map(pad).collect::<String>().trim_end().to_owned()).collect()
}
