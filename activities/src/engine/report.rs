//! Has a processor write a task's verdicts to a file.

use std::path::Path;

use async_recursion::async_recursion as boxed;
use futures::{StreamExt, TryStreamExt};
use waybill_api::{Source, engine};
use waybill_ledger::Record;

use super::handle::Engine;
use crate::failure::WorkError;

impl Engine {
    /// Returns the file's name, if the processor wrote one.
    #[boxed]
    pub(crate) async fn write_report(
        &self,
        task: &Record,
        source: &Source,
        path: &Path,
        all_items: bool,
        csv: bool,
    ) -> waybill_api::Result<Option<String>> {
        let code = self.registry.implementation(&task.processor).map_err(WorkError::from)?;
        let Some(processor) = code.as_processor() else { return Ok(None) };
        let verdicts = self.ledger.verdicts(task, all_items).map_err(|error| WorkError::from(error).into()).boxed();
        let count = if all_items { task.total.unwrap_or(0) } else { task.failed };
        let mut report = engine::report(verdicts, count.unsigned_abs(), all_items, csv, path.to_owned());
        processor.report(source, &mut report).await?;
        Ok(engine::report_file(&report).map(str::to_owned))
    }
}
