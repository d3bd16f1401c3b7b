use temporalio_common::data_converters::RawValue;
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{SyncWorkflowContext, WorkflowContext, WorkflowContextView, WorkflowResult};

use crate::driver::Driver;
use crate::{Progress, Run, Signal};

/// One execution of a task, or of a job, whose steps are children of this same type.
///
/// Signal handlers take any payload, since one that does not decode would wedge the workflow, and only take note.
#[workflow]
#[derive(Default)]
pub struct TaskWorkflow {
    pub(crate) signals: Vec<Signal>,
    pub(crate) progress: Option<Progress>,
}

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
