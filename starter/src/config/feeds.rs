//! The sections `[feeds.NAME]`.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use serde::Deserialize;
use utoipa::ToSchema;
use waybill_activities::{Feed, Location};

use super::kinds::json;
use super::schema::Scalar;
use super::{CENTURY, scope};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct FeedTable {
    /// The files, as a path or a URL whose last part may have a `*`. A relative path starts at the folder of
    /// `waybill.toml`. It is required.
    from: String,
    /// The kind that loads each file.
    kind: Option<String>,
    /// In place of a kind, the job that gets each file as `{upload}`.
    job: Option<String>,
    /// The parameters of that kind or job.
    #[serde(default)]
    #[schema(value_type = Object)]
    params: toml::Table,
    /// The values of its tasks' scope.
    #[serde(default)]
    #[schema(value_type = BTreeMap<String, Scalar>)]
    scope: BTreeMap<String, toml::Value>,
    /// How often a worker looks for new files. The default is `"5m"`.
    #[serde(default, with = "humantime_serde")]
    #[schema(value_type = String, required = false)]
    every: Option<Duration>,
    /// A file that has changed within this time is still being written. The default is `"30s"`.
    #[serde(default, with = "humantime_serde")]
    #[schema(value_type = String, required = false)]
    settle: Option<Duration>,
    /// A cron expression of five fields. A new file must have come by each of its times.
    expect: Option<String>,
    /// The zone of `expect`. The default is `UTC`.
    time_zone: Option<String>,
    /// The folder on the same server to which loaded files are moved. A relative path starts at their own folder. By
    /// default: they stay.
    move_to: Option<String>,
    /// The name that people see.
    title: Option<String>,
    /// Who may see the feed and fix its files over HTTP: owners' ids, `role:NAME` and `*`.
    #[serde(default)]
    allow: Vec<String>,
}

impl FeedTable {
    pub(super) fn into_feed(self, name: &str, folder: &Path) -> Result<Feed, String> {
        let mistake = |text: &dyn std::fmt::Display| format!("the feed {name}: {text}");
        let mut from = Location::of(Path::new(&self.from), folder).map_err(|error| mistake(&error))?;
        if self.from.ends_with('/') && !from.is_web() {
            from = from.join("*");
        }
        let mut feed = match (&self.kind, &self.job) {
            (Some(kind), None) | (None, Some(kind)) => Feed::new(name, from, kind),
            _ => return Err(mistake(&"give either `kind` or `job`")),
        };
        (feed.is_job, feed.move_to, feed.allow) = (self.job.is_some(), self.move_to, self.allow);
        feed.params = self.params.into_iter().map(|(name, value)| (name, json(value))).collect();
        (feed.title, feed.owner.scope) = (self.title.unwrap_or(feed.title), scope(self.scope));
        (feed.every, feed.settle) =
            (self.every.unwrap_or(feed.every).min(CENTURY), self.settle.unwrap_or(feed.settle).min(CENTURY));
        if let Some(cron) = self.expect {
            feed.expect(cron, self.time_zone.unwrap_or_else(|| "UTC".into()));
        }
        Ok(feed)
    }
}
