//! What each fault does.

use std::time::{Duration, Instant};

use nix::sys::signal::Signal;
use rand::RngExt;
use waybill::{ErrorKind, Status};

use super::Harness;
use super::deck::Fault;
use crate::stage::{Caught, Health, Point};

impl Harness {
    /// Returns whether the fault landed. It may find its task ended, or its worker gone, through an earlier one.
    pub(super) async fn strike(&mut self, fault: Fault, point: Point, caught: Caught) -> bool {
        match fault {
            Fault::Sigkill | Fault::Sigterm | Fault::Sigstop => return self.signal(fault, caught).await,
            Fault::TerminateWorkflow | Fault::ResetWorkflow => return self.meddle(fault, caught).await,
            Fault::Cancel | Fault::Pause | Fault::Restart => return self.steer(fault, point, caught).await,
            Fault::CutBeforeCommit => caught.cut_before(),
            Fault::CutAfterCommit => caught.cut_after(),
            Fault::CrashPostgres => {
                drop(caught);
                self.servers.postgres.stop_immediately().await;
                self.linger().await;
                self.servers.postgres.start().await.unwrap();
            }
            Fault::RestartTemporal | Fault::WipeTemporal => {
                self.servers.temporal.stop().await;
                if fault == Fault::WipeTemporal {
                    self.servers.temporal.wipe().await.unwrap();
                }
                // The work goes on either while Temporal is away, or once it is back.
                let _held = self.rng.random_bool(0.5).then_some(caught);
                self.linger().await;
                self.servers.temporal.start().await.unwrap();
            }
            Fault::StoreUnreachable | Fault::StoreFull => {
                let before = self.bucket.refusals();
                self.bucket.set(if fault == Fault::StoreFull { Health::Full } else { Health::Unreachable });
                drop(caught);
                // One more than the store's client tries by itself.
                let (patience, is_felt) = (Instant::now(), || self.bucket.refusals() > before + 4);
                while !is_felt() && patience.elapsed() < Duration::from_secs(15) {
                    tokio::time::sleep(Duration::from_millis(50)).await;
                }
                self.bucket.set(Health::Up);
                return is_felt();
            }
        }
        true
    }

    async fn signal(&mut self, fault: Fault, caught: Caught) -> bool {
        let Some(mut worker) = self.crew.take(&caught) else { return false };
        let sent = Instant::now();
        match fault {
            Fault::Sigstop => {
                worker.signal(Signal::SIGSTOP);
                self.frozen.push((worker, caught));
            }
            Fault::Sigterm => {
                worker.signal(Signal::SIGTERM);
                drop(caught);
                assert!(worker.exit().await.success());
                self.report.exits.push(sent.elapsed());
            }
            _ => {
                worker.signal(Signal::SIGKILL);
                worker.exit().await;
                // What it had sent may or may not arrive.
                if self.rng.random_bool(0.5) {
                    caught.cut_before()
                } else {
                    caught.cut_after()
                }
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        }
        true
    }

    async fn meddle(&mut self, fault: Fault, caught: Caught) -> bool {
        let workflow = self.imports.task(caught.task).await.workflow_id;
        let mut args = vec!["workflow", "terminate", "--workflow-id", &workflow, "--reason", "a test"];
        if fault == Fault::ResetWorkflow {
            args[1] = "reset";
            args.extend(["--type", if self.rng.random_bool(0.5) { "FirstWorkflowTask" } else { "LastWorkflowTask" }]);
        } else {
            self.imports.set_stopped(caught.task, true).await;
        }
        self.imports.rig.temporal(&args).await.code == 0
    }

    async fn steer(&mut self, fault: Fault, point: Point, caught: Caught) -> bool {
        let (id, service, owner) = (caught.task, &self.imports.service, &self.imports.rig.owner);
        // At these points the connection has the lock on the task's row, which a verb waits for.
        let caught = Some(caught).filter(|_| !matches!(point, Point::Precheck | Point::Decision));
        if fault == Fault::Pause {
            return match service.pause(id, owner).await {
                Err(error) if error.kind() == ErrorKind::WrongState => false,
                paused => paused.unwrap().hold.is_some(),
            };
        }
        self.imports.set_stopped(id, true).await;
        // Were the task held or queued, the verb itself would wait for this connection.
        let release = async move {
            tokio::time::sleep(Duration::from_millis(100)).await;
            drop(caught);
        };
        let status = tokio::join!(service.cancel(id, owner), release).0.unwrap().status;
        if fault == Fault::Cancel {
            return matches!(status, Status::CancelRequested | Status::Cancelled);
        }
        let is_cancelled = self.imports.verify(id).await.status == Status::Cancelled;
        if is_cancelled {
            self.restart(id).await;
        }
        is_cancelled
    }

    async fn linger(&mut self) {
        tokio::time::sleep(Duration::from_millis(self.rng.random_range(0..1500))).await;
    }
}
