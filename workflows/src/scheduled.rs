//! The workflows that Temporal Schedules start.

use std::time::Duration;

use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{ContinueAsNewOptions, WorkflowContext, WorkflowResult};
use waybill_api::TaskId;

use crate::{Activities, Firing, TaskWorkflow, history, policies};

/// Creates a run of a job, and stays open until that has ended, so that the schedule holds the next run back.
#[workflow]
#[derive(Default)]
pub struct ScheduledJobWorkflow;

#[workflow_methods]
impl ScheduledJobWorkflow {
    #[run(name = "waybill.scheduled_job")]
    pub async fn run(ctx: &mut WorkflowContext<Self>, name: String) -> WorkflowResult<TaskId> {
        // The workflow's id is the job's instance key, so a repeat finds the same job.
        let Firing { job, queue } =
            ctx.execute_activity(Activities::create_scheduled_job, name.clone(), policies::ledger()).await?;
        let mut options = policies::child(&job);
        options.task_queue = queue;
        if let Ok(child) = ctx.start_child_workflow(TaskWorkflow::run, job.run, options).await {
            // The job's own workflow shows how it ended. This wait adds nothing to the history, however long it is.
            let _ = child.result().await;
        }
        while !ctx.execute_activity(Activities::has_ended, job.run, policies::ledger()).await? {
            if ctx.continue_as_new_suggested() || (history::is_long(ctx) && history::may_leave_wait(ctx)) {
                ctx.continue_as_new(name.clone(), ContinueAsNewOptions::default())?;
            }
            ctx.timer(policies::timer(Duration::from_secs(10), "wait for the job")).await;
        }
        Ok(job.run.task)
    }
}

/// Loads a feed's new files, each as a workflow of its own. Returns how many have come to an outcome.
#[workflow]
#[derive(Default)]
pub struct FeedWorkflow;

#[workflow_methods]
impl FeedWorkflow {
    #[run(name = "waybill.feed")]
    pub async fn run(ctx: &mut WorkflowContext<Self>, name: String) -> WorkflowResult<usize> {
        Ok(ctx.execute_activity(Activities::look_at_feed, name, policies::ledger()).await?)
    }
}

/// Deletes expired inputs and results, and what crashed uploads left. Returns how many.
#[workflow]
#[derive(Default)]
pub struct RetentionWorkflow;

#[workflow_methods]
impl RetentionWorkflow {
    #[run(name = "waybill.retention")]
    pub async fn run(ctx: &mut WorkflowContext<Self>, _input: ()) -> WorkflowResult<u64> {
        Ok(ctx.execute_activity(Activities::apply_retention, (), policies::ledger()).await?)
    }
}
