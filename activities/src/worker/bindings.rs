//! Ties the activities' definitions to the worker, with heartbeats around each.

#![allow(
    dead_code,
    reason = "the macro adds a constant for each activity, and workflows name those of the definitions"
)]

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use temporalio_macros::activities;
use temporalio_sdk::ApplicationFailure;
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;
use waybill_ledger::Error as LedgerError;
use waybill_workflows::{Check, Firing, Next, NextStep, Run, Slice, SliceEnd, definitions};

use super::Worker;
use super::control::execution_id;
use super::work::Invocation;
use crate::error::{ErrorKind, ServiceError};
use crate::failure::WorkError;

const HEARTBEAT: Duration = Duration::from_millis(500);
/// A worker of the deployment that lacks a scheduled job or a feed leaves it to the others for so many attempts.
const ATTEMPTS_AT_UNKNOWN_JOB: u32 = 30;

#[derive(Clone)]
pub(super) struct Bindings {
    pub worker: Arc<Worker>,
    /// Where the work runs.
    pub runtime: Handle,
    pub shutdown: CancellationToken,
}

#[activities]
impl Bindings {
    #[activity(definition = definitions::Check)]
    async fn check(self: Arc<Self>, ctx: ActivityContext, check: Check) -> Result<NextStep, ActivityError> {
        let checked = self.with_heartbeats(&ctx, check.run.task, async move |worker, _| {
            // Signals are delivered once, so until they are in the row this must fail and be tried again.
            match worker.apply_signals(&check).await {
                Err(WorkError::Outage(reason)) if !check.signals.is_empty() => Err(reason),
                applied => Ok(worker.answer(check.run, applied, true).await),
            }
        });
        checked.await?.map_err(|reason| ApplicationFailure::new(reason.english()).into())
    }

    #[activity(definition = definitions::Precheck)]
    async fn precheck(self: Arc<Self>, ctx: ActivityContext, run: Run) -> Result<NextStep, ActivityError> {
        let work = async move |worker: Arc<Worker>, invocation| {
            worker.conclude(run, worker.precheck(execution_id(run), &invocation).await).await
        };
        self.with_heartbeats(&ctx, run.task, work).await
    }

    #[activity(definition = definitions::Decide)]
    async fn decide(self: Arc<Self>, ctx: ActivityContext, run: Run) -> Result<NextStep, ActivityError> {
        let work =
            async move |worker: Arc<Worker>, _| worker.conclude(run, worker.decide(execution_id(run)).await).await;
        self.with_heartbeats(&ctx, run.task, work).await
    }

    #[activity(definition = definitions::Process)]
    async fn process(self: Arc<Self>, ctx: ActivityContext, slice: Slice) -> Result<SliceEnd, ActivityError> {
        self.with_heartbeats(&ctx, slice.run.task, async move |worker, invocation| {
            worker.process(slice, &invocation).await
        })
        .await
    }

    #[activity(definition = definitions::Summarize)]
    async fn summarize(self: Arc<Self>, ctx: ActivityContext, run: Run) -> Result<NextStep, ActivityError> {
        let work = async move |worker: Arc<Worker>, invocation| {
            worker.conclude(run, worker.summarize(execution_id(run), &invocation).await).await
        };
        self.with_heartbeats(&ctx, run.task, work).await
    }

    #[activity(definition = definitions::Handle)]
    async fn handle(self: Arc<Self>, ctx: ActivityContext, run: Run) -> Result<NextStep, ActivityError> {
        let work = async move |worker: Arc<Worker>, invocation| {
            worker.conclude(run, worker.handle(execution_id(run), &invocation).await).await
        };
        self.with_heartbeats(&ctx, run.task, work).await
    }

    #[activity(definition = definitions::PrepareStep)]
    async fn prepare_step(self: Arc<Self>, ctx: ActivityContext, run: Run) -> Result<NextStep, ActivityError> {
        let work = async move |worker: Arc<Worker>, invocation: Invocation| {
            let prepared = invocation.shutdown.run_until_cancelled(worker.prepare_step(execution_id(run))).await;
            worker.conclude(run, prepared.unwrap_or(Err(WorkError::Yield))).await
        };
        self.with_heartbeats(&ctx, run.task, work).await
    }

