use waybill::{Status, Task};
use waybill_tests::Worker;

use crate::lab::{Lab, confirmed, script, tally};

async fn reference(lab: &Lab, name: &str, body: &str) -> Task {
    let mut tx = lab.db.begin().await.unwrap();
    sqlx::query("INSERT INTO script.manifests VALUES ($1, $2)").bind(name).bind(body).execute(&mut *tx).await.unwrap();
    let created = lab.service.create_reference(&mut tx, "manifest", name, name, &lab.owner).await.unwrap();
    tx.commit().await.unwrap();
    created.task
}

#[track_caller]
fn assert_fault(task: &Task, expected: &str, text: &str) {
    assert_eq!(tally(task), expected);
    assert!(task.error_message.as_ref().unwrap().contains(text), "{:?}", task.error_message);
}

#[tokio::test]
async fn a_file_changed_or_removed_in_mid_run_fails_the_task_and_what_was_committed_stays() {
    let lab = Lab::new().await;
    for change in ["changed", "missing"] {
        let gate = lab.gate().await;
        let task = lab.submit("batches", &script(40, &[(15, "gate")])).await;
        gate.reached().await;
        let file = lab.store().join(task.source_key.as_ref().unwrap());
        if change == "changed" {
            std::fs::write(file, "other").unwrap()
        } else {
            std::fs::remove_file(file).unwrap()
        }
        gate.open().await;
        let task = lab.end(&task).await;
        assert_fault(&task, "failed 40 20 0", change);
        lab.assert_true_counts(&task).await;
    }
}

#[tokio::test]
async fn the_input_is_verified_before_a_failed_batch_is_tried_item_by_item() {
    let lab = Lab::new().await;
    let gate = lab.gate().await;
    let task = lab.submit("batches", "ok\ngate\nreject").await;
    gate.reached().await;
    std::fs::write(lab.store().join(task.source_key.as_ref().unwrap()), "other").unwrap();
    gate.open().await;
    assert_fault(&lab.end(&task).await, "failed 3 0 0", "changed");
}

#[tokio::test]
async fn a_file_saved_again_with_the_same_bytes_goes_on() {
    let lab = Lab::new().await;
    let gate = lab.gate().await;
    let task = lab.submit("lines", "gate\nok").await;
    gate.reached().await;
    std::fs::rename(lab.file("copy", "gate\nok"), lab.store().join(task.source_key.as_ref().unwrap())).unwrap();
    gate.open().await;
    assert_eq!(tally(&lab.end(&task).await), "succeeded 2 2 0");
}

#[tokio::test]
async fn a_damaged_spool_fails_the_task() {
    let lab = Lab::new().await;
    let task = lab.submit(confirmed("lines"), "ok").await;
    lab.service.wait(task.id, &lab.owner).await.unwrap();
    lab.stored("task").iter().for_each(|segment| std::fs::write(segment, "other").unwrap());
    lab.service.confirm(task.id, &lab.owner).await.unwrap();
    assert_fault(&lab.end(&task).await, "failed 1 0 0", "spool");
}

#[tokio::test]
async fn a_changed_or_missing_reference_fails_the_task() {
    let lab = Lab::new().await;
    let cases = [
        ("a", "UPDATE script.manifests SET body = 'x', version = 2", "failed 2 1 0", "changed"),
        // The stamp misses this change, and the hash before the summary finds it.
        ("b", "UPDATE script.manifests SET body = 'x'", "failed 2 2 0", "changed"),
        ("c", "DELETE FROM script.manifests", "failed 2 1 0", "missing"),
    ];
    for (name, change, expected, text) in cases {
        let gate = lab.gate().await;
        let task = reference(&lab, name, "gate\nok").await;
        gate.reached().await;
        lab.sql(change).await;
        gate.open().await;
        assert_fault(&lab.end(&task).await, expected, text);
    }
}

#[tokio::test]
async fn a_reference_with_a_cheap_stamp_is_hashed_three_times_however_many_items_it_has() {
    let lab = Lab::new().await;
    for (items, hashes_so_far) in [(3, "3"), (600, "6")] {
        let task = reference(&lab, &items.to_string(), &script(items, &[])).await;
        assert_eq!(lab.end(&task).await.succeeded, items as i64);
        assert_eq!(lab.row("SELECT last_value FROM script.fingerprints").await, hashes_so_far);
    }
}

#[tokio::test]
async fn an_interrupted_precheck_keeps_its_verdicts_and_appends_the_rest() {
    let lab = Lab::idle().await;
    let gate = lab.gate().await;
    let task = lab.submit("batches", &script(450, &[(7, "bad"), (250, "precheck gate"), (300, "bad")])).await;
    let worker = Worker::start(&lab.service);
    lab.when(&task, "the first verdicts", |task| task.progress == 200).await;
    worker.stop().await;
    gate.open().await;
    lab.sql("UPDATE waybill.sys_chunk SET messages[7] = 'the first verdict' WHERE chunk_no = 0").await;
    let _worker = Worker::start(&lab.service);
    let task = lab.end(&task).await;
    assert_eq!(tally(&task), "partial_failed 450 448 2");
    assert_eq!(lab.failures(&task).await, ["7|the first verdict", "300|the line is bad"]);
    lab.assert_true_counts(&task).await;
}

#[tokio::test]
async fn a_precheck_that_finds_other_keys_the_second_time_fails_the_task() {
    let lab = Lab::idle().await;
    let gate = lab.gate().await;
    let task = lab.submit("batches", &script(150, &[(150, "precheck gate")])).await;
    let worker = Worker::start(&lab.service);
    lab.when(&task, "the first verdicts", |task| task.progress == 100).await;
    worker.stop().await;
    gate.open().await;
    lab.sql(
        "UPDATE waybill.sys_chunk SET keys = keys_literal::text[], keys_literal = NULL;
         UPDATE waybill.sys_chunk SET keys[9] = 'random'",
    )
    .await;
    let _worker = Worker::start(&lab.service);
    let task = lab.end(&task).await;
    assert_eq!(task.status, Status::Failed);
    assert_fault(&task, "failed - 0 0", "item 9 has another number or key");
}
