//! The changes to a feed, each under its lock.

use chrono::{DateTime, Utc};
use serde_json::Value;
use sqlx::{Postgres, Transaction};
use waybill_api::TaskId;

use super::{FeedEntry, FeedFile, FeedState, FileOutcome, rank};
use crate::text::jsonb;
use crate::{Error, Ledger, NewTask, Record, Result};

/// A file as a listing shows it.
pub struct Sighting {
    pub name: String,
    pub stamp: Option<String>,
    pub modified_at: DateTime<Utc>,
}

/// A transaction that no other change to the feed runs beside. This lock comes before the owner's.
pub struct FeedLock<'a> {
    ledger: &'a Ledger,
    feed: &'a str,
    tx: Transaction<'static, Postgres>,
    pub state: FeedState,
}

impl Ledger {
    /// Fails as overtaken unless the feed's files are as they were at this `turn`.
    pub async fn lock_feed<'a>(&'a self, feed: &'a str, turn: i64) -> Result<FeedLock<'a>> {
        let mut tx = self.begin().await?;
        let sql = "INSERT INTO waybill.sys_feed AS f (name) VALUES ($1) ON CONFLICT (name) DO UPDATE SET name = $1
                   RETURNING to_jsonb(f) || jsonb_build_object('now', clock_timestamp())";
        let state: FeedState = self.decode(sqlx::query_scalar(sql).bind(feed).fetch_one(&mut *tx).await?)?;
        if state.turn != turn {
            return Err(Error::Overtaken);
        }
        Ok(FeedLock { ledger: self, feed, tx, state })
    }
}

impl FeedLock<'_> {
    /// Makes the entries those of a listing, and commits. A file that has changed waits again.
    pub async fn sight(mut self, seen: Vec<Sighting>) -> Result<()> {
        let ranks: Vec<_> = seen.iter().map(|file| rank(&file.name)).collect();
        let times: Vec<_> = seen.iter().map(|file| file.modified_at).collect();
        let texts: (Vec<_>, Vec<_>) = seen.into_iter().map(|file| (file.name, file.stamp)).unzip();
        let (names, stamps) = self.ledger.escaped(texts);
        let sight = sqlx::query(include_str!("../sql/sight.sql")).persistent(false).bind(self.feed).bind(names);
        sight.bind(ranks).bind(stamps).bind(times).execute(&mut *self.tx).await?;
        Ok(self.tx.commit().await?)
    }

    /// A feed has only one task at a time, so no limit of tasks applies.
    pub async fn create_task(&mut self, task: &NewTask) -> Result<Record> {
        Ok(self.ledger.create(&mut self.tx, task, u32::MAX, true).await?.0)
    }

    /// Records what has become of a file that waited, in place of a held version. Returns it with its id.
    pub async fn add(&mut self, mut file: FeedFile) -> Result<FeedFile> {
        let sql =
            "INSERT INTO waybill.sys_feed_file (feed, rank, stamp, name, sha256, size, outcome, hold, task_id, came_at)
                   SELECT $1, $2, $3, name, sha256, size, outcome, hold, task_id, came_at
                   FROM jsonb_populate_record(NULL::waybill.sys_feed_file, $4) RETURNING id";
        let (stamp, row) = self.ledger.escaped((file.stamp.clone(), jsonb(&file)));
        let insert = sqlx::query_scalar(sql).bind(self.feed).bind(rank(&file.name)).bind(stamp).bind(row);
        file.id = insert.fetch_one(&mut *self.tx).await?;
        self.recognize(&file).await?;
        Ok(file)
    }

    /// Says that the entry of this file's name is this file.
    pub async fn recognize(&mut self, file: &FeedFile) -> Result<()> {
        let sql = "WITH released AS (
                       DELETE FROM waybill.sys_feed_file WHERE (feed, name) = ($1, $2) AND outcome = 'held' AND id <> $3)
                   UPDATE waybill.sys_feed_entry SET file_id = $3 WHERE (feed, name) = ($1, $2)";
        let name = self.ledger.escaped(file.name.clone());
        sqlx::query(sql).bind(self.feed).bind(name).bind(file.id).execute(&mut *self.tx).await?;
        Ok(())
    }

    /// Gives a file that is taken or held its last outcome.
    pub async fn conclude(&mut self, file: &mut FeedFile, outcome: FileOutcome, task: Option<TaskId>) -> Result<()> {
        (file.outcome, file.task_id) = (outcome, task.or(file.task_id));
        let sql = "UPDATE waybill.sys_feed_file SET outcome = $2 #>> '{}', task_id = $3 WHERE id = $1";
        sqlx::query(sql).bind(file.id).bind(jsonb(&outcome)).bind(file.task_id).execute(&mut *self.tx).await?;
        Ok(())
    }

    /// For a file that has left the folder.
    pub async fn forget(&mut self, entry: &FeedEntry) -> Result<()> {
        let sql = "WITH released AS (
                       DELETE FROM waybill.sys_feed_file WHERE (feed, name) = ($1, $2) AND outcome = 'held')
                   DELETE FROM waybill.sys_feed_entry WHERE (feed, name) = ($1, $2)";
        sqlx::query(sql).bind(self.feed).bind(self.ledger.escaped(entry.name.clone())).execute(&mut *self.tx).await?;
        Ok(())
    }

    /// Commits the changes to the files.
    pub async fn commit(mut self) -> Result<()> {
        let sql = "UPDATE waybill.sys_feed SET turn = turn + 1 WHERE name = $1";
        sqlx::query(sql).bind(self.feed).execute(&mut *self.tx).await?;
        Ok(self.tx.commit().await?)
    }

    /// When the first new file came of those that count for the next time of `expect`.
    pub async fn first_arrival(&mut self) -> Result<Option<DateTime<Utc>>> {
        let sql = "SELECT least(
            (SELECT min(came_at) FROM waybill.sys_feed_file WHERE feed = $1 AND came_at >= $2 AND outcome <> 'renamed'),
            (SELECT min(came_at) FROM waybill.sys_feed_entry
             WHERE feed = $1 AND came_at >= $2 AND file_id IS NULL AND stamp IS NOT NULL))";
        Ok(sqlx::query_scalar(sql).bind(self.feed).bind(self.state.due_from).fetch_one(&mut *self.tx).await?)
    }

    /// Commits the state as it has been changed here, together with alerts for the webhook.
    pub async fn commit_review(mut self, alerts: Vec<Value>) -> Result<()> {
        let sql = "WITH alert AS (
                       INSERT INTO waybill.sys_announcement (deployment, alert) SELECT $8, unnest($9::jsonb[]))
                   UPDATE waybill.sys_feed
                   SET (checked_at, due_from, late_since, trouble, troubled_from, alerted) = ($2, $3, $4, $5, $6, $7)
                   WHERE name = $1";
        let FeedState { checked_at, due_from, late_since, trouble, troubled_from, alerted, .. } = self.state;
        let (trouble, alerted, alerts) = self.ledger.escaped((trouble.as_ref().map(jsonb), alerted, alerts));
        let update = sqlx::query(sql).bind(self.feed).bind(checked_at).bind(due_from).bind(late_since).bind(trouble);
        let update = update.bind(troubled_from).bind(alerted).bind(&self.ledger.deployment).bind(alerts);
        update.execute(&mut *self.tx).await?;
        Ok(self.tx.commit().await?)
    }
}
