//! The time zone that `psql` gets.
//!
//! sqlx names UTC when it connects, after which a session cannot tell what it would have had. So a bare connection
//! asks, and the answer stands until the configuration or the settings of the role or the database change.

use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};
use sqlx::PgConnection;
use sqlx::postgres::PgConnectOptions;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::bare;

/// A pooler goes on giving its old zone until it reconnects, and no setting shows when it has.
const ANSWER_LIFE: Duration = Duration::from_secs(600);

const QUERY: &str = "
    SELECT current_setting('TimeZone'), pg_conf_load_time(), extract(epoch FROM pg_postmaster_start_time()) || ARRAY(
        SELECT format(' %s %s %s', setdatabase, setrole, entry)
        FROM pg_catalog.pg_db_role_setting, unnest(setconfig) entry
        WHERE entry ILIKE 'timezone=%' ORDER BY 1)::text";

#[derive(Debug)]
pub(super) struct DefaultZone {
    options: PgConnectOptions,
    /// `PGTZ`, which libpq sends and so puts before all else.
    variable: Option<String>,
    known: Mutex<Option<Known>>,
}

#[derive(Debug)]
struct Known {
    zone: String,
    asked: Instant,
    settings: String,
    /// Each session has its own time for one reload, so only a later time is news.
    loaded: DateTime<Utc>,
}

pub(super) struct Zones {
    session: String,
    pub default: String,
}

impl DefaultZone {
    pub fn new(options: &PgConnectOptions) -> Self {
        let variable =
            std::env::var("PGTZ").ok().filter(|zone| !zone.is_empty() && !zone.eq_ignore_ascii_case("default"));
        Self { options: options.clone(), variable, known: Mutex::default() }
    }

    /// Fails where `psql` would not connect.
    pub async fn check_variable(&self, db: &mut PgConnection) -> sqlx::Result<()> {
        match &self.variable {
            Some(zone) => set(db, zone).await,
            None => Ok(()),
        }
    }

    /// Puts the session in the default zone.
    pub async fn enter(self: Arc<Self>, db: &mut PgConnection) -> sqlx::Result<()> {
        let Zones { session, default } = self.query(db).await?;
        if session.eq_ignore_ascii_case(&default) { Ok(()) } else { set(db, &default).await }
    }

    pub async fn query(&self, db: &mut PgConnection) -> sqlx::Result<Zones> {
        let (session, loaded, settings): (String, DateTime<Utc>, String) = sqlx::query_as(QUERY).fetch_one(db).await?;
        if let Some(zone) = &self.variable {
            return Ok(Zones { session, default: zone.clone() });
        }
        let mut known = self.known.lock().await;
        let stands = |known: &&Known| {
            known.settings == settings && known.loaded >= loaded && known.asked.elapsed() < ANSWER_LIFE
        };
        if let Some(known) = known.as_ref().filter(stands) {
            return Ok(Zones { session, default: known.zone.clone() });
        }
        let zone = bare::time_zone(&self.options).await?;
        *known = Some(Known { zone: zone.clone(), asked: Instant::now(), settings, loaded });
        Ok(Zones { session, default: zone })
    }
}

/// PgBouncer keeps track of this setting, so it holds behind one too.
async fn set(db: &mut PgConnection, zone: &str) -> sqlx::Result<()> {
    sqlx::query("SELECT set_config('TimeZone', $1, false)").bind(zone).execute(db).await.map(drop)
}
