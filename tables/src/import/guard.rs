use serde::{Deserialize, Serialize};
use waybill_sheets::problem::Fault;

/// A condition on some columns of each row that is written, which keeps it within the task's scope.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Guard {
    pub columns: Vec<usize>,
    /// SQL for whether it holds. The columns' values are `v.c0`, `v.c1` and so on, as text.
    pub holds: String,
    pub fault: Fault,
}
