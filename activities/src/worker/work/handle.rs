//! Runs a handler, as a task of one item. No transaction is open while it runs.

use std::sync::Arc;

use async_recursion::async_recursion as boxed;
use waybill_api::engine::{self, Closing, Findings, Meter, RawItem};
use waybill_ledger::{Ending, ExecutionId, PrecheckEnd, Results};

use super::{Invocation, Working};
use crate::failure::{WorkError, WorkResult};
use crate::worker::Worker;

const MAX_RESULT_BYTES: usize = 1 << 20;

impl Worker {
    #[boxed]
    pub(crate) async fn handle(&self, id: ExecutionId, invocation: &Invocation) -> WorkResult {
        let working = self.open(id, invocation, 0, 0..0).await?;
        let handler = working.code.as_handler().ok_or(WorkError::Yield)?;
        select_the_item(&working).await?;
        let (meter, context) = (Arc::<Meter>::default(), self.engine.ledger.context(id.task).await?);
        let work = async {
            let mut verifier = working.verifier();
            verifier.check_alone().await?;
            let mut faults = 0;
            loop {
                working.take_turn(1).await?;
                let scratch = self.engine.store.scratch_file()?;
                let mut run =
                    engine::run(working.source.clone(), context.clone(), meter.clone(), scratch.to_path_buf());
                let result = match working.within_timeout(1, handler.run(&mut run)).await.flatten() {
                    Ok(result) => result,
                    Err(error) => {
                        working.back_off_or_fail(error, &mut faults).await?;
                        continue;
                    }
                };
                if result.to_string().len() > MAX_RESULT_BYTES {
                    return Err(WorkError::technical("processor", message!(result_too_large)));
                }
                verifier.check_alone().await?;
                let Closing { file_name, exit_status, .. } = engine::run_closing(&run);
                working.check_exit_status(exit_status.as_ref())?;
                let file = match file_name {
                    Some(name) => Some(self.engine.store.put_result(id.task, scratch, &name).await?),
                    None => None,
                };
                return Ok((result, file, exit_status, run));
            }
        };
        let (result, file, exit_status, mut run) = working.until_stopped(Some(&meter), work).await?;
        let (done, total) = meter.read();
        self.engine.ledger.set_progress(id, done, total).await?;
        let (attempt, context) = (&working.attempt, engine::changed(run.context()));
        let (is_output, exit_status) = (file.is_some(), exit_status.as_deref());
        let results = Results { file: file.as_ref(), is_output, exit_status, result: None };
        self.publish(id, Ending::Handled { attempt, result: &result, results, context }, file.as_ref()).await
    }
}

/// Takes the one item through the precheck and the decision, as far as no earlier attempt has.
async fn select_the_item(working: &Working<'_>) -> WorkResult {
    let (ledger, task, attempt) = (&working.engine.ledger, &working.task, &working.attempt);
    if task.chunk_count == 0 {
        let mut item = RawItem::new(1, format!("task-{}", task.id), None);
        let notes = item.notes_mut();
        (notes.name, notes.location) = (Some(task.source_name.clone()), Some("the whole task".into()));
        ledger.append_chunks(attempt, 0, &[vec![item]], None, None).await?;
    }
    if task.total.is_none() {
        ledger
            .end_precheck(
                attempt,
                PrecheckEnd { chunk_count: 1, lanes: 1, findings: &Findings::default(), language: None },
            )
            .await?;
    }
    if task.decided_at.is_none() {
        ledger.decide(attempt.id, working.engine.policy.confirm_within).await?;
    }
    // Yields if the decision was to wait for confirmation.
    Ok(ledger.open_lane(attempt).await?)
}
