//! The commands that only read: `list`, `status`, `details`, `history` and `download`.

use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value;
use waybill_api::Detail;
use waybill_ledger::{DetailFilter, TaskFilter};

use super::args::{Details, Download, History, List, Show};
use super::files::Output;
use super::follow::summary;
use super::session::Session;
use super::{Exit, show};
use crate::service::{HistoryEntry, MAX_PAGE_SIZE};
use crate::{DetailQuery, ResultFile};

pub(super) async fn list(session: &mut Session, list: List, is_job: Option<bool>) -> Exit {
    let List { all, kind, status, since, limit } = list;
    let (kinds, statuses, limit) = (&kind, &status, limit.get());
    let filter = TaskFilter { all_owners: all, kinds, statuses, since, is_job, limit, ..TaskFilter::default() };
    let tasks = session.ledger().await?.list(&session.owner, filter).await?;
    if session.json {
        show::json(&tasks)?;
    } else if tasks.is_empty() {
        let noun = if is_job.is_some() { "jobs" } else { "tasks" };
        let which = if kind.is_empty() && status.is_empty() && since.is_none() { "yet" } else { "that match" };
        show::note(match all {
            true => format!("There are no {noun} {which}."),
            false => format!("{} has no {noun} {which}. `--all` lists those of every owner.", session.owner.id),
        });
    } else {
        let head = ["ID", "CREATED", "KIND", "STATUS", "TOTAL", "SUCCEEDED", "FAILED", "INPUT", "TABLE"];
        let head = head.into_iter().chain(all.then_some("OWNER")).map(str::to_owned).collect();
        let rows = tasks.iter().map(|task| {
            let mut row =
                vec![task.id.to_string(), show::time(task.created_at), task.kind.clone(), show::activity(task)];
            let counts = [task.total, task.total.and(Some(task.succeeded)), task.total.and(Some(task.failed))];
            row.extend(counts.map(|count| count.map(show::count).unwrap_or_default()));
            row.push(if task.source_name == task.kind { String::new() } else { task.source_name.clone() });
            row.push(show::target(task).unwrap_or_default());
            row.extend(all.then(|| show::owner(&task.created_by, &task.scope)));
            row
        });
        show::text(&show::table(std::iter::once(head).chain(rows)))?;
    }
    Ok(0)
}

pub(super) async fn status(session: &mut Session, Show { id, all }: Show) -> Exit {
    let service = session.ledger().await?;
    let filter = TaskFilter { id: Some(id), all_owners: true, limit: 1, ..TaskFilter::default() };
    if all && let Some(task) = service.list(&session.owner, filter).await?.pop() {
        session.owner.id = task.created_by;
    }
    let (task, executions) = (service.get(id, &session.owner).await?, service.executions(id, &session.owner).await?);
    if session.json {
        let mut object = serde_json::to_value(&task)?;
        object["executions"] = serde_json::to_value(executions)?;
        if task.is_job {
            object["steps"] = serde_json::to_value(service.steps(id, &session.owner).await?)?;
        }
        show::json(&object)?;
        return Ok(0);
    }
    let mut lines = summary(session, &service, &task).await?;
    let facts = [
        ("status", Some(format!("{}, in the phase {}", task.status, task.phase))),
        ("exit status", task.exit_status.clone()),
        ("table", show::target(&task)),
        ("waiting", task.waiting.clone()),
        ("error", task.error_message.clone()),
        ("created", Some(format!("{} by {}", show::time(task.created_at), show::owner(&task.created_by, &task.scope)))),
        ("finished", task.finished_at.map(show::time)),
        ("linked", task.link.zip(task.parent_id).map(|(link, parent)| format!("{link} of task {parent}"))),
        ("job", task.job_id.map(|job| job.to_string())),
        ("file", task.result_name.clone()),
        ("workflow", Some(task.workflow_id.clone())),
    ];
    let warnings = task.warnings.iter().map(|warning| ("warning", Some(warning.clone())));
    lines.push(String::new());
    lines.extend(show::table(
        facts.into_iter().chain(warnings).filter_map(|(name, fact)| Some(vec![name.into(), fact?])),
    ));
    lines.push(String::new());
    lines.extend(show::executions(&executions));
    show::text(&lines)?;
    Ok(0)
}

