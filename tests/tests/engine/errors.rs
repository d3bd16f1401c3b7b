use std::time::Duration;

use waybill::{Kind, RetryPolicy, Status};
use waybill_tests::{scripted, until};

use crate::lab::{Lab, script, tally};

const GENERIC: &str = "an unexpected error occurred; the worker's log has the cause";

fn policy(attempts: u32) -> RetryPolicy {
    RetryPolicy::new(attempts, Duration::from_millis(1))
}

#[tokio::test]
async fn other_errors_and_panics_fail_their_item_and_show_no_cause_anywhere() {
    let lab = Lab::new().await;
    let task = lab.run("batches", "ok\nbroken\npanic\nswallow\nread only\nok").await;
    assert_eq!(tally(&task), "partial_failed 6 2 4");
    assert_eq!(lab.failures(&task).await, [2, 3, 4, 5].map(|no| format!("{no}|{GENERIC}")));
    assert_eq!(lab.written(&task).await, [1, 6]);
    let history = lab.temporal(&["workflow", "show", "-w", &task.workflow_id, "--detailed"]).await.exits(0).stdout;
    assert!(history.contains("summarize") && !history.contains("secret"), "{history}");
}

#[tokio::test]
async fn an_abort_fails_the_task_and_what_was_committed_stays() {
    let lab = Lab::new().await;
    let task = lab.run("batches", &script(30, &[(15, "abort")])).await;
    assert_eq!((tally(&task).as_str(), task.error_message.as_deref()), ("failed 30 10 0", Some("the task is aborted")));
    lab.assert_true_counts(&task).await;
    assert_eq!(lab.count("waybill.sys_task_detail WHERE status = 'pending'").await, 20);
}

#[tokio::test]
async fn a_processor_that_commits_by_itself_fails_the_task() {
    let lab = Lab::new().await;
    let task = lab.run("lines", "commit\nok").await;
    assert_eq!(tally(&task), "failed 2 0 0");
    assert!(task.error_message.unwrap().contains("it ended the engine's transaction"));
}

#[tokio::test]
async fn a_deferred_constraint_fails_its_item_alone() {
    let lab = Lab::new().await;
    lab.sql("ALTER TABLE script.sink ADD UNIQUE (line) DEFERRABLE INITIALLY DEFERRED").await;
    let task = lab.run("batches", "a\nb\na\nc").await;
    assert_eq!((lab.written(&task).await, lab.failures(&task).await), (vec![1, 2, 4], vec![format!("3|{GENERIC}")]));
}

#[tokio::test]
async fn a_passing_fault_fails_its_item_only_when_the_attempts_run_out() {
    let lab = Lab::with(Kind::new("calls").retry(policy(3))).await;
    lab.sql("UPDATE script.faults SET remaining = 2").await;
    assert_eq!(tally(&lab.run("calls", "flaky").await), "succeeded 1 1 0");
    lab.sql("UPDATE script.faults SET remaining = 3").await;
    let task = lab.run("calls", "flaky\nflaky").await;
    assert_eq!((lab.written(&task).await, lab.failures(&task).await), (vec![2], vec!["1|the service is down".into()]));
}

#[tokio::test]
async fn the_breaker_rests_the_task_instead_of_spending_items() {
    let lab = Lab::with(Kind::new("calls").retry(policy(10).breaker(3, Duration::from_secs(3600)))).await;
    lab.sql("UPDATE script.faults SET remaining = 1000").await;
    let task = lab.submit("calls", "flaky\nflaky\nflaky").await;
    let resting =
        lab.when(&task, "the rest", |task| task.waiting.as_ref().is_some_and(|why| why.contains("resting"))).await;
    assert_eq!(tally(&resting), "running 3 0 0");
    assert!(resting.waiting.unwrap().ends_with("the service is down"));
    let history = async || lab.temporal(&["workflow", "show", "-w", &task.workflow_id, "--detailed"]).await.stdout;
    until("a durable timer", async || history().await.contains("resting, for passing faults")).await;
    assert_eq!(lab.row("SELECT remaining FROM script.faults").await, "997");

    lab.sql("UPDATE script.faults SET remaining = 0; UPDATE waybill.sys_task SET rest_until = now(), wake = true")
        .await;
    let task = lab.end(&task).await;
    assert_eq!((tally(&task).as_str(), task.waiting), ("succeeded 3 3 0", None));
}

#[tokio::test]
async fn an_item_that_always_trips_the_breaker_fails_in_the_end() {
    let lab = Lab::with(Kind::new("calls").retry(policy(4).breaker(2, Duration::from_millis(20)))).await;
    lab.sql("UPDATE script.faults SET remaining = 1000").await;
    assert_eq!(tally(&lab.run("calls", "flaky\nok").await), "partial_failed 2 1 1");
    assert_eq!(lab.row("SELECT remaining FROM script.faults").await, "996");
}

#[tokio::test]
async fn deadlocks_fail_no_item_and_a_long_run_of_them_shows() {
    let lab = Lab::with(Kind::new("busy").retry(policy(1))).await;
    lab.sql("UPDATE script.faults SET remaining = 1000").await;
    let task = lab.submit("busy", "ok\ndeadlock").await;
    lab.when(&task, "the reason", |task| task.waiting.as_ref().is_some_and(|why| why.contains("conflicting"))).await;
    lab.sql("UPDATE script.faults SET remaining = 2").await;
    let task = lab.end(&task).await;
    assert_eq!((tally(&task).as_str(), lab.written(&task).await), ("succeeded 2 2 0", vec![1, 2]));
}

#[tokio::test]
async fn work_that_keeps_killing_its_worker_fails_the_task() {
    let lab = Lab::idle_of(scripted(), "engine.lost_workers = 2").await;
    let task = lab.submit("lines", "ok\ndie\nok").await;
    for _ in 0..2 {
        lab.cli(&["worker"]).await.exits(9);
    }
    let _survivor = lab.spawn(&["worker"]);
    let task = lab.end(&task).await;
    assert_eq!((task.status, lab.written(&task).await), (Status::Failed, vec![1]));
    assert!(task.error_message.unwrap().contains("2 workers in a row died"));
}
