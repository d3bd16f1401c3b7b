//! What each fault does.

use std::time::{Duration, Instant};

use nix::sys::signal::Signal;
use waybill::{Hold, Status};

use super::client::call;
use super::deck::Fault;
use super::plot::Plot;
use super::traps::Prey;
use crate::stage::Health;

/// How long the store stays away for a task that does not come to need it.
const STORE_PATIENCE: Duration = Duration::from_secs(10);

impl Plot<'_> {
    /// Returns whether the fault landed. It may find its task ended, or its worker gone, through another one.
    ///
    /// A held task has no connection to catch.
    pub async fn strike(&self, fault: Fault, task: i64, prey: Option<Prey>) -> bool {
        match fault {
            Fault::Sigkill | Fault::Sigterm | Fault::Sigstop => self.signal(fault, prey.unwrap()).await,
            Fault::CutBefore | Fault::CutAfter => {
                let prey = prey.unwrap();
                let is_alive = self.harness.is_alive(&prey);
                if fault == Fault::CutBefore {
                    prey.caught.cut_before()
                } else {
                    prey.caught.cut_after()
                }
                is_alive
            }
            Fault::CrashPostgres | Fault::RestartTemporal | Fault::WipeTemporal => self.stop(fault, task, prey).await,
            Fault::StoreUnreachable => self.spoil_store(Health::Unreachable, task, prey).await,
            Fault::StoreFull => self.spoil_store(Health::Full, task, prey).await,
            Fault::TerminateWorkflow | Fault::ResetWorkflow => self.meddle(fault, task, prey).await,
            Fault::Cancel | Fault::Pause | Fault::Restart => self.steer(fault, task, prey).await,
        }
    }

    /// Whether the task still stands where it was caught, after a wait for another fault.
    async fn is_in_place(&self, task: i64, prey: Option<&Prey>) -> bool {
        let how = if prey.is_some() { "status IN ('queued', 'running')" } else { "hold IS NOT NULL" };
        self.harness.exists(&format!("waybill.sys_task WHERE id = {task} AND {how}")).await
            && prey.is_none_or(|prey| self.harness.is_alive(prey))
    }

    async fn signal(&self, fault: Fault, Prey { caught, .. }: Prey) -> bool {
        let Some(mut worker) = self.harness.crew.borrow_mut().take(&caught) else { return false };
        let sent = Instant::now();
        match fault {
            Fault::Sigstop => {
                worker.signal(Signal::SIGSTOP);
                self.next_turn().await;
                worker.signal(Signal::SIGCONT);
                self.harness.crew.borrow_mut().workers.push(worker);
            }
            Fault::Sigterm => {
                worker.signal(Signal::SIGTERM);
                drop(caught);
                let exit = worker.exit().await;
                assert!(exit.success(), "after SIGTERM: {exit}");
                self.harness.report.borrow_mut().exits.push(sent.elapsed());
            }
            _ => {
                worker.signal(Signal::SIGKILL);
                worker.exit().await;
                // What it had sent may or may not arrive.
                if self.toss() {
                    caught.cut_before()
                } else {
                    caught.cut_after()
                }
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        }
        true
    }

    async fn stop(&self, fault: Fault, task: i64, prey: Option<Prey>) -> bool {
        let (mut servers, epoch) = (self.harness.servers.write().await, &self.harness.epoch);
        if !self.is_in_place(task, prey.as_ref()).await {
            return false;
        }
        if fault == Fault::CrashPostgres {
            drop(prey);
            epoch.set(epoch.get() + 1);
            servers.postgres.stop_immediately().await;
            self.linger().await;
            servers.postgres.start().await.unwrap();
            epoch.set(epoch.get() + 1);
        } else {
            servers.temporal.stop().await;
            if fault == Fault::WipeTemporal {
                servers.temporal.wipe().await.unwrap();
            }
            // The work goes on either while Temporal is away, or once it is back.
            let _held = prey.filter(|_| self.toss());
            self.linger().await;
            servers.temporal.start().await.unwrap();
        }
        self.harness.last_outage.set(Instant::now());
        true
    }

    /// It lands once the task says that it waits for the store.
    async fn spoil_store(&self, health: Health, task: i64, prey: Option<Prey>) -> bool {
        let bucket = self.harness.bucket.lock().await;
        if !self.is_in_place(task, prey.as_ref()).await {
            return false;
        }
        let (since, refusals) = (Instant::now(), bucket.refusals());
        bucket.set(health);
        drop(prey);
        let waits = format!("waybill.sys_task WHERE created_by = '{}' AND waiting LIKE '%store%'", self.owner.id);
        let mut is_felt = false;
        while !is_felt && since.elapsed() < STORE_PATIENCE {
            tokio::time::sleep(Duration::from_millis(200)).await;
            is_felt = bucket.refusals() > refusals && self.harness.exists(&waits).await;
        }
        bucket.set(Health::Up);
        is_felt
    }

    async fn meddle(&self, fault: Fault, task: i64, prey: Option<Prey>) -> bool {
        let _servers_stay = self.harness.servers.read().await;
        let struck = self.task_or_its_job(task).await;
        let mut args = vec!["workflow", "terminate", "--workflow-id", &struck.workflow_id, "--reason", "a test"];
        if !self.is_in_place(task, prey.as_ref()).await {
            return false;
        } else if fault == Fault::ResetWorkflow {
            args[1] = "reset";
            args.extend(["--type", if self.toss() { "FirstWorkflowTask" } else { "LastWorkflowTask" }]);
        } else {
            self.stops.set(self.stops.get() + 1);
        }
        self.harness.rig.temporal(&args).await.code == 0
    }

    async fn steer(&self, fault: Fault, task: i64, mut prey: Option<Prey>) -> bool {
        let (service, owner) = (&self.harness.service, &self.owner);
        let id = if fault == Fault::Pause { task } else { self.task_or_its_job(task).await.id };
        if !self.is_in_place(id, prey.as_ref()).await {
            return false;
        }
        let (turn, late) = (self.next_turn(), prey.take_if(|_| fault == Fault::Restart));
        let verb = async {
            if fault == Fault::Pause {
                let paused = call(async || service.pause(id, owner).await).await;
                return paused.is_ok_and(|task| task.hold == Some(Hold::Paused));
            }
            let cancel = async || {
                self.stops.set(self.stops.get() + 1);
                service.cancel(id, owner).await
            };
            let status = call(cancel).await.unwrap().status;
            matches!(status, Status::CancelRequested | Status::Cancelled)
        };
        // The connection may have the lock on the task's row, which the verb then waits for.
        let mut verb = std::pin::pin!(verb);
        let early = tokio::time::timeout(Duration::from_millis(500), &mut verb).await;
        drop(prey);
        let has_landed = if let Ok(has_landed) = early { has_landed } else { verb.await };
        if has_landed && late.is_some() {
            turn.await;
        }
        has_landed
    }

    async fn task_or_its_job(&self, id: i64) -> waybill::Task {
        let get = async |id| call(async || self.harness.service.get(id, &self.owner).await).await.unwrap();
        let task = get(id).await;
        match task.job_id.filter(|_| self.toss()) {
            Some(job) => get(job).await,
            None => task,
        }
    }

    /// Resolves once the work has ended or has been set going again, from now on.
    fn next_turn(&self) -> impl Future<Output = ()> + use<> {
        let mut turns = self.turns.subscribe();
        let is_over = *turns.borrow();
        async move {
            if !is_over {
                turns.changed().await.unwrap();
            }
        }
    }
}
