//! What a task's workflow does between and during its activities: reading the row, waiting, and serving signals.

use std::pin::pin;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{Either, LocalBoxFuture, pending, select};
use temporalio_sdk::{
    ApplicationFailure, CancellableFuture, WaitConditionOptions, WorkflowCancellationToken, WorkflowContext,
    WorkflowResult, WorkflowTermination,
};
use waybill_api::Status;

use crate::{Activities, Check, Next, NextStep, Progress, Run, Signal, TaskWorkflow, history, messages, policies};

/// How often a workflow that hears nothing reads its row anyway.
pub(crate) const REREAD: Duration = Duration::from_secs(600);
/// The same once the history is long, so that an activity can run for a year without filling it.
const REREAD_SELDOM: Duration = Duration::from_secs(6 * 3600);

pub(crate) struct Driver<'a> {
    pub(crate) ctx: &'a WorkflowContext<TaskWorkflow>,
    pub(crate) run: Run,
    /// One timer for the whole run, so that each activity does not add its own to the history.
    reread: Option<LocalBoxFuture<'a, ()>>,
    cancel_request_seen: bool,
    /// The row was read while work was in flight, so that work's view of the row may be older than a signal.
    pub(crate) read_meanwhile: bool,
    /// How often in a row this run has found its step's workflow started by another.
    pub(crate) waits_for_step: u64,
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
        Self { ctx, run, reread: None, cancel_request_seen: false, read_meanwhile: false, waits_for_step: 0 }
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
            self.read_meanwhile = true;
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

    pub(crate) async fn wait(&mut self, duration: Duration, summary: &str) -> WorkflowResult<Next> {
        let timer = pin!(self.ctx.timer(policies::timer(duration.max(Duration::from_millis(1)), summary)));
        if let Either::Right((_, timer)) = select(timer, pin!(self.news())).await {
            timer.cancel();
        }
        self.check().await
    }

    pub(crate) async fn end(&self) -> WorkflowResult<Next> {
        Ok(self.note(self.ctx.execute_activity(Activities::end, self.run, policies::ledger()).await?))
    }

    fn has_cancel_request(&self) -> bool {
        !self.cancel_request_seen && self.ctx.cancellation_token().is_cancelled()
    }

    pub(crate) fn has_news(&self) -> bool {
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

    pub(crate) fn note(&self, step: NextStep) -> Next {
        step.labels.iter().for_each(|labels| labels.add_to(self.ctx));
        self.set_progress(step.progress);
        step.next
    }

    /// Sets what Temporal's web UI shows as the current details.
    pub(crate) fn show(&self, waiting: Option<&str>) {
        let mut details = String::new();
        if let Some(progress) = self.ctx.state(|workflow| workflow.progress.clone()) {
            let Progress { status, phase, hold, total, processed, succeeded, failed, .. } = progress;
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
    pub(crate) fn close(&self) -> WorkflowResult<Option<Progress>> {
        let progress = self.ctx.state(|workflow| workflow.progress.clone());
        let status = progress.as_ref().map(|progress| progress.status).filter(|status| status.is_final());
        status.iter().for_each(|status| messages::add_outcome(self.ctx, *status));
        match status {
            Some(Status::Failed) => {
                let cause = progress.and_then(|progress| progress.cause).unwrap_or_else(|| "the task failed".into());
                let message = format!("{cause}; `waybill status {} --all` says more", self.run.task);
                Err(ApplicationFailure::non_retryable(message).into())
            }
            Some(Status::Cancelled) => Err(WorkflowTermination::cancelled()),
            _ => Ok(progress),
        }
    }
}
