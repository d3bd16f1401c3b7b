use futures::future::join_all;
use waybill::{ErrorKind, Kind, Owner, Status, Submission};
use waybill_tests::scripted;

use crate::lab::{Lab, assert_refused, limited, tally};

fn keyed(key: &str) -> Submission {
    Submission::new("lines").instance_key(key)
}

#[tokio::test]
async fn concurrent_submissions_with_one_instance_key_make_one_task() {
    let lab = Lab::new().await;
    let create = |owner| lab.service.create_file(keyed("may"), "a.txt", &b"ok\nbad"[..], owner);
    let created: Vec<_> = join_all((0..6).map(|_| create(&lab.owner))).await.into_iter().map(Result::unwrap).collect();
    assert!(created.iter().all(|one| one.task.id == created[0].task.id));
    assert_eq!(created.iter().filter(|one| !one.existing).count(), 1);
    assert_eq!(tally(&lab.end(&created[0].task).await), "partial_failed 2 1 1");
    assert!(create(&lab.owner).await.unwrap().existing);
    assert_eq!((lab.count("script.sink").await, lab.stored("batch").len()), (1, 1));
    assert!(!create(&Owner::new("another")).await.unwrap().existing);
}

#[tokio::test]
async fn a_submission_restarts_its_cancelled_instance_but_not_with_another_input() {
    let lab = Lab::idle().await;
    let task = lab.submit(keyed("may"), "ok").await;
    lab.service.cancel(task.id, &lab.owner).await.unwrap();
    let other = lab.service.create_file(keyed("may"), "a.txt", &b"other"[..], &lab.owner).await;
    assert_refused(other, ErrorKind::WrongState, "has another input");
    let again = lab.submit(keyed("may"), "ok").await;
    assert_eq!((again.id, again.execution, again.status), (task.id, 2, Status::Queued));
    assert_ne!(again.workflow_id, task.workflow_id);
    lab.start(scripted()).await;
    assert_eq!((tally(&lab.end(&task).await).as_str(), lab.stored("batch").len()), ("succeeded 1 1 0", 1));
}

#[tokio::test]
async fn a_restart_goes_on_with_what_is_pending_and_each_execution_keeps_its_counts() {
    let lab = Lab::new().await;
    let task = lab.run(limited("lines", "1"), "ok\nbad\nreject\nfilter\nreject\nok\nok").await;
    assert_eq!(tally(&task), "failed 7 1 2");
    lab.service.restart(task.id, &lab.owner).await.unwrap();
    let again = lab.end(&task).await;
    assert_eq!(
        (tally(&again).as_str(), again.decided_at, &again.error_message),
        ("partial_failed 7 4 3", task.decided_at, &None)
    );
    assert_eq!(lab.written(&task).await, [1, 6, 7]);

    let runs = lab.service.executions(task.id, &lab.owner).await.unwrap();
    let counts: Vec<_> = runs
        .iter()
        .map(|r| [r.read, r.written, r.filtered, r.commits, r.rollbacks, r.read_skips, r.write_skips])
        .collect();
    assert_eq!(counts, [[7, 1, 0, 1, 1, 1, 1], [0, 2, 1, 3, 1, 0, 1]]);
    assert_eq!(
        runs.iter().map(|run| (run.status, run.exit_code)).collect::<Vec<_>>(),
        [(Status::Failed, Some(4)), (Status::PartialFailed, Some(3))]
    );
    assert_eq!((&runs[0].exit_message, runs[0].failures.last()), (&task.error_message, task.error_message.as_ref()));
    assert!(runs.iter().all(|run| Some(run.created_at) <= run.started_at && run.started_at <= run.finished_at));
    let status = lab.cli(&["status", &task.id.to_string()]).await.exits(0).stdout;
    assert!(status.contains("\n1          failed") && status.contains("\n2          partial_failed"), "{status}");
}

#[tokio::test]
async fn a_restart_takes_a_slot_and_a_repeat_of_it_is_harmless() {
    let lab = Lab::idle_of(scripted(), "engine.task_limit = 1").await;
    let first = lab.submit("lines", "ok").await;
    lab.service.cancel(first.id, &lab.owner).await.unwrap();
    let second = lab.submit("lines", "ok").await;
    assert_refused(lab.service.restart(first.id, &lab.owner).await, ErrorKind::TooManyTasks, "1 unfinished");
    lab.service.cancel(second.id, &lab.owner).await.unwrap();
    for _ in 0..2 {
        assert_eq!(lab.service.restart(first.id, &lab.owner).await.unwrap().execution, 2);
    }
}

#[tokio::test]
async fn a_kind_can_forbid_restarts() {
    let lab = Lab::with(Kind::new("once").no_restart()).await;
    let task = lab.run("once", "abort").await;
    assert_refused(lab.service.restart(task.id, &lab.owner).await, ErrorKind::WrongState, "forbids it");
}
