//! The last activity of a task: verifies the input once more, writes the result file, and ends the execution.

use waybill_api::engine::Reaction;
use waybill_ledger::{Ending, ExecutionId, Record, ResultFile};

use super::{Turn, Working};
use crate::Engine;
use crate::stop::{Stop, Worked, classify, log_cause};

impl Engine {
    pub(crate) async fn summarize(&self, id: ExecutionId, turn: &Turn) -> Worked {
        let working = self.open(id, turn, 0, 0..0).await?;
        let prepare = async {
            working.check_error_limit().await?;
            self.ledger.begin_summary(&working.attempt).await?;
            let mut verifier = working.verifier();
            verifier.distrust();
            verifier.check_alone().await?;
            self.ledger.mirror_counts(id).await?;
            let task = self.ledger.record(id.task).await?;
            if task.failed == 0 { Ok(None) } else { store_report(&working, &task).await }
        };
        let file = working.until_stopped(None, prepare).await?;
        self.publish(id, Ending::Complete(file.as_ref()), file.as_ref()).await
    }

    /// Ends the execution. A file that this ending does not publish is deleted.
    pub(super) async fn publish(&self, id: ExecutionId, ending: Ending<'_>, file: Option<&ResultFile>) -> Worked {
        let published = self.finish(id, ending).await?.and_then(|task| task.result_key);
        if let Some(file) = file.filter(|file| Some(&file.key) != published.as_ref()) {
            self.store.delete(&file.key).await?;
        }
        Ok(())
    }
}

async fn store_report(working: &Working<'_>, task: &Record) -> Worked<Option<ResultFile>> {
    let engine = working.engine;
    let scratch = engine.store.scratch_file()?;
    let failure = match engine.write_report(task, &working.source, &scratch, false, false).await {
        Ok(Some(name)) => return Ok(Some(engine.store.put_result(task.id, scratch, &name).await?)),
        Ok(None) => return Ok(None),
        Err(error) => classify(error),
    };
    if failure.reaction == Reaction::Outage {
        return Err(Stop::from(failure));
    }
    // The items have their receipts, so the task's status must not depend on this file.
    log_cause(&failure, None);
    engine.ledger.warn(&working.attempt, &format!("the result file could not be written: {}", failure.message)).await?;
    Ok(None)
}
