use futures::TryStreamExt;
use serde_json::json;
use waybill::{ErrorKind, ResultFile, Status, Submission, Task};
use waybill_tests::Worker;

use crate::lab::{Lab, assert_refused, tally};

async fn echo(lab: &Lab, say: &str) -> Task {
    let submission = Submission::new("echo").param("say", say).param("file", "said.txt");
    lab.service.create(submission, &lab.owner).await.unwrap().task
}

async fn download(lab: &Lab, task: &Task) -> Result<(String, String), waybill::ServiceError> {
    let file = lab.service.download(task.id, &lab.owner, ResultFile::default()).await?;
    let parts: Vec<_> = file.bytes.try_collect().await.unwrap();
    Ok((file.name, String::from_utf8(parts.concat()).unwrap()))
}

#[tokio::test]
async fn a_handler_has_a_json_result_a_file_and_one_receipt() {
    let lab = Lab::new().await;
    let task = lab.end(&echo(&lab, "hello").await).await;
    assert_eq!(
        (tally(&task).as_str(), &task.result),
        ("succeeded 1 1 0", &Some(json!({ "said": "hello", "before": null })))
    );
    assert_eq!(download(&lab, &task).await.unwrap(), ("said.txt".into(), "hello".into()));
    lab.assert_true_counts(&task).await;
}

#[tokio::test]
async fn parameters_that_do_not_fit_a_handler_refuse_the_creation() {
    let lab = Lab::idle().await;
    assert_refused(lab.service.create("echo", &lab.owner).await, ErrorKind::Invalid, "missing field `say`");
    let ill_typed = lab.service.create(Submission::new("echo").param("say", 5), &lab.owner).await;
    assert_refused(ill_typed, ErrorKind::Invalid, "expected a string");
}

#[tokio::test]
async fn a_running_handler_shows_progress_holds_no_ledger_transaction_and_can_be_cancelled() {
    let lab = Lab::new().await;
    let gate = lab.gate().await;
    let task = echo(&lab, "gate").await;
    gate.reached().await;
    lab.when(&task, "its progress", |task| (task.progress, task.progress_total) == (3, Some(10))).await;
    assert_eq!(
        lab.count("pg_stat_activity WHERE datname = current_database() AND application_name LIKE 'waybill:%'").await,
        0
    );
    assert_refused(lab.service.pause(task.id, &lab.owner).await, ErrorKind::WrongState, "you can cancel it");
    lab.service.cancel(task.id, &lab.owner).await.unwrap();
    assert_eq!(tally(&lab.end(&task).await), "cancelled 1 0 0");
    assert_refused(download(&lab, &task).await, ErrorKind::NotFound, "no result file");
    waybill_tests::until("the half-written file to go", async || lab.stored("").is_empty()).await;
}

#[tokio::test]
async fn only_the_attempt_that_records_the_receipt_publishes_its_file() {
    let lab = Lab::idle().await;
    let gate = lab.gate().await;
    let task = echo(&lab, "gate").await;
    let worker = Worker::start(&lab.service);
    gate.reached().await;
    worker.stop().await;
    gate.open().await;
    let _worker = Worker::start(&lab.service);
    assert_eq!(tally(&lab.end(&task).await), "succeeded 1 1 0");
    assert_eq!((lab.count("script.sink").await, lab.stored("").len()), (2, 1));
}

#[tokio::test]
async fn a_handler_is_retried_by_its_policy_and_restarted_after_that() {
    let lab = Lab::new().await;
    lab.sql("UPDATE script.faults SET remaining = 4").await;
    let task = lab.end(&echo(&lab, "flaky").await).await;
    assert_eq!((task.status, task.error_message.as_deref()), (Status::Failed, Some("the service is down")));
    assert_refused(download(&lab, &task).await, ErrorKind::NotFound, "no result file");
    lab.service.restart(task.id, &lab.owner).await.unwrap();
    assert_eq!((tally(&lab.end(&task).await).as_str(), lab.count("script.sink").await), ("succeeded 1 1 0", 5));
}
