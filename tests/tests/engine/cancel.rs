use waybill::{Phase, Status};
use waybill_tests::{Worker, until};

use crate::lab::{Lab, confirmed, script, tally};

#[tokio::test]
async fn every_way_to_cancel_stops_the_task_with_true_counts() {
    let lab = Lab::new().await;
    let ways: [&[&str]; 6] = [
        &["signal", "--name", "cancel"],
        &["signal", "--name", "cancel", "--input", r#"{"by": "billing"}"#],
        &["signal", "--name", "cancel", "--input", "1", "--input", "2"],
        &["signal", "--name", "cancel", "--input", "not json", "--input-meta", "encoding=binary/unknown"],
        &["cancel"],
        &[],
    ];
    for way in ways {
        let gate = lab.gate().await;
        let task = lab.submit("lines", &script(50, &[(20, "gate")])).await;
        gate.reached().await;
        if way.is_empty() {
            lab.service.cancel(task.id, &lab.owner).await.unwrap();
        } else {
            lab.temporal(&[&["workflow"], way, &["-w", &task.workflow_id]].concat()).await.exits(0);
        }
        lab.when(&task, "the request", |task| task.status != Status::Running).await;
        gate.open().await;
        let task = lab.end(&task).await;
        assert_eq!((task.status, task.phase), (Status::Cancelled, Phase::Processing), "{way:?}");
        assert!((19..=20).contains(&task.succeeded), "{way:?}: {}", task.succeeded);
        lab.assert_true_counts(&task).await;
        let pending = format!("waybill.sys_task_detail WHERE task_id = {} AND status = 'pending'", task.id);
        assert_eq!(lab.count(&pending).await, 50 - task.succeeded);
        let describe = ["workflow", "describe", "-w", &task.workflow_id];
        until("the workflow to close", async || lab.temporal(&describe).await.stdout.contains("CANCELED")).await;
    }
}

#[tokio::test]
async fn a_queued_task_is_cancelled_at_once_and_never_runs() {
    let lab = Lab::idle().await;
    let task = lab.submit("lines", "ok").await;
    let cancelled = lab.service.cancel(task.id, &lab.owner).await.unwrap();
    assert_eq!(tally(&cancelled), "cancelled - 0 0");
    let _worker = Worker::start(&lab.service);
    let describe = ["workflow", "describe", "-w", &task.workflow_id];
    until("the workflow to close", async || lab.temporal(&describe).await.stdout.contains("CANCELED")).await;
    assert_eq!((lab.get(&task).await, lab.count("script.sink").await), (cancelled, 0));
}

#[tokio::test]
async fn a_cancel_reaches_the_precheck() {
    let lab = Lab::new().await;
    let gate = lab.gate().await;
    let task = lab.submit("lines", "ok\nprecheck gate").await;
    gate.reached().await;
    lab.signal(&task, "cancel").await;
    let task = lab.end(&task).await;
    assert_eq!((tally(&task).as_str(), task.phase), ("cancelled - 0 0", Phase::Validating));
}

#[tokio::test]
async fn a_cancel_ends_a_task_whose_item_never_returns_and_that_item_writes_nothing_later() {
    let lab = Lab::new().await;
    let gate = lab.gate().await;
    let task = lab.submit("lines", "ok\ngate\nok").await;
    gate.reached().await;
    assert_eq!(lab.service.cancel(task.id, &lab.owner).await.unwrap().status, Status::CancelRequested);
    assert_eq!(tally(&lab.end(&task).await), "cancelled 3 1 0");
    assert_eq!(gate.waiting().await, 0);
    gate.open().await;
    assert_eq!(lab.written(&task).await, [1]);
}

#[tokio::test]
async fn cancelling_a_final_task_changes_nothing() {
    let lab = Lab::new().await;
    let task = lab.run("lines", "ok").await;
    assert_eq!(lab.service.cancel(task.id, &lab.owner).await.unwrap(), task);
}

#[tokio::test]
async fn the_progress_query_answers_and_an_unknown_signal_does_no_harm() {
    let lab = Lab::new().await;
    let task = lab.submit(confirmed("lines"), "ok\nbad").await;
    lab.service.wait(task.id, &lab.owner).await.unwrap();
    lab.signal(&task, "nonsense").await;
    lab.signal(&task, "resume").await;
    let query = ["workflow", "query", "-w", &task.workflow_id, "--name", "progress", "-o", "json"];
    let progress = async || lab.temporal(&query).await.exits(0).json()["queryResult"][0].clone();
    until("the hold to show", async || progress().await["hold"] == "confirmation").await;
    assert_eq!((&progress().await["total"], &progress().await["failed"]), (&2.into(), &1.into()));
    lab.signal(&task, "confirm").await;
    assert_eq!(tally(&lab.end(&task).await), "partial_failed 2 1 1");
}

#[tokio::test]
async fn a_long_history_continues_as_new_and_still_hears_signals() {
    let lab = Lab::new().await;
    let gate = lab.gate().await;
    let task = lab.submit("lines", "gate\nok").await;
    gate.reached().await;
    lab.service.pause(task.id, &lab.owner).await.unwrap();
    gate.open().await;
    let runs = ["workflow", "describe", "-w", &task.workflow_id, "-o", "json"];
    until("a second run", async || {
        // Each repeat of the verb wakes the workflow, which adds to its history.
        for _ in 0..100 {
            lab.service.pause(task.id, &lab.owner).await.unwrap();
        }
        let info = lab.temporal(&runs).await.json()["workflowExecutionInfo"].clone();
        info["firstRunId"] != info["execution"]["runId"]
    })
    .await;
    lab.signal(&task, "resume").await;
    assert_eq!(tally(&lab.end(&task).await), "succeeded 2 2 0");
}
