//! One look at a feed: a listing, and then one file after another for as long as any can be loaded.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_recursion::async_recursion as boxed;
use chrono::{DateTime, Utc};
use tokio::time::Instant;
use waybill_ledger::{FeedEntry, FeedFile, FeedState, FileOutcome, Sighting};

use super::Feed;
use super::status::Obstacle;
use crate::engine::Engine;
use crate::error::{ErrorKind, Result, ServiceError};
use crate::location::Connection;

const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// A server may drop a connection that is idle for longer.
const LONGEST_IDLE: Duration = Duration::from_secs(20);
/// A server that takes its local time for UTC is off by less.
const WORST_CLOCK: Duration = Duration::from_secs(24 * 3600);
/// A file that is still being written after so long is reported.
const LONGEST_UPLOAD: Duration = Duration::from_secs(3 * 3600);

/// What a look has done.
#[derive(Default)]
pub struct Look {
    /// Those that have come to an outcome, in order.
    pub files: Vec<FeedFile>,
    /// The first thing that went wrong, with the file that it is about.
    pub trouble: Option<(Option<String>, ServiceError)>,
}

pub(super) struct Visit<'a> {
    pub engine: &'a Engine,
    pub feed: &'a Feed,
    pub state: FeedState,
    pub look: Look,
    /// The id up to which files have had their try at a move.
    pub moved_up_to: i64,
    /// Whether the listing has failed, so that nothing is known of the order.
    pub is_blind: bool,
    site: Option<(Arc<Connection>, Instant)>,
    listed_at: Option<Instant>,
    /// The last of the files that were found unfinished and hold no other up.
    passed: Option<String>,
    /// The last of the files that were listed and then not found.
    pub missed: Option<String>,
}

pub(super) enum Then {
    GoOn,
    /// For a task.
    Wait,
    /// For a file to prove that it does not change.
    Watch(Duration),
    Rest,
}

impl Engine {
    /// Loads what there is to load, and tells the webhook what is late or stuck. Only the ledger's errors end it early.
    #[boxed]
    pub async fn look_at<'a>(&'a self, feed: &'a Feed) -> Result<Look> {
        let mut visit = Visit {
            engine: self,
            feed,
            state: FeedState::default(),
            look: Look::default(),
            moved_up_to: 0,
            site: None,
            listed_at: None,
            is_blind: false,
            passed: None,
            missed: None,
        };
        let mut pause = Duration::ZERO;
        loop {
            let then = match visit.round().await {
                Err(error) if error.is_overtaken() => Then::Wait,
                then => then?,
            };
            pause = match then {
                Then::GoOn => Duration::ZERO,
                Then::Wait => {
                    visit.listed_at.take_if(|at| at.elapsed() >= feed.every);
                    (pause + Duration::from_millis(20)).min(LONGEST_PAUSE)
                }
                Then::Watch(rest) => {
                    tokio::time::sleep(rest.min(feed.every)).await;
                    visit.listed_at = None;
                    Duration::ZERO
                }
                Then::Rest => return Ok(visit.look),
            };
            tokio::time::sleep(pause).await;
        }
    }
}

