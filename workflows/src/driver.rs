//! The main loop of a task's workflow.

use std::pin::pin;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{Either, LocalBoxFuture, pending, select};
use temporalio_common::ActivityDefinition;
use temporalio_sdk::{
    ApplicationFailure, CancellableFuture, ContinueAsNewOptions, WaitConditionOptions, WorkflowCancellationToken,
    WorkflowContext, WorkflowResult, WorkflowTermination,
};
use waybill_api::Status;

use crate::{
    Activities, Check, Child, Next, Progress, Run, Signal, Standing, TaskWorkflow, Work, history, lanes, policies,
};

/// How often a workflow that hears nothing reads its row anyway.
const REREAD: Duration = Duration::from_secs(600);
/// The same once the history is long, so that an activity can run for a year without filling it.
const REREAD_SELDOM: Duration = Duration::from_secs(6 * 3600);

pub(crate) struct Driver<'a> {
    pub(crate) ctx: &'a WorkflowContext<TaskWorkflow>,
    pub(crate) run: Run,
    /// One timer for the whole run, so that each activity does not add its own to the history.
    reread: Option<LocalBoxFuture<'a, ()>>,
    cancel_request_seen: bool,
    /// The row was read while work was in flight, so that work's view of the row may be older than a signal.
    looked_meanwhile: bool,
    /// How often in a row this run has found its step's workflow started by another.
    looks_at_step: u64,
}

/// What is in flight, which decides how soon a long history ends the wait for it.
#[derive(Clone, Copy)]
pub(crate) enum Awaited {
    /// It goes on when this workflow continues as new.
    Child,
    /// It would be lost, and have to run again.
    Activities,
}

/// How a wait for work in flight ended.
pub(crate) enum Watched<T> {
    Done(T),
    /// The execution is over, or the workflow must continue as new. The main loop goes on with this.
    Left(Next),
}

impl<'a> Driver<'a> {
    pub(crate) fn new(ctx: &'a WorkflowContext<TaskWorkflow>, run: Run) -> Self {
        Self { ctx, run, reread: None, cancel_request_seen: false, looked_meanwhile: false, looks_at_step: 0 }
    }

    pub(crate) async fn drive(mut self) -> WorkflowResult<Option<Progress>> {
        let mut next = self.check().await?;
        loop {
            let is_stale = std::mem::take(&mut self.looked_meanwhile) && matches!(next, Next::Hold { .. });
            next = match next {
                Next::Exit => return self.close(),
                _ if is_stale || self.has_news() => self.check().await?,
                Next::End => self.end().await?,
                _ if self.history_is_long() => {
                    match self.ctx.continue_as_new(self.run, ContinueAsNewOptions::default())? {}
                }
                Next::Precheck(work) => self.work(Activities::precheck, &work).await?,
                Next::Decide => {
                    self.note(self.ctx.execute_activity(Activities::decide, self.run, policies::ledger()).await?)
                }
                Next::Process(round) => lanes::process(&mut self, &round).await?,
                Next::Summarize(work) => self.work(Activities::summarize, &work).await?,
                Next::Handle(work) => self.work(Activities::handle, &work).await?,
                Next::PrepareStep(work) => self.work(Activities::prepare_step, &work).await?,
                Next::RunStep(step) => self.run_step(&step).await?,
                Next::Hold { seconds } => self.wait(Duration::from_secs(seconds).min(REREAD), "on hold").await?,
                Next::Wait { millis, reason } => {
                    self.show(Some(&reason));
                    self.wait(Duration::from_millis(millis), &reason).await?
                }
            };
        }
    }

    /// Marks the row with the signals received so far, and reads it.
    pub(crate) async fn check(&mut self) -> WorkflowResult<Next> {
        let mut signals = self.ctx.state_mut(|workflow| std::mem::take(&mut workflow.signals));
        if self.has_cancel_request() {
            self.cancel_request_seen = true;
            signals.push(Signal::Cancel);
        }
        signals.dedup();
        let check = Check { run: self.run, signals };
        Ok(self.note(self.ctx.execute_activity(Activities::check, check, policies::ledger()).await?))
    }

    /// Waits for work in flight, and serves signals meanwhile.
    ///
    /// A cancel or a fault ends the task at once, since the work's worker may be dead. The fence makes that safe.
    pub(crate) async fn watch<T>(
        &mut self,
        what: Awaited,
        work: impl Future<Output = T>,
    ) -> WorkflowResult<Watched<T>> {
        let mut work = pin!(work);
        loop {
            let mut reread = self.reread.take().unwrap_or_else(|| {
                let wait = if self.history_is_long() { REREAD_SELDOM } else { REREAD };
                self.ctx.timer(policies::timer(wait, "read the row again")).map(drop).boxed_local()
            });
            let woken = match select(work.as_mut(), select(pin!(self.news()), reread.as_mut())).await {
                Either::Left((done, _)) => Some(Some(done)),
                Either::Right((Either::Left(_), _)) => Some(None),
                Either::Right((Either::Right(_), _)) => None,
            };
            self.reread = woken.is_some().then_some(reread);
            if let Some(done) = woken.flatten() {
                return Ok(Watched::Done(done));
            }
            self.looked_meanwhile = true;
            match self.check().await? {
                Next::Exit => return Ok(Watched::Left(Next::Exit)),
                Next::End if matches!(self.end().await?, Next::Exit) => {
                    // Work that is alive notices within moments, and history then shows it as completed.
                    let patience = self.ctx.timer(policies::timer(Duration::from_secs(1), "let activities return"));
                    select(work, pin!(patience)).await;
                    return Ok(Watched::Left(Next::Exit));
                }
                next if self.must_leave(what) => return Ok(Watched::Left(next)),
                _ => {}
            }
        }
    }