    #[activity(definition = definitions::End)]
    async fn end(self: Arc<Self>, ctx: ActivityContext, run: Run) -> Result<NextStep, ActivityError> {
        let work = async move |worker: Arc<Worker>, _| worker.conclude(run, worker.end(execution_id(run)).await).await;
        self.with_heartbeats(&ctx, run.task, work).await
    }

    #[activity(definition = definitions::HasEnded)]
    async fn has_ended(self: Arc<Self>, ctx: ActivityContext, run: Run) -> Result<bool, ActivityError> {
        let work = async move |worker: Arc<Worker>, _| matches!(worker.conclude(run, Ok(())).await.next, Next::Exit);
        self.with_heartbeats(&ctx, run.task, work).await
    }

    #[activity(definition = definitions::CreateScheduledJob)]
    async fn create_scheduled_job(self: Arc<Self>, ctx: ActivityContext, job: String) -> Result<Firing, ActivityError> {
        let (key, attempt) = (ctx.info().workflow_id.clone().unwrap_or_default(), ctx.info().attempt);
        let created =
            self.with_heartbeats(&ctx, 0, async move |worker, _| worker.create_scheduled_job(&job, &key).await).await?;
        created.map_err(|error| failure_of_firing(&error, attempt))
    }

    #[activity(definition = definitions::LookAtFeed)]
    async fn look_at_feed(self: Arc<Self>, ctx: ActivityContext, name: String) -> Result<usize, ActivityError> {
        let work = async move |worker: Arc<Worker>, invocation: Invocation| {
            let look = async { worker.engine.look_at(worker.engine.registry.feed(&name)?).await };
            let stopped = || Err(ServiceError::new(ErrorKind::Unavailable, message!(worker_stopped)));
            invocation.shutdown.run_until_cancelled(look).await.unwrap_or_else(stopped).map(|look| look.files.len())
        };
        self.with_heartbeats(&ctx, 0, work).await?.map_err(|error| failure_of_firing(&error, ctx.info().attempt))
    }

    #[activity(definition = definitions::ApplyRetention)]
    async fn apply_retention(self: Arc<Self>, ctx: ActivityContext) -> Result<u64, ActivityError> {
        let work = async move |worker: Arc<Worker>, invocation: Invocation| {
            invocation.shutdown.run_until_cancelled(worker.apply_retention()).await.unwrap_or(Ok(0))
        };
        // The schedule's next run goes on where this one failed.
        self.with_heartbeats(&ctx, 0, work).await?.map_err(|error: LedgerError| failure(&error.into(), false))
    }
}

impl Bindings {
    /// Runs work on the main runtime and heartbeats for it. If Temporal takes the work away, it is dropped.
    async fn with_heartbeats<T, F>(
        &self,
        ctx: &ActivityContext,
        task: i64,
        work: impl FnOnce(Arc<Worker>, Invocation) -> F,
    ) -> Result<T, ActivityError>
    where
        T: Send + 'static,
        F: Future<Output = T> + Send + 'static,
    {
        let invocation = Invocation { attempt: ctx.info().attempt, shutdown: self.shutdown.clone() };
        let span = tracing::error_span!(parent: None, "activity", task, name = ctx.info().activity_type);
        // Boxed, so that the runtime's task is compiled once for each result, and not for each activity.
        let work = work(self.worker.clone(), invocation).boxed();
        let mut work = AbortOnDropHandle::new(self.runtime.spawn(work.instrument(span)));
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
        self.worker.identity.begin_anew();
        ApplicationFailure::new(message!(activity_stopped).english()).into()
    }
}

fn failure_of_firing(error: &ServiceError, attempt: u32) -> ActivityError {
    let may_pass = error.kind() == ErrorKind::UnknownKind && attempt < ATTEMPTS_AT_UNKNOWN_JOB;
    // Scheduled jobs share an owner, and more of them may fall due at once than it may have tasks.
    failure(error, may_pass || matches!(error.kind(), ErrorKind::Unavailable | ErrorKind::TooManyTasks))
}

/// Only the safe text goes into Temporal's history.
fn failure(error: &ServiceError, may_pass: bool) -> ActivityError {
    tracing::warn!(cause = std::error::Error::source(error), "{error}");
    let message = error.to_string();
    if may_pass { ApplicationFailure::new(message).into() } else { ApplicationFailure::non_retryable(message).into() }
}
