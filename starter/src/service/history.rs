//! Which imports touched a row.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::Serialize;
use serde_json::{Map, Value};
use waybill_activities::refused;
use waybill_api::{Detail, DetailStatus, Link, Outcome, Scope, TaskId};
use waybill_ledger::{Record, Touch};
use waybill_tables::history::{Keying, Subject, old_values};

use super::TaskService;
use crate::Served;

#[derive(Default)]
pub(crate) struct History {
    /// Oldest first.
    pub entries: Vec<Entry>,
    /// The imports whose receipts show no key, and so cannot be searched.
    pub keyless: usize,
}

/// What one task did to the row.
#[derive(Serialize)]
pub(crate) struct Entry {
    pub task_id: TaskId,
    pub kind: String,
    pub mode: Option<String>,
    pub link: Option<Link>,
    pub created_by: String,
    pub scope: Scope,
    /// When the task began to write, or else when it was created.
    pub at: DateTime<Utc>,
    pub finished_at: Option<DateTime<Utc>>,
    pub source_name: String,
    pub source_location: String,
    pub item_no: i64,
    pub key: String,
    pub status: DetailStatus,
    pub outcome: Option<Outcome>,
    pub message: Option<String>,
    pub old_values: Option<Map<String, Value>>,
}

impl TaskService {
    /// Among the tasks of `owner`, or of all, whose scope has these values.
    pub(crate) async fn history(&self, table: &str, key: &str, owner: Option<&str>, scope: &Scope) -> Served<History> {
        let (ledger, mut db) = (&self.engine.ledger, self.engine.pools.business.acquire().await?);
        let subject = Subject::find(&mut db, table).await.map_err(refused)?;
        let (mut imports, mut history) = (BTreeMap::<Keying, Vec<TaskId>>::new(), History::default());
        let mut sort = |plan: &str, tasks: Vec<TaskId>| match Keying::of(plan) {
            Some(keying) => imports.entry(keying).or_default().extend(tasks),
            None => history.keyless += tasks.len(),
        };
        ledger.plans_for(&subject.target, owner, scope, &mut sort).await?;
        let keyings: Vec<Keying> = imports.keys().cloned().collect();
        let keys = subject.keys(&mut db, key, scope, &keyings).await.map_err(refused)?;
        for ((keying, tasks), keys) in imports.iter().zip(keys) {
            for Touch { detail, undo_record } in ledger.touches(tasks, &keys, keying.ignores_case).await? {
                let import = ledger.record(detail.task_id).await?;
                if import.undo_id.is_some() {
                    let (undos, key) =
                        (ledger.undos_of(import.id, &subject.target).await?, [detail.idempotency_key.clone()]);
                    for undone in ledger.touches(&undos, &key, false).await? {
                        if undone.detail.source_location == format!("row {}", detail.item_no) {
                            let undo = ledger.record(undone.detail.task_id).await?;
                            history.entries.push(Entry::new(&undo, undone.detail, None));
                        }
                    }
                }
                let old = import.plan.as_deref().zip(undo_record).and_then(|(plan, record)| old_values(plan, &record));
                history.entries.push(Entry::new(&import, detail, old));
            }
        }
        history.entries.sort_by_key(|entry| (entry.at, entry.task_id, entry.item_no));
        Ok(history)
    }
}

impl Entry {
    fn new(task: &Record, detail: Detail, old_values: Option<Map<String, Value>>) -> Self {
        let Detail { task_id, source_location, item_no, idempotency_key, result_id, status, outcome, message, .. } =
            detail;
        Self {
            task_id,
            kind: task.kind.clone(),
            mode: task.mode.clone(),
            link: task.link,
            created_by: task.created_by.clone(),
            scope: task.scope.clone(),
            at: task.decided_at.unwrap_or(task.created_at),
            finished_at: task.finished_at,
            source_name: task.source_name.clone(),
            source_location,
            item_no,
            key: result_id.unwrap_or(idempotency_key),
            status,
            outcome,
            message,
            old_values,
        }
    }
}
