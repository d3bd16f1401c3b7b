//! What callers ask for: creating tasks, acting on them and reading their files. It runs no task.

mod actions;
mod create;
mod download;
mod dry_run;
mod file_view;
mod jobs;
mod kept_edits;
mod linked;
mod revision;
mod undo;

use std::sync::Arc;

pub use self::create::Created;
pub use self::download::Download;
pub use self::dry_run::{Checked, DryRun};
pub use self::file_view::{FailedRow, FileColumns, Mapping, RowPage, RowProblem};
pub use self::jobs::StepTries;
pub use self::kept_edits::{EditChanges, KeptEdits, Versions};
pub use self::revision::{Edit, Revision};
use crate::engine::Engine;

#[derive(Clone)]
pub struct Service {
    engine: Arc<Engine>,
}

impl Service {
    pub fn new(engine: Arc<Engine>) -> Self {
        Self { engine }
    }
}
