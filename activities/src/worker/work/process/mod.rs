//! One slice: batch after batch on one connection, for a few seconds.

mod batch;
mod commits;
mod retries;
mod sizing;
mod waves;

use std::time::Duration;

use async_recursion::async_recursion as boxed;
use serde_json::{Map, Value};
use tokio::time::Instant;
use waybill_ledger::{LaneConnection, Marks};
use waybill_workflows::{Next, Slice, SliceEnd};

use self::commits::Commits;
pub(crate) use self::sizing::KeptSizings;
use self::sizing::Sizing;
use self::waves::{Group, Waves};
use super::verifier::Verifier;
use super::{Invocation, Working};
use crate::failure::{WorkError, WorkResult};
use crate::worker::Worker;
use crate::worker::control::execution_id;

/// Long enough to dwarf Temporal's round trip, and short enough for other tasks to get their turn.
const SLICE_TIME: Duration = Duration::from_secs(3);
/// How long a batch may go on once its worker shuts down. Then it is rolled back.
const LAST_BATCH_TIME: Duration = Duration::from_secs(3);

impl Worker {
    #[boxed]
    pub(crate) async fn process(&self, slice: Slice, invocation: &Invocation) -> SliceEnd {
        let mut resume_at = slice.chunks.start;
        let worked = self.run_slice(&slice, invocation, &mut resume_at).await;
        let step = self.conclude(slice.run, worked).await;
        // Any answer ends the round, which is also how its number of lanes changes.
        let goes_on = |next: &Next| matches!(next, Next::Process(round) if [0, round.lanes].contains(&slice.lanes));
        let next = Some(step.next).filter(|next| !goes_on(next));
        SliceEnd { resume_at, next, progress: step.progress }
    }

    async fn run_slice(&self, slice: &Slice, invocation: &Invocation, resume_at: &mut i32) -> WorkResult {
        let working = self.open(execution_id(slice.run), invocation, slice.lane, slice.chunks.clone()).await?;
        let is_spare = slice.lanes > working.task.lanes_now();
        if is_spare || working.task.rest_until.is_some_and(|until| until > working.task.now) {
            return Ok(());
        }
        working.check_error_limit().await?;
        let mut lane = Lane::open(&working, self.sizings.take(working.attempt.id)).await?;
        let give_up = async {
            working.watch(None).await;
            invocation.shutdown.cancelled().await;
            tokio::time::sleep(LAST_BATCH_TIME).await;
        };
        let worked = tokio::select! {
            worked = working.unless_blocked(lane.run(resume_at)) => worked,
            () = give_up => return Err(WorkError::Yield),
        };
        if worked.is_ok() && lane.is_out_of_time() {
            self.sizings.keep(working.attempt.id, lane.sizing);
        }
        // A transaction that has not ended holds the lane's row until its connection has closed.
        let is_row_free = worked.is_ok() || !lane.commits.is_whole();
        let rollbacks = lane.close(&worked);
        if matches!(worked, Err(WorkError::Outage(_))) {
            self.engine.metrics.retry(&working.task.kind, "outage");
            return worked;
        }
        if rollbacks > 0 && is_row_free {
            self.engine.ledger.count_rollbacks(&working.attempt, rollbacks).await?;
        }
        self.engine.ledger.mirror_counts(working.attempt.id).await?;
        worked
    }
}

struct Lane<'a> {
    working: &'a Working<'a>,
    verifier: Verifier<'a>,
    db: LaneConnection,
    /// Until then the connection may be inside a batch, or a COPY, and must not go back to the pool.
    has_ended_cleanly: bool,
    context: Map<String, Value>,
    /// The chunks at hand.
    marks: Marks,
    /// When the slice is to end.
    deadline: Instant,
    batches: u32,
    sizing: Sizing,
    rollbacks: i64,
    /// Passing faults in a row.
    faults: u32,
    /// The task has rested, and no item has gone through since.
    on_probation: bool,
    commits: Commits,
}

impl<'a> Lane<'a> {
    async fn open(working: &'a Working<'a>, sizing: Option<Sizing>) -> WorkResult<Self> {
        let (engine, task) = (working.engine, &working.task);
        engine.ledger.open_lane(&working.attempt).await?;
        Ok(Self {
            working,
            verifier: working.verifier(),
            context: Map::new(),
            db: engine.pools.lane_with_defaults().await?,
            has_ended_cleanly: false,
            marks: Marks::new(),
            deadline: Instant::now() + SLICE_TIME,
            batches: 0,
            sizing: sizing.unwrap_or_else(|| Sizing::new(working.code.kind.batch_size)),
            rollbacks: 0,
            faults: 0,
            on_probation: task.rests > 0,
            commits: Commits::of(&task.options),
        })
    }

