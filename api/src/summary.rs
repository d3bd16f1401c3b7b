use std::path::PathBuf;

use crate::engine::OutputFile;
use crate::{Context, Source, Task};

/// A task whose items all have their receipts, for [`Processor::summarize`](crate::Processor::summarize).
pub struct Summary {
    pub(crate) source: Source,
    pub(crate) task: Task,
    pub(crate) context: Context,
    pub(crate) output: OutputFile,
    pub(crate) exit_status: Option<String>,
    pub(crate) result: Option<serde_json::Value>,
}

impl Summary {
    /// The task and its input.
    pub fn source(&self) -> &Source {
        &self.source
    }

    /// The task with its final counts. Its status is still `running`.
    pub fn task(&self) -> &Task {
        &self.task
    }

    /// The context as the last batch left it.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// Ends the task with one of its kind's [`exit_statuses`](crate::Kind::exit_statuses), on which a job can branch.
    pub fn set_exit_status(&mut self, status: impl Into<String>) {
        self.exit_status = Some(status.into());
    }

    /// The path at which to write the task's result file, which the owner downloads under `name`.
    pub fn create_file(&mut self, name: impl Into<String>) -> PathBuf {
        self.output.create(name.into())
    }
}
