//! A process's connections to PostgreSQL.

mod bare;
mod room;
mod tls;
mod tunnel;

use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Weak};
use std::time::Duration;

use async_recursion::async_recursion as boxed;
use futures::{FutureExt, TryFutureExt};
use sqlx::pool::PoolConnection;
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{Connection, PgConnection, PgPool, Postgres};
use tokio::time::{Instant, sleep};

use self::bare::Defaults;
pub use self::bare::{SessionSettings, socket_folder};
use self::room::{Place, Room};
use self::tunnel::Tunnel;
use crate::is_connection_limit;

/// How long a caller stays in the queue of a pool whose connections are all in use.
pub const QUEUE_TIME: Duration = Duration::from_secs(60);
/// How long a connection is waited for, before the cause is looked into.
const ACQUIRE_TIME: Duration = Duration::from_secs(5);
/// A wait this long is worth a look at whether PostgreSQL refuses connections.
const SUSPICIOUS_WAIT: Duration = Duration::from_millis(300);
const POLL_EVERY: Duration = Duration::from_millis(10);

/// Separate pools, so that business code that holds its connections starves neither the ledger nor the batches.
#[derive(Clone, Debug)]
pub struct Pools {
    pub ledger: PgPool,
    /// One connection for each running slice. Its session stays in UTC, in which fingerprints are made.
    lanes: PgPool,
    /// What `Source::db` hands out. Its sessions have the settings that `psql` gets.
    pub business: PgPool,
    room: Arc<Room>,
    defaults: Arc<Defaults>,
    tunnel: Option<Arc<Tunnel>>,
}

/// A connection that counts against the lanes' share.
pub struct LaneConnection {
    db: PoolConnection<Postgres>,
    _place: Place,
    enter_defaults: String,
}

impl LaneConnection {
    /// What follows the statements that begin a batch.
    pub(crate) fn enter_defaults(&self) -> &str {
        &self.enter_defaults
    }

    pub fn close_on_drop(&mut self) {
        self.db.close_on_drop();
    }
}

impl Deref for LaneConnection {
    type Target = PgConnection;

    fn deref(&self) -> &PgConnection {
        &self.db
    }
}

impl DerefMut for LaneConnection {
    fn deref_mut(&mut self) -> &mut PgConnection {
        &mut self.db
    }
}

pub struct ServerInfo {
    pub version: String,
    /// As `server_version_num` has it.
    pub version_number: i32,
    pub database: String,
    pub fsync: bool,
}

impl Pools {
    /// Connections are made when first needed. `activities` is how many may run at once.
    pub fn new(options: &PgConnectOptions, activities: u32) -> std::io::Result<Self> {
        let tunnel = Tunnel::open(options)?.map(Arc::new);
        let options = &tunnel.as_ref().map_or_else(|| options.clone(), |tunnel| tunnel.entrance());
        let defaults = Arc::new(Defaults::new(options));
        let room = Arc::new_cyclic(|room: &Weak<Room>| {
            let pool = |size: u32, keeps: fn(&Room) -> bool| {
                let room = room.clone();
                PgPoolOptions::new()
                    .max_connections(size.max(2))
                    .acquire_timeout(ACQUIRE_TIME)
                    .idle_timeout(Duration::from_secs(60))
                    .after_release(move |_, _| {
                        std::future::ready(Ok(room.upgrade().is_some_and(|room| keeps(&room)))).boxed()
                    })
            };
            let (on_connect, on_acquire) = (defaults.clone(), defaults.clone());
            let business = pool(activities, Room::has_plenty)
                .acquire_timeout(2 * ACQUIRE_TIME)
                // The look at the settings shows a dead connection too.
                .test_before_acquire(false)
                .after_connect(move |db, _| on_connect.clone().enter(db).boxed())
                .before_acquire(move |db, _| on_acquire.clone().enter(db).map_ok(|()| true).boxed());
            let pools = [pool(8, Room::ledger_keeps), pool(activities, Room::lanes_keep), business];
            Room::new(pools.map(|pool| pool.connect_lazy_with(options.clone())))
        });
        let [ledger, lanes, business] = room.pools.clone();
        Ok(Self { ledger, lanes, business, room, defaults, tunnel })
    }

    /// Connects once without a pool, which would hide the cause of a failure behind its timeout.
    ///
    /// Two connections then prepare a statement under the same name, which shows a pooler that would mix them up.
    #[boxed]
    pub async fn probe(&self) -> sqlx::Result<()> {
        if let Some(tunnel) = &self.tunnel {
            tunnel.probe().await?;
        }
        let mut first = PgConnection::connect_with(&self.ledger.connect_options()).await?;
        sqlx::query("SELECT 1").execute(&mut first).await?;
        Defaults::check_variables(&mut first).await?;
        first.close().await?;
        sqlx::query("SELECT 1").execute(&mut *self.acquire(&self.ledger).await?).await.map(drop)
    }

