//! One slice: batch after batch on one connection, for a few seconds.

mod batch;
mod settle;

use std::time::Duration;

use serde_json::{Map, Value};
use sqlx::Postgres;
use sqlx::pool::PoolConnection;
use tokio::time::Instant;
use waybill_api::engine::Spooled;
use waybill_ledger::{ChunkState, Error as LedgerError};
use waybill_workflows::{Next, Slice, SliceEnd};

use super::{Turn, Working};
use crate::Engine;
use crate::input::Verifier;
use crate::standing::execution_id;
use crate::stop::{Stop, Worked};

/// Long enough to dwarf Temporal's round trip, and short enough for other tasks to get their turn.
const SLICE_TIME: Duration = Duration::from_secs(3);
/// How long a batch may go on once its worker shuts down. Then it is rolled back.
const LAST_BATCH_TIME: Duration = Duration::from_secs(3);

impl Engine {
    pub(crate) async fn process(&self, slice: Slice, turn: &Turn) -> SliceEnd {
        let mut resume_at = slice.chunks.start;
        let worked = self.run_slice(&slice, turn, &mut resume_at).await;
        let standing = self.conclude(slice.run, worked).await;
        let next = Some(standing.next).filter(|next| !matches!(next, Next::Process(_)));
        SliceEnd { resume_at, next, progress: standing.progress }
    }

    async fn run_slice(&self, slice: &Slice, turn: &Turn, resume_at: &mut i32) -> Worked {
        let working = self.open(execution_id(slice.run), turn, slice.lane, slice.chunks.clone()).await?;
        if working.task.rest_until.is_some_and(|until| until > working.task.now) {
            return Ok(());
        }
        working.check_error_limit().await?;
        let mut lane = Lane::open(&working).await?;
        let give_up = async {
            working.watch(None).await;
            turn.shutdown.cancelled().await;
            tokio::time::sleep(LAST_BATCH_TIME).await;
        };
        let worked = tokio::select! {
            worked = lane.run(resume_at) => worked,
            () = give_up => return Err(Stop::Yield),
        };
        let rollbacks = lane.close(&worked);
        if matches!(worked, Err(Stop::Outage(_))) {
            self.metrics.retry(&working.task.kind, "outage");
            return worked;
        }
        if rollbacks > 0 {
            self.ledger.count_rollbacks(&working.attempt, rollbacks).await?;
        }
        self.ledger.mirror_counts(working.attempt.id).await?;
        worked
    }
}

struct Lane<'a> {
    working: &'a Working<'a>,
    verifier: Verifier<'a>,
    db: PoolConnection<Postgres>,
    /// Until then the connection may be inside a batch, or a COPY, and must not go back to the pool.
    is_closed: bool,
    context: Map<String, Value>,
    started: Instant,
    settled: u32,
    rollbacks: i64,
    /// Passing faults in a row.
    faults: u32,
    /// The task has rested, and no item has gone through since.
    on_probation: bool,
}

impl<'a> Lane<'a> {
    async fn open(working: &'a Working<'a>) -> Worked<Self> {
        let (engine, task) = (working.engine, &working.task);
        engine.ledger.open_lane(&working.attempt).await?;
        Ok(Self {
            working,
            verifier: working.verifier(),
            context: Map::new(),
            db: engine.pools.lanes.acquire().await?,
            is_closed: false,
            started: Instant::now(),
            settled: 0,
            rollbacks: 0,
            faults: 0,
            on_probation: task.rests > 0,
        })
    }

    /// Gives the connection back, and returns the rollbacks seen.
    fn close(mut self, worked: &Worked) -> i64 {
        self.is_closed = worked.is_ok();
        self.rollbacks
    }

    /// Works through the slice. `resume_at` is always the first chunk that may have a pending item.
    async fn run(&mut self, resume_at: &mut i32) -> Worked {
        let (engine, task, end) = (self.working.engine, self.working.task.id, self.working.chunks.end);
        while *resume_at < end {
            let stored = engine.ledger.segment_of(task, *resume_at).await?;
            let until = end.min(stored.chunks.end);
            let chunks = engine.ledger.pending_chunks(task, *resume_at..until).await?;
            if !chunks.is_empty() {
                // Read after the marks: if an older attempt commits in between, the gate refuses the stale context too.
                if self.working.code.kind.keeps_context || self.working.task.job_id.is_some() {
                    self.context = engine.ledger.context(task).await?;
                }
                let segment = engine.store.get_segment(task, &stored).await?;
                for mut chunk in chunks {
                    *resume_at = chunk.chunk_no;
                    let items = segment.items(chunk.chunk_no)?;
                    if !self.run_chunk(&mut chunk, items).await? {
                        return Ok(());
                    }
                }
            }
            *resume_at = until;
        }
        Ok(())
    }

    /// Returns whether the chunk is done, which it is not if the slice's time is up.
    async fn run_chunk(&mut self, chunk: &mut ChunkState, items: Vec<Spooled>) -> Worked<bool> {
        let positions: Vec<usize> = chunk.pending().collect();
        let is_pending = |(position, _): &(usize, Spooled)| positions.binary_search(position).is_ok();
        let items: Vec<Spooled> = items.into_iter().enumerate().filter(is_pending).map(|(_, item)| item).collect();
        if items.len() != positions.len() {
            return Err(LedgerError::Damaged("the task's spool does not match its details".into()).into());
        }
        let rate = self.working.task.options.rate.map(|rate| rate.get());
        // Four batches a second keep a slow rate even.
        let size = self.working.code.kind.batch_size.min(rate.map_or(usize::MAX, |rate| rate.div_ceil(4) as usize));
        for (positions, items) in positions.chunks(size).zip(items.chunks(size)) {
            if self.settled > 0 && self.faults == 0 && self.started.elapsed() > SLICE_TIME {
                return Ok(false);
            }
            let began = Instant::now();
            self.settle(chunk, positions, items).await?;
            self.settled += 1;
            if let Some(rate) = rate {
                let share = Duration::from_secs(items.len() as u64) / rate;
                self.sleep(share.saturating_sub(began.elapsed())).await?;
            }
        }
        Ok(true)
    }

    async fn sleep(&self, duration: Duration) -> Worked {
        self.working.stop.run_until_cancelled(tokio::time::sleep(duration)).await.ok_or(Stop::Yield)
    }
}

impl Drop for Lane<'_> {
    fn drop(&mut self) {
        if !self.is_closed {
            self.db.close_on_drop();
        }
    }
}
