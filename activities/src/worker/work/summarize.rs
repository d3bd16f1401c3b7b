//! The last activity of a task: verifies the input once more, writes the result file, and ends the execution.

use async_recursion::async_recursion as boxed;
use waybill_api::InputMode;
use waybill_api::engine::{self, Closing, Reaction};
use waybill_ledger::{Ending, ExecutionId, Record, ResultFile, Results};
use waybill_messages::Diagnostic;

use super::{Invocation, Working};
use crate::engine::Verdicts;
use crate::failure::{WorkError, WorkResult, classify, log_cause};
use crate::worker::Worker;

impl Worker {
    #[boxed]
    pub(crate) async fn summarize(&self, id: ExecutionId, invocation: &Invocation) -> WorkResult {
        let working = self.open(id, invocation, 0, 0..0).await?;
        let prepare = async {
            working.check_error_limit().await?;
            self.engine.ledger.begin_summary(&working.attempt).await?;
            let mut verifier = working.verifier();
            // A file's stamp shows every change, which that of a reference need not.
            if working.task.input_mode == InputMode::Reference {
                verifier.distrust();
            }
            verifier.check_alone().await?;
            self.engine.ledger.mirror_counts(id).await?;
            let task = self.engine.ledger.record(id.task).await?;
            let (output, closing) = ask_processor(&working, &task).await?;
            let is_output = output.is_some();
            let file = if is_output || task.failed == 0 { output } else { store_report(&working, &task).await? };
            Ok((file, is_output, closing))
        };
        let (file, is_output, Closing { exit_status, result, .. }) = working.until_stopped(None, prepare).await?;
        let (exit_status, result) = (exit_status.as_deref(), result.as_ref());
        let results = Results { file: file.as_ref(), is_output, exit_status, result };
        self.publish(id, Ending::Complete(results), file.as_ref()).await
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

/// The processor's own file, and what else it has left.
async fn ask_processor(working: &Working<'_>, task: &Record) -> WorkResult<(Option<ResultFile>, Closing)> {
    let (ledger, store) = (&working.engine.ledger, &working.engine.store);
    let processor = working.code.as_processor().ok_or(WorkError::Yield)?;
    let has_context = working.code.kind.keeps_context || task.job_id.is_some();
    let context = if has_context { ledger.context(task.id).await? } else { Default::default() };
    let mut faults = 0;
    loop {
        let scratch = store.scratch_file()?;
        let mut summary =
            engine::summary(working.source.clone(), task.task.clone(), context.clone(), scratch.to_path_buf());
        if let Err(error) = processor.summarize(&mut summary).await {
            working.back_off_or_fail(error, &mut faults).await?;
            continue;
        }
        let closing = engine::summary_closing(summary);
        working.check_exit_status(closing.exit_status.as_ref())?;
        let Some(name) = &closing.file_name else { return Ok((None, closing)) };
        return Ok((Some(store.put_result(task.id, scratch, name).await?), closing));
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
    let warning = Diagnostic::new("no_result_file", message!(result_unwritten, message = failure.message));
    engine.ledger.warn(&working.attempt, &warning, task.options.language).await?;
    Ok(None)
}