    /// Queues while the pool's connections are in use. Otherwise the error says why there is none.
    pub(crate) async fn acquire(&self, pool: &PgPool) -> sqlx::Result<PoolConnection<Postgres>> {
        let began = Instant::now();
        // A connection in use is worth a short wait, where a new one would be refused.
        while !self.room.has_plenty() && pool.size() > 0 && began.elapsed() < SUSPICIOUS_WAIT {
            match pool.try_acquire() {
                Some(db) => return Ok(db),
                None => sleep(POLL_EVERY / 5).await,
            }
        }
        loop {
            let acquired = tokio::select! {
                biased;
                acquired = pool.acquire() => acquired,
                freed = self.freed(pool) => Ok(freed),
            };
            match acquired {
                Err(sqlx::Error::PoolTimedOut) => match self.shortage().await {
                    sqlx::Error::PoolTimedOut if began.elapsed() < QUEUE_TIME => {}
                    cause => return Err(cause),
                },
                acquired => return acquired,
            }
        }
    }

    /// Once sqlx has begun to connect it tries until its timeout, and does not see a connection that comes free.
    async fn freed(&self, pool: &PgPool) -> PoolConnection<Postgres> {
        let began = Instant::now();
        loop {
            sleep(POLL_EVERY).await;
            if !self.room.has_plenty()
                && let Some(db) = pool.try_acquire()
            {
                return db;
            }
            if began.elapsed() > SUSPICIOUS_WAIT {
                self.room.look_meanwhile();
            }
        }
    }

    /// A connection for a slice, whose batches run under the settings that `psql` gets.
    pub async fn lane_with_defaults(&self) -> sqlx::Result<LaneConnection> {
        let mut lane = self.lane().await?;
        let SessionSettings { time_zone, date_style } = self.default_settings(&mut lane).await?;
        for (name, value, own) in [("TimeZone", time_zone, "UTC"), ("DateStyle", date_style, "ISO, MDY")] {
            if value != own {
                lane.enter_defaults +=
                    &format!("; SET LOCAL {name} = E'{}'", value.replace('\\', r"\\").replace('\'', "''"));
            }
        }
        Ok(lane)
    }

    /// Closes a lane's connection and gives it another, with no further share of the connections.
    pub async fn reconnect(&self, lane: &mut LaneConnection) -> sqlx::Result<()> {
        lane.db.close_on_drop();
        lane.db = self.acquire(&self.lanes).await?;
        Ok(())
    }

    /// A connection of the lanes' pool.
    pub async fn lane(&self) -> sqlx::Result<LaneConnection> {
        let (began, _waiting) = (Instant::now(), self.room.waiting_lanes.clone());
        while began.elapsed() < ACQUIRE_TIME {
            if self.room.has_place() {
                let db = self.acquire(&self.lanes).await?;
                if let Some(_place) = self.room.take_place() {
                    return Ok(LaneConnection { db, _place, enter_defaults: String::new() });
                }
            }
            sleep(POLL_EVERY).await;
        }
        Err(room::limit_error("the lanes have their share of the connections"))
    }

    /// Opens business code's first connection, since a wait inside its own pool is noticed only at the timeout.
    pub async fn prepare_business(&self) -> sqlx::Result<()> {
        if self.business.size() == 0 && self.room.has_plenty() {
            self.acquire(&self.business).await?;
        }
        Ok(())
    }

    /// Whether PostgreSQL has lately refused a connection, so that one which is held keeps others waiting.
    pub fn is_crowded(&self) -> bool {
        !self.room.has_plenty()
    }

    /// Why a pool has timed out. It is `PoolTimedOut` again if PostgreSQL takes connections.
    #[boxed]
    pub async fn shortage(&self) -> sqlx::Error {
        self.room.shortage().await
    }

    /// Those that `psql` gets.
    pub async fn default_settings(&self, db: &mut PgConnection) -> sqlx::Result<SessionSettings> {
        let mut looked = self.defaults.query(db).await;
        if looked.as_ref().is_err_and(is_connection_limit) {
            self.room.make_room().await;
            looked = self.defaults.query(db).await;
        }
        Ok(looked?.1)
    }

    pub async fn close(&self) {
        futures::join!(self.ledger.close(), self.lanes.close(), self.business.close());
    }

    #[boxed]
    pub async fn server_info(&self) -> sqlx::Result<ServerInfo> {
        let sql = "SELECT current_setting('server_version'), current_setting('server_version_num')::integer,
                          current_database()::text, current_setting('fsync')::boolean";
        let (version, version_number, database, fsync) = sqlx::query_as(sql).fetch_one(&self.ledger).await?;
        Ok(ServerInfo { version, version_number, database, fsync })
    }

    /// `name` is `SCHEMA.TABLE`, with no quotes.
    #[boxed]
    pub async fn has_table(&self, name: &str) -> sqlx::Result<bool> {
        let sql = "SELECT EXISTS (SELECT FROM pg_tables WHERE schemaname || '.' || tablename = $1)";
        sqlx::query_scalar(sql).bind(name).fetch_one(&self.business).await
    }

    /// Runs statements on a connection of business code.
    #[boxed]
    pub async fn run_script(&self, sql: &'static str) -> sqlx::Result<()> {
        sqlx::raw_sql(sql).execute(&self.business).await.map(drop)
    }
}
