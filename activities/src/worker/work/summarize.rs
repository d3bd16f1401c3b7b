//! The last activity of a task: verifies the input once more, writes the result file, and ends the execution.

use async_recursion::async_recursion as boxed;
use waybill_api::engine::{Bilingual, Reaction};
use waybill_ledger::{Ending, ExecutionId, Record, ResultFile};

use super::{Invocation, Working};
use crate::engine::Verdicts;
use crate::failure::{WorkError, WorkResult, classify, log_cause};
use crate::worker::state::Worker;

impl Worker {
    #[boxed]
    pub(crate) async fn summarize(&self, id: ExecutionId, invocation: &Invocation) -> WorkResult {
        let working = self.open(id, invocation, 0, 0..0).await?;
        let prepare = async {
            working.check_error_limit().await?;
            self.engine.ledger.begin_summary(&working.attempt).await?;
            let mut verifier = working.verifier();
            verifier.distrust();
            verifier.check_alone().await?;
            self.engine.ledger.mirror_counts(id).await?;
            let task = self.engine.ledger.record(id.task).await?;
            if task.failed == 0 { Ok(None) } else { store_report(&working, &task).await }
        };
        let file = working.until_stopped(None, prepare).await?;
        self.publish(id, Ending::Complete(file.as_ref()), file.as_ref()).await
    }

    /// Ends the execution. A file that this ending does not publish is deleted.
    pub(super) async fn publish(&self, id: ExecutionId, ending: Ending<'_>, file: Option<&ResultFile>) -> WorkResult {
        let published = self.engine.finish(id, ending).await?.and_then(|task| task.result_key);
        if let Some(file) = file.filter(|file| Some(&file.key) != published.as_ref()) {
            self.engine.store.delete(&file.key).await?;
        }
        Ok(())
    }
}

async fn store_report(working: &Working<'_>, task: &Record) -> WorkResult<Option<ResultFile>> {
    let engine = working.engine;
    let scratch = engine.store.scratch_file()?;
    let failure = match engine.write_report(task, &working.source, &scratch, Verdicts::Failed, false).await {
        Ok(Some(name)) => return Ok(Some(engine.store.put_result(task.id, scratch, &name).await?)),
        Ok(None) => return Ok(None),
        Err(error) => classify(error),
    };
    if failure.reaction == Reaction::Outage {
        return Err(WorkError::from(failure));
    }
    // The items have their receipts, so the task's status must not depend on this file.
    log_cause(&failure, None);
    let english = format!("the result file could not be written: {}", failure.message);
    let warning = Bilingual::new("no_result_file", english, format!("无法写出结果文件（{}）", failure.message));
    engine.ledger.warn(&working.attempt, &warning, task.options.language).await?;
    Ok(None)
}