    /// Gives the connection back, and returns the rollbacks seen.
    fn close(mut self, worked: &WorkResult) -> i64 {
        self.has_ended_cleanly = worked.is_ok();
        self.rollbacks
    }

    /// Works through the slice. `resume_at` is always the first chunk that may have a pending item.
    async fn run(&mut self, resume_at: &mut i32) -> WorkResult {
        self.begin_slice().await?;
        let mut reached = *resume_at;
        let mut written = self.write_waves(&mut reached).await;
        if self.begin_again().await? {
            written = self.write_waves(&mut reached).await;
        }
        let ended = self.end_slice(written).await;
        if ended.is_ok() || !self.commits.is_whole() {
            *resume_at = reached;
        }
        ended
    }

    /// The write loop. It ends early when the slice's time is up.
    #[boxed]
    async fn write_waves(&mut self, reached: &mut i32) -> WorkResult {
        let (working, began) = (self.working, Instant::now());
        let mut waves = Waves::open(working).await?;
        // A ranked task reads all that is left in each slice, which must stay a small part of its work.
        self.deadline += began.elapsed() * 10;
        while waves.advance().await? {
            if let Some(marks) = waves.take_marks() {
                self.marks = marks;
                // Read after the marks: if an older attempt commits in between, the gate refuses the stale context too.
                if working.code.kind.keeps_context || working.task.job_id.is_some() {
                    self.context = working.engine.ledger.context(working.task.id).await?;
                }
            }
            let wave = waves.take(self.batch_size())?;
            let mut rest = wave.as_group();
            while rest.len() > 0 {
                *reached = if working.task.ranked { working.chunks.start } else { rest.places[0].chunk_no };
                if self.is_out_of_time() {
                    return Ok(());
                }
                let done = self.write_at_rate(rest.take(self.batch_size_at(rest.items[0].no))).await?;
                rest = rest.skip(done);
            }
        }
        *reached = working.chunks.end;
        Ok(())
    }

    fn is_out_of_time(&self) -> bool {
        self.batches > 0 && self.faults == 0 && Instant::now() > self.deadline && !self.commits.is_whole()
    }

    fn batch_size(&self) -> usize {
        let task = &self.working.task;
        // Four batches a second keep a slow rate even.
        let by_rate = task.options.rate.map(|rate| rate.get().div_ceil(4) as usize);
        let by_limit = self
            .working
            .code
            .kind
            .rate_limit
            .map(|(items, per)| ((f64::from(items) / per.as_secs_f64().max(0.25) / 4.0) as usize).max(1));
        by_rate.into_iter().chain(by_limit).chain(task.max_batch).fold(self.sizing.size(), usize::min)
    }

    /// The same for a batch that begins with this item, which a service may have asked to wait.
    fn batch_size_at(&self, item_no: i64) -> usize {
        let deferred = self.working.task.deferred.filter(|batch| (batch.first_no..=batch.last_no).contains(&item_no));
        deferred.map_or(usize::MAX, |batch| batch.size).min(self.batch_size())
    }

    /// Returns how many of the first items are done.
    async fn write_at_rate(&mut self, batch: Group<'_>) -> WorkResult<usize> {
        let began = Instant::now();
        let done = self.write_with_retries(batch).await?;
        self.batches += 1;
        if self.may_grow() {
            self.sizing.note(batch.len(), done, began.elapsed());
        }
        if let Some(rate) = self.working.task.options.rate {
            let share = Duration::from_secs(batch.take(done).work() as u64) / rate.get();
            self.working.sleep(self.working.engine.pacing.of(share.saturating_sub(began.elapsed()))).await?;
        }
        Ok(done)
    }

    fn may_grow(&self) -> bool {
        self.working.code.traits().grows_batches && !self.working.task.ranked
    }

    /// Whether the batch is larger than the kind's own size.
    fn has_grown(&self, batch: Group<'_>) -> bool {
        self.may_grow() && batch.len() > self.working.code.kind.batch_size
    }
}

impl Drop for Lane<'_> {
    fn drop(&mut self) {
        if !self.has_ended_cleanly {
            self.db.close_on_drop();
        }
    }
}
