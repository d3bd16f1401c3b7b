//! Deleting what has expired, once the result files that can only be made from it are stored.

use std::time::Duration;

use async_recursion::async_recursion as boxed;
use waybill_api::TaskId;
use waybill_api::engine::Reaction;
use waybill_ledger::{Error as LedgerError, Record};

use super::Worker;
use crate::engine::{Policy, Verdicts};
use crate::failure::{WorkError, classify, log_cause};

/// An upload that has no task yet may still be on its way to one.
const UPLOAD_GRACE: Duration = Duration::from_secs(24 * 3600);

impl Worker {
    /// Returns how many inputs, results and stray uploads it deleted.
    #[boxed]
    pub(super) async fn apply_retention(&self) -> Result<u64, LedgerError> {
        let (ledger, store, &Policy { keep_inputs, keep_results, .. }) =
            (&self.engine.ledger, &self.engine.store, &self.engine.policy);
        let mut deleted = ledger.expire_inputs(store, keep_inputs, keep_results).await?
            + ledger.expire_results(store, keep_results, None).await?
            + ledger.sweep_uploads(store, UPLOAD_GRACE).await?;
        // Last, since it is slow, and a command's own worker may not live to finish it.
        for id in ledger.unreported(keep_inputs, keep_results).await? {
            if self.report_late(id).await? {
                deleted += ledger.expire_inputs_of(store, keep_inputs, &[id]).await?;
            }
        }
        Ok(deleted)
    }

    /// Stores the failed items of a task that ended with no summary. Returns false if a later sweep must try again.
    async fn report_late(&self, id: TaskId) -> Result<bool, LedgerError> {
        let task = match self.engine.ledger.record(id).await {
            Ok(task) if self.engine.registry.implementation(&task.processor).is_ok() => task,
            Ok(_) | Err(LedgerError::NotFound(_)) => return Ok(false),
            Err(error) => return Err(error),
        };
        let Err(failure) = self.store_late_report(&task).await.map_err(classify) else { return Ok(true) };
        log_cause(&failure, None);
        tracing::warn!(task = id, "the result file could not be written: {}", failure.message.english());
        Ok(!matches!(failure.reaction, Reaction::Outage | Reaction::Retry))
    }

    async fn store_late_report(&self, task: &Record) -> waybill_api::Result<()> {
        let (scratch, source) =
            (self.engine.store.scratch_file().map_err(WorkError::from)?, self.engine.source(task).await?);
        let Some(name) = self.engine.write_report(task, &source, &scratch, Verdicts::Failed, false).await? else {
            return Ok(());
        };
        let file = self.engine.store.put_result(task.id, scratch, &name).await.map_err(WorkError::from)?;
        if !self.engine.ledger.add_result(task.execution_id(), &file).await.map_err(WorkError::from)? {
            self.engine.store.delete(&file.key).await.map_err(WorkError::from)?;
        }
        Ok(())
    }
}
