//! The fixed timeouts and retry policies.
//!
//! Every command runs under a detached cancellation token. Temporal's cancel request is handled as the signal
//! `cancel`, and must not cancel the activities that end the task.

use std::time::Duration;

use temporalio_common::{Priority, RetryPolicy};
use temporalio_sdk::{
    ActivityOptions, ChildWorkflowOptions, ParentClosePolicy, TimerOptions, WorkflowCancellationToken,
};

use crate::{Child, Work};

/// A frozen worker's open poll takes one more workflow task, and this is how long that costs.
pub const WORKFLOW_TASK_TIMEOUT: Duration = Duration::from_secs(3);

/// Only missing heartbeats take work away, so a healthy activity may run for as long as it needs.
const HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(5);
const FOREVER: Duration = Duration::from_secs(365 * 24 * 3600);

/// How long an activity waits for a worker before the workflow takes it back, which keeps history bounded.
const QUEUE_TIMEOUT: Duration = Duration::from_secs(3600);

/// For activities that need only the ledger. They run on the workflow's own queue.
pub(crate) fn ledger() -> ActivityOptions {
    // Attempts are not limited here: the activities count lost workers in the ledger, where progress resets the count.
    let retries = RetryPolicy::builder()
        .initial_interval(Duration::from_millis(200))
        .maximum_interval(Duration::from_secs(2))
        .build();
    ActivityOptions::with_start_to_close_timeout(FOREVER)
        .heartbeat_timeout(HEARTBEAT_TIMEOUT)
        .retry_policy(retries)
        .cancellation_token(WorkflowCancellationToken::new())
        .build()
}

/// For activities that need a processor. A task that has already had a turn yields to one that has not.
pub(crate) fn processor(work: &Work, has_had_a_turn: bool) -> ActivityOptions {
    let priority = Priority::builder().priority_key(3 + u32::from(has_had_a_turn)).fairness_key(&work.fairness_key);
    let mut options = ledger();
    options.task_queue = Some(work.queue.clone());
    options.schedule_to_start_timeout = Some(QUEUE_TIMEOUT);
    options.priority = Some(priority.build());
    options
}

pub(crate) fn child(child: &Child) -> ChildWorkflowOptions {
    let mut options = ChildWorkflowOptions::workflow_id(child.workflow_id.clone());
    options.static_summary = Some(child.summary.clone());
    options.static_details = Some(child.details.clone());
    options.task_timeout = Some(WORKFLOW_TASK_TIMEOUT);
    // The ledger cancels a step when its job ends, so that the step ends with true counts.
    options.parent_close_policy = ParentClosePolicy::Abandon;
    options.cancellation_token = Some(WorkflowCancellationToken::new());
    options
}

pub(crate) fn timer(duration: Duration, summary: &str) -> TimerOptions {
    let timer = TimerOptions::builder(duration).summary(summary.to_owned());
    timer.cancellation_token(WorkflowCancellationToken::new()).build()
}
