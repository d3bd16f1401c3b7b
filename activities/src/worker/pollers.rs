//! The SDK's workers, one for each queue.
//!
//! They are not `Send`, and their heartbeats must not wait for business code, so they have a thread of their own.

use std::sync::Arc;
use std::time::Duration;

use futures::future::try_join_all;
use temporalio_client::Client;
use temporalio_client::errors::ClientConnectError;
use temporalio_client::tonic::{Code, Status};
use temporalio_common::worker::WorkerDeploymentOptions;
use temporalio_sdk::runtime::PollerBehavior;
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::{Runtime, Worker as SdkWorker, WorkerOptions};
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
use waybill_workflows::{FeedWorkflow, RetentionWorkflow, ScheduledJobWorkflow, TaskWorkflow};

use super::Worker;
use super::bindings::Bindings;
use crate::error::{ErrorKind, Result, ServiceError};

const SHUTDOWN_TIME: Duration = Duration::from_secs(4);
const LEDGER_SLOTS: usize = 32;

type Failure = Box<dyn std::error::Error + Send + Sync>;

pub(super) async fn run(worker: Arc<Worker>, shutdown: CancellationToken, keeps_schedules: bool) -> Result<()> {
    let bindings = Bindings { worker, runtime: Handle::current(), shutdown };
    let (done, outcome) = oneshot::channel();
    std::thread::Builder::new().name("waybill-pollers".into()).spawn(move || {
        let runtime = match tokio::runtime::Builder::new_current_thread().enable_all().build() {
            Ok(runtime) => runtime,
            Err(error) => return drop(done.send(Err(error.into()))),
        };
        let _ = done.send(runtime.block_on(poll_all(bindings, keeps_schedules)));
    })?;
    let stopped = |cause: Failure| ServiceError::new(ErrorKind::Internal, message!(worker_stopped)).because(cause);
    outcome.await.map_err(|error| stopped(error.into()))?.map_err(stopped)
}

async fn poll_all(bindings: Bindings, keeps_schedules: bool) -> Result<(), Failure> {
    let engine = &bindings.worker.engine;
    // A connection of this thread's own, so that a busy main runtime cannot hold a heartbeat up.
    let connected = bindings.shutdown.run_until_cancelled(when_available(|| engine.temporal.connect())).await;
    let Some(client): Option<Client> = connected.transpose()? else { return Ok(()) };
    let runtime = Runtime::from_current_tokio(Default::default())?;
    let mut tasks = options(engine.task_queue(), LEDGER_SLOTS, &bindings);
    tasks.register_workflow::<TaskWorkflow>()?;
    // The firings that 0.1.0 started are on this queue.
    tasks.register_workflow::<ScheduledJobWorkflow>()?;
    tasks.register_workflow::<RetentionWorkflow>()?;
    let mut firings = options(engine.schedule_queue(), LEDGER_SLOTS, &bindings);
    firings.register_workflow::<ScheduledJobWorkflow>()?;
    firings.register_workflow::<FeedWorkflow>()?;
    let queues = engine.registry.processors().into_iter().map(|processor| engine.processor_queue(&processor));
    let all = queues.map(|queue| options(queue, engine.policy.slots as usize, &bindings)).chain([tasks]);
    let all = all.chain(keeps_schedules.then_some(firings));
    let mut workers =
        all.map(|options| SdkWorker::new(&runtime, client.clone(), options)).collect::<Result<Vec<_>, _>>()?;

    let stoppers: Vec<_> = workers.iter().map(SdkWorker::shutdown_handle).collect();
    let out_of_time = async {
        bindings.shutdown.cancelled().await;
        stoppers.iter().for_each(|stop| stop());
        tokio::time::sleep(SHUTDOWN_TIME).await;
    };
    tokio::select! {
        ran = try_join_all(workers.iter_mut().map(SdkWorker::run)) => drop(ran?),
        () = out_of_time => tracing::warn!("the worker leaves without Temporal's acknowledgement"),
    }
    Ok(())
}

fn options(queue: String, slots: usize, bindings: &Bindings) -> WorkerOptions {
    let tuner = TunerHolder::builder()
        .workflow_task_slot_supplier(FixedSizeSlotSupplier::new(LEDGER_SLOTS))
        .activity_task_slot_supplier(FixedSizeSlotSupplier::new(slots))
        .local_activity_task_slot_supplier(FixedSizeSlotSupplier::new(1))
        .nexus_task_slot_supplier(FixedSizeSlotSupplier::new(1));
    WorkerOptions::new(queue)
        // The default hashes the whole executable at each start.
        .deployment_options(WorkerDeploymentOptions::from_build_id(format!("waybill-{}", env!("CARGO_PKG_VERSION"))))
        .tuner(tuner.build())
        // Each open poll of a frozen worker swallows one more task, so there are as few as can be.
        .workflow_task_poller_behavior(PollerBehavior::SimpleMaximum(2))
        .activity_task_poller_behavior(PollerBehavior::SimpleMaximum(1))
        .sticky_queue_schedule_to_start_timeout(Duration::from_secs(2))
        .max_heartbeat_throttle_interval(Duration::from_secs(1))
        .max_cached_workflows(500)
        .register_activities(bindings.clone())
        .build()
}

const TRY_EVERY: Duration = Duration::from_secs(1);
const TRIES_A_LOG_LINE: u64 = 15;

/// Repeats a step for as long as a server that it needs is not available, and says so in the log.
pub async fn when_available<T, F: Future<Output = Result<T>>>(mut step: impl FnMut() -> F) -> Result<T> {
    let mut tries = 0u64;
    loop {
        match step().await {
            Err(error) if may_pass(&error) => {
                if tries.is_multiple_of(TRIES_A_LOG_LINE) {
                    tracing::warn!(cause = std::error::Error::source(&error), "waiting, because {error}");
                }
            }
            done => return done,
        }
        tries += 1;
        tokio::time::sleep(TRY_EVERY).await;
    }
}

fn may_pass(error: &ServiceError) -> bool {
    let mut causes = std::iter::successors(std::error::Error::source(error), |cause| cause.source());
    let is_refusal = |cause: &(dyn std::error::Error + 'static)| match cause.downcast_ref() {
        Some(ClientConnectError::SystemInfoCallError(status)) => refuses(status),
        Some(
            ClientConnectError::InvalidUri(_)
            | ClientConnectError::InvalidHeaders(_)
            | ClientConnectError::InvalidConfig(_),
        ) => true,
        _ => cause.downcast_ref().is_some_and(refuses),
    };
    error.kind() == ErrorKind::Unavailable && !error.is_lasting() && !causes.any(is_refusal)
}

/// Temporal has answered, and no wait will change a wrong key or namespace.
fn refuses(status: &Status) -> bool {
    matches!(status.code(), Code::Unauthenticated | Code::PermissionDenied | Code::NotFound | Code::InvalidArgument)
}