impl Visit<'_> {
    async fn round(&mut self) -> Result<Then> {
        self.refresh().await?;
        let is_listing = self.listed_at.is_none();
        if is_listing {
            self.list().await?;
        }
        let then = self.step().await?;
        self.move_loaded().await?;
        if is_listing || matches!(then, Then::Rest) {
            self.review(matches!(then, Then::Rest)).await?;
        }
        Ok(then)
    }

    pub async fn refresh(&mut self) -> Result<()> {
        self.state = self.engine.ledger.feed_state(&self.feed.name).await?;
        Ok(())
    }

    /// For a file that has gone, which may have come back under another name.
    pub fn list_again(&mut self, missed: &str) -> Then {
        (self.listed_at, self.missed) = (None, Some(missed.to_owned()));
        Then::GoOn
    }

    async fn list(&mut self) -> Result<()> {
        let listed = async { self.site().await?.matching(&self.feed.from).await }.await;
        (self.listed_at, self.is_blind, self.passed) = (Some(Instant::now()), listed.is_err(), None);
        let Some(entries) = self.noting(None, listed)? else { return Ok(()) };
        // PostgreSQL's times begin and end sooner than a file's.
        let latest = SystemTime::now() + WORST_CLOCK;
        let seen = entries.into_iter().map(|entry| Sighting {
            name: entry.name,
            stamp: entry.stamp,
            modified_at: entry.modified.clamp(SystemTime::UNIX_EPOCH, latest).into(),
        });
        let seen = seen.collect();
        let sighted = async { self.engine.ledger.lock_feed(&self.feed.name, self.state.turn).await?.sight(seen).await };
        // What the other look has changed need not rest on a listing as new as this one.
        sighted.await.inspect_err(|_| self.listed_at = None)?;
        self.refresh().await
    }

    async fn step(&mut self) -> Result<Then> {
        let (ledger, feed) = (&self.engine.ledger, self.feed);
        let Some(mut taken) = ledger.taken_file(&feed.name).await? else {
            let next = ledger.waiting_entries(&feed.name, self.passed.as_deref(), 1).await?.pop();
            return self.try_next(next, None).await;
        };
        match self.engine.newest_task_of(&taken).await? {
            Some(task) if feed.counts_as_loaded(&task) => {
                let mut lock = ledger.lock_feed(&feed.name, self.state.turn).await?;
                lock.conclude(&mut taken, FileOutcome::Loaded, Some(task.id)).await?;
                lock.commit().await?;
                self.tell(taken);
                Ok(Then::GoOn)
            }
            Some(task) if !task.status.is_final() => {
                Ok(if self.engine.hold_of(&task).await?.is_some() { Then::Rest } else { Then::Wait })
            }
            _ => self.try_next(ledger.waiting_entry(&feed.name, &taken.name).await?, Some(taken)).await,
        }
    }

    /// Takes the file up if it is finished, in place of the version that has `failed`.
    async fn try_next(&mut self, entry: Option<FeedEntry>, failed: Option<FeedFile>) -> Result<Then> {
        let Some(entry) = entry.filter(|_| !self.is_blind) else { return Ok(Then::Rest) };
        let (feed, watched) = (self.feed, self.age(entry.changed_at));
        if watched >= feed.settle || self.is_old(entry.modified_at) {
            let taken = self.take(&entry, failed).await;
            return Ok(self.noting(Some(&entry.name), taken)?.unwrap_or(Then::Rest));
        } else if self.age(entry.came_at) > LONGEST_UPLOAD + feed.settle {
            self.noting::<()>(Some(&entry.name), Err(ServiceError::invalid(message!(feed_file_never_settles))))?;
        } else if self.age(entry.modified_at) >= feed.settle && entry.changed_at == entry.came_at {
            return Ok(Then::Watch(feed.settle - watched));
        }
        let is_behind = self.engine.ledger.precedents(&feed.name, &entry.name, None).await?.is_behind;
        self.passed = Some(entry.name);
        Ok(if is_behind && failed.is_none() { Then::GoOn } else { Then::Rest })
    }

    /// Whether its time alone shows that nobody is writing the file.
    pub fn is_old(&self, modified_at: DateTime<Utc>) -> bool {
        let doubt = if self.feed.from.has_foreign_clock() { WORST_CLOCK } else { Duration::ZERO };
        self.feed.settle.is_zero() || self.age(modified_at) >= self.feed.settle + doubt
    }

    fn age(&self, time: DateTime<Utc>) -> Duration {
        (self.state.now - time).to_std().unwrap_or_default()
    }

    pub async fn site(&mut self) -> Result<Arc<Connection>> {
        let site = match self.site.take() {
            Some((site, used)) if used.elapsed() < LONGEST_IDLE => site,
            _ => self.feed.from.connect(&self.engine.policy.store_settings).await?.into(),
        };
        Ok(self.site.insert((site, Instant::now())).0.clone())
    }

    /// Keeps an error for the feed's status, unless it only says that another look was quicker.
    pub fn noting<T>(&mut self, file: Option<&str>, tried: Result<T>) -> Result<Option<T>> {
        match tried {
            Err(error) if !error.is_overtaken() => {
                tracing::info!(feed = self.feed.name, file, cause = std::error::Error::source(&error), "{error}");
                self.site.take_if(|_| error.kind() == ErrorKind::Unavailable);
                self.look.trouble.get_or_insert((file.map(str::to_owned), error));
                Ok(None)
            }
            tried => tried.map(Some),
        }
    }

    pub fn tell(&mut self, file: FeedFile) {
        tracing::info!(feed = self.feed.name, file = file.name, task = file.task_id, outcome = ?file.outcome, "a feed's file");
        self.look.files.push(file);
    }

    pub fn trouble(&self) -> Option<(Obstacle, bool)> {
        let (file, error) = self.look.trouble.as_ref()?;
        Some((Obstacle::new("trouble", file.clone(), None, error.message()), error.kind() == ErrorKind::Unavailable))
    }
}
