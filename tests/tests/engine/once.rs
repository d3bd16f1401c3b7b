//! Jobs that run once, and jobs that cannot be restarted.

use futures::future::join_all;
use waybill::{ErrorKind, Job, Owner, Status, Step, Submission};
use waybill_tests::{scripted, until};

use crate::lab::{Lab, assert_refused, schedule_id};

const JOBS: &str = r#"
    [jobs.close]
    once = true
    params.day = { type = "date", default = "{today}" }
    steps = [{ kind = "echo", params = { say = "{day}" } }]

    [jobs.feed]
    once = true
    steps = [{ kind = "lines", file = "{upload}" }]

    [jobs.pay]
    once = true
    restartable = false
    steps = [{ kind = "echo", params = { say = "abort" } }]"#;

fn close(day: &str) -> Submission {
    Submission::new("close").param("day", day)
}

#[tokio::test]
async fn a_job_and_its_parameters_are_one_instance_in_a_scope_whoever_starts_it() {
    let lab = Lab::of(scripted(), JOBS).await;
    let owners: Vec<Owner> = (0..6).map(|number| Owner::new(format!("user{number}"))).collect();
    let starts = owners.iter().map(|owner| lab.service.run_job(close("2024-01-31").instance_key(&owner.id), owner));
    let started: Vec<_> = join_all(starts).await.into_iter().map(Result::unwrap).collect();
    assert_eq!(started.iter().filter(|created| !created.existing).count(), 1);
    assert!(started.iter().all(|created| created.task.id == started[0].task.id));

    let again = lab.cli(&["job", "run", "close", "--param", "day=2024-01-31", "--json"]).await;
    assert_eq!(again.exits(0).says("has these parameters, so nothing new was started").task().id, started[0].task.id);
    lab.cli(&["job", "run", "close", "--param", "day=2024-02-01"]).await.exits(0);
    lab.cli(&["job", "run", "close", "--param", "day=2024-01-31", "--scope", "tenant=2"]).await.exits(0);
    assert_eq!(lab.rows("SELECT line FROM script.sink ORDER BY at").await, ["2024-01-31", "2024-02-01", "2024-01-31"]);
}

#[tokio::test]
async fn the_upload_is_part_of_the_instance_and_another_owner_restarts_a_failed_one() {
    let lab = Lab::of(scripted(), JOBS).await;
    lab.file("a.txt", "a\nflaky");
    lab.file("b.txt", "b");
    let gate = lab.gate_rows("script.sink", "NEW.item_no = 2").await;
    let job = lab.cli(&["job", "run", "feed", "a.txt", "--detach", "--json"]).await.exits(0).task();
    gate.reached().await;
    lab.service.cancel(job.id, &lab.owner).await.unwrap();
    assert_eq!(lab.end(&job).await.status, Status::Cancelled);
    gate.open().await;

    let again = lab.cli(&["job", "run", "feed", "a.txt", "--owner", "other", "--json"]).await.exits(0);
    let again = again.says("it was restarted").task();
    assert_eq!((again.id, again.execution, again.created_by.as_str()), (job.id, 2, "tester"));
    assert_ne!(lab.cli(&["job", "run", "feed", "b.txt", "--json"]).await.exits(0).task().id, job.id);
    assert_eq!(lab.rows("SELECT line FROM script.sink ORDER BY at").await, ["a", "flaky", "b"]);
}

#[tokio::test]
async fn a_job_that_forbids_restarts_is_not_run_again_in_any_way() {
    let lab = Lab::of(scripted(), JOBS).await;
    let job = lab.cli(&["job", "run", "pay", "--json"]).await.exits(4).task();
    assert_eq!(job.actions, []);
    assert_refused(lab.service.restart(job.id, &lab.owner).await, ErrorKind::WrongState, "the job pay forbids it");
    lab.cli(&["job", "run", "pay", "--owner", "other"]).await.exits(1).says("forbids it");
    assert_eq!(lab.count("script.sink").await, 1);
}

#[tokio::test]
async fn a_schedule_finds_the_run_that_was_started_by_hand() {
    let job = Job::new("close").once().step(Step::new("echo").param("say", "closed"));
    let lab = Lab::of(scripted().job(job.schedule("0 0 1 1 *", "UTC", Owner::new("schedule"))), "").await;
    let by_hand = lab.end(&lab.service.run_job("close", &lab.owner).await.unwrap().task).await;
    let schedule = schedule_id(&lab, "close").await;
    lab.temporal(&["schedule", "trigger", "--schedule-id", &schedule]).await.exits(0);

    let firing = format!("WorkflowId STARTS_WITH '{schedule}' AND ExecutionStatus = 'Completed'");
    let count = async || lab.temporal(&["workflow", "count", "--query", &firing]).await.exits(0).stdout;
    until("the firing to end", async || count().await.trim() == "Total: 1").await;
    assert_eq!(lab.rows("SELECT id FROM waybill.sys_task WHERE is_job").await, [by_hand.id.to_string()]);
    assert_eq!(lab.count("script.sink").await, 1);
}
