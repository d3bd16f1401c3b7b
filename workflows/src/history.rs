//! When a workflow's history is long enough to start a new one.

use temporalio_sdk::WorkflowContext;

/// Far below Temporal's limit of 51,200 events, so that a replay stays quick.
const LONG: u32 = 1000;
/// So near that limit that work in flight is better given up than the whole task.
const FULL: u32 = 40_000;

pub(crate) fn is_long<W>(ctx: &WorkflowContext<W>) -> bool {
    ctx.history_length() > LONG || ctx.continue_as_new_suggested()
}

pub(crate) fn is_full<W>(ctx: &WorkflowContext<W>) -> bool {
    ctx.history_length() > FULL
}

/// Whether a wait may be left to continue as new, which 0.1.0 never did.
///
/// A patch that a replay finds missing stays off for the whole run. So its name changes as the history grows, and a run
/// that was long before the upgrade gets it too.
pub(crate) fn may_leave_wait<W>(ctx: &WorkflowContext<W>) -> bool {
    ctx.patched(&format!("leave-long-wait-{}", ctx.history_length() / LONG))
}
