//! Shares out the connections where PostgreSQL allows fewer than the pools may open.
//!
//! sqlx retries a refused connection silently, so a connection of no pool asks for the cause. After a refusal the room
//! is *crowded* for a while: only the ledger keeps an idle connection, which every other user needs for its progress,
//! and the lanes leave some to business code.

use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use sqlx::{Connection, PgConnection, PgPool};
use tokio::time::{Instant, timeout};

use crate::is_connection_limit;

const CROWDED_FOR: Duration = Duration::from_secs(60);
/// How long one probe answers for all who wait.
const PROBE_LIFE: Duration = Duration::from_secs(1);
const CONNECT_TIME: Duration = Duration::from_secs(10);

#[derive(Debug)]
pub(super) struct Room {
    /// The ledger's, the lanes' and business code's.
    pub pools: [PgPool; 3],
    /// Each lane that waits for a connection holds a clone.
    pub waiting_lanes: Arc<()>,
    lanes: Mutex<Lanes>,
    last_look: Arc<tokio::sync::Mutex<Option<(Instant, Answer)>>>,
}

#[derive(Debug, Default)]
struct Lanes {
    held: u32,
    /// While the room is crowded: how many connections they may hold, and until when.
    share: Option<(u32, Instant)>,
}

/// What came of an attempt to connect.
#[derive(Clone, Debug)]
enum Answer {
    Taken,
    Limit(String),
    Down(String),
}

/// One of the lanes' connections.
pub(super) struct Place(Arc<Room>);

impl Room {
    pub fn new(pools: [PgPool; 3]) -> Self {
        Self { pools, waiting_lanes: Arc::default(), lanes: Mutex::default(), last_look: Arc::default() }
    }

    pub fn has_plenty(&self) -> bool {
        self.lanes().share().is_none()
    }

    /// Whether the ledger's pool keeps a connection that is given back.
    pub fn ledger_keeps(&self) -> bool {
        self.has_plenty() || self.pools[0].num_idle() == 0
    }

    /// Whether the lanes' pool does, which it may for a lane that is about to take it.
    pub fn lanes_keep(&self) -> bool {
        self.has_plenty()
            || (Arc::strong_count(&self.waiting_lanes) > 1 && self.has_place() && self.pools[1].num_idle() == 0)
    }

    pub fn has_place(&self) -> bool {
        self.lanes().has_place()
    }

    pub fn take_place(self: &Arc<Self>) -> Option<Place> {
        let mut lanes = self.lanes();
        lanes.has_place().then(|| {
            lanes.held += 1;
            Place(self.clone())
        })
    }

    /// Follows a refusal: the lanes get one connection fewer than they hold, and the idle ones are closed.
    pub async fn make_room(&self) {
        {
            let mut lanes = self.lanes();
            if lanes.share().is_none() {
                tracing::warn!("PostgreSQL's connection limit is reached, so this process keeps fewer connections");
            }
            lanes.share = Some((lanes.held.saturating_sub(1).max(1), Instant::now() + CROWDED_FOR));
        }
        for (pool, kept) in self.pools.iter().zip([1, 0, 0]) {
            while pool.num_idle() > kept
                && let Some(idle) = pool.try_acquire()
            {
                // One that cannot say goodbye is closed all the same.
                let _ = idle.close().await;
            }
        }
    }

    /// Starts a probe that outlives its caller's wait, unless one is running or fresh.
    pub fn look_meanwhile(self: &Arc<Self>) {
        if let Ok(mut last) = self.last_look.clone().try_lock_owned()
            && fresh(&last).is_none()
        {
            let room = self.clone();
            tokio::spawn(async move { room.probe(&mut last).await });
        }
    }

    pub async fn shortage(&self) -> sqlx::Error {
        let mut last = self.last_look.lock().await;
        let answer = match fresh(&last) {
            Some(answer) => answer,
            None => self.probe(&mut last).await,
        };
        match answer {
            Answer::Taken => sqlx::Error::PoolTimedOut,
            Answer::Limit(cause) => limit_error(&cause),
            Answer::Down(cause) => io::Error::other(cause).into(),
        }
    }

    async fn probe(&self, last: &mut Option<(Instant, Answer)>) -> Answer {
        let connect = async { PgConnection::connect_with(&self.pools[0].connect_options()).await?.close().await };
        let answer = match timeout(CONNECT_TIME, connect).await {
            Ok(Ok(())) => Answer::Taken,
            Ok(Err(error)) if is_connection_limit(&error) => {
                self.make_room().await;
                Answer::Limit(error.to_string())
            }
            Ok(Err(error)) => Answer::Down(error.to_string()),
            Err(_) => Answer::Down(format!("no answer in {} s", CONNECT_TIME.as_secs())),
        };
        *last = Some((Instant::now(), answer.clone()));
        answer
    }

    fn lanes(&self) -> MutexGuard<'_, Lanes> {
        self.lanes.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn fresh(last: &Option<(Instant, Answer)>) -> Option<Answer> {
    last.as_ref().filter(|(at, _)| at.elapsed() < PROBE_LIFE).map(|(_, answer)| answer.clone())
}

impl Lanes {
    fn share(&self) -> Option<u32> {
        self.share.filter(|(_, until)| *until > Instant::now()).map(|(share, _)| share)
    }

    fn has_place(&self) -> bool {
        self.share().is_none_or(|share| self.held < share)
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.0.lanes().held -= 1;
    }
}

pub(super) fn limit_error(cause: &str) -> sqlx::Error {
    io::Error::new(io::ErrorKind::QuotaExceeded, cause).into()
}
