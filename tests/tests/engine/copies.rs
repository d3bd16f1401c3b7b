//! A copy of the database, which uses the same Temporal and store as its original.

use waybill::{Job, Owner, Step};
use waybill_tests::{Rig, Worker, scripted};

use crate::lab::{schedule_id, worker_ready};

#[tokio::test]
async fn a_copy_finishes_its_own_tasks_and_leaves_the_originals_work_alone() {
    let rig = Rig::new().await;
    let nightly = Job::new("nightly").step(Step::new("echo").param("say", "hi"));
    let service = rig.service(scripted().job(nightly.schedule("0 2 * * *", "UTC", Owner::new("tester")))).await;
    let worker = Worker::start(&service);
    worker_ready(&rig).await;
    rig.sql("CREATE TABLE t (k int)").await;
    rig.file("t.csv", "k\n1\n");
    let held = rig.cli(&["import", "t.csv", "--table=t", "--confirm", "--json"]).await.task();
    let schedule = schedule_id(&rig, "nightly").await;
    worker.stop().await;

    // This is all that a restored dump differs in.
    rig.sql("UPDATE waybill.sys_ledger SET place = 'elsewhere'").await;
    rig.start(scripted()).await;
    let copied = rig.cli(&["confirm", &held.id.to_string(), "--json"]).await.exits(0).task();
    assert_eq!((copied.inserted, rig.count("t").await), (1, 1));
    assert_ne!(copied.workflow_id, held.workflow_id);
    rig.temporal(&["schedule", "describe", "--schedule-id", &schedule]).await.exits(0);
    let original = rig.temporal(&["workflow", "describe", "-w", &held.workflow_id, "--output", "json"]).await.json();
    assert_eq!(original["workflowExecutionInfo"]["status"], "WORKFLOW_EXECUTION_STATUS_RUNNING");
}