/// Prints page after page, so that a million receipts take no more memory than a thousand.
pub(super) async fn details(session: &mut Session, args: Details) -> Exit {
    let service = session.ledger().await?;
    let mut query = DetailQuery::default();
    query.filter = DetailFilter { stage: args.stage, status: args.status, only: None };
    let mut pages = match args.page {
        Some(page) => {
            let page = service.details(args.id, &session.owner, query.page(page, args.page_size)).await?;
            stream::iter([Ok(page.details)]).boxed()
        }
        None => {
            let task = service.get(args.id, &session.owner).await?;
            service.engine.ledger.detail_pages(task.id, query.filter, MAX_PAGE_SIZE).await?
        }
    };
    let mut printed = 0;
    while let Some(details) = pages.try_next().await? {
        let mut out = String::new();
        if session.json {
            for (index, detail) in details.iter().enumerate() {
                out += if printed + index == 0 { "[" } else { ",\n" };
                out += &serde_json::to_string(detail)?;
            }
        } else {
            let head = ["ITEM", "STAGE", "STATUS", "NAME", "RESULT"].map(str::to_owned).to_vec();
            let lines = show::table(std::iter::once(head).chain(details.iter().map(row)));
            out.extend(lines.into_iter().skip(usize::from(printed > 0)).map(|line| line + "\n"));
        }
        let has_reader = show::print(out.as_bytes())?;
        printed += details.len();
        if !has_reader {
            break;
        }
    }
    if session.json {
        show::line(if printed == 0 { "[]" } else { "]" })?;
    }
    Ok(0)
}

fn row(detail: &Detail) -> Vec<String> {
    let result =
        detail.message.clone().or_else(|| detail.outcome.map(|outcome| outcome.to_string())).unwrap_or_default();
    vec![
        detail.item_no.to_string(),
        detail.stage.to_string(),
        detail.status.to_string(),
        detail.item_name.clone(),
        result,
    ]
}

pub(super) async fn download(session: &mut Session, args: Download) -> Exit {
    let output = Output::new(&args.output, None)?;
    let (service, id, owner) = (session.ledger().await?, args.id, &session.owner);
    if args.input {
        return output.save_as_named(service.requests().input(id, owner).await?).await.map(|()| 0);
    }
    let is_output = !args.all && !args.failed && service.get(id, owner).await?.has_output;
    let which = ResultFile { all_items: args.all, failed_items: args.failed, csv: !is_output && output.wants_csv() };
    output.save(service.download(id, owner, which).await?).await?;
    Ok(0)
}

/// `owner` is the one that `--owner` names, and never the OS user.
pub(super) async fn history(session: &mut Session, owner: Option<&str>, History { table, key }: History) -> Exit {
    let history = session.ledger().await?.history(&table, &key, owner, &session.owner.scope).await?;
    if session.json {
        show::json(&history.entries)?;
    } else if history.entries.is_empty() {
        show::note(format_args!("No import into {table} has a receipt with the key {key}."));
    } else {
        let head = ["WHEN", "TASK", "BY", "FILE", "PLACE", "RESULT", "BEFORE"].map(str::to_owned).to_vec();
        show::text(&show::table(std::iter::once(head).chain(history.entries.iter().map(history_row))))?;
    }
    if history.keyless > 0 {
        show::note(format_args!(
            "warning: imports that were not searched, as their receipts show no key: {}",
            history.keyless
        ));
    }
    Ok(0)
}

fn history_row(entry: &HistoryEntry) -> Vec<String> {
    let result = match (&entry.message, entry.outcome, &entry.mode) {
        (Some(message), _, None) => format!("not undone: {message}"),
        (Some(message), ..) => format!("failed: {message}"),
        (None, _, None) => "undone".into(),
        (None, outcome, _) => outcome.map(|outcome| outcome.to_string()).unwrap_or_default(),
    };
    let shown = |(column, value): (&String, &Value)| match value {
        Value::Null => format!("{column}=NULL"),
        value => format!("{column}={value}"),
    };
    let before = entry.old_values.iter().flatten().map(shown).collect::<Vec<_>>().join(", ");
    let (task, by) = (entry.task_id.to_string(), show::owner(&entry.created_by, &entry.scope));
    vec![show::time(entry.at), task, by, entry.source_name.clone(), entry.source_location.clone(), result, before]
}
