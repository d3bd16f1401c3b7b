//! A rig with a service, and shorthands for running scripts on it.

use std::ops::Deref;

use waybill::{Detail, DetailQuery, ErrorKind, Kind, Options, ServiceError, Submission, Task, TaskService, Waybill};
use waybill_tests::{Rig, Script, scripted, until};

pub struct Lab {
    pub service: TaskService,
    pub rig: Rig,
}

impl Deref for Lab {
    type Target = Rig;

    fn deref(&self) -> &Rig {
        &self.rig
    }
}

impl Lab {
    /// The scripted kinds, with a worker.
    pub async fn new() -> Self {
        Self::of(scripted(), "").await
    }

    /// The scripted kinds, with no worker.
    pub async fn idle() -> Self {
        Self::idle_of(scripted(), "").await
    }

    pub async fn idle_of(app: Waybill, config: &str) -> Self {
        let rig = Rig::new().await;
        rig.config(config);
        Self { service: rig.service(app).await, rig }
    }

    /// One script of this kind, which takes text files.
    pub async fn with(kind: Kind) -> Self {
        Self::of(Waybill::new().processor(Script(kind.file(&["txt"]))), "").await
    }

    pub async fn of(app: Waybill, config: &str) -> Self {
        let rig = Rig::new().await;
        rig.config(config);
        Self { service: rig.start(app).await, rig }
    }

    pub async fn submit(&self, kind: impl Into<Submission>, script: &str) -> Task {
        self.service.create_file(kind, "script.txt", script.as_bytes(), &self.owner).await.unwrap().task
    }

    pub async fn run(&self, kind: impl Into<Submission>, script: &str) -> Task {
        self.end(&self.submit(kind, script).await).await
    }

    pub async fn end(&self, task: &Task) -> Task {
        self.ended(&self.service, task.id).await
    }

    /// Waits for the end of the task's retry.
    pub async fn retry(&self, task: &Task) -> Task {
        self.end(&self.service.retry(task.id, &self.owner).await.unwrap().task).await
    }

    pub async fn get(&self, task: &Task) -> Task {
        self.service.get(task.id, &self.owner).await.unwrap()
    }

    pub async fn when(&self, task: &Task, what: &str, holds: impl Fn(&Task) -> bool) -> Task {
        let mut seen = task.clone();
        until(what, async || {
            seen = self.get(task).await;
            holds(&seen)
        })
        .await;
        seen
    }

    pub async fn details(&self, task: &Task, query: DetailQuery) -> Vec<Detail> {
        self.service.details(task.id, &self.owner, query).await.unwrap().details
    }

    /// `item_no|message` of each failed item, from the view.
    pub async fn failures(&self, task: &Task) -> Vec<String> {
        let of_task = format!("task_id = {} AND status = 'failed'", task.id);
        self.rows(&format!("SELECT item_no, message FROM waybill.sys_task_detail WHERE {of_task} ORDER BY 1")).await
    }

    /// The numbers of the items that the task wrote, in the order of writing.
    pub async fn written(&self, task: &Task) -> Vec<i64> {
        let rows = self.rows(&format!("SELECT item_no FROM script.sink WHERE task_id = {} ORDER BY at", task.id)).await;
        rows.iter().map(|no| no.parse().unwrap()).collect()
    }

    /// Asserts that the counts, the details and the target agree.
    pub async fn assert_true_counts(&self, task: &Task) {
        let details = |filter: &str| format!("waybill.sys_task_detail WHERE task_id = {} AND {filter}", task.id);
        let receipts = self.rows(&format!("SELECT item_no FROM {} ORDER BY 1", details("outcome = 'inserted'"))).await;
        let mut written = self.written(task).await;
        written.sort_unstable();
        assert_eq!(written.iter().map(i64::to_string).collect::<Vec<_>>(), receipts);
        assert_eq!(task.succeeded, self.count(&details("stage = 'processing' AND status = 'succeeded'")).await);
        assert_eq!(task.failed, self.count(&details("status = 'failed'")).await);
        assert_eq!(task.processed, task.succeeded + task.failed);
    }

    pub async fn signal(&self, task: &Task, name: &str) {
        self.temporal(&["workflow", "signal", "-w", &task.workflow_id, "--name", name]).await.exits(0);
    }
}

/// A script of `count` plain lines, but for these, by their numbers from 1.
pub fn script(count: usize, special: &[(usize, &str)]) -> String {
    let line = |no| special.iter().find(|(at, _)| *at == no).map_or("ok", |(_, line)| line);
    (1..=count).map(|no| format!("{}\n", line(no))).collect()
}

pub fn with_options(kind: &str, set: impl FnOnce(&mut Options)) -> Submission {
    let mut options = Options::default();
    set(&mut options);
    Submission::new(kind).options(options)
}

pub fn confirmed(kind: &str) -> Submission {
    with_options(kind, |options| options.confirm = true)
}

pub fn limited(kind: &str, limit: &str) -> Submission {
    with_options(kind, |options| options.max_errors = Some(limit.parse().unwrap()))
}

pub async fn worker_ready(rig: &Rig) {
    until("the worker to be ready", async || rig.count("waybill.sys_worker").await == 1).await;
}

/// Temporal's id of the job's schedule.
pub async fn schedule_id(rig: &Rig, job: &str) -> String {
    format!("waybill.{}.schedule.{job}", rig.row("SELECT id FROM waybill.sys_ledger").await)
}

/// `status total succeeded failed`.
pub fn tally(task: &Task) -> String {
    let total = task.total.map_or("-".into(), |total| total.to_string());
    format!("{} {total} {} {}", task.status, task.succeeded, task.failed)
}

#[track_caller]
pub fn assert_refused<T>(result: Result<T, ServiceError>, kind: ErrorKind, text: &str) {
    let Err(error) = result else { panic!("it was not refused") };
    assert_eq!(error.kind(), kind, "{error}");
    assert!(error.to_string().contains(text), "{text:?} is not in: {error}");
}
