//! The workflow of a task: its signals, and its main loop.

use std::time::Duration;

use temporalio_common::ActivityDefinition;
use temporalio_common::data_converters::RawValue;
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{ContinueAsNewOptions, SyncWorkflowContext, WorkflowContext, WorkflowContextView, WorkflowResult};

use crate::driver::{Awaited, Driver, REREAD, Watched};
use crate::{Activities, Child, Next, NextStep, Progress, Run, Signal, Work, lanes, policies};

#[workflow_methods]
impl TaskWorkflow {
    #[run(name = "waybill.task")]
    pub async fn run(ctx: &mut WorkflowContext<Self>, run: Run) -> WorkflowResult<Option<Progress>> {
        Driver::new(ctx, run).drive().await
    }

    #[signal(name = "cancel")]
    pub fn cancel(&mut self, _ctx: &mut SyncWorkflowContext<Self>, _payload: RawValue) {
        self.signals.push(Signal::Cancel);
    }

    #[signal(name = "confirm")]
    pub fn confirm(&mut self, _ctx: &mut SyncWorkflowContext<Self>, _payload: RawValue) {
        self.signals.push(Signal::Confirm);
    }

    #[signal(name = "pause")]
    pub fn pause(&mut self, _ctx: &mut SyncWorkflowContext<Self>, _payload: RawValue) {
        self.signals.push(Signal::Pause);
    }

    #[signal(name = "resume")]
    pub fn resume(&mut self, _ctx: &mut SyncWorkflowContext<Self>, _payload: RawValue) {
        self.signals.push(Signal::Resume);
    }

    #[signal(name = "wake")]
    pub fn wake(&mut self, _ctx: &mut SyncWorkflowContext<Self>, _payload: RawValue) {
        self.signals.push(Signal::Wake);
    }

    #[query(name = "progress")]
    pub fn progress(&self, _ctx: &WorkflowContextView) -> Option<Progress> {
        self.progress.clone()
    }
}

impl Driver<'_> {
    async fn drive(mut self) -> WorkflowResult<Option<Progress>> {
        let mut next = self.check().await?;
        loop {
            let is_stale = std::mem::take(&mut self.read_meanwhile) && matches!(next, Next::Hold { .. });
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

    async fn work<A>(&mut self, activity: A, work: &Work) -> WorkflowResult<Next>
    where
        A: ActivityDefinition<Input = Run, Output = NextStep>,
    {
        let running = self.ctx.execute_activity(activity, self.run, policies::processor(work, false));
        match self.watch(Awaited::Activities, running).await? {
            Watched::Done(Ok(step)) => Ok(self.note(step)),
            // No worker took it in time.
            Watched::Done(Err(_)) => self.check().await,
            Watched::Left(next) => Ok(next),
        }
    }

    async fn run_step(&mut self, step: &Child) -> WorkflowResult<Next> {
        let Ok(child) = self.ctx.start_child_workflow(TaskWorkflow::run, step.run, policies::child(step)).await else {
            // An earlier run of this workflow, or a reconciler, has started it, so its end is not announced here.
            self.waits_for_step += 1;
            let seconds = (2 + self.waits_for_step / 2).min(30);
            return self.wait(Duration::from_secs(seconds), "wait for the step").await;
        };
        self.waits_for_step = 0;
        // However the child closes, the ledger says how the step ended.
        match self.watch(Awaited::Child, child.result()).await? {
            Watched::Done(_) => self.check().await,
            Watched::Left(next) => Ok(next),
        }
    }
}

/// One execution of a task, or of a job, whose steps are children of this same type.
///
/// Signal handlers take any payload, since one that does not decode would wedge the workflow, and only take note.
#[workflow]
#[derive(Default)]
pub struct TaskWorkflow {
    pub(crate) signals: Vec<Signal>,
    pub(crate) progress: Option<Progress>,
}
