//! What feeds remember: their folders as last seen, and every file that they have taken up.

mod changes;

use chrono::{DateTime, Utc};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sqlx::types::Json;
use utoipa::ToSchema;
use waybill_api::TaskId;

pub use self::changes::{FeedLock, Sighting};
use crate::{Ledger, Result};

#[derive(Clone, Debug, Default, Deserialize)]
pub struct FeedState {
    pub turn: i64,
    pub looked_at: Option<DateTime<Utc>>,
    pub checked_at: DateTime<Utc>,
    pub due_from: DateTime<Utc>,
    pub late_since: Option<DateTime<Utc>>,
    pub trouble: Option<Value>,
    pub troubled_from: Option<DateTime<Utc>>,
    pub alerted: Vec<String>,
    /// The database's clock, against which the times of feeds are judged.
    pub now: DateTime<Utc>,
}

/// What has become of a feed's file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum FileOutcome {
    /// It has a task, and has not loaded yet.
    Taken,
    /// It has loaded.
    Loaded,
    /// It has the bytes of a file that has loaded.
    Repeated,
    /// It is a loaded file under a new name.
    Renamed,
    /// It had not loaded when a new version took its place.
    Replaced,
    /// Loading it could make the table wrong.
    Held,
    /// Somebody has passed it over.
    Skipped,
}

/// Why a feed's file is held.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum FileHold {
    /// A file with a later name has loaded.
    OutOfOrder,
    /// An earlier version has loaded, and its rows can no longer be told from new ones.
    Changed,
    /// It may be an older file under a new name.
    OldBytes,
}

/// One version of a feed's file.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct FeedFile {
    /// It grows with each file.
    pub id: i64,
    /// Its name in the folder.
    pub name: String,
    #[serde(skip_serializing)]
    #[schema(ignore)]
    pub stamp: Option<String>,
    /// Its SHA-256, unless it was skipped unread.
    pub sha256: Option<String>,
    /// Its size in bytes, unless it was skipped unread.
    pub size: Option<i64>,
    /// What has become of it.
    pub outcome: FileOutcome,
    /// Why it is or was held.
    pub hold: Option<FileHold>,
    /// The newest task or job that has had it.
    #[schema(value_type = Option<i64>)]
    pub task_id: Option<TaskId>,
    /// When the feed first saw it.
    pub came_at: DateTime<Utc>,
}

/// A file in a feed's folder.
#[derive(Clone, Debug, Deserialize)]
pub struct FeedEntry {
    pub name: String,
    pub stamp: Option<String>,
    pub modified_at: DateTime<Utc>,
    pub came_at: DateTime<Utc>,
    /// When it was first seen with this stamp.
    pub changed_at: DateTime<Utc>,
    pub file_id: Option<i64>,
}

impl FeedEntry {
    /// The file that it is, before it has been read or recorded.
    pub fn file(&self, outcome: FileOutcome) -> FeedFile {
        let Self { name, stamp, came_at, .. } = self.clone();
        FeedFile { id: 0, name, stamp, sha256: None, size: None, outcome, hold: None, task_id: None, came_at }
    }
}

/// The earlier files that bear on a new one.
#[derive(Debug, Default, Deserialize)]
pub struct Precedents {
    /// The latest of its name, whatever became of it, unless it is held.
    pub namesake: Option<FeedFile>,
    /// The latest of its name that has loaded.
    pub version: Option<FeedFile>,
    /// The latest with its bytes that has loaded.
    pub twin: Option<FeedFile>,
    pub is_twin_in_folder: bool,
    /// Whether any other has loaded since the twin.
    pub is_twin_outdated: bool,
    /// Whether one with a later name has loaded.
    pub is_behind: bool,
}

/// Sorts as people sort names: by their bytes, but for numbers, so that `pay-9` comes before `pay-10`.
pub(crate) fn rank(name: &str) -> Vec<u8> {
    let mut rank = Vec::new();
    for run in name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()) {
        if run[0].is_ascii_digit() {
            let digits = &run[run.iter().take_while(|digit| **digit == b'0').count()..];
            rank.extend([b'0', u8::try_from(digits.len()).unwrap_or(u8::MAX)].iter().chain(digits));
        } else {
            rank.extend(run);
        }
    }
    [&rank, &b"\0"[..], name.as_bytes()].concat()
}

impl Ledger {
    /// A feed that has never been looked at has the default.
    pub async fn feed_state(&self, feed: &str) -> Result<FeedState> {
        let sql = "SELECT to_jsonb(f) || jsonb_build_object('now', now()) FROM waybill.sys_feed f WHERE name = $1";
        Ok(self.of_feed(sqlx::query_scalar(sql).bind(feed)).await?.pop().unwrap_or_default())
    }

