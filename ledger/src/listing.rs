//! Finding tasks as their owners see them.

use async_recursion::async_recursion as boxed;
use chrono::{DateTime, Utc};
use sqlx::types::Json;
use unicode_normalization::UnicodeNormalization;
use waybill_api::{Owner, Status, Task, TaskId};

use crate::rules::TaskRow;
use crate::{Error, Ledger, Result};

/// Which of an owner's tasks to list, newest first.
#[derive(Clone, Copy, Debug, Default)]
pub struct TaskFilter<'a> {
    pub id: Option<TaskId>,
    pub job_id: Option<TaskId>,
    pub is_job: Option<bool>,
    pub has_input: Option<bool>,
    /// Whether another task has taken over before it wrote anything.
    pub is_replaced: Option<bool>,
    /// Empty matches all.
    pub kinds: &'a [String],
    /// Empty matches all.
    pub statuses: &'a [Status],
    /// Only the newest task of each chain, and no step of a job.
    pub newest_only: bool,
    pub search: Option<Search<'a>>,
    pub since: Option<DateTime<Utc>>,
    pub until: Option<DateTime<Utc>>,
    pub before: Option<TaskId>,
    pub limit: u32,
    /// Only those made in the owner's very scope. Otherwise an owner with no scope sees those of every scope.
    pub same_scope: bool,
    /// Those of every owner.
    pub all_owners: bool,
}

/// Two statements, so that each keeps a plan with the index that suits it.
const OF_OWNER: &str = concat!(include_str!("sql/tasks.sql"), "AND t.created_by = $1 ORDER BY t.id DESC LIMIT $8");
const OF_ALL: &str = concat!(include_str!("sql/tasks.sql"), "AND $1::text IS NOT NULL ORDER BY t.id DESC LIMIT $8");

#[derive(Clone, Copy, Debug)]
pub struct Search<'a> {
    /// A part of the name of a task's file or result, in any case. Or a task's number, with or without `#`.
    pub text: &'a str,
    /// The kinds whose titles have that text.
    pub kinds: &'a [String],
}

impl Ledger {
    /// A task as its owner sees it. Another's is not found.
    #[boxed]
    pub async fn task(&self, id: TaskId, owner: &Owner) -> Result<Task> {
        let filter = TaskFilter { id: Some(id), limit: 1, ..TaskFilter::default() };
        self.tasks(owner, filter).await?.pop().ok_or(Error::NotFound(id))
    }

    #[boxed]
    pub async fn tasks<'a>(&'a self, owner: &'a Owner, filter: TaskFilter<'a>) -> Result<Vec<Task>> {
        let kinds: Vec<String> = filter.kinds.iter().map(|kind| kind.to_lowercase()).collect();
        let statuses: Vec<&str> = filter.statuses.iter().map(|status| status.as_str()).collect();
        let newest = filter.id.or(filter.before.map(|before| before.saturating_sub(1))).unwrap_or(TaskId::MAX);
        let numbered = if let Some(search) = filter.search { self.numbered(search).await? } else { Vec::new() };
        let tasks: Vec<Json<TaskRow>> = sqlx::query_scalar(if filter.all_owners { OF_ALL } else { OF_OWNER })
            .bind(self.escaped(owner.id.clone()))
            .bind(Json(self.escaped(owner.scope.clone())))
            .bind(filter.id.or(filter.job_id).unwrap_or(0))
            .bind(newest)
            .bind(filter.job_id)
            .bind(filter.is_job)
            .bind(self.escaped(kinds))
            .bind(i64::from(filter.limit))
            .bind(filter.same_scope)
            .bind(filter.has_input)
            .bind(filter.is_replaced)
            .bind(statuses)
            .bind(filter.search.map(|search| self.pattern(search)))
            .bind(filter.since)
            .bind(filter.until)
            .bind(filter.newest_only)
            .bind(self.escaped(filter.search.map_or(Vec::new(), |search| search.kinds.to_vec())))
            .bind(numbered)
            .fetch_all(&mut *self.db().await?)
            .await?;
        Ok(tasks.into_iter().map(|row| self.restored(row.0.into_task())).collect())
    }

    /// A regular expression that spells out each letter's cases and Unicode forms. PostgreSQL's own folding depends on
    /// the database's locale and encoding.
    pub(crate) fn pattern(&self, search: Search<'_>) -> String {
        let quoted = |text: String| -> String {
            let escape = |c: char| c.is_ascii_punctuation().then_some('\\').into_iter().chain([c]);
            self.escaped(text).chars().flat_map(escape).collect()
        };
        let spellings = |letter: char| {
            let cases = [letter.to_string(), letter.to_lowercase().collect(), letter.to_uppercase().collect()];
            let mut forms: Vec<String> = cases.iter().flat_map(|case| [case.clone(), case.nfd().collect()]).collect();
            forms.sort();
            forms.dedup();
            format!("(?:{})", forms.into_iter().map(quoted).collect::<Vec<_>>().join("|"))
        };
        search.text.nfc().map(spellings).collect()
    }

    /// The task that the text gives the number of, with the newest task of its chain and its job.
    pub(crate) async fn numbered(&self, search: Search<'_>) -> Result<Vec<TaskId>> {
        let Ok(id) = search.text.trim_start_matches('#').parse() else { return Ok(Vec::new()) };
        let task = match self.record(id).await {
            Err(Error::NotFound(_)) => return Ok(Vec::new()),
            task => task?,
        };
        let job = task.job_id;
        Ok([id, self.newest(task).await?.id].into_iter().chain(job).collect())
    }
}
