use temporalio_macros::workflow;

use crate::{Progress, Signal};

/// One execution of a task, or of a job, whose steps are children of this same type.
///
/// Signal handlers take any payload, since one that does not decode would wedge the workflow, and only take note.
#[workflow]
#[derive(Default)]
pub struct TaskWorkflow {
    pub(crate) signals: Vec<Signal>,
    pub(crate) progress: Option<Progress>,
}
