//! `waybill history`.

use serde_json::Value;

use super::args::History;
use super::session::Session;
use super::{Exit, show};
use crate::service::HistoryEntry;

/// `owner` is the one that `--owner` names, and never the OS user.
pub(super) async fn run(session: &mut Session, owner: Option<&str>, History { table, key }: History) -> Exit {
    let history = session.ledger().await?.history(&table, &key, owner, &session.owner.scope).await?;
    if session.json {
        show::json(&history.entries)?;
    } else if history.entries.is_empty() {
        show::note(format_args!("No import into {table} has a receipt with the key {key}."));
    } else {
        let head = ["WHEN", "TASK", "BY", "FILE", "PLACE", "RESULT", "BEFORE"].map(str::to_owned).to_vec();
        show::text(&show::table(std::iter::once(head).chain(history.entries.iter().map(row))))?;
    }
    if history.keyless > 0 {
        show::note(format_args!(
            "warning: imports that were not searched, as their receipts show no key: {}",
            history.keyless
        ));
    }
    Ok(0)
}

fn row(entry: &HistoryEntry) -> Vec<String> {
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
