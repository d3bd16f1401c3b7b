//! Runs a task in this process, with no Temporal.

use std::time::Duration;

use async_recursion::async_recursion as boxed;
use tokio_util::sync::CancellationToken;
use waybill_api::Task;
use waybill_workflows::{Next, Run, Slice};

use super::Worker;
use super::control::execution_id;
use super::work::Invocation;

impl Worker {
    /// Returns once the task, or a step of the job, is on hold, or once it has ended.
    #[boxed]
    pub async fn drive(&self, task: &Task) {
        self.drive_run(Run { task: task.id, execution: task.execution }).await;
    }

    /// Returns whether it has ended.
    #[boxed]
    async fn drive_run(&self, run: Run) -> bool {
        let (id, invocation) = (execution_id(run), Invocation { attempt: 1, shutdown: CancellationToken::new() });
        let mut worked = Ok(());
        loop {
            worked = match self.conclude(run, worked).await.next {
                Next::Precheck(_) => self.precheck(id, &invocation).await,
                Next::Decide => self.decide(id).await,
                Next::Process(round) => {
                    self.process(Slice { run, lane: 0, lanes: 1, chunks: round.chunks }, &invocation).await;
                    Ok(())
                }
                Next::Summarize(_) => self.summarize(id, &invocation).await,
                Next::Handle(_) => self.handle(id, &invocation).await,
                Next::End => self.end(id).await,
                Next::Wait { .. } => {
                    tokio::time::sleep(Duration::from_millis(10)).await;
                    Ok(())
                }
                Next::PrepareStep(_) => self.prepare_step(id).await,
                Next::RunStep(step) if self.drive_run(step.run).await => Ok(()),
                Next::RunStep(_) | Next::Hold { .. } => return false,
                Next::Exit => return true,
            };
        }
    }
}
