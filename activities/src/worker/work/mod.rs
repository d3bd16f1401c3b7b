//! The activities that run business code, and what they all do first and meanwhile.

mod handle;
mod precheck;
mod process;
mod summarize;
mod verifier;
mod waits;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};
use std::time::Duration;

use async_recursion::async_recursion as boxed;
use tokio::time::{Instant, MissedTickBehavior, interval_at};
use tokio_util::sync::CancellationToken;
use waybill_api::Source;
use waybill_api::engine::{CountedIn, Implementation, Meter, judge_error_limit};
use waybill_ledger::{Attempt, ExecutionId, Record};

pub(super) use self::process::KeptSizings;
use self::verifier::Verifier;
use super::losses::Isolation;
use super::{Slot, Worker};
use crate::engine::Engine;
use crate::failure::{WorkError, WorkResult};
use crate::request::{AWAITS_PROCESSOR, merge_options, params};

const WATCH_EVERY: Duration = Duration::from_millis(250);
/// A frozen worker can take an attempt and start it late, so one eviction at the start is not enough.
const TICKS_AN_EVICTION: u32 = 8;

/// What Temporal says of one call of an activity.
#[derive(Clone, Debug)]
pub(crate) struct Invocation {
    /// From 1. A later one follows a worker that died or froze.
    pub attempt: u32,
    pub shutdown: CancellationToken,
}

/// One attempt at a task that is open for work.
pub(crate) struct Working<'a> {
    pub engine: &'a Engine,
    pub task: Record,
    pub code: &'a Implementation,
    pub source: Source,
    pub attempt: Attempt,
    chunks: Range<i32>,
    is_recovery: bool,
    _isolation: Option<Isolation<'a>>,
    /// Cancelled when the fence closes or the worker shuts down.
    stop: CancellationToken,
    /// The same, in the form that a batch reads between items.
    stopping: Arc<AtomicBool>,
    slot: Slot<'a>,
    /// The backend that stood in this attempt's way at the last look, or 0.
    blocker: AtomicI32,
}

impl Worker {
    #[boxed]
    async fn open<'a>(
        &'a self,
        id: ExecutionId,
        invocation: &'a Invocation,
        lane: i32,
        chunks: Range<i32>,
    ) -> WorkResult<Working<'a>> {
        let started = self.start(id).await;
        // A frozen worker must not keep its locks for as long as the task is paused.
        if matches!(started, Err(WorkError::Yield))
            && invocation.attempt > 1
            && self.engine.ledger.record(id.task).await?.execution_id() == id
        {
            self.engine.ledger.evict_predecessors(&self.engine.ledger.attempt(id, lane).await?, chunks.clone()).await?;
        }
        let mut task = started?;
        let code = self.engine.registry.implementation(&task.processor)?;
        let attempt = self.engine.ledger.attempt(id, lane).await?;
        self.engine.ledger.evict_predecessors(&attempt, chunks.clone()).await?;
        let is_recovery = invocation.attempt > 1;
        let _isolation = self.check_losses(&task, &attempt, is_recovery).await?;
        if task.input_mode != code.kind.input || task.is_handler != code.as_handler().is_some() {
            return Err(WorkError::technical("processor", message!(kind_input_changed, kind = task.kind)));
        }
        if task.template == AWAITS_PROCESSOR {
            self.adopt(&mut task, code, &attempt).await?;
        }
        if chunks.is_empty() {
            self.engine.pools.prepare_business().await?;
        }
        let source = self.engine.source(&task).await?;
        let (stop, stopping) = (invocation.shutdown.child_token(), Arc::default());
        let (slot, blocker) = (self.slots.take(&task.processor), AtomicI32::default());
        Ok(Working {
            engine: &self.engine,
            task,
            code,
            source,
            attempt,
            chunks,
            is_recovery,
            _isolation,
            stop,
            stopping,
            slot,
            blocker,
        })
    }

    /// Gives a task that was queued without its processor the settings of its kind.
    async fn adopt(&self, task: &mut Record, code: &Implementation, attempt: &Attempt) -> WorkResult {
        let config = self.engine.registry.kind(&task.kind)?;
        task.task.params = params::resolve(&config.params, config.open_params, &task.params)?;
        task.task.options = merge_options(&config.options, &task.options, code)?;
        task.template = config.template.clone();
        Ok(self.engine.ledger.adopt(attempt, task, config.restartable).await?)
    }
}

impl Working<'_> {
    fn verifier(&self) -> Verifier<'_> {
        let mut verifier = Verifier::new(self.engine, &self.task, self.code, self.attempt);
        if self.is_recovery {
            verifier.distrust();
        }
        verifier
    }

    /// Runs work that is simply dropped when the task or the worker stops.
    async fn until_stopped<T>(
        &self,
        meter: Option<&Meter>,
        work: impl Future<Output = WorkResult<T>>,
    ) -> WorkResult<T> {
        tokio::select! {
            worked = self.unless_blocked(work) => worked,
            () = self.watch(meter) => Err(WorkError::Yield),
        }
    }

    /// Publishes progress, and returns once the task or the worker stops.
    async fn watch(&self, meter: Option<&Meter>) {
        let (ledger, id) = (&self.engine.ledger, self.attempt.id);
        let mut ticks = interval_at(Instant::now() + WATCH_EVERY, WATCH_EVERY);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let poll = |tick: u32| async move {
            match meter.map(Meter::read) {
                Some((done, total)) => ledger.set_progress(id, done, total).await?,
                None if self.chunks.is_empty() => {}
                None => ledger.mirror_counts(id).await?,
            }
            if tick.is_multiple_of(TICKS_AN_EVICTION) {
                ledger.evict_predecessors(&self.attempt, self.chunks.clone()).await?;
            }
            ledger.is_open(id).await
        };
        let closed = async {
            for tick in 1..=u32::MAX {
                ticks.tick().await;
                // The work itself meets and reports an outage.
                if matches!(poll(tick).await, Ok(false)) {
                    break;
                }
            }
        };
        self.stop.run_until_cancelled(closed).await;
        self.stopping.store(true, Ordering::Relaxed);
        self.stop.cancel();
    }

    /// Refuses an exit status that the kind has not declared, since no job could have been checked against it.
    fn check_exit_status(&self, exit_status: Option<&String>) -> WorkResult {
        match exit_status.filter(|status| !self.code.kind.exit_statuses.contains(status)) {
            Some(status) => {
                let mistake = message!(mistake_exit_status, status = quoted(&status));
                Err(WorkError::technical("processor", mistake))
            }
            None => Ok(()),
        }
    }

    /// Fails the task if more items have failed than its limit allows.
    async fn check_error_limit(&self) -> WorkResult {
        let options = &self.task.options;
        let Some(total) = options.max_errors.and(self.task.total) else { return Ok(()) };
        let failed = self.engine.ledger.skips(self.attempt.id).await?;
        judge_error_limit(options, CountedIn::Processing, failed, total).map(WorkError::fault).map_or(Ok(()), Err)
    }
}
