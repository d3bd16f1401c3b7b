//! Has a processor write a task's verdicts to a file.

use std::future::ready;
use std::path::Path;

use async_recursion::async_recursion as boxed;
use futures::{StreamExt, TryStreamExt};
use waybill_api::{Detail, Source, engine};
use waybill_ledger::Record;

use super::handle::Engine;
use crate::failure::WorkError;

/// The items that a result file has.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdicts {
    Failed,
    /// The failed ones, and those that the task did not come to write.
    Unwritten,
    All,
}

impl Engine {
    /// Returns the file's name, if the processor wrote one.
    #[boxed]
    pub(crate) async fn write_report(
        &self,
        task: &Record,
        source: &Source,
        path: &Path,
        which: Verdicts,
        csv: bool,
    ) -> waybill_api::Result<Option<String>> {
        let code = self.registry.implementation(&task.processor).map_err(WorkError::from)?;
        let Some(processor) = code.as_processor() else { return Ok(None) };
        let (all_items, total) = (which != Verdicts::Failed, task.total.unwrap_or(0));
        let is_wanted = move |detail: &Detail| ready(which != Verdicts::Unwritten || detail.outcome.is_none());
        let verdicts = self.ledger.verdicts(task, all_items).try_filter(is_wanted);
        let verdicts = verdicts.map_err(|error| WorkError::from(error).into()).boxed();
        let count = match which {
            Verdicts::Failed => task.failed,
            Verdicts::Unwritten => total - task.succeeded,
            Verdicts::All => total,
        };
        let mut report = engine::report(verdicts, count.unsigned_abs(), all_items, csv, path.to_owned());
        processor.report(source, &mut report).await?;
        Ok(engine::report_file(&report).map(str::to_owned))
    }
}