    /// The one file that has a task and has not loaded.
    pub async fn taken_file(&self, feed: &str) -> Result<Option<FeedFile>> {
        let sql = "SELECT to_jsonb(f) FROM waybill.sys_feed_file f WHERE feed = $1 AND outcome = 'taken'";
        Ok(self.of_feed(sqlx::query_scalar(sql).bind(feed)).await?.pop())
    }

    pub async fn held_files(&self, feed: &str) -> Result<Vec<FeedFile>> {
        let sql = "SELECT to_jsonb(f) FROM waybill.sys_feed_file f WHERE feed = $1 AND outcome = 'held' ORDER BY id";
        self.of_feed(sqlx::query_scalar(sql).bind(feed)).await
    }

    /// Newest first.
    pub async fn last_files(&self, feed: &str, most: i64) -> Result<Vec<FeedFile>> {
        let sql = "SELECT to_jsonb(f) FROM waybill.sys_feed_file f WHERE feed = $1 ORDER BY id DESC LIMIT $2";
        self.of_feed(sqlx::query_scalar(sql).bind(feed).bind(most)).await
    }

    /// The first files that wait, in order, of those that come `after` a name.
    pub async fn waiting_entries(&self, feed: &str, after: Option<&str>, most: i64) -> Result<Vec<FeedEntry>> {
        let sql = "SELECT to_jsonb(e) FROM waybill.sys_feed_entry e
                   WHERE feed = $1 AND file_id IS NULL AND rank > $2 ORDER BY rank LIMIT $3";
        self.of_feed(sqlx::query_scalar(sql).bind(feed).bind(after.map(rank).unwrap_or_default()).bind(most)).await
    }

    pub async fn waiting_count(&self, feed: &str) -> Result<i64> {
        let sql = "SELECT count(*) FROM waybill.sys_feed_entry WHERE feed = $1 AND file_id IS NULL";
        Ok(sqlx::query_scalar(sql).bind(feed).fetch_one(&mut *self.db().await?).await?)
    }

    pub async fn waiting_entry(&self, feed: &str, name: &str) -> Result<Option<FeedEntry>> {
        let sql = "SELECT to_jsonb(e) FROM waybill.sys_feed_entry e WHERE (feed, name) = ($1, $2) AND file_id IS NULL";
        Ok(self.of_feed(sqlx::query_scalar(sql).bind(feed).bind(self.escaped(name.to_owned()))).await?.pop())
    }

    /// Some files that are still in the folder though their rows have loaded, of those `after` a file's id.
    pub async fn loaded_entries(&self, feed: &str, after: i64) -> Result<Vec<FeedEntry>> {
        let sql = "SELECT to_jsonb(e) FROM waybill.sys_feed_entry e JOIN waybill.sys_feed_file f ON f.id = e.file_id
                   WHERE e.feed = $1 AND e.file_id > $2 AND f.outcome IN ('loaded', 'repeated', 'renamed')
                   ORDER BY e.file_id LIMIT 100";
        self.of_feed(sqlx::query_scalar(sql).bind(feed).bind(after)).await
    }

    pub async fn precedents(&self, feed: &str, name: &str, sha256: Option<&str>) -> Result<Precedents> {
        let query = sqlx::query_scalar(include_str!("../sql/precedents.sql")).bind(feed);
        let query = query.bind(self.escaped(name.to_owned())).bind(rank(name)).bind(sha256);
        Ok(self.of_feed(query).await?.pop().unwrap_or_default())
    }

    async fn of_feed<T: DeserializeOwned>(&self, query: JsonQuery<'_>) -> Result<Vec<T>> {
        let rows = query.fetch_all(&mut *self.db().await?).await?;
        rows.into_iter().map(|row| self.decode(row)).collect()
    }

    fn decode<T: DeserializeOwned>(&self, Json(row): Json<Value>) -> Result<T> {
        Ok(serde_json::from_value(self.restored(row)).map_err(|error| sqlx::Error::Decode(error.into()))?)
    }
}

type JsonQuery<'q> = sqlx::query::QueryScalar<'q, sqlx::Postgres, Json<Value>, sqlx::postgres::PgArguments>;

#[cfg(test)]
mod tests {
    #[test]
    fn numbers_in_names_sort_by_their_values() {
        let names =
            ["a", "a-09.csv", "a-9.csv", "a-9b.csv", "a-10.csv", "a-2027-1-5", "a-2027-01-12", "a-x", "a1", "b0"];
        assert!(names.map(super::rank).is_sorted_by(|a, b| a < b));
    }
}