    pub(crate) fn history_is_long(&self) -> bool {
        history::is_long(self.ctx)
    }

    fn must_leave(&self, what: Awaited) -> bool {
        let is_due = match what {
            Awaited::Child => history::is_long(self.ctx),
            Awaited::Activities => history::is_full(self.ctx),
        };
        is_due && history::may_leave_wait(self.ctx)
    }

    pub(crate) fn set_progress(&self, progress: Option<Progress>) {
        if progress.is_some() {
            self.ctx.state_mut(|workflow| workflow.progress = progress);
            self.show(None);
        }
    }

    async fn work<A>(&mut self, activity: A, work: &Work) -> WorkflowResult<Next>
    where
        A: ActivityDefinition<Input = Run, Output = Standing>,
    {
        let running = self.ctx.execute_activity(activity, self.run, policies::processor(work, false));
        match self.watch(Awaited::Activities, running).await? {
            Watched::Done(Ok(standing)) => Ok(self.note(standing)),
            // No worker took it in time.
            Watched::Done(Err(_)) => self.check().await,
            Watched::Left(next) => Ok(next),
        }
    }

    async fn run_step(&mut self, step: &Child) -> WorkflowResult<Next> {
        let Ok(child) = self.ctx.start_child_workflow(TaskWorkflow::run, step.run, policies::child(step)).await else {
            // An earlier run of this workflow, or a reconciler, has started it, so its end is not announced here.
            self.looks_at_step += 1;
            let seconds = (2 + self.looks_at_step / 2).min(30);
            return self.wait(Duration::from_secs(seconds), "wait for the step").await;
        };
        self.looks_at_step = 0;
        // However the child closes, the ledger says how the step ended.
        match self.watch(Awaited::Child, child.result()).await? {
            Watched::Done(_) => self.check().await,
            Watched::Left(next) => Ok(next),
        }
    }

    async fn wait(&mut self, duration: Duration, summary: &str) -> WorkflowResult<Next> {
        let timer = pin!(self.ctx.timer(policies::timer(duration.max(Duration::from_millis(1)), summary)));
        if let Either::Right((_, timer)) = select(timer, pin!(self.news())).await {
            timer.cancel();
        }
        self.check().await
    }

    async fn end(&self) -> WorkflowResult<Next> {
        Ok(self.note(self.ctx.execute_activity(Activities::end, self.run, policies::ledger()).await?))
    }

    fn has_cancel_request(&self) -> bool {
        !self.cancel_request_seen && self.ctx.cancellation_token().is_cancelled()
    }

    fn has_news(&self) -> bool {
        self.has_cancel_request() || self.ctx.state(|workflow| !workflow.signals.is_empty())
    }

    /// Resolves on a signal, or on Temporal's own cancel request.
    fn news(&self) -> impl Future<Output = ()> + use<'a> {
        let (ctx, seen) = (self.ctx, self.cancel_request_seen);
        async move {
            let detached = WaitConditionOptions::builder().cancellation_token(WorkflowCancellationToken::new()).build();
            let signalled = ctx.wait_condition_with_options(|workflow| !workflow.signals.is_empty(), detached);
            let cancelled = if seen { pending().left_future() } else { ctx.cancelled().right_future() };
            select(pin!(signalled), pin!(cancelled)).await;
        }
    }

    fn note(&self, standing: Standing) -> Next {
        self.set_progress(standing.progress);
        standing.next
    }

    /// Sets what Temporal's web UI shows as the current details.
    fn show(&self, waiting: Option<&str>) {
        let mut details = String::new();
        if let Some(progress) = self.ctx.state(|workflow| workflow.progress.clone()) {
            let Progress { status, phase, hold, total, processed, succeeded, failed } = progress;
            details = format!("**{status}**, in the phase {phase}");
            details.extend(hold.map(|hold| format!(", on hold: {hold}")));
            details.extend(
                total.map(|total| format!("\n\n{processed} of {total} items: {succeeded} succeeded, {failed} failed")),
            );
        }
        details.extend(waiting.map(|reason| format!("\n\n{reason}")));
        self.ctx.set_current_details(details);
    }

    /// Closes the workflow as the task ended, so that Temporal's list reads true.
    fn close(&self) -> WorkflowResult<Option<Progress>> {
        let progress = self.ctx.state(|workflow| workflow.progress.clone());
        match progress.as_ref().map(|progress| progress.status) {
            Some(Status::Failed) => {
                let message = format!("the task failed; `waybill status {}` says why", self.run.task);
                Err(ApplicationFailure::non_retryable(message).into())
            }
            Some(Status::Cancelled) => Err(WorkflowTermination::cancelled()),
            _ => Ok(progress),
        }
    }
}
