//! Ties the activities' definitions to the engine, with heartbeats around each.

#![allow(
    dead_code,
    reason = "the macro adds a constant for each activity, and workflows name those of the definitions"
)]

use std::sync::Arc;
use std::time::Duration;

use temporalio_macros::activities;
use temporalio_sdk::ApplicationFailure;
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;
use waybill_ledger::Error as LedgerError;
use waybill_workflows::{Check, Firing, Next, NextStep, Run, Slice, SliceEnd, definitions};

use crate::standing::execution_id;
use crate::stop::Stop;
use crate::work::Turn;
use crate::{Engine, ErrorKind, ServiceError};

const HEARTBEAT: Duration = Duration::from_millis(500);
/// A worker of the deployment that lacks a scheduled job leaves it to the others for so many attempts.
const ATTEMPTS_AT_UNKNOWN_JOB: u32 = 30;

#[derive(Clone)]
pub(super) struct Bindings {
    pub engine: Arc<Engine>,
    /// Where the work runs.
    pub runtime: Handle,
    pub shutdown: CancellationToken,
}

#[activities]
impl Bindings {
    #[activity(definition = definitions::Check)]
    async fn check(self: Arc<Self>, ctx: ActivityContext, check: Check) -> Result<NextStep, ActivityError> {
        let checked = self.attend(&ctx, check.run.task, async move |engine, _| {
            // Signals are delivered once, so until they are in the row this must fail and be tried again.
            match engine.apply_signals(&check).await {
                Err(Stop::Outage(reason)) if !check.signals.is_empty() => Err(reason),
                applied => Ok(engine.conclude(check.run, applied).await),
            }
        });
        checked.await?.map_err(|reason| ApplicationFailure::new(reason).into())
    }

    #[activity(definition = definitions::Precheck)]
    async fn precheck(self: Arc<Self>, ctx: ActivityContext, run: Run) -> Result<NextStep, ActivityError> {
        let work = async move |engine: Arc<Engine>, turn| {
            engine.conclude(run, engine.precheck(execution_id(run), &turn).await).await
        };
        self.attend(&ctx, run.task, work).await
    }

    #[activity(definition = definitions::Decide)]
    async fn decide(self: Arc<Self>, ctx: ActivityContext, run: Run) -> Result<NextStep, ActivityError> {
        let work =
            async move |engine: Arc<Engine>, _| engine.conclude(run, engine.decide(execution_id(run)).await).await;
        self.attend(&ctx, run.task, work).await
    }

    #[activity(definition = definitions::Process)]
    async fn process(self: Arc<Self>, ctx: ActivityContext, slice: Slice) -> Result<SliceEnd, ActivityError> {
        self.attend(&ctx, slice.run.task, async move |engine, turn| engine.process(slice, &turn).await).await
    }

    #[activity(definition = definitions::Summarize)]
    async fn summarize(self: Arc<Self>, ctx: ActivityContext, run: Run) -> Result<NextStep, ActivityError> {
        let work = async move |engine: Arc<Engine>, turn| {
            engine.conclude(run, engine.summarize(execution_id(run), &turn).await).await
        };
        self.attend(&ctx, run.task, work).await
    }

    #[activity(definition = definitions::Handle)]
    async fn handle(self: Arc<Self>, ctx: ActivityContext, run: Run) -> Result<NextStep, ActivityError> {
        let work = async move |engine: Arc<Engine>, turn| {
            engine.conclude(run, engine.handle(execution_id(run), &turn).await).await
        };
        self.attend(&ctx, run.task, work).await
    }

    #[activity(definition = definitions::PrepareStep)]
    async fn prepare_step(self: Arc<Self>, ctx: ActivityContext, run: Run) -> Result<NextStep, ActivityError> {
        let work = async move |engine: Arc<Engine>, turn: Turn| {
            let prepared = turn.shutdown.run_until_cancelled(engine.prepare_step(execution_id(run))).await;
            engine.conclude(run, prepared.unwrap_or(Err(Stop::Yield))).await
        };
        self.attend(&ctx, run.task, work).await
    }

    #[activity(definition = definitions::End)]
    async fn end(self: Arc<Self>, ctx: ActivityContext, run: Run) -> Result<NextStep, ActivityError> {
        let work = async move |engine: Arc<Engine>, _| engine.conclude(run, engine.end(execution_id(run)).await).await;
        self.attend(&ctx, run.task, work).await
    }

    #[activity(definition = definitions::HasEnded)]
    async fn has_ended(self: Arc<Self>, ctx: ActivityContext, run: Run) -> Result<bool, ActivityError> {
        let work = async move |engine: Arc<Engine>, _| matches!(engine.conclude(run, Ok(())).await.next, Next::Exit);
        self.attend(&ctx, run.task, work).await
    }

    #[activity(definition = definitions::CreateScheduledJob)]
    async fn create_scheduled_job(self: Arc<Self>, ctx: ActivityContext, job: String) -> Result<Firing, ActivityError> {
        let (key, attempt) = (ctx.info().workflow_id.clone().unwrap_or_default(), ctx.info().attempt);
        let created =
            self.attend(&ctx, 0, async move |engine, _| engine.create_scheduled_job(&job, &key).await).await?;
        created.map_err(|error| {
            let may_pass = error.kind() == ErrorKind::UnknownKind && attempt < ATTEMPTS_AT_UNKNOWN_JOB;
            failure(&error, may_pass || error.kind() == ErrorKind::Unavailable)
        })
    }

    #[activity(definition = definitions::ApplyRetention)]
    async fn apply_retention(self: Arc<Self>, ctx: ActivityContext) -> Result<u64, ActivityError> {
        let work = async move |engine: Arc<Engine>, turn: Turn| {
            turn.shutdown.run_until_cancelled(engine.apply_retention()).await.unwrap_or(Ok(0))
        };
        // The schedule's next run goes on where this one failed.
        self.attend(&ctx, 0, work).await?.map_err(|error: LedgerError| failure(&error.into(), false))
    }
}

impl Bindings {
    /// Runs work on the main runtime and heartbeats for it. If Temporal takes the work away, it is dropped.
    async fn attend<T, F>(
        &self,
        ctx: &ActivityContext,
        task: i64,
        work: impl FnOnce(Arc<Engine>, Turn) -> F,
    ) -> Result<T, ActivityError>
    where
        T: Send + 'static,
        F: Future<Output = T> + Send + 'static,
    {
        let turn = Turn { attempt: ctx.info().attempt, shutdown: self.shutdown.clone() };
        let span = tracing::error_span!(parent: None, "activity", task, name = ctx.info().activity_type);
        let mut work = AbortOnDropHandle::new(self.runtime.spawn(work(self.engine.clone(), turn).instrument(span)));
        loop {
            tokio::select! {
                done = &mut work => return done.map_err(|_| self.panicked()),
                () = ctx.cancelled() => return Err(ActivityError::cancelled()),
                () = tokio::time::sleep(HEARTBEAT) => ctx.record_heartbeat(()).await?,
            }
        }
    }

    /// A panic counts as a lost worker, so that it does not repeat for ever.
    fn panicked(&self) -> ActivityError {
        self.engine.life.begin_anew();
        ApplicationFailure::new("the activity stopped unexpectedly").into()
    }
}

/// Only the safe text goes into Temporal's history.
fn failure(error: &ServiceError, may_pass: bool) -> ActivityError {
    tracing::warn!(cause = std::error::Error::source(error), "{error}");
    let message = error.to_string();
    if may_pass { ApplicationFailure::new(message).into() } else { ApplicationFailure::non_retryable(message).into() }
}
