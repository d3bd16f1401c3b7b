//! The time zone and the date style that `psql` gets.
//!
//! sqlx names its own when it connects, after which a session cannot tell what it would have had. So a bare connection
//! asks, and the answer stands until the configuration or the settings of the role or the database change.

use std::sync::Arc;
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use sqlx::PgConnection;
use sqlx::postgres::PgConnectOptions;
use tokio::sync::Mutex;

use super::bare;

/// A pooler goes on giving its old settings until it reconnects, and nothing shows when it has.
const ANSWER_LIFE: Duration = Duration::from_secs(600);

const QUERY: &str = "
    SELECT current_setting('TimeZone'), current_setting('DateStyle'), pg_conf_load_time(),
           extract(epoch FROM pg_postmaster_start_time()) || ARRAY(
        SELECT format(' %s %s %s', setdatabase, setrole, entry)
        FROM pg_catalog.pg_db_role_setting, unnest(setconfig) entry
        WHERE entry ILIKE 'timezone=%' OR entry ILIKE 'datestyle=%' ORDER BY 1)::text";

/// The settings that sqlx overrides, as `SET` takes them.
#[derive(Clone, Debug, PartialEq)]
pub struct SessionSettings {
    pub time_zone: String,
    pub date_style: String,
}

#[derive(Debug)]
pub(super) struct Defaults {
    options: PgConnectOptions,
    known: Mutex<Option<Known>>,
}

#[derive(Debug)]
struct Known {
    defaults: SessionSettings,
    asked: Instant,
    configured: String,
    /// Each session has its own time for one reload, so only a later time is news.
    loaded: DateTime<Utc>,
}

impl Defaults {
    pub fn new(options: &PgConnectOptions) -> Self {
        Self { options: options.clone(), known: Mutex::default() }
    }

    /// Fails where `psql` would not connect.
    pub async fn check_variables(db: &mut PgConnection) -> sqlx::Result<()> {
        for (name, variable) in [("TimeZone", "PGTZ"), ("DateStyle", "PGDATESTYLE")] {
            if let Some(value) = bare::variable(variable) {
                sqlx::query("SELECT set_config($1, $2, false)").bind(name).bind(value).execute(&mut *db).await?;
            }
        }
        Ok(())
    }

    /// Gives the session the defaults. PgBouncer keeps track of both, so they hold behind one too.
    pub async fn enter(self: Arc<Self>, db: &mut PgConnection) -> sqlx::Result<()> {
        let (session, defaults) = self.query(db).await?;
        if session != defaults {
            let set = sqlx::query("SELECT set_config('TimeZone', $1, false), set_config('DateStyle', $2, false)");
            set.bind(defaults.time_zone).bind(defaults.date_style).execute(db).await?;
        }
        Ok(())
    }

    /// The session's settings, and the defaults.
    pub async fn query(&self, db: &mut PgConnection) -> sqlx::Result<(SessionSettings, SessionSettings)> {
        let (time_zone, date_style, loaded, configured): (_, _, DateTime<Utc>, String) =
            sqlx::query_as(QUERY).fetch_one(db).await?;
        let (session, mut known) = (SessionSettings { time_zone, date_style }, self.known.lock().await);
        let stands = |known: &&Known| {
            known.configured == configured && known.loaded >= loaded && known.asked.elapsed() < ANSWER_LIFE
        };
        if let Some(known) = known.as_ref().filter(stands) {
            return Ok((session, known.defaults.clone()));
        }
        let defaults = bare::defaults(&self.options).await?;
        *known = Some(Known { defaults: defaults.clone(), asked: Instant::now(), configured, loaded });
        Ok((session, defaults))
    }
}
