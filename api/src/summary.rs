use std::path::PathBuf;

use futures::StreamExt;
use futures::stream::BoxStream;

use crate::engine::OutputFile;
use crate::{Context, Detail, Result, Source, Task};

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

/// The verdicts of a task, for [`Processor::report`](crate::Processor::report) to write to a file.
pub struct Report {
    pub(crate) verdicts: BoxStream<'static, Result<Detail>>,
    pub(crate) count: u64,
    pub(crate) all_items: bool,
    pub(crate) csv: bool,
    pub(crate) output: OutputFile,
}

impl Report {
    /// The last word on the next item, in ascending order: its processing detail if it has one, else its precheck's.
    pub async fn next(&mut self) -> Result<Option<Detail>> {
        self.verdicts.next().await.transpose()
    }

    /// How many verdicts [`next`](Self::next) gives.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// Whether every item is wanted, and not the failed ones alone.
    pub fn all_items(&self) -> bool {
        self.all_items
    }

    /// Whether the owner asked for CSV instead of a workbook.
    pub fn wants_csv(&self) -> bool {
        self.csv
    }

    /// The path at which to write the file, which the owner downloads under `name`.
    pub fn create_file(&mut self, name: impl Into<String>) -> PathBuf {
        self.output.create(name.into())
    }
}
