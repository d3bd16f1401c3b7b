//! Imports with bad rows into a table that has no unique key to hide a repeat, and their checker.

use std::fmt::Write;
use std::sync::atomic::{AtomicU32, Ordering};

use waybill::{Options, Owner, Settings, Submission, Task, TaskService};
use waybill_tests::{Rig, scripted, until};

use super::Bucket;

/// Line `n` of a file cannot be read if 97 divides it. If 701 does, only the write shows that it is refused.
const TABLES: &str = "
    CREATE TABLE target (file integer NOT NULL, n integer NOT NULL, amount integer NOT NULL);
    CREATE INDEX ON target (file);
    CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'this row is refused'; END $$;
    CREATE TRIGGER refuse AFTER INSERT ON target FOR EACH ROW WHEN (NEW.n % 701 = 0) EXECUTE FUNCTION refuse();
    CREATE TABLE files (file integer PRIMARY KEY, task_id bigint UNIQUE, lines integer, stopped boolean DEFAULT false)";

pub struct Imports {
    pub rig: Rig,
    pub service: TaskService,
    files: AtomicU32,
}

impl Imports {
    /// With the rig's folder as the store. `engine` holds the settings of that section.
    pub async fn new(rig: Rig, engine: &str) -> Self {
        Self::with(rig, engine, |settings| settings).await
    }

    /// On a database that has the tables already.
    pub async fn reopen(rig: Rig) -> Self {
        Self::open(rig, "", |settings| settings).await
    }

    pub async fn storing_in(bucket: &Bucket, rig: Rig, engine: &str) -> Self {
        Self::with(rig, engine, |settings| bucket.as_store_of(settings)).await
    }

    async fn with(rig: Rig, engine: &str, adjust: impl FnOnce(Settings) -> Settings) -> Self {
        rig.sql(TABLES).await;
        Self::open(rig, engine, adjust).await
    }

    async fn open(rig: Rig, engine: &str, adjust: impl FnOnce(Settings) -> Settings) -> Self {
        rig.config(&format!("[engine]\n{engine}\n[kinds.load]\ntable = 'target'"));
        let service = scripted().connect(adjust(rig.settings())).await.unwrap();
        let files = AtomicU32::new(rig.count("files").await as u32 + 1);
        Self { rig, service, files }
    }

    pub async fn submit(&self, lines: u32) -> i64 {
        self.submit_as(&self.rig.owner, "load".into(), lines).await
    }

    pub async fn submit_with(&self, lines: u32, set: impl FnOnce(&mut Options)) -> i64 {
        let mut options = Options::default();
        set(&mut options);
        self.submit_as(&self.rig.owner, Submission::new("load").options(options), lines).await
    }

    pub async fn submit_as(&self, owner: &Owner, submission: Submission, lines: u32) -> i64 {
        let file = self.files.fetch_add(1, Ordering::Relaxed);
        let mut text = "file,n,amount\n".to_owned();
        for n in 1..=lines {
            let amount = if n % 97 == 0 { "many".to_owned() } else { (n * 3).to_string() };
            writeln!(text, "{file},{n},{amount}").unwrap();
        }
        let id = self.service.create_file(submission, "lines.csv", text.as_bytes(), owner).await.unwrap().task.id;
        self.rig.sql(&format!("INSERT INTO files VALUES ({file}, {id}, {lines})")).await;
        id
    }

    /// Tells the checker whether the task may end as `cancelled`.
    pub async fn set_stopped(&self, id: i64, stopped: bool) {
        self.rig.sql(&format!("UPDATE files SET stopped = {stopped} WHERE task_id = {id}")).await;
    }

    pub async fn task(&self, id: i64) -> Task {
        self.service.get(id, &self.rig.owner).await.unwrap()
    }

    pub async fn until(&self, id: i64, what: &str, holds: impl Fn(&Task) -> bool) {
        until(what, async || holds(&self.task(id).await)).await;
    }

    /// What has gone wrong in the task's first execution.
    pub async fn setbacks(&self, id: i64) -> Vec<String> {
        self.service.executions(id, &self.rig.owner).await.unwrap().remove(0).failures
    }

    /// What the checker holds against a task.
    pub async fn complaints(&self, id: i64) -> Vec<String> {
        sqlx::query_scalar(include_str!("check.sql")).bind(id).fetch_all(&self.rig.db).await.unwrap()
    }

    /// Waits for the task's end, and asserts that the checker finds nothing.
    pub async fn verify(&self, id: i64) -> Task {
        let task = self.rig.ended(&self.service, id).await;
        assert_eq!(self.complaints(id).await, [""; 0], "{task:#?}");
        task
    }
}
