//! Strikes worker processes, servers and tasks with seeded faults, and has every task checked.
//!
//! | variable | meaning | when unset |
//! |---|---|---|
//! | `FAULTS` | how many must land | each kind once |
//! | `FAULTS_SEED` | decides the faults, their points and the files; the timing stays the machine's | 1 |
//! | `FAULTS_AT_ONCE` | how many strike before the tasks may settle; 1 shows recovery times | 9 |

mod deck;
mod report;
mod strike;

use chrono::Utc;
use nix::sys::signal::Signal;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use waybill::Status;
use waybill_tests::DEADLINE;

use self::deck::Fault;
use self::report::Report;
use crate::stage::{Bucket, Caught, Crew, Imports, Point, Servers, WorkerProcess};

const WORKERS: usize = 3;
/// The harness kills on purpose, so no number of lost workers may fail a task.
const ENGINE: &str = "lanes = 2\nlost_workers = 1000\ntask_limit = 1000";

struct Harness {
    rng: StdRng,
    crew: Crew,
    frozen: Vec<(WorkerProcess, Caught)>,
    imports: Imports,
    bucket: Bucket,
    servers: Servers,
    report: Report,
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn every_row_lands_once_under_random_faults() {
    let setting = |name| std::env::var(name).ok().map(|value| value.parse::<usize>().expect(name));
    let (seed, at_once) = (setting("FAULTS_SEED").unwrap_or(1), setting("FAULTS_AT_ONCE").unwrap_or(9));
    let mut harness = Harness::start(seed as u64).await;
    loop {
        for round in deck::shuffled(&mut harness.rng).chunks(at_once) {
            harness.play(round).await;
        }
        if harness.report.faults() >= setting("FAULTS").unwrap_or(1) {
            break;
        }
    }
    // Once more, after every worker that could still write has gone.
    for worker in std::mem::take(&mut harness.crew.workers) {
        worker.stop().await;
    }
    let tasks = harness.tasks("true").await;
    for id in &tasks {
        harness.imports.verify(*id).await;
    }
    let (faults, rows) = (harness.report.faults(), harness.imports.rig.count("target").await);
    println!("seed {seed}: {faults} faults, {} tasks, {rows} rows, and the checker found nothing", tasks.len());
    harness.report.print();
}

impl Harness {
    async fn start(seed: u64) -> Self {
        let (servers, bucket) = (Servers::start().await, Bucket::start().await);
        let imports = Imports::storing_in(&bucket, servers.rig().await, ENGINE).await;
        let (rng, crew) = (StdRng::seed_from_u64(seed), Crew::storing_in(&bucket));
        Self { rng, crew, frozen: Vec::new(), imports, bucket, servers, report: Report::default() }
    }

    /// Each fault brings a new task, and strikes whichever task next comes to its point.
    async fn play(&mut self, round: &[(Fault, Point)]) {
        let (mut submitted, mut struck) = (Vec::new(), Vec::new());
        for &(fault, point) in round {
            self.crew.fill(&self.imports.rig, WORKERS).await;
            let caught = self.crew.trap(point);
            submitted.push(self.imports.submit(self.rng.random_range(200..1600)).await);
            let caught = caught.await;
            let (task, at) = (caught.task, Utc::now());
            println!("{} {fault:?} at {point:?} of task {task}, on worker {}", at.format("%T%.3f"), caught.worker);
            if self.strike(fault, point, caught).await {
                struck.push((fault, task, at));
            }
        }
        self.crew.fill(&self.imports.rig, WORKERS).await;
        for id in self.tasks("hold = 'paused'").await {
            // Its terminated workflow may have ended it by now.
            let _ = self.imports.service.resume(id, &self.imports.rig.owner).await;
        }
        self.settle(&submitted).await;
        for (fault, task, at) in struck {
            let ended = self.imports.task(task).await.finished_at.unwrap();
            self.report.recoveries.entry(fault).or_default().push((ended - at).to_std().unwrap_or_default());
        }
        // The frozen workers wake to tasks that have ended, or have been restarted.
        for id in self.tasks(&format!("status = 'cancelled' AND id >= {}", submitted[0])).await {
            if self.rng.random_bool(0.5) {
                self.restart(id).await;
            }
        }
        for (worker, _released) in self.frozen.drain(..) {
            worker.signal(Signal::SIGCONT);
            self.crew.workers.push(worker);
        }
        self.settle(&submitted).await;
    }

    async fn restart(&self, id: i64) {
        self.imports.set_stopped(id, false).await;
        let restarted = self.imports.service.restart(id, &self.imports.rig.owner).await.unwrap();
        assert_eq!(restarted.status, Status::Queued);
    }

    /// Waits until no task is left, and checks these.
    async fn settle(&mut self, tasks: &[i64]) {
        let deadline = tokio::time::Instant::now() + DEADLINE;
        while let Some(id) = self.tasks("finished_at IS NULL").await.pop() {
            self.crew.assert_alive();
            if tokio::time::Instant::now() > deadline {
                let task = self.imports.task(id).await;
                let show = ["workflow", "describe", "--workflow-id", &task.workflow_id];
                panic!("a task is stuck: {task:#?}\n{}", self.imports.rig.temporal(&show).await.stdout);
            }
            tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        }
        for id in tasks {
            self.imports.verify(*id).await;
        }
    }

    async fn tasks(&self, condition: &str) -> Vec<i64> {
        let ids =
            self.imports.rig.rows(&format!("SELECT id FROM waybill.sys_task WHERE {condition} ORDER BY id")).await;
        ids.iter().map(|id| id.parse().unwrap()).collect()
    }
}
