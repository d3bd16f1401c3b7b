//! How a feed stands, and passing a file over.

use async_recursion::async_recursion as boxed;
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use waybill_api::{Hold, TaskId};
use waybill_ledger::{Error as LedgerError, FeedFile, FeedState, FileHold, FileOutcome, Record};
use waybill_messages::Message;

use super::Feed;
use crate::engine::Engine;
use crate::error::{ErrorKind, Result, ServiceError};

const MOST_LISTED: i64 = 20;

/// A feed as it stands.
#[derive(Debug, Serialize, ToSchema)]
#[schema(as = Feed)]
pub struct FeedStatus {
    /// Its name.
    pub name: String,
    /// The name shown to people.
    pub title: String,
    /// The owner of its tasks.
    pub owner: String,
    /// When its folder was last listed.
    pub looked_at: Option<DateTime<Utc>>,
    /// The first time of `expect` that has passed since the last file came.
    pub late_since: Option<DateTime<Utc>>,
    /// What needs a person. The feed is stuck while there is any.
    pub obstacles: Vec<Obstacle>,
    /// What went wrong at the last look, if that may yet pass by itself.
    pub outage: Option<String>,
    /// How many files wait for their turn.
    pub waiting_count: i64,
    /// The names of the first 20 of them.
    pub waiting: Vec<String>,
    /// The last 20 files that it has taken up, newest first.
    pub files: Vec<FeedFile>,
}

/// What a feed cannot get past by itself.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Obstacle {
    /// `failed`, `confirmation`, `paused`, `out_of_order`, `changed`, `old_bytes` or `trouble`.
    pub code: String,
    /// The file that it is about, which can be skipped.
    pub file: Option<String>,
    /// That file's newest task or job.
    #[schema(value_type = Option<i64>)]
    pub task_id: Option<TaskId>,
    /// What is the matter, in English.
    pub message: String,
    /// The same for as long as the webhook need not hear of it again.
    #[serde(skip)]
    pub(super) key: String,
}

impl Obstacle {
    pub(super) fn new(code: &str, file: Option<String>, task_id: Option<TaskId>, message: &Message) -> Self {
        Self { code: code.into(), file, task_id, message: message.english(), key: String::new() }
    }

    fn of(file: &FeedFile, code: &str, task: Option<&Record>, message: &Message) -> Self {
        let key = format!("{code} {} {:?}", file.id, task.map(|task| (task.id, task.execution)));
        Self { key, ..Self::new(code, Some(file.name.clone()), task.map(|task| task.id), message) }
    }
}

impl FeedStatus {
    pub(super) fn complete(&mut self, state: &FeedState) {
        self.late_since = state.late_since;
        match state.trouble.as_ref().and_then(|trouble| Obstacle::deserialize(trouble).ok()) {
            Some(trouble) if state.troubled_from > Some(state.now) => self.outage = Some(trouble.message),
            Some(trouble) => self.obstacles.push(Obstacle { key: format!("trouble {:?}", trouble.file), ..trouble }),
            None => {}
        }
    }
}

impl Engine {
    #[boxed]
    pub async fn feed_status<'a>(&'a self, feed: &'a Feed) -> Result<FeedStatus> {
        let state = self.ledger.feed_state(&feed.name).await?;
        let mut status = self.status_but_for_trouble(feed, &state).await?;
        status.complete(&state);
        Ok(status)
    }

    pub(super) async fn status_but_for_trouble(&self, feed: &Feed, state: &FeedState) -> Result<FeedStatus> {
        let (ledger, name) = (&self.ledger, &feed.name);
        let (mut files, mut obstacles) = (ledger.last_files(name, MOST_LISTED).await?, Vec::new());
        if let Some(taken) = ledger.taken_file(name).await? {
            let task = self.newest_task_of(&taken).await?;
            obstacles.extend(self.obstacle_of(feed, &taken, task.as_ref()).await?);
            for (file, task) in files.iter_mut().filter(|file| file.id == taken.id).zip(task) {
                file.task_id = Some(task.id);
                file.outcome = if feed.counts_as_loaded(&task) { FileOutcome::Loaded } else { file.outcome };
            }
        }
        obstacles.extend(ledger.held_files(name).await?.iter().map(|file| match file.hold {
            Some(FileHold::Changed) => Obstacle::of(file, "changed", None, &message!(feed_held_changed)),
            Some(FileHold::OldBytes) => Obstacle::of(file, "old_bytes", None, &message!(feed_held_old_bytes)),
            _ => Obstacle::of(file, "out_of_order", None, &message!(feed_held_out_of_order)),
        }));
        Ok(FeedStatus {
            name: name.clone(),
            title: feed.title.clone(),
            owner: feed.owner.id.clone(),
            looked_at: state.looked_at,
            late_since: None,
            obstacles,
            outage: None,
            waiting_count: ledger.waiting_count(name).await?,
            waiting: ledger.waiting_entries(name, None, MOST_LISTED).await?.into_iter().map(|it| it.name).collect(),
            files,
        })
    }

    async fn obstacle_of(&self, feed: &Feed, file: &FeedFile, task: Option<&Record>) -> Result<Option<Obstacle>> {
        let Some(task) = task else { return Ok(Some(Obstacle::of(file, "failed", None, &message!(feed_task_purged)))) };
        let (code, message) = match (self.hold_of(task).await?, task.id) {
            (Some(Hold::Confirmation), id) => ("confirmation", message!(feed_task_unconfirmed, id)),
            (Some(_), id) => ("paused", message!(feed_task_paused, id)),
            (None, id) if task.status.is_final() && !feed.counts_as_loaded(task) => {
                let cause = task.error.as_ref().map(|error| format!(": {}", error.message)).unwrap_or_default();
                ("failed", message!(feed_task_failed, id, status = task.status, cause))
            }
            _ => return Ok(None),
        };
        Ok(Some(Obstacle::of(file, code, Some(task), &message)))
    }

    /// The task that now stands for a file, unless it has been purged.
    pub(super) async fn newest_task_of(&self, file: &FeedFile) -> Result<Option<Record>> {
        let Some(id) = file.task_id else { return Ok(None) };
        match async { self.ledger.newest(self.ledger.record(id).await?).await }.await {
            Err(LedgerError::NotFound(_)) => Ok(None),
            task => Ok(Some(task?)),
        }
    }

    /// Its own, or that of its step.
    pub(super) async fn hold_of(&self, task: &Record) -> Result<Option<Hold>> {
        let steps = if task.is_job && !task.status.is_final() { self.ledger.steps(task.id).await? } else { Vec::new() };
        Ok(task.hold.or(steps.iter().find_map(|step| step.hold)))
    }

    /// Passes over a file that has failed, is held or waits. What its task has written stays.
    #[boxed]
    pub async fn skip_file<'a>(&'a self, feed: &'a Feed, name: &'a str) -> Result<()> {
        loop {
            match self.try_skip(feed, name).await {
                Err(error) if error.is_overtaken() => {}
                done => return done,
            }
        }
    }

    async fn try_skip(&self, feed: &Feed, name: &str) -> Result<()> {
        let (ledger, state) = (&self.ledger, self.ledger.feed_state(&feed.name).await?);
        let mut files = ledger.held_files(&feed.name).await?;
        files.extend(ledger.taken_file(&feed.name).await?);
        files.retain(|file| file.name == name);
        for file in &mut files {
            match self.newest_task_of(file).await? {
                Some(task) if !task.status.is_final() || feed.counts_as_loaded(&task) => {
                    return Err(ServiceError::wrong_state(message!(
                        feed_skip_running,
                        name,
                        id = task.id,
                        status = task.status
                    )));
                }
                task => file.task_id = task.map(|task| task.id),
            }
        }
        let waiting = ledger.waiting_entry(&feed.name, name).await?.filter(|_| files.is_empty());
        if files.is_empty() && waiting.is_none() {
            let last = ledger.precedents(&feed.name, name, None).await?.namesake;
            let is_repeat = last.is_some_and(|file| file.outcome == FileOutcome::Skipped);
            let unknown = message!(feed_skip_unknown, feed = feed.name, name = quoted(name));
            return if is_repeat { Ok(()) } else { Err(ServiceError::new(ErrorKind::NotFound, unknown)) };
        }
        let mut lock = ledger.lock_feed(&feed.name, state.turn).await?;
        for file in &mut files {
            lock.conclude(file, FileOutcome::Skipped, None).await?;
        }
        if let Some(entry) = waiting {
            lock.add(entry.file(FileOutcome::Skipped)).await?;
        }
        Ok(lock.commit().await?)
    }
}
